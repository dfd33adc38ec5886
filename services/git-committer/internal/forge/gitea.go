package forge

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"code.gitea.io/sdk/gitea"

	"github.com/pawl-dev/pawl/services/internal/config"
)

// newLabelColour is the colour of the labels that Pawl creates.
const newLabelColour = "#ededed"

// giteaForge implements Forge for Gitea and Forgejo.
type giteaForge struct {
	connection
	client *gitea.Client
}

func newGitea(conn connection) (Forge, error) {
	// The library appends /api/v1 itself.
	serverURL, hasSuffix := strings.CutSuffix(conn.apiRoot, "/api/v1")
	if !hasSuffix {
		return nil, fmt.Errorf("the api of a Gitea forge ends in /api/v1, and %s does not", conn.apiRoot)
	}
	// Without SetGiteaVersion, NewClient would ask the server for its version.
	client, err := gitea.NewClient(serverURL, gitea.SetHTTPClient(conn.httpClient), gitea.SetGiteaVersion(""))
	return &giteaForge{connection: conn, client: client}, err
}

// api returns the client for one call. The library takes its context from the client, not from an argument.
func (g *giteaForge) api(ctx context.Context) *gitea.Client {
	g.client.SetContext(ctx)
	return g.client
}

func (*giteaForge) BodyLimit() int { return 1_000_000 }

// giteaPages adapts one of the library's list calls. The server chooses the length of a page, so a short page need not
// be the last. The list ends at the total in X-Total-Count, or without that header at an empty page.
func giteaPages[T any](size int, fetch func(gitea.ListOptions) ([]T, *gitea.Response, error)) pageFetcher[T] {
	serverPageSize := 0
	return func(page int) ([]T, bool, error) {
		entries, resp, err := fetch(gitea.ListOptions{Page: page, PageSize: size})
		if err != nil {
			return nil, false, err
		}
		if page == 1 {
			serverPageSize = len(entries)
		}
		fetched := (page-1)*serverPageSize + len(entries)
		total, parseErr := strconv.Atoi(resp.Header.Get("X-Total-Count"))
		hasMore := parseErr != nil || fetched < total
		return entries, hasMore, nil
	}
}

func fromGitea(source *gitea.PullRequest) PullRequest {
	head := cmp.Or(source.Head, &gitea.PRBranchInfo{})
	base := cmp.Or(source.Base, &gitea.PRBranchInfo{})
	pull := PullRequest{
		Content: giteaDrafts.content(source.Title, source.Body),
		Number:  int(source.Index),
		URL:     source.HTMLURL,
		Head:    head.Name, // head.Ref becomes refs/pull/N/head once the branch is deleted
		Commit:  head.Sha,
		HeadRef: fmt.Sprintf("refs/pull/%d/head", source.Index),
		Base:    base.Name,
	}
	if source.HasMerged && source.Merged != nil {
		pull.State = Merged
		pull.MergedAt = *source.Merged
		if source.MergedCommitID != nil {
			pull.MergeCommit = *source.MergedCommitID
		}
	} else if source.State == gitea.StateClosed {
		pull.State = Closed
	}
	// A pull request that was pushed to refs/for/ has no branch. Opening it needs no more permission than a fork does.
	pull.IsFromFork = head.RepoID != base.RepoID || head.Name == ""
	return pull
}

func (g *giteaForge) List(ctx context.Context, query Query) iter.Seq2[PullRequest, error] {
	if query.Closed && query.Head != "" && query.Word != "" {
		return g.listDeclined(ctx, query)
	}
	return g.listAll(ctx, query)
}

// listAll reads every pull request in the query's state, because Gitea cannot filter the list by source branch.
func (g *giteaForge) listAll(ctx context.Context, query Query) iter.Seq2[PullRequest, error] {
	options := gitea.ListPullRequestsOptions{State: gitea.StateOpen, Sort: "recentupdate"}
	if query.Closed {
		options.State = gitea.StateClosed
	}
	fetch := func(page gitea.ListOptions) ([]*gitea.PullRequest, *gitea.Response, error) {
		options.ListOptions = page
		return g.api(ctx).ListRepoPullRequests(g.owner, g.name, options)
	}
	return listPulls(query, fromGitea, giteaPages(query.pageSize(), fetch))
}

func (g *giteaForge) getRaw(ctx context.Context, number int) (*gitea.PullRequest, error) {
	pull, _, err := g.api(ctx).GetPullRequest(g.owner, g.name, int64(number))
	return pull, getError(err, func() error {
		_, _, err := g.api(ctx).GetRepo(g.owner, g.name)
		return err
	})
}

func (g *giteaForge) Get(ctx context.Context, number int) (PullRequest, error) {
	pull, err := g.getRaw(ctx, number)
	if err != nil {
		return PullRequest{}, err
	}
	return fromGitea(pull), nil
}

func (g *giteaForge) Open(ctx context.Context, base, head string, content Content) (PullRequest, error) {
	title := giteaDrafts.title(content)
	options := gitea.CreatePullRequestOption{Base: base, Head: head, Title: title, Body: content.Body}
	pull, _, err := g.api(ctx).CreatePullRequest(g.owner, g.name, options)
	if err != nil {
		return PullRequest{}, wrapError("opening a pull request", err)
	}
	return fromGitea(pull), nil
}

func (g *giteaForge) Assign(ctx context.Context, number int, labels, reviewers []string) error {
	ids, failures := g.ensureLabels(ctx, labels)
	if len(ids) > 0 {
		_, _, err := g.api(ctx).AddIssueLabels(g.owner, g.name, int64(number), gitea.IssueLabelsOption{Labels: ids})
		failures = joinOnOneLine(failures, wrapError("adding labels", err))
	}
	for _, reviewer := range reviewers {
		users, teams := parseReviewer(reviewer)
		options := gitea.PullReviewRequestOptions{Reviewers: users, TeamReviewers: teams}
		_, err := g.api(ctx).CreateReviewRequests(g.owner, g.name, int64(number), options)
		failures = joinOnOneLine(failures, wrapError("asking "+reviewer+" to review", err))
	}
	return failures
}

// ensureLabels returns the ids of the named labels, and creates the labels that do not exist. If a label cannot be
// created, it returns the other ids together with the error.
func (g *giteaForge) ensureLabels(ctx context.Context, names []string) (ids []int64, failures error) {
	if len(names) == 0 {
		return nil, nil
	}
	existing, err := g.listLabels(ctx)
	if err != nil {
		return nil, wrapError("listing labels", err)
	}
	for _, name := range names {
		i := slices.IndexFunc(existing, func(label *gitea.Label) bool { return strings.EqualFold(label.Name, name) })
		if i >= 0 {
			ids = append(ids, existing[i].ID)
			continue
		}
		options := gitea.CreateLabelOption{Name: name, Color: newLabelColour}
		created, _, err := g.api(ctx).CreateLabel(g.owner, g.name, options)
		if err != nil {
			failures = joinOnOneLine(failures, wrapError("creating the label "+name, err))
			continue
		}
		existing = append(existing, created)
		ids = append(ids, created.ID)
	}
	return ids, failures
}

// listLabels returns the labels of the repository and of its organisation.
func (g *giteaForge) listLabels(ctx context.Context) ([]*gitea.Label, error) {
	fetchRepoLabels := func(page gitea.ListOptions) ([]*gitea.Label, *gitea.Response, error) {
		return g.api(ctx).ListRepoLabels(g.owner, g.name, gitea.ListLabelsOptions{ListOptions: page})
	}
	repoLabels, err := fetchAll(giteaPages(maxPageSize, fetchRepoLabels))
	if err != nil {
		return nil, err
	}
	fetchOrgLabels := func(page gitea.ListOptions) ([]*gitea.Label, *gitea.Response, error) {
		return g.api(ctx).ListOrgLabels(g.owner, gitea.ListOrgLabelsOptions{ListOptions: page})
	}
	orgLabels, err := fetchAll(giteaPages(maxPageSize, fetchOrgLabels))
	// The owner may be a user rather than an organisation, and the token need not be allowed to read organisations.
	if err != nil && !hasStatus(err, http.StatusNotFound, http.StatusForbidden) {
		return nil, err
	}
	return append(repoLabels, orgLabels...), nil
}

func (g *giteaForge) Edit(ctx context.Context, number int, content Content) error {
	options := gitea.EditPullRequestOption{Title: giteaDrafts.title(content), Body: &content.Body}
	_, _, err := g.api(ctx).EditPullRequest(g.owner, g.name, int64(number), options)
	return wrapError("editing the pull request", err)
}

func (g *giteaForge) Close(ctx context.Context, number int, content Content) error {
	if err := g.Edit(ctx, number, content); err != nil {
		return err
	}
	// The body is sent again, because some versions of Gitea treat an absent body as an empty body.
	options := gitea.EditPullRequestOption{Body: &content.Body, State: new(gitea.StateClosed)}
	_, _, err := g.api(ctx).EditPullRequest(g.owner, g.name, int64(number), options)
	return wrapError("closing the pull request", err)
}

func (g *giteaForge) Comment(ctx context.Context, number int, text string) error {
	options := gitea.CreateIssueCommentOption{Body: text}
	_, _, err := g.api(ctx).CreateIssueComment(g.owner, g.name, int64(number), options)
	return wrapError("commenting", err)
}

// Checks reads every status that was ever set on the commit, because the library cannot page through the combined
// status.
func (g *giteaForge) Checks(ctx context.Context, pull PullRequest) ([]Check, error) {
	fetch := func(page gitea.ListOptions) ([]*gitea.Status, *gitea.Response, error) {
		return g.api(ctx).ListStatuses(g.owner, g.name, pull.Commit, gitea.ListStatusesOption{ListOptions: page})
	}
	statuses, err := fetchAll(giteaPages(maxPageSize, fetch))
	if err != nil {
		return nil, wrapError("reading statuses", err)
	}
	statusID := func(status *gitea.Status) int64 { return status.ID }
	toCheck := func(status *gitea.Status) Check {
		return Check{Name: status.Context, Description: status.Description, Result: parseResult(string(status.State))}
	}
	return latestByName(statuses, statusID, toCheck), nil
}

func (g *giteaForge) SetCheck(ctx context.Context, pull PullRequest, check Check) error {
	options := gitea.CreateStatusOption{
		Context:     check.Name,
		State:       gitea.StatusState(statusStates[check.Result]),
		Description: FitDescription(check.Description),
	}
	_, _, err := g.api(ctx).CreateStatus(g.owner, g.name, pull.Commit, options)
	return wrapError("setting a status", err)
}

func (g *giteaForge) Merge(ctx context.Context, pull PullRequest) error {
	current, err := g.getRaw(ctx, pull.Number)
	if err != nil {
		return err
	}
	if err := checkUnchanged(pull, fromGitea(current)); err != nil {
		return err
	}
	settings, _, err := g.api(ctx).GetRepo(g.owner, g.name)
	if err != nil {
		return wrapError("reading the repository's merge methods", err)
	}
	style := g.chooseMergeStyle(settings)
	isBehind := current.Base != nil && current.MergeBase != current.Base.Sha
	switch {
	case current.Draft:
		return &UnmergeableError{Reason: reasonDraft}
	case !current.Mergeable:
		return &UnmergeableError{Reason: reasonChecking + ", or " + reasonConflict}
	case style == gitea.MergeStyleFastForwardOnly && isBehind:
		return &UnmergeableError{Reason: reasonBehind, IsBehind: true}
	}
	options := gitea.MergePullRequestOption{Style: style, HeadCommitId: pull.Commit}
	_, _, err = g.api(ctx).MergePullRequest(g.owner, g.name, current.Index, options)
	return mergeError(err)
}

// chooseMergeStyle returns the first style that the repository allows and that matches the configured method, if any.
func (g *giteaForge) chooseMergeStyle(settings *gitea.Repository) gitea.MergeStyle {
	choices := []struct {
		method    config.MergeMethod
		style     gitea.MergeStyle
		isAllowed bool
	}{
		{config.Squash, gitea.MergeStyleSquash, settings.AllowSquash},
		{config.MergeCommit, gitea.MergeStyleMerge, settings.AllowMerge},
		{config.Rebase, gitea.MergeStyleRebase, settings.AllowRebase},
		{config.Rebase, gitea.MergeStyleFastForwardOnly, settings.AllowFastForwardOnlyMerge},
		{config.Rebase, gitea.MergeStyleRebaseMerge, settings.AllowRebaseMerge},
	}
	for _, choice := range choices {
		matchesConfig := g.mergeMethod == "" || g.mergeMethod == choice.method
		if choice.isAllowed && matchesConfig {
			return choice.style
		}
	}
	// No allowed style matches. The merge is attempted anyway, so that the user sees the forge's own error.
	return gitea.MergeStyle(cmp.Or(g.mergeMethod, config.Squash))
}
