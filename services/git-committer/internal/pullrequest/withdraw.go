package pullrequest

import (
	"cmp"
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/edit"
	"github.com/pawl-dev/pawl/services/git-committer/internal/forge"
	"github.com/pawl-dev/pawl/services/git-committer/internal/pullrequest/body"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/git/bare"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
)

const (
	// mergeLag is how long a forge gets to mark a request as merged, which it does only after moving the base.
	mergeLag   = 15 * time.Second
	firstPause = 250 * time.Millisecond
)

// withdraw marks the request as it closes it, so that this is not taken for a decline.
func (e *errand) withdraw(ctx context.Context) error {
	side, err := e.side(ctx, e.request.GetBranch())
	if err != nil {
		return err
	}
	if isEdited(side) {
		e.request.Commit = side.Hash
		return errors.Join(e.setStatus(ctx), e.leave(ctx))
	}
	if e.round.GetRevision() != e.clone.Last().Revision() {
		return &edit.StaleError{Reason: "the branch has moved"}
	}
	now, err := e.refetchUnmerged(ctx, side)
	if err != nil {
		return err
	}
	marker := proto.CloneOf(e.request.GetMarker())
	marker.Withdrawn = true
	note := "Pawl has closed this, as it is no longer needed: " + body.Code(e.proposal.GetWithdrawal(), 500)
	err = e.site.forge.Close(ctx, now.Number, forge.Content{Title: now.Title, Body: body.Remark(now.Body, marker, note)})
	// If a merge has come between, only some forges refuse, and the note is written either way.
	if after, unknown := e.site.forge.Get(ctx, now.Number); unknown == nil && after.State == forge.Merged {
		after.Content = now.Content
		e.record(after)
		return cmp.Or(e.site.forge.Edit(ctx, now.Number, now.Content), errClosed)
	}
	if err != nil {
		return err
	}
	e.request.Marker = marker
	e.request.State = pawlv1.PullRequestState_PULL_REQUEST_STATE_WITHDRAWN
	e.kind, e.note = pawlv1.DeedKind_DEED_KIND_WITHDRAWN, e.proposal.GetWithdrawal()
	e.tidy(ctx, side)
	return nil
}

// refetchUnmerged is refetch, but waits out a merge that seems to be under way: closing would keep it from being recorded.
func (e *errand) refetchUnmerged(ctx context.Context, side bare.Side) (forge.Request, error) {
	end := e.Clock.Now()
	if e.clone.LooksMerged(side, int(e.request.GetNumber())) {
		end = end.Add(mergeLag)
	}
	for looks := 1; ; looks++ {
		now, err := e.refetch(ctx)
		left := e.Clock.Until(end)
		if err != nil || left <= 0 {
			return now, err
		}
		if err := httpclient.Wait(ctx, e.Clock, httpclient.BackOff(looks, firstPause, left)); err != nil {
			return now, err
		}
	}
}

// tidy deletes Pawl's own branch. One that stays behind is used again.
func (e *errand) tidy(ctx context.Context, side bare.Side) {
	if side.Hash == "" {
		return
	}
	if err := e.clone.DeleteSide(ctx, e.request.GetBranch(), side.Hash); err != nil && !errors.Is(err, git.ErrMoved) {
		e.Log.WarnContext(ctx, "cannot delete a branch", "branch", e.request.GetBranch(), "error", err)
	}
}
