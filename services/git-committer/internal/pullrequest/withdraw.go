package pullrequest

import (
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/forge"
	"github.com/pawl-dev/pawl/services/git-committer/internal/pullrequest/body"
	"github.com/pawl-dev/pawl/services/internal/git/bare"
	"github.com/pawl-dev/pawl/services/internal/retry"
)

const (
	// mergeLag is how long a forge is given to mark a pull request as merged, which it does only after moving the base.
	mergeLag = 15 * time.Second
	// firstPollDelay starts the back-off between reads during mergeLag.
	firstPollDelay      = 250 * time.Millisecond
	maxWithdrawalLength = 500
)

// withdraw closes a pull request that is no longer needed. It marks the pull request as withdrawn, so that the close is
// not mistaken for a person's decline.
func (t *task) withdraw(ctx context.Context) error {
	tip, err := t.readBranchTip(ctx, t.pull.GetBranch())
	if err != nil {
		return err
	}
	if isEditedByPerson(tip) {
		return t.leaveToPerson(ctx, tip)
	}
	if t.round.GetRevision() != t.clone.LastTip().Revision() {
		return errBaseMoved
	}
	before, err := t.refetchAfterMergeLag(ctx, tip)
	if err != nil {
		return err
	}

	marker := proto.CloneOf(t.pull.GetMarker())
	marker.Withdrawn = true
	reason := t.proposal.GetWithdrawal()
	note := "Pawl has closed this pull request, as it is no longer needed: " +
		body.CodeSpan(reason, maxWithdrawalLength)
	content := before.Content
	content.Body = body.PrependNote(before.Body, marker, note)
	closeErr := t.remote.forge.Close(ctx, before.Number, content)

	// Someone may have merged the pull request just before the close. Only some forges then refuse to close it, and all
	// of them take the note, so the note has to be removed again.
	after, err := t.remote.forge.Get(ctx, before.Number)
	if err == nil && after.State == forge.Merged {
		after.Content = before.Content
		t.recordNewState(after)
		if err := t.remote.forge.Edit(ctx, before.Number, before.Content); err != nil {
			return err
		}
		return errPullClosed
	}
	if closeErr != nil {
		return errors.Join(closeErr, t.setProposedStatus(ctx))
	}

	t.pull.Marker = marker
	t.pull.State = pawlv1.PullRequestState_PULL_REQUEST_STATE_WITHDRAWN
	t.eventKind = pawlv1.DeedKind_DEED_KIND_WITHDRAWN
	t.note = reason
	t.deleteBranch(ctx, t.pull.GetBranch(), tip)
	return nil
}

// refetchAfterMergeLag is refetch, but if the base looks as if the pull request has just been merged, it polls for up
// to mergeLag. Closing the pull request in that time would keep the forge from recording the merge.
func (t *task) refetchAfterMergeLag(ctx context.Context, tip bare.BranchTip) (forge.PullRequest, error) {
	deadline := t.clock.Now()
	if t.clone.LooksMerged(tip, int(t.pull.GetNumber())) {
		deadline = deadline.Add(mergeLag)
	}
	for attempt := 1; ; attempt++ {
		current, err := t.refetch(ctx)
		remaining := t.clock.Until(deadline)
		if err != nil || remaining <= 0 {
			return current, err
		}
		if err := retry.Wait(ctx, t.clock, retry.BackOff(attempt, firstPollDelay, remaining)); err != nil {
			return current, err
		}
	}
}
