package pullrequest

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/edit"
	"github.com/pawl-dev/pawl/services/git-committer/internal/forge"
	"github.com/pawl-dev/pawl/services/git-committer/internal/pullrequest/body"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/git/bare"
)

// maxBranches is how many names one key is tried under.
const maxBranches = 100

func (e *errand) content(commit git.Draft) (forge.Content, *pawlv1.Marker) {
	subject, _, _ := strings.Cut(commit.Message, "\n")
	return body.Write(e.proposal, subject, e.StoreMark(), e.site.forge.BodyLimit())
}

// side returns the zero value for a branch that does not exist.
func (e *errand) side(ctx context.Context, branch string) (bare.Side, error) {
	hash := e.clone.SideTip(branch)
	side, isKnown := e.sides.Get(hash)
	if isKnown || hash == "" {
		return side, nil
	}
	side, err := e.clone.ReadSide(ctx, hash)
	if err == nil {
		e.sides.Add(hash, side)
	}
	return side, err
}

func isEdited(side bare.Side) bool { return side.Hash != "" && side.Edits == "" }

func (e *errand) push(ctx context.Context, branch string, old bare.Side, commit git.Draft, edits string) (bare.Side, error) {
	side, err := e.clone.PushSide(ctx, branch, old.Hash, commit, edits)
	if err == nil {
		e.sides.Add(side.Hash, side)
	}
	return side, err
}

// open pushes afresh even where an earlier attempt has left its branch, so that the commit's age is the request's.
func (e *errand) open(ctx context.Context) error {
	branch, old, err := e.freeBranch(ctx)
	if err != nil {
		return err
	}
	commit, edits, err := e.prepare(ctx)
	if err != nil {
		return err
	}
	side, err := e.push(ctx, branch, old, commit, edits)
	if err != nil {
		return err
	}
	content, _ := e.content(commit)
	opened, err := e.site.forge.Open(ctx, e.site.base, branch, content)
	if err != nil {
		return err
	}
	e.record(opened)
	e.request.Commit = side.Hash
	err = e.setStatus(ctx)
	if settings := e.Config.PullRequests; len(settings.Labels)+len(settings.Reviewers) > 0 {
		err = errors.Join(err, e.site.forge.Assign(ctx, opened.Number, settings.Labels, settings.Reviewers))
	}
	return err
}

// freeBranch returns the first of the key's names that has no person's commits. It also looks
// for requests under those names that the listing lacks, such as one that was declined long ago.
func (e *errand) freeBranch(ctx context.Context) (string, bare.Side, error) {
	stem := e.site.prefix(e.Config.PullRequests) + e.proposal.GetKey()
	for n := 1; n <= maxBranches; n++ {
		branch := strings.TrimSuffix(fmt.Sprintf("%s.%d", stem, n), ".1")
		found := map[int32]*pawlv1.PullRequest{}
		for _, closed := range []bool{false, true} {
			if err := e.gather(ctx, forge.Query{Base: e.site.base, Head: branch, Closed: closed}, found); err != nil {
				return "", bare.Side{}, err
			}
		}
		hasNews := false
		for number, request := range found {
			matters := isOpen(request) || request.GetState() == pawlv1.PullRequestState_PULL_REQUEST_STATE_DECLINED
			hasNews = hasNews || matters && e.known[number].GetState() != request.GetState()
			if matters {
				e.known[number] = request
			}
		}
		if hasNews {
			return "", bare.Side{}, &edit.StaleError{Reason: branch + " has a pull request that was not known"}
		}
		if side, err := e.side(ctx, branch); err != nil || !isEdited(side) {
			return branch, side, err
		}
	}
	return "", bare.Side{}, fmt.Errorf("%d branches named like %s have people's commits; delete some", maxBranches, stem)
}

var errClosed error = &edit.StaleError{Reason: "its pull request has been closed"}

// refetch reads the request just before it is changed, and fails if it is no longer open into the base.
func (e *errand) refetch(ctx context.Context) (forge.Request, error) {
	now, err := e.site.forge.Get(ctx, int(e.request.GetNumber()))
	switch {
	case errors.Is(err, forge.ErrNotFound), err == nil && now.Base != e.site.base:
		return now, errClosed
	case err == nil && now.State != forge.Open:
		e.record(now)
		return now, errClosed
	}
	return now, err
}

// record takes in what has become of the request, to be announced.
func (e *errand) record(now forge.Request) {
	e.request = e.describe(now)
	e.kind = deedOf(e.request)
	e.note = ""
}

// refresh leaves the branch alone unless its edits differ, as a push restarts checks and may dismiss approvals.
func (e *errand) refresh(ctx context.Context) error {
	side, err := e.side(ctx, e.request.GetBranch())
	if err != nil {
		return err
	}
	if side.Hash != "" {
		e.request.Commit = side.Hash
	}
	if isEdited(side) {
		return errors.Join(e.setStatus(ctx), e.leave(ctx))
	}
	// Nothing that fails further on may leave it passing.
	if !e.proposal.GetMergeStatus().GetClear() {
		_ = e.setStatus(ctx) // it is tried again below
	}
	commit, edits, isCurrent, err := e.compare(ctx, side)
	if err != nil {
		return err
	}
	content, marker := e.content(commit)
	isDescribed := e.isDescribed(marker)
	if !isCurrent || !isDescribed {
		if _, err := e.refetch(ctx); err != nil {
			return err
		}
	}
	if !isCurrent {
		side, err = e.push(ctx, e.request.GetBranch(), side, commit, edits)
		if err != nil {
			return errors.Join(err, e.flagOutdated(ctx))
		}
		e.request.Commit = side.Hash
	}
	if !isDescribed {
		if err := e.describeAs(ctx, content, marker); err != nil {
			return err
		}
	}
	if err := e.setStatus(ctx); err != nil || !isCurrent || !e.proposal.GetAutoMerge() {
		return err
	}
	return e.merge(ctx, side)
}

// compare prepares the proposal's commit, and reports whether merging the branch would do just the same.
func (e *errand) compare(ctx context.Context, side bare.Side) (commit git.Draft, edits string, isCurrent bool, err error) {
	// After a forced push of the base, a merge would bring back what was removed.
	isRooted := false
	if side.Hash != "" {
		isRooted, err = e.clone.Contains(ctx, side.Parent)
	}
	if err == nil {
		commit, edits, err = e.prepare(ctx)
	}
	return commit, edits, err == nil && isRooted && side.Edits == edits && e.clone.ChangesOnly(side, commit.Files), err
}

// flagOutdated is for a commit that could not be replaced, and so may have what is held or skipped by now.
func (e *errand) flagOutdated(ctx context.Context) error {
	if !e.proposal.GetMergeStatus().GetClear() {
		return nil
	}
	return e.setStatusTo(ctx, &pawlv1.MergeStatus{Reason: "Out of date: Pawl could not update the branch"})
}

func (e *errand) isDescribed(wanted *pawlv1.Marker) bool {
	has := e.request.GetMarker()
	return has.GetContent() == wanted.GetContent() && !has.GetEdited() && !has.GetWithdrawn()
}

func (e *errand) describeAs(ctx context.Context, content forge.Content, marker *pawlv1.Marker) error {
	if err := e.site.forge.Edit(ctx, int(e.request.GetNumber()), content); err != nil {
		return err
	}
	if spellVersions(marker) != spellVersions(e.request.GetMarker()) || e.request.GetMarker().GetEdited() {
		e.kind = pawlv1.DeedKind_DEED_KIND_UPDATED
	}
	e.request.Title = content.Title
	e.request.Marker = body.ReadMarker(content.Body)
	return nil
}

// leave says once that the branch is a person's now. The marker records that, so it is written last.
func (e *errand) leave(ctx context.Context) error {
	const notice = "Someone has committed to this branch, so Pawl will no longer update, merge or close this request. " +
		"Merge it, or close it to decline these versions. Newer ones then get a request of their own."
	e.note = "it has a person's commits"
	if e.request.GetMarker().GetEdited() {
		return nil
	}
	now, err := e.refetch(ctx)
	if err != nil {
		return err
	}
	marker := proto.CloneOf(e.request.GetMarker())
	marker.Edited = true
	if err := e.site.forge.Comment(ctx, now.Number, notice); err != nil {
		return err
	}
	if err := e.site.forge.Edit(ctx, now.Number, forge.Content{Title: now.Title, Body: body.Remark(now.Body, marker, "Edited by a person. What follows describes Pawl's own commit.")}); err != nil {
		return err
	}
	e.request.Marker = marker
	e.kind = pawlv1.DeedKind_DEED_KIND_EDITED
	return nil
}
