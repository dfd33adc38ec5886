package forge

import (
	"cmp"
	"context"
	"errors"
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

type gitLab struct {
	path   string
	method config.MergeMethod
	api    *gitlab.Client
}

func newGitLab(r repository) (Forge, error) {
	api, err := gitlab.NewAuthSourceClient(gitlab.Unauthenticated{}, gitlab.WithBaseURL(r.root), gitlab.WithHTTPClient(r.client),
		gitlab.WithoutRetries(), gitlab.WithCustomLimiter(rate.NewLimiter(rate.Inf, 0)))
	return &gitLab{path: r.owner + "/" + r.name, method: r.method, api: api}, err
}

func (*gitLab) BodyLimit() int { return 1_000_000 }

// GitLab obeys a line such as /merge in a description or a comment, and those quote other people's text.
// A backslash in front does not show in Markdown, and is taken off again on reading.
var (
	quickAction = regexp.MustCompile(`(?m)^[\\\r]*/`)
	escapedLine = regexp.MustCompile(`(?m)^\\([\\\r]*/)`)
)

func inert(markdown string) *string { return new(quickAction.ReplaceAllString(markdown, `\$0`)) }

func fromGitLab(merge *gitlab.BasicMergeRequest) listed {
	request := Request{
		Content: Content{Title: merge.Title, Body: escapedLine.ReplaceAllString(merge.Description, "$1")},
		Number:  int(merge.IID), URL: merge.WebURL, Head: merge.SourceBranch, Commit: merge.SHA, Base: merge.TargetBranch,
	}
	switch merge.State {
	case "merged":
		// A fast-forward makes no merge commit.
		request.State = Merged
		request.MergeCommit = cmp.Or(merge.MergeCommitSHA, merge.SquashCommitSHA, merge.SHA)
		request.MergedAt = *cmp.Or(merge.MergedAt, merge.UpdatedAt, &time.Time{})
	case "closed":
		request.State = Closed
	}
	return listed{request, merge.SourceProjectID != merge.TargetProjectID}
}

func (g *gitLab) List(ctx context.Context, query Query) iter.Seq2[Request, error] {
	options := gitlab.ListProjectMergeRequestsOptions{State: new("opened"), TargetBranch: &query.Base, OrderBy: new("updated_at"), Sort: new("desc")}
	if query.Closed {
		options.State = new("all") // "closed" leaves out the merged
	}
	if query.Head != "" {
		options.SourceBranch = &query.Head
	}
	return list(query, fromGitLab, func(page int) ([]*gitlab.BasicMergeRequest, bool, error) {
		options.ListOptions = gitlab.ListOptions{Page: int64(page), PerPage: int64(query.pageSize())}
		return gitLabPage(g.api.MergeRequests.ListProjectMergeRequests(g.path, &options, gitlab.WithContext(ctx)))
	})
}

func gitLabPage[T any](entries []T, response *gitlab.Response, err error) ([]T, bool, error) {
	return entries, err == nil && response.NextPage != 0, err
}

func (g *gitLab) get(ctx context.Context, number int) (*gitlab.BasicMergeRequest, error) {
	merge, _, err := g.api.MergeRequests.GetMergeRequest(g.path, int64(number), nil, gitlab.WithContext(ctx))
	if err != nil {
		return nil, readFailure(err, func() error {
			_, _, err := g.api.Projects.GetProject(g.path, nil, gitlab.WithContext(ctx))
			return err
		})
	}
	return &merge.BasicMergeRequest, nil
}

func (g *gitLab) Get(ctx context.Context, number int) (Request, error) {
	merge, err := g.get(ctx, number)
	if err != nil {
		return Request{}, err
	}
	return fromGitLab(merge).Request, nil
}

func (g *gitLab) Open(ctx context.Context, base, head string, content Content) (Request, error) {
	merge, _, err := g.api.MergeRequests.CreateMergeRequest(g.path,
		&gitlab.CreateMergeRequestOptions{TargetBranch: &base, SourceBranch: &head, Title: &content.Title, Description: inert(content.Body)}, gitlab.WithContext(ctx))
	if err != nil {
		return Request{}, failure("opening a merge request", err)
	}
	return fromGitLab(&merge.BasicMergeRequest).Request, nil
}

func (g *gitLab) update(ctx context.Context, doing string, number int, options gitlab.UpdateMergeRequestOptions) error {
	_, _, err := g.api.MergeRequests.UpdateMergeRequest(g.path, int64(number), &options, gitlab.WithContext(ctx))
	return failure(doing, err)
}

func (g *gitLab) Assign(ctx context.Context, number int, labels, reviewers []string) (failures error) {
	if len(labels) > 0 {
		failures = g.update(ctx, "adding labels", number, gitlab.UpdateMergeRequestOptions{AddLabels: new(gitlab.LabelOptions(labels))})
	}
	var ids []int64
	for _, reviewer := range reviewers {
		found, err := g.userIDs(ctx, reviewer)
		ids = append(ids, found...)
		failures = both(failures, failure("asking "+reviewer+" to review", err))
	}
	if len(ids) == 0 {
		return failures
	}
	// The list replaces the one that is there.
	merge, err := g.get(ctx, number)
	if err != nil {
		return both(failures, err)
	}
	ids = append(lists.Map(merge.Reviewers, func(user *gitlab.BasicUser) int64 { return user.ID }), ids...)
	return both(failures, g.update(ctx, "asking for reviews", number, gitlab.UpdateMergeRequestOptions{ReviewerIDs: &ids}))
}

// userIDs gives a group's members, since only people can review.
func (g *gitLab) userIDs(ctx context.Context, reviewer string) ([]int64, error) {
	if strings.Contains(reviewer, "/") {
		members, _, err := g.api.Groups.ListGroupMembers(reviewer, &gitlab.ListGroupMembersOptions{ListOptions: gitlab.ListOptions{PerPage: pageSize}}, gitlab.WithContext(ctx))
		return lists.Map(members, func(member *gitlab.GroupMember) int64 { return member.ID }), err
	}
	users, _, err := g.api.Users.ListUsers(&gitlab.ListUsersOptions{Username: &reviewer}, gitlab.WithContext(ctx))
	if err != nil || len(users) != 1 {
		return nil, cmp.Or(err, errors.New("GitLab has no such user"))
	}
	return []int64{users[0].ID}, nil
}

func (g *gitLab) Edit(ctx context.Context, number int, content Content) error {
	return g.update(ctx, "editing the merge request", number, gitlab.UpdateMergeRequestOptions{Title: &content.Title, Description: inert(content.Body)})
}

func (g *gitLab) Close(ctx context.Context, number int, content Content) error {
	if err := g.Edit(ctx, number, content); err != nil {
		return err
	}
	return g.update(ctx, "closing the merge request", number, gitlab.UpdateMergeRequestOptions{StateEvent: new("close")})
}

func (g *gitLab) Comment(ctx context.Context, number int, text string) error {
	_, _, err := g.api.Notes.CreateMergeRequestNote(g.path, int64(number), &gitlab.CreateMergeRequestNoteOptions{Body: inert(text)}, gitlab.WithContext(ctx))
	return failure("commenting", err)
}

// Merge chooses only whether to squash: the project's settings choose between a merge commit and a fast-forward.
func (g *gitLab) Merge(ctx context.Context, request Request) error {
	project, _, err := g.api.Projects.GetProject(g.path, nil, gitlab.WithContext(ctx))
	if err != nil {
		return failure("reading the project's merge settings", err)
	}
	if project.MergeTrainsEnabled {
		return &UnmergeableError{Reason: "the project has merge trains, which Pawl neither joins nor passes"}
	}
	merge, err := g.get(ctx, request.Number)
	if err != nil {
		return err
	}
	if err := cmp.Or(unmergeable(request, fromGitLab(merge).Request), gitLabObjection(merge.DetailedMergeStatus)); err != nil {
		return err
	}
	squash := project.SquashOption == gitlab.SquashOptionAlways || g.method == config.Squash || g.method == "" && project.SquashOption != gitlab.SquashOptionNever
	merged, _, err := g.api.MergeRequests.AcceptMergeRequest(g.path, merge.IID, &gitlab.AcceptMergeRequestOptions{SHA: &request.Commit, Squash: &squash}, gitlab.WithContext(ctx))
	// The same token has just been taken, so this is about its role.
	if _, isBarred := refusedWith(err, http.StatusUnauthorized); isBarred {
		return &UnmergeableError{Reason: "the token's user may not merge into " + merge.TargetBranch}
	}
	if err == nil && merged.State != "merged" {
		return &UnmergeableError{Reason: "GitLab did not merge it"}
	}
	return mergeFailure(err)
}

func gitLabObjection(status string) error {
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
