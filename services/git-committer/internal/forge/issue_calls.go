package forge

import (
	"cmp"
	"context"

	"code.gitea.io/sdk/gitea"
	"github.com/google/go-github/v93/github"
	gitlab "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/pawl-dev/pawl/internal/lists"
)

func (g *gitHubForge) issueSettings(ctx context.Context) (IssueSettings, error) {
	repository, _, err := g.api.Repositories.Get(ctx, g.owner, g.name)
	if err != nil {
		return IssueSettings{}, err
	}
	hasIssues := repository.HasIssues == nil || *repository.HasIssues
	return IssueSettings{HasIssues: hasIssues, DefaultBranch: repository.GetDefaultBranch()}, nil
}

func fromGitHubIssue(source *github.Issue) listedIssue {
	return listedIssue{
		Issue: Issue{
			Number:   source.GetNumber(),
			URL:      source.GetHTMLURL(),
			Body:     source.GetBody(),
			IsClosed: source.GetState() == "closed",
		},
		authorID:      source.GetUser().GetID(),
		isPullRequest: source.GetPullRequestLinks() != nil,
	}
}

func (g *gitHubForge) listIssues(ctx context.Context, author account, closed bool) pageFetcher[listedIssue] {
	options := github.IssueListByRepoOptions{State: "open", Creator: author.login, Sort: "updated", Direction: "desc"}
	if closed {
		options.State = "closed"
	}
	options.ListOptions = github.ListOptions{PerPage: maxPageSize}
	return func(int) ([]listedIssue, bool, error) {
		issues, resp, err := g.api.Issues.ListByRepo(ctx, g.owner, g.name, &options)
		if err != nil {
			return nil, false, err
		}
		// The link to the next page has a page number, a cursor or both.
		options.ListOptions.Page = resp.NextPage
		options.After = resp.After
		return lists.Map(issues, fromGitHubIssue), resp.NextPage != 0 || resp.After != "", nil
	}
}

func (g *gitHubForge) getIssue(ctx context.Context, number int) (listedIssue, error) {
	issue, _, err := g.api.Issues.Get(ctx, g.owner, g.name, number)
	entry := fromGitHubIssue(issue)
	// GitHub redirects to an issue that was moved to another repository, where it has another number.
	if entry.Number != number {
		return listedIssue{}, err
	}
	return entry, err
}

func (g *gitHubForge) openIssue(ctx context.Context, title, body string) (listedIssue, error) {
	issue, _, err := g.api.Issues.Create(ctx, g.owner, g.name, github.CreateIssueRequest{Title: title, Body: &body})
	return fromGitHubIssue(issue), err
}

func (g *gitHubForge) editIssue(ctx context.Context, number int, body string, closes bool) error {
	fields := github.UpdateIssueRequest{Body: &body}
	if closes {
		fields.State = new("closed")
	}
	_, _, err := g.api.Issues.Update(ctx, g.owner, g.name, number, fields)
	return err
}

func (g *gitLabForge) issueSettings(ctx context.Context) (IssueSettings, error) {
	project, _, err := g.api.Projects.GetProject(g.path, nil, gitlab.WithContext(ctx))
	if err != nil {
		return IssueSettings{}, err
	}
	hasIssues := project.IssuesAccessLevel != gitlab.DisabledAccessControl
	return IssueSettings{HasIssues: hasIssues, DefaultBranch: project.DefaultBranch}, nil
}

func fromGitLabIssue(source *gitlab.Issue) listedIssue {
	source = cmp.Or(source, &gitlab.Issue{})
	return listedIssue{
		Issue: Issue{
			Number:   int(source.IID),
			URL:      source.WebURL,
			Body:     unescapeQuickActions(source.Description),
			IsClosed: source.State == "closed",
		},
		authorID: cmp.Or(source.Author, &gitlab.IssueAuthor{}).ID,
	}
}

func (g *gitLabForge) listIssues(ctx context.Context, author account, closed bool) pageFetcher[listedIssue] {
	options := gitlab.ListProjectIssuesOptions{State: new("opened"), AuthorID: &author.id, OrderBy: new("updated_at")}
	if closed {
		options.State = new("closed")
	}
	return func(page int) ([]listedIssue, bool, error) {
		options.ListOptions = gitlab.ListOptions{Page: int64(page), PerPage: maxPageSize}
		issues, hasMore, err := gitLabPage(g.api.Issues.ListProjectIssues(g.path, &options, gitlab.WithContext(ctx)))
		return lists.Map(issues, fromGitLabIssue), hasMore, err
	}
}

func (g *gitLabForge) getIssue(ctx context.Context, number int) (listedIssue, error) {
	issue, _, err := g.api.Issues.GetIssue(g.path, int64(number), gitlab.WithContext(ctx))
	return fromGitLabIssue(issue), err
}

func (g *gitLabForge) openIssue(ctx context.Context, title, body string) (listedIssue, error) {
	options := &gitlab.CreateIssueOptions{Title: &title, Description: new(escapeQuickActions(body))}
	issue, _, err := g.api.Issues.CreateIssue(g.path, options, gitlab.WithContext(ctx))
	return fromGitLabIssue(issue), err
}

func (g *gitLabForge) editIssue(ctx context.Context, number int, body string, closes bool) error {
	options := &gitlab.UpdateIssueOptions{Description: new(escapeQuickActions(body))}
	if closes {
		options.StateEvent = new("close")
	}
	_, _, err := g.api.Issues.UpdateIssue(g.path, int64(number), options, gitlab.WithContext(ctx))
	return err
}

func (g *giteaForge) issueSettings(ctx context.Context) (IssueSettings, error) {
	repository, _, err := g.api(ctx).GetRepo(g.owner, g.name)
	if err != nil {
		return IssueSettings{}, err
	}
	// HasIssues is also true for a repository that only links to another tracker.
	hasIssues := repository.HasIssues && repository.ExternalTracker == nil
	return IssueSettings{HasIssues: hasIssues, DefaultBranch: repository.DefaultBranch}, nil
}

func fromGiteaIssue(source *gitea.Issue) listedIssue {
	source = cmp.Or(source, &gitea.Issue{})
	return listedIssue{
		Issue: Issue{
			Number:   int(source.Index),
			URL:      source.HTMLURL,
			Body:     source.Body,
			IsClosed: source.State == gitea.StateClosed,
		},
		authorID:      cmp.Or(source.Poster, &gitea.User{}).ID,
		isPullRequest: source.PullRequest != nil,
	}
}

func (g *giteaForge) listIssues(ctx context.Context, author account, closed bool) pageFetcher[listedIssue] {
	options := gitea.ListIssueOption{State: gitea.StateOpen, Type: gitea.IssueTypeIssue}
	// The account of Gitea Actions has a negative id, and Gitea cannot look it up by name.
	if author.id > 0 {
		options.CreatedBy = author.login
	}
	if closed {
		options.State = gitea.StateClosed
	}
	return giteaPages(maxPageSize, func(page gitea.ListOptions) ([]listedIssue, *gitea.Response, error) {
		options.ListOptions = page
		issues, resp, err := g.api(ctx).ListRepoIssues(g.owner, g.name, options)
		return lists.Map(issues, fromGiteaIssue), resp, err
	})
}

func (g *giteaForge) getIssue(ctx context.Context, number int) (listedIssue, error) {
	issue, _, err := g.api(ctx).GetIssue(g.owner, g.name, int64(number))
	return fromGiteaIssue(issue), err
}

func (g *giteaForge) openIssue(ctx context.Context, title, body string) (listedIssue, error) {
	issue, _, err := g.api(ctx).CreateIssue(g.owner, g.name, gitea.CreateIssueOption{Title: title, Body: body})
	return fromGiteaIssue(issue), err
}

func (g *giteaForge) editIssue(ctx context.Context, number int, body string, closes bool) error {
	options := gitea.EditIssueOption{Body: &body}
	if closes {
		options.State = new(gitea.StateClosed)
	}
	_, _, err := g.api(ctx).EditIssue(g.owner, g.name, int64(number), options)
	return err
}
