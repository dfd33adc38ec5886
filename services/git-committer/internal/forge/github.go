package forge

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/google/go-github/v93/github"

	"github.com/pawl-dev/pawl/services/internal/config"
)

type gitHub struct {
	repository
	api *github.Client
}

func newGitHub(r repository) (Forge, error) {
	api, err := github.NewClient(github.WithHTTPClient(r.client), github.WithURLs(new(r.root+"/"), nil), github.WithDisableRateLimitCheck())
	return &gitHub{r, api}, err
}

// BodyLimit stays clear of the 65,536 characters that GitHub names, as it has refused bodies short of that.
func (*gitHub) BodyLimit() int { return 58_000 }

func fromGitHub(pull *github.PullRequest) listed {
	head := pull.GetHead()
	base := pull.GetBase()
	request := Request{
		Content: Content{Title: pull.GetTitle(), Body: pull.GetBody()},
		Number:  pull.GetNumber(), URL: pull.GetHTMLURL(), Head: head.GetRef(), Commit: head.GetSHA(), Base: base.GetRef(),
	}
	// An open request has a merge commit too: a trial one.
	if pull.MergedAt != nil {
		request.State = Merged
		request.MergedAt = pull.MergedAt.Time
		request.MergeCommit = pull.GetMergeCommitSHA()
	} else if pull.GetState() == "closed" {
		request.State = Closed
	}
	return listed{request, head.GetRepo().GetID() != base.GetRepo().GetID()}
}

func (g *gitHub) List(ctx context.Context, query Query) iter.Seq2[Request, error] {
	options := github.PullRequestListOptions{State: "open", Base: query.Base, Sort: "updated", Direction: "desc"}
	if query.Closed {
		options.State = "closed"
	}
	if query.Head != "" {
		options.Head = g.owner + ":" + query.Head
	}
	return list(query, fromGitHub, func(page int) ([]*github.PullRequest, bool, error) {
		options.ListOptions = github.ListOptions{Page: page, PerPage: query.pageSize()}
		pulls, response, err := g.api.PullRequests.List(ctx, g.owner, g.name, &options)
		return pulls, err == nil && response.NextPage != 0, err
	})
}

func (g *gitHub) get(ctx context.Context, number int) (*github.PullRequest, error) {
	pull, _, err := g.api.PullRequests.Get(ctx, g.owner, g.name, number)
	return pull, readFailure(err, func() error {
		_, _, err := g.api.Repositories.Get(ctx, g.owner, g.name)
		return err
	})
}

func (g *gitHub) Get(ctx context.Context, number int) (Request, error) {
	pull, err := g.get(ctx, number)
	if err != nil {
		return Request{}, err
	}
	return fromGitHub(pull).Request, nil
}

func (g *gitHub) Open(ctx context.Context, base, head string, content Content) (Request, error) {
	pull, _, err := g.api.PullRequests.Create(ctx, g.owner, g.name, github.CreatePullRequest{Base: base, Head: head, Title: &content.Title, Body: &content.Body})
	if err != nil {
		return Request{}, failure("opening a pull request", err)
	}
	return fromGitHub(pull).Request, nil
}

func (g *gitHub) Assign(ctx context.Context, number int, labels, reviewers []string) (failures error) {
	if len(labels) > 0 {
		_, _, err := g.api.Issues.AddLabelsToIssue(ctx, g.owner, g.name, number, labels)
		failures = failure("adding labels", err)
	}
	// Asked for together, one unknown reviewer would keep out the rest.
	for _, reviewer := range reviewers {
		users, teams := userOrTeam(reviewer)
		_, _, err := g.api.PullRequests.RequestReviewers(ctx, g.owner, g.name, number, github.ReviewersRequest{Reviewers: users, TeamReviewers: teams})
		failures = both(failures, failure("asking "+reviewer+" to review", err))
	}
	return failures
}

// userOrTeam reads NAME or ORG/TEAM.
func userOrTeam(reviewer string) (users, teams []string) {
	if _, team, isTeam := strings.Cut(reviewer, "/"); isTeam {
		return nil, []string{team}
	}
	return []string{reviewer}, nil
}

func (g *gitHub) Edit(ctx context.Context, number int, content Content) error {
	_, _, err := g.api.PullRequests.Edit(ctx, g.owner, g.name, number, &github.PullRequest{Title: &content.Title, Body: &content.Body})
	return failure("editing the pull request", err)
}

func (g *gitHub) Close(ctx context.Context, number int, content Content) error {
	_, _, err := g.api.PullRequests.Edit(ctx, g.owner, g.name, number, &github.PullRequest{Title: &content.Title, Body: &content.Body, State: new("closed")})
	return failure("closing the pull request", err)
}

func (g *gitHub) Comment(ctx context.Context, number int, text string) error {
	_, _, err := g.api.Issues.CreateComment(ctx, g.owner, g.name, number, github.IssueCommentRequest{Body: text})
	return failure("commenting", err)
}

func (g *gitHub) Checks(ctx context.Context, request Request) ([]Check, error) {
	statuses, err := all(func(page int) ([]*github.RepoStatus, bool, error) {
		combined, response, err := g.api.Repositories.GetCombinedStatus(ctx, g.owner, g.name, request.Commit, &github.ListOptions{Page: page, PerPage: pageSize})
		return combined.GetStatuses(), err == nil && response.NextPage != 0, err
	})
	if err != nil {
		return nil, failure("reading statuses", err)
	}
	runs, err := all(func(page int) ([]*github.CheckRun, bool, error) {
		options := &github.ListCheckRunsOptions{ListOptions: github.ListOptions{Page: page, PerPage: pageSize}}
		results, response, err := g.api.Checks.ListCheckRunsForRef(ctx, g.owner, g.name, request.Commit, options)
		return results.GetCheckRuns(), err == nil && response.NextPage != 0, err
	})
	if err != nil {
		return nil, failure("reading check runs", err)
	}
	checks := latest(statuses, (*github.RepoStatus).GetID, func(status *github.RepoStatus) Check {
		return Check{Name: status.GetContext(), Description: status.GetDescription(), Result: resultOf(status.GetState())}
	})
	for _, run := range runs {
		// Two workflows may each have a job of one name, so a later run hides only one that was called off.
		follows := func(other *github.CheckRun) bool {
			return other.GetName() == run.GetName() && other.GetID() > run.GetID()
		}
		if run.GetConclusion() != "cancelled" || !slices.ContainsFunc(runs, follows) {
			checks = append(checks, Check{Name: run.GetName(), Description: run.GetOutput().GetTitle(), Result: resultOf(run.GetConclusion())})
		}
	}
	return checks, nil
}

func (g *gitHub) SetCheck(ctx context.Context, request Request, check Check) error {
	_, _, err := g.api.Repositories.CreateStatus(ctx, g.owner, g.name, request.Commit,
		github.RepoStatus{Context: &check.Name, State: new(statusWords[check.Result]), Description: new(check.shortDescription())})
	return failure("setting a status", err)
}

func (g *gitHub) Merge(ctx context.Context, request Request) error {
	method, err := g.mergeMethod(ctx)
	if err != nil {
		return err
	}
	pull, err := g.get(ctx, request.Number)
	if err != nil {
		return err
	}
	if err := cmp.Or(unmergeable(request, fromGitHub(pull).Request), gitHubObjection(pull)); err != nil {
		return err
	}
	result, _, err := g.api.PullRequests.Merge(ctx, g.owner, g.name, request.Number, "", &github.PullRequestOptions{SHA: request.Commit, MergeMethod: string(method)})
	if err == nil && !result.GetMerged() {
		return &UnmergeableError{Reason: "GitHub did not merge it"}
	}
	return mergeFailure(err)
}

// gitHubObjection is asked first because GitHub would let an administrator's token merge regardless.
func gitHubObjection(pull *github.PullRequest) error {
	switch state := pull.GetMergeableState(); {
	case pull.GetDraft() || state == "draft":
		return &UnmergeableError{Reason: reasonDraft}
	case state == "behind":
		return &UnmergeableError{Reason: reasonBehind, IsBehind: true}
	case state == "dirty":
		return &UnmergeableError{Reason: reasonConflict, IsBehind: true}
	case state == "blocked":
		return &UnmergeableError{Reason: "the base's protection blocks it, as for a required review or check"}
	case pull.GetMergeable() && (state == "clean" || state == "unstable" || state == "has_hooks"):
		return nil
	}
	return &UnmergeableError{Reason: reasonChecking}
}

func (g *gitHub) mergeMethod(ctx context.Context) (config.MergeMethod, error) {
	if g.method != "" {
		return g.method, nil
	}
	settings, _, err := g.api.Repositories.Get(ctx, g.owner, g.name)
	switch {
	case err != nil:
		return "", failure("reading the repository's merge methods", err)
	case !settings.GetAllowSquashMerge() && settings.GetAllowMergeCommit():
		return config.MergeCommit, nil
	case !settings.GetAllowSquashMerge() && settings.GetAllowRebaseMerge():
		return config.Rebase, nil
	}
	return config.Squash, nil
}
