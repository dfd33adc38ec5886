package forge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"regexp"
	"strings"
	"time"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"
	"golang.org/x/time/rate"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/internal/config"
)

// gitLabForge implements Forge for GitLab.
type gitLabForge struct {
	// path is the project's full path, which the API accepts as its id.
	path        string
	mergeMethod config.MergeMethod
	api         *gitlab.Client
}

func newGitLab(conn connection) (Forge, error) {
	// The HTTP client's transport logs in, retries and obeys rate limits, so the library must do none of that.
	client, err := gitlab.NewAuthSourceClient(
		gitlab.Unauthenticated{},
		gitlab.WithBaseURL(conn.apiRoot),
		gitlab.WithHTTPClient(conn.httpClient),
		gitlab.WithoutRetries(),
		gitlab.WithCustomLimiter(rate.NewLimiter(rate.Inf, 0)),
	)
	return &gitLabForge{path: conn.owner + "/" + conn.name, mergeMethod: conn.mergeMethod, api: client}, err
}

func (*gitLabForge) BodyLimit() int { return 1_000_000 }

var (
	quickActionPattern        = regexp.MustCompile(`(?m)^[\\\r]*/`)
	escapedQuickActionPattern = regexp.MustCompile(`(?m)^\\([\\\r]*/)`)
)

// escapeQuickActions puts a backslash, which Markdown does not show, in front of each line such as "/merge". GitLab
// would obey such a line in a description or a comment, and Pawl quotes other people's text there.
func escapeQuickActions(markdown string) string {
	return quickActionPattern.ReplaceAllString(markdown, `\$0`)
}

// unescapeQuickActions reverses escapeQuickActions.
func unescapeQuickActions(markdown string) string {
	return escapedQuickActionPattern.ReplaceAllString(markdown, "$1")
}

func fromGitLab(source *gitlab.BasicMergeRequest) PullRequest {
	pull := PullRequest{
		Content: gitLabDrafts.content(source.Title, unescapeQuickActions(source.Description)),
		Number:  int(source.IID),
		URL:     source.WebURL,
		Head:    source.SourceBranch,
		Commit:  source.SHA,
		HeadRef: fmt.Sprintf("refs/merge-requests/%d/head", source.IID),
		Base:    source.TargetBranch,
	}
	switch source.State {
	case "merged":
		pull.State = Merged
		// A fast-forward makes no merge commit.
		pull.MergeCommit = cmp.Or(source.MergeCommitSHA, source.SquashCommitSHA, source.SHA)
		pull.MergedAt = *cmp.Or(source.MergedAt, source.UpdatedAt, &time.Time{})
	case "closed":
		pull.State = Closed
	}
	pull.IsFromFork = source.SourceProjectID != source.TargetProjectID
	return pull
}

func (g *gitLabForge) List(ctx context.Context, query Query) iter.Seq2[PullRequest, error] {
	options := gitlab.ListProjectMergeRequestsOptions{
		State:        new("opened"),
		TargetBranch: &query.Base,
		OrderBy:      new("updated_at"),
		Sort:         new("desc"),
	}
	if query.Closed {
		options.State = new("all") // "closed" would leave out the merged merge requests
	}
	if query.Head != "" {
		options.SourceBranch = &query.Head
	}
	return listPulls(query, fromGitLab, func(page int) ([]*gitlab.BasicMergeRequest, bool, error) {
		options.ListOptions = gitlab.ListOptions{Page: int64(page), PerPage: int64(query.pageSize())}
		return gitLabPage(g.api.MergeRequests.ListProjectMergeRequests(g.path, &options, gitlab.WithContext(ctx)))
	})
}

// gitLabPage converts the results of one of the library's list calls to the results of a pageFetcher.
func gitLabPage[T any](entries []T, resp *gitlab.Response, err error) ([]T, bool, error) {
	return entries, err == nil && resp.NextPage != 0, err
}

func (g *gitLabForge) getRaw(ctx context.Context, number int) (*gitlab.MergeRequest, error) {
	mergeRequest, _, err := g.api.MergeRequests.GetMergeRequest(g.path, int64(number), nil, gitlab.WithContext(ctx))
	if err != nil {
		return nil, getError(err, func() error {
			_, _, err := g.api.Projects.GetProject(g.path, nil, gitlab.WithContext(ctx))
			return err
		})
	}
	return mergeRequest, nil
}

func (g *gitLabForge) Get(ctx context.Context, number int) (PullRequest, error) {
	mergeRequest, err := g.getRaw(ctx, number)
	if err != nil {
		return PullRequest{}, err
	}
	return fromGitLab(&mergeRequest.BasicMergeRequest), nil
}

func (g *gitLabForge) Open(ctx context.Context, base, head string, content Content) (PullRequest, error) {
	options := &gitlab.CreateMergeRequestOptions{
		TargetBranch: &base,
		SourceBranch: &head,
		Title:        new(gitLabDrafts.title(content)),
		Description:  new(escapeQuickActions(content.Body)),
	}
	mergeRequest, _, err := g.api.MergeRequests.CreateMergeRequest(g.path, options, gitlab.WithContext(ctx))
	if err != nil {
		return PullRequest{}, wrapError("opening a merge request", err)
	}
	return fromGitLab(&mergeRequest.BasicMergeRequest), nil
}

func (g *gitLabForge) update(ctx context.Context, number int, options gitlab.UpdateMergeRequestOptions) error {
	_, _, err := g.api.MergeRequests.UpdateMergeRequest(g.path, int64(number), &options, gitlab.WithContext(ctx))
	return err
}

func (g *gitLabForge) Assign(ctx context.Context, number int, labels, reviewers []string) error {
	var failures error
	if len(labels) > 0 {
		err := g.update(ctx, number, gitlab.UpdateMergeRequestOptions{AddLabels: new(gitlab.LabelOptions(labels))})
		failures = wrapError("adding labels", err)
	}
	var userIDs []int64
	for _, reviewer := range reviewers {
		ids, err := g.resolveReviewer(ctx, reviewer)
		userIDs = append(userIDs, ids...)
		failures = joinOnOneLine(failures, wrapError("asking "+reviewer+" to review", err))
	}
	if len(userIDs) == 0 {
		return failures
	}
	return joinOnOneLine(failures, g.addReviewers(ctx, number, userIDs))
}

// addReviewers reads the current reviewers first, because GitLab replaces the whole list.
func (g *gitLabForge) addReviewers(ctx context.Context, number int, userIDs []int64) error {
	mergeRequest, err := g.getRaw(ctx, number)
	if err != nil {
		return err
	}
	ids := lists.Map(mergeRequest.Reviewers, func(user *gitlab.BasicUser) int64 { return user.ID })
	ids = append(ids, userIDs...)
	err = g.update(ctx, number, gitlab.UpdateMergeRequestOptions{ReviewerIDs: &ids})
	return wrapError("asking for reviews", err)
}

// resolveReviewer returns a user's id, or the ids of a group's members, because only users can review on GitLab.
func (g *gitLabForge) resolveReviewer(ctx context.Context, reviewer string) ([]int64, error) {
	if strings.Contains(reviewer, "/") {
		options := &gitlab.ListGroupMembersOptions{ListOptions: gitlab.ListOptions{PerPage: maxPageSize}}
		members, _, err := g.api.Groups.ListGroupMembers(reviewer, options, gitlab.WithContext(ctx))
		return lists.Map(members, func(member *gitlab.GroupMember) int64 { return member.ID }), err
	}
	users, _, err := g.api.Users.ListUsers(&gitlab.ListUsersOptions{Username: &reviewer}, gitlab.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	if len(users) != 1 {
		return nil, errors.New("GitLab has no such user")
	}
	return []int64{users[0].ID}, nil
}

func (g *gitLabForge) Edit(ctx context.Context, number int, content Content) error {
	options := gitlab.UpdateMergeRequestOptions{
		Title:       new(gitLabDrafts.title(content)),
		Description: new(escapeQuickActions(content.Body)),
	}
	return wrapError("editing the merge request", g.update(ctx, number, options))
}

func (g *gitLabForge) Close(ctx context.Context, number int, content Content) error {
	if err := g.Edit(ctx, number, content); err != nil {
		return err
	}
	err := g.update(ctx, number, gitlab.UpdateMergeRequestOptions{StateEvent: new("close")})
	return wrapError("closing the merge request", err)
}

func (g *gitLabForge) Comment(ctx context.Context, number int, text string) error {
	options := &gitlab.CreateMergeRequestNoteOptions{Body: new(escapeQuickActions(text))}
	_, _, err := g.api.Notes.CreateMergeRequestNote(g.path, int64(number), options, gitlab.WithContext(ctx))
	return wrapError("commenting", err)
}

// Merge chooses only whether to squash. The project's settings choose between a merge commit and a fast-forward.
func (g *gitLabForge) Merge(ctx context.Context, pull PullRequest) error {
	project, _, err := g.api.Projects.GetProject(g.path, nil, gitlab.WithContext(ctx))
	if err != nil {
		return wrapError("reading the project's merge settings", err)
	}
	current, err := g.getRaw(ctx, pull.Number)
	if err != nil {
		return err
	}
	if err := checkUnchanged(pull, fromGitLab(&current.BasicMergeRequest)); err != nil {
		return err
	}
	if project.MergeTrainsEnabled {
		return g.joinTrain(ctx, current, g.shouldSquash(project))
	}
	if err := checkGitLabMergeable(current.DetailedMergeStatus); err != nil {
		return err
	}
	options := &gitlab.AcceptMergeRequestOptions{SHA: &pull.Commit, Squash: new(g.shouldSquash(project))}
	merged, _, err := g.api.MergeRequests.AcceptMergeRequest(g.path, current.IID, options, gitlab.WithContext(ctx))
	switch {
	case hasStatus(err, http.StatusUnauthorized):
		// GitLab has just accepted the same token for reading, so this 401 is about the user's role.
		return &UnmergeableError{Reason: "the token's user may not merge into " + current.TargetBranch}
	case err != nil:
		return mergeError(err)
	case merged.State != "merged":
		return &UnmergeableError{Reason: "GitLab did not merge it"}
	}
	return nil
}

func (g *gitLabForge) shouldSquash(project *gitlab.Project) bool {
	if g.mergeMethod == "" {
		return project.SquashOption != gitlab.SquashOptionNever
	}
	return g.mergeMethod == config.Squash || project.SquashOption == gitlab.SquashOptionAlways
}

// checkGitLabMergeable returns an UnmergeableError unless a merge request's detailed_merge_status allows a merge.
func checkGitLabMergeable(status string) error {
	switch status {
	case "mergeable", "":
		return nil
	case "draft_status":
		return &UnmergeableError{Reason: reasonDraft}
	case "need_rebase":
		return &UnmergeableError{Reason: reasonBehind, IsBehind: true}
	case "conflict":
		return &UnmergeableError{Reason: reasonConflict, IsBehind: true}
	case "checking", "unchecked", "preparing", "approvals_syncing":
		return &UnmergeableError{Reason: reasonChecking}
	}
	return &UnmergeableError{Reason: "GitLab holds it back: " + strings.ReplaceAll(status, "_", " ")}
}
