package pullrequest

import (
	"context"
	"errors"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/precondition"
	"github.com/pawl-dev/pawl/services/git-committer/internal/pullrequest/body"
	"github.com/pawl-dev/pawl/services/internal/git/bare"
)

var errHeadMoved error = &precondition.StaleError{Reason: "a person has pushed to its pull request"}

// keep leaves a pull request as it is, apart from its status and the warning in its body.
func (t *task) keep(ctx context.Context) error {
	tip, err := t.readBranchTip(ctx, t.pull.GetBranch())
	if err == nil && isEditedByPerson(tip) {
		return t.leaveToPerson(ctx, tip)
	}
	return errors.Join(err, t.setProposedStatus(ctx), t.showWarning(ctx, t.proposal.GetWarning()))
}

// leaveToPerson handles a branch that has a person's commits. Pawl only keeps its status, its warning and the result of
// its head check up to date. It returns a stale error if the round was decided on another commit of either branch.
func (t *task) leaveToPerson(ctx context.Context, tip bare.BranchTip) error {
	t.pull.Commit = tip.Hash
	status := t.proposal.GetMergeStatus()
	var staleErr error
	switch {
	case t.proposal.GetHeadCommit() != tip.Hash:
		status = awaitsPreflight
		staleErr = errHeadMoved
	case status.GetClear() && t.round.GetRevision() != t.clone.LastTip().Revision():
		status = awaitsPreflight
		staleErr = errBaseMoved
	}
	statusErr := t.setStatus(ctx, status)
	markErr := t.markAsEdited(ctx)
	if err := errors.Join(statusErr, markErr); err != nil {
		return err
	}
	if staleErr != nil {
		return staleErr
	}
	if err := t.showWarning(ctx, t.proposal.GetWarning()); err != nil {
		return err
	}
	return t.showHeadCheck(ctx)
}

// showHeadCheck puts the result of the head check at the top of the body, unless the body has it already. While a check
// is under way, the body keeps the last result, which names its commit.
func (t *task) showHeadCheck(ctx context.Context) error {
	if t.proposal.GetHeadCheck() == nil {
		return nil
	}
	section := body.RenderHeadCheck(t.proposal.GetHeadCommit(), t.proposal.GetHeadCheck())
	marker := proto.CloneOf(t.pull.GetMarker())
	marker.HeadCheck = text.HashID(section)
	if marker.GetHeadCheck() == t.pull.GetMarker().GetHeadCheck() {
		return nil
	}
	return t.editBody(ctx, marker, func(current string) string { return body.WithHeadCheck(current, marker, section) })
}

// markAsEdited comments, once, that Pawl has stopped updating the pull request. The marker records that the comment has
// been made, so the marker is written last.
func (t *task) markAsEdited(ctx context.Context) error {
	const (
		comment = "Someone has committed to this branch, " +
			"so Pawl will no longer update, merge or close this pull request. " +
			"It preflights each new commit, and gives the result in the description and in its commit status. " +
			"Merge it, or close it to decline these versions. Newer versions then get a pull request of their own."
		bodyNote = "Edited by a person. What follows describes Pawl's own commit."
	)
	t.note = "it has a person's commits"
	if t.pull.GetMarker().GetEdited() {
		return nil
	}
	current, err := t.refetch(ctx)
	if err != nil {
		return err
	}
	if err := t.remote.forge.Comment(ctx, current.Number, comment); err != nil {
		return err
	}
	marker := proto.CloneOf(t.pull.GetMarker())
	marker.Edited = true
	content := current.Content
	content.Body = body.PrependNote(current.Body, marker, bodyNote)
	if err := t.remote.forge.Edit(ctx, current.Number, content); err != nil {
		return err
	}
	t.pull.Marker = marker
	t.eventKind = pawlv1.DeedKind_DEED_KIND_EDITED
	return nil
}
