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

const labelColour = "#ededed"

// giteaForge serves Forgejo too.
type giteaForge struct {
	repository
	shared *gitea.Client
}

func newGitea(r repository) (Forge, error) {
	// The library adds this itself. Given no version, it would ask the server for one.
	home, isUsual := strings.CutSuffix(r.root, "/api/v1")
	if !isUsual {
		return nil, fmt.Errorf("the api of a Gitea forge ends in /api/v1, and %s does not", r.root)
	}
	client, err := gitea.NewClient(home, gitea.SetHTTPClient(r.client), gitea.SetGiteaVersion(""))
	return &giteaForge{r, client}, err
}

// api is for one call, as the library keeps the context in its client.
func (g *giteaForge) api(ctx context.Context) *gitea.Client {
	g.shared.SetContext(ctx)
	return g.shared
}

func (*giteaForge) BodyLimit() int { return 1_000_000 }

// giteaPages goes by the total, or on to an empty page: the server chooses how long a page is.
func giteaPages[T any](size int, fetch func(gitea.ListOptions) ([]T, *gitea.Response, error)) pager[T] {
	first := 0
	return func(page int) ([]T, bool, error) {
		entries, response, err := fetch(gitea.ListOptions{Page: page, PageSize: size})
		if err != nil {
			return nil, false, err
		}
		if page == 1 {
			first = len(entries)
		}
		total, unknown := strconv.Atoi(response.Header.Get("X-Total-Count"))
		return entries, unknown != nil || (page-1)*first+len(entries) < total, nil
	}
}

func fromGitea(pull *gitea.PullRequest) listed {
	head := cmp.Or(pull.Head, &gitea.PRBranchInfo{})
	base := cmp.Or(pull.Base, &gitea.PRBranchInfo{})
	// Ref becomes refs/pull/N/head once the branch is gone; Name stays.
	request := Request{Content: Content{Title: pull.Title, Body: pull.Body}, Number: int(pull.Index), URL: pull.HTMLURL, Head: head.Name, Commit: head.Sha, Base: base.Name}
	if pull.HasMerged && pull.Merged != nil {
		request.State = Merged
		request.MergedAt = *pull.Merged
		request.MergeCommit = *cmp.Or(pull.MergedCommitID, new(""))
	} else if pull.State == gitea.StateClosed {
		request.State = Closed
	}
	// One that was pushed to refs/for/ has no branch, and needs no more right than a fork.
	return listed{request, head.RepoID != base.RepoID || head.Name == ""}
}

func (g *giteaForge) List(ctx context.Context, query Query) iter.Seq2[Request, error] {
	state := gitea.StateOpen
	if query.Closed {
		state = gitea.StateClosed
	}
	return list(query, fromGitea, giteaPages(query.pageSize(), func(page gitea.ListOptions) ([]*gitea.PullRequest, *gitea.Response, error) {
		return g.api(ctx).ListRepoPullRequests(g.owner, g.name, gitea.ListPullRequestsOptions{ListOptions: page, State: state, Sort: "recentupdate"})
	}))
}

func (g *giteaForge) get(ctx context.Context, number int) (*gitea.PullRequest, error) {
	pull, _, err := g.api(ctx).GetPullRequest(g.owner, g.name, int64(number))
	return pull, readFailure(err, func() error {
		_, _, err := g.api(ctx).GetRepo(g.owner, g.name)
		return err
	})
}

func (g *giteaForge) Get(ctx context.Context, number int) (Request, error) {
	pull, err := g.get(ctx, number)
	if err != nil {
		return Request{}, err
	}
	return fromGitea(pull).Request, nil
}

func (g *giteaForge) Open(ctx context.Context, base, head string, content Content) (Request, error) {
	pull, _, err := g.api(ctx).CreatePullRequest(g.owner, g.name, gitea.CreatePullRequestOption{Base: base, Head: head, Title: content.Title, Body: content.Body})
	if err != nil {
		return Request{}, failure("opening a pull request", err)
	}
	return fromGitea(pull).Request, nil
}

func (g *giteaForge) Assign(ctx context.Context, number int, labels, reviewers []string) error {
	ids, failures := g.labelIDs(ctx, labels)
	if len(ids) > 0 {
		_, _, err := g.api(ctx).AddIssueLabels(g.owner, g.name, int64(number), gitea.IssueLabelsOption{Labels: ids})
		failures = both(failures, failure("adding labels", err))
	}
	for _, reviewer := range reviewers {
		var asked gitea.PullReviewRequestOptions
		asked.Reviewers, asked.TeamReviewers = userOrTeam(reviewer)
		_, err := g.api(ctx).CreateReviewRequests(g.owner, g.name, int64(number), asked)
		failures = both(failures, failure("asking "+reviewer+" to review", err))
	}
	return failures
}

// labelIDs creates the labels that neither the repository nor its organisation has.
func (g *giteaForge) labelIDs(ctx context.Context, names []string) (ids []int64, failures error) {
	if len(names) == 0 {
		return nil, nil
	}
	known, err := all(giteaPages(pageSize, func(page gitea.ListOptions) ([]*gitea.Label, *gitea.Response, error) {
		return g.api(ctx).ListRepoLabels(g.owner, g.name, gitea.ListLabelsOptions{ListOptions: page})
	}))
	if err != nil {
		return nil, failure("listing labels", err)
	}
	inherited, err := all(giteaPages(pageSize, func(page gitea.ListOptions) ([]*gitea.Label, *gitea.Response, error) {
		return g.api(ctx).ListOrgLabels(g.owner, gitea.ListOrgLabelsOptions{ListOptions: page})
	}))
	// The owner may be a user, and the token need not be able to read organisations.
	if _, hasNone := refusedWith(err, http.StatusNotFound, http.StatusForbidden); err != nil && !hasNone {
		return nil, failure("listing labels", err)
	}
	known = append(known, inherited...)
	for _, name := range names {
		at := slices.IndexFunc(known, func(label *gitea.Label) bool { return strings.EqualFold(label.Name, name) })
		if at < 0 {
			label, _, err := g.api(ctx).CreateLabel(g.owner, g.name, gitea.CreateLabelOption{Name: name, Color: labelColour})
			if err != nil {
				failures = both(failures, failure("creating the label "+name, err))
				continue
			}
			at = len(known)
			known = append(known, label)
		}
		ids = append(ids, known[at].ID)
	}
	return ids, failures
}

func (g *giteaForge) Edit(ctx context.Context, number int, content Content) error {
	_, _, err := g.api(ctx).EditPullRequest(g.owner, g.name, int64(number), gitea.EditPullRequestOption{Title: content.Title, Body: &content.Body})
	return failure("editing the pull request", err)
}

func (g *giteaForge) Close(ctx context.Context, number int, content Content) error {
	if err := g.Edit(ctx, number, content); err != nil {
		return err
	}
	// Some versions take an absent body for an empty one.
	_, _, err := g.api(ctx).EditPullRequest(g.owner, g.name, int64(number), gitea.EditPullRequestOption{Body: &content.Body, State: new(gitea.StateClosed)})
	return failure("closing the pull request", err)
}

func (g *giteaForge) Comment(ctx context.Context, number int, text string) error {
	_, _, err := g.api(ctx).CreateIssueComment(g.owner, g.name, int64(number), gitea.CreateIssueCommentOption{Body: text})
	return failure("commenting", err)
}

// Checks reads every status ever set, as the library cannot page through the combined ones.
func (g *giteaForge) Checks(ctx context.Context, request Request) ([]Check, error) {
	statuses, err := all(giteaPages(pageSize, func(page gitea.ListOptions) ([]*gitea.Status, *gitea.Response, error) {
		return g.api(ctx).ListStatuses(g.owner, g.name, request.Commit, gitea.ListStatusesOption{ListOptions: page})
	}))
	return latest(statuses, func(status *gitea.Status) int64 { return status.ID }, func(status *gitea.Status) Check {
		return Check{Name: status.Context, Description: status.Description, Result: resultOf(string(status.State))}
	}), failure("reading statuses", err)
}

func (g *giteaForge) SetCheck(ctx context.Context, request Request, check Check) error {
	_, _, err := g.api(ctx).CreateStatus(g.owner, g.name, request.Commit,
		gitea.CreateStatusOption{Context: check.Name, State: gitea.StatusState(statusWords[check.Result]), Description: check.shortDescription()})
	return failure("setting a status", err)
}

func (g *giteaForge) Merge(ctx context.Context, request Request) error {
	pull, err := g.get(ctx, request.Number)
	if err != nil {
		return err
	}
	if err := unmergeable(request, fromGitea(pull).Request); err != nil {
		return err
	}
	settings, _, err := g.api(ctx).GetRepo(g.owner, g.name)
	if err != nil {
		return failure("reading the repository's merge methods", err)
	}
	style := g.mergeStyle(settings)
	switch {
	case pull.Draft:
		return &UnmergeableError{Reason: reasonDraft}
	case !pull.Mergeable:
		return &UnmergeableError{Reason: reasonChecking + ", or " + reasonConflict}
	case style == gitea.MergeStyleFastForwardOnly && pull.Base != nil && pull.MergeBase != pull.Base.Sha:
		return &UnmergeableError{Reason: reasonBehind, IsBehind: true}
	}
	_, _, err = g.api(ctx).MergePullRequest(g.owner, g.name, pull.Index, gitea.MergePullRequestOption{Style: style, HeadCommitId: request.Commit})
	return mergeFailure(err)
}

func (g *giteaForge) mergeStyle(settings *gitea.Repository) gitea.MergeStyle {
	for _, choice := range []struct {
		method    config.MergeMethod
		style     gitea.MergeStyle
		isAllowed bool
	}{
		{config.Squash, gitea.MergeStyleSquash, settings.AllowSquash},
		{config.MergeCommit, gitea.MergeStyleMerge, settings.AllowMerge},
		{config.Rebase, gitea.MergeStyleRebase, settings.AllowRebase},
		{config.Rebase, gitea.MergeStyleFastForwardOnly, settings.AllowFastForwardOnlyMerge},
		{config.Rebase, gitea.MergeStyleRebaseMerge, settings.AllowRebaseMerge},
	} {
		if choice.isAllowed && (g.method == "" || g.method == choice.method) {
			return choice.style
		}
	}
	// The forge will say that it is not allowed.
	return gitea.MergeStyle(cmp.Or(g.method, config.Squash))
}
