package forge

import (
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/google/go-github/v93/github"

	"github.com/pawl-dev/pawl/services/internal/config"
)

// gitHubForge implements Forge for GitHub.
type gitHubForge struct {
	connection
	api *github.Client
}

func newGitHub(conn connection) (Forge, error) {
	client, err := github.NewClient(
		github.WithHTTPClient(conn.httpClient),
		github.WithURLs(new(conn.apiRoot+"/"), nil),
		github.WithDisableRateLimitCheck(),
	)
	return &gitHubForge{connection: conn, api: client}, err
}

// BodyLimit stays well below GitHub's documented 65,536 characters, because GitHub has refused shorter bodies.
func (*gitHubForge) BodyLimit() int { return 58_000 }

func fromGitHub(source *github.PullRequest) PullRequest {
	head := source.GetHead()
	base := source.GetBase()
	pull := PullRequest{
		Content: Content{Title: source.GetTitle(), Body: source.GetBody(), IsDraft: source.GetDraft()},
		Number:  source.GetNumber(),
		URL:     source.GetHTMLURL(),
		Head:    head.GetRef(),
		Commit:  head.GetSHA(),
		HeadRef: fmt.Sprintf("refs/pull/%d/head", source.GetNumber()),
		Base:    base.GetRef(),
	}
	// The merge commit does not show a merge, because an open pull request has a trial merge commit.
	if source.MergedAt != nil {
		pull.State = Merged
		pull.MergedAt = source.MergedAt.Time
		pull.MergeCommit = source.GetMergeCommitSHA()
	} else if source.GetState() == "closed" {
		pull.State = Closed
	}
	pull.IsFromFork = head.GetRepo().GetID() != base.GetRepo().GetID()
	return pull
}

func (g *gitHubForge) List(ctx context.Context, query Query) iter.Seq2[PullRequest, error] {
	options := github.PullRequestListOptions{State: "open", Base: query.Base, Sort: "updated", Direction: "desc"}
	if query.Closed {
		options.State = "closed"
	}
	if query.Head != "" {
		options.Head = g.owner + ":" + query.Head
	}
	return listPulls(query, fromGitHub, func(page int) ([]*github.PullRequest, bool, error) {
		options.ListOptions = github.ListOptions{Page: page, PerPage: query.pageSize()}
		pulls, resp, err := g.api.PullRequests.List(ctx, g.owner, g.name, &options)
		return pulls, err == nil && resp.NextPage != 0, err
	})
}

func (g *gitHubForge) getRaw(ctx context.Context, number int) (*github.PullRequest, error) {
	pull, _, err := g.api.PullRequests.Get(ctx, g.owner, g.name, number)
	return pull, getError(err, func() error {
		_, _, err := g.api.Repositories.Get(ctx, g.owner, g.name)
		return err
	})
}

func (g *gitHubForge) Get(ctx context.Context, number int) (PullRequest, error) {
	pull, err := g.getRaw(ctx, number)
	if err != nil {
		return PullRequest{}, err
	}
	return fromGitHub(pull), nil
}

func (g *gitHubForge) Open(ctx context.Context, base, head string, content Content) (PullRequest, error) {
	options := github.CreatePullRequest{Base: base, Head: head, Title: &content.Title, Body: &content.Body}
	if content.IsDraft {
		options.Draft = new(true)
	}
	pull, _, err := g.api.PullRequests.Create(ctx, g.owner, g.name, options)
	if content.IsDraft && lacksDrafts(err) {
		content.IsDraft = false
		return g.Open(ctx, base, head, content)
	}
	if err != nil {
		return PullRequest{}, wrapError("opening a pull request", err)
	}
	return fromGitHub(pull), nil
}

func (g *gitHubForge) Assign(ctx context.Context, number int, labels, reviewers []string) error {
	var failures error
	if len(labels) > 0 {
		_, _, err := g.api.Issues.AddLabelsToIssue(ctx, g.owner, g.name, number, labels)
		failures = wrapError("adding labels", err)
	}
	// Reviewers are added one at a time, because a single unknown reviewer makes the whole call fail.
	for _, reviewer := range reviewers {
		users, teams := parseReviewer(reviewer)
		options := github.ReviewersRequest{Reviewers: users, TeamReviewers: teams}
		_, _, err := g.api.PullRequests.RequestReviewers(ctx, g.owner, g.name, number, options)
		failures = joinOnOneLine(failures, wrapError("asking "+reviewer+" to review", err))
	}
	return failures
}

// parseReviewer reads a reviewer that is written as USER or ORG/TEAM.
func parseReviewer(reviewer string) (users, teams []string) {
	if _, team, isTeam := strings.Cut(reviewer, "/"); isTeam {
		return nil, []string{team}
	}
	return []string{reviewer}, nil
}

// Edit writes the body last, so that a caller who compares the body tries again after any failure.
func (g *gitHubForge) Edit(ctx context.Context, number int, content Content) error {
	if err := g.setDraft(ctx, number, content.IsDraft); err != nil {
		return err
	}
	fields := &github.PullRequest{Title: &content.Title, Body: &content.Body}
	_, _, err := g.api.PullRequests.Edit(ctx, g.owner, g.name, number, fields)
	return wrapError("editing the pull request", err)
}

func (g *gitHubForge) Close(ctx context.Context, number int, content Content) error {
	fields := &github.PullRequest{Title: &content.Title, Body: &content.Body, State: new("closed")}
	_, _, err := g.api.PullRequests.Edit(ctx, g.owner, g.name, number, fields)
	return wrapError("closing the pull request", err)
}

func (g *gitHubForge) Comment(ctx context.Context, number int, text string) error {
	_, _, err := g.api.Issues.CreateComment(ctx, g.owner, g.name, number, github.IssueCommentRequest{Body: text})
	return wrapError("commenting", err)
}

func (g *gitHubForge) Merge(ctx context.Context, pull PullRequest) error {
	method, err := g.chooseMergeMethod(ctx)
	if err != nil {
		return err
	}
	current, err := g.getRaw(ctx, pull.Number)
	if err != nil {
		return err
	}
	if err := checkUnchanged(pull, fromGitHub(current)); err != nil {
		return err
	}
	queue, err := g.readQueueState(ctx, pull.Number)
	if err != nil {
		return err
	}
	if queue.IsMergeQueueEnabled {
		return g.enqueue(ctx, current, queue)
	}
	if err := checkGitHubMergeable(current); err != nil {
		return err
	}
	options := &github.PullRequestOptions{SHA: pull.Commit, MergeMethod: string(method)}
	result, _, err := g.api.PullRequests.Merge(ctx, g.owner, g.name, pull.Number, "", options)
	if err != nil {
		return mergeError(err)
	}
	if !result.GetMerged() {
		return &UnmergeableError{Reason: "GitHub did not merge it"}
	}
	return nil
}

// checkGitHubMergeable returns an UnmergeableError unless GitHub reports the pull request as ready. Pawl checks this
// itself, because GitHub would let an administrator's token merge regardless.
func checkGitHubMergeable(pull *github.PullRequest) error {
	if pull.GetDraft() {
		return &UnmergeableError{Reason: reasonDraft}
	}
	switch pull.GetMergeableState() {
	case "draft":
		return &UnmergeableError{Reason: reasonDraft}
	case "behind":
		return &UnmergeableError{Reason: reasonBehind, IsBehind: true}
	case "dirty":
		return &UnmergeableError{Reason: reasonConflict, IsBehind: true}
	case "blocked":
		return &UnmergeableError{Reason: "the base's protection blocks it, as for a required review or check"}
	case "clean", "unstable", "has_hooks":
		if pull.GetMergeable() {
			return nil
		}
	}
	return &UnmergeableError{Reason: reasonChecking}
}

// chooseMergeMethod returns the configured method, or else the first of squash, merge and rebase that is allowed.
func (g *gitHubForge) chooseMergeMethod(ctx context.Context) (config.MergeMethod, error) {
	if g.mergeMethod != "" {
		return g.mergeMethod, nil
	}
	settings, _, err := g.api.Repositories.Get(ctx, g.owner, g.name)
	switch {
	case err != nil:
		return "", wrapError("reading the repository's merge methods", err)
	case settings.GetAllowSquashMerge():
		return config.Squash, nil
	case settings.GetAllowMergeCommit():
		return config.MergeCommit, nil
	case settings.GetAllowRebaseMerge():
		return config.Rebase, nil
	default:
		return config.Squash, nil
	}
}
