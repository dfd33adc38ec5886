package pullrequest

import (
	"context"
	"errors"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/forge"
	"github.com/pawl-dev/pawl/services/git-committer/internal/pullrequest/body"
	"github.com/pawl-dev/pawl/services/internal/git/bare"
)

// update brings an open pull request's branch, description and status in line with the proposal, and merges the pull
// request if the proposal asks for that. It pushes only if the branch's edits differ, because a push restarts checks
// and may dismiss approvals.
func (t *task) update(ctx context.Context) error {
	tip, err := t.readBranchTip(ctx, t.pull.GetBranch())
	if err != nil {
		return err
	}
	if isEditedByPerson(tip) {
		return t.leaveToPerson(ctx, tip)
	}
	if tip.Hash != "" {
		t.pull.Commit = tip.Hash
	}
	// A failing status is set first, so that no error below can leave the pull request passing.
	if !t.proposal.GetMergeStatus().GetClear() {
		_ = t.setProposedStatus(ctx) // it is tried again below
	}

	commit, isBranchCurrent, err := t.draftAndCompare(ctx, tip)
	if err != nil {
		return err
	}
	content, marker := t.renderContent(commit)
	isContentCurrent := t.hasContent(marker)
	if !isBranchCurrent || !isContentCurrent {
		current, err := t.refetch(ctx)
		if err != nil {
			return err
		}
		// Pawl changes the draft state only when its own verdict changes, so that it never undoes what a person chose.
		if body.ReadMarker(current.Body).GetDraft() == marker.GetDraft() {
			content.IsDraft = current.IsDraft
		}
		content = t.withNotes(ctx, content, current.Body)
	}
	if !isBranchCurrent {
		if err := t.replaceCommit(ctx, tip, commit); err != nil {
			return errors.Join(err, t.setOutdatedStatus(ctx), t.showOutdatedWarning(ctx))
		}
	}
	if !isContentCurrent {
		if err := t.setContent(ctx, content, marker); err != nil {
			return err
		}
	}
	if err := t.setProposedStatus(ctx); err != nil {
		return err
	}
	// A commit that has only just been pushed waits for a later round.
	if t.proposal.GetAutoMerge() && isBranchCurrent {
		return t.autoMerge(ctx, tip)
	}
	return nil
}

// draftAndCompare drafts the proposal's commit, and reports whether merging the branch at tip would have exactly the
// same effect.
func (t *task) draftAndCompare(ctx context.Context, tip bare.BranchTip) (_ proposedCommit, isCurrent bool, err error) {
	// If a force push has removed the branch's parent from the base, a merge would bring the removed commits back.
	isParentInBase := false
	if tip.Hash != "" {
		isParentInBase, err = t.clone.Contains(ctx, tip.Parent)
		if err != nil {
			return proposedCommit{}, false, err
		}
	}
	commit, err := t.checkAndDraft(ctx)
	if err != nil {
		return proposedCommit{}, false, err
	}
	isCurrent = isParentInBase && tip.Edits == commit.editsHash && t.clone.ChangesOnly(tip, commit.draft.Files)
	return commit, isCurrent, nil
}

// replaceCommit pushes commit to the pull request's branch in place of oldTip.
func (t *task) replaceCommit(ctx context.Context, oldTip bare.BranchTip, commit proposedCommit) error {
	if err := t.checkOtherRepositories(ctx); err != nil {
		return err
	}
	tip, err := t.pushBranch(ctx, t.pull.GetBranch(), oldTip, commit)
	if err != nil {
		return err
	}
	t.pull.Commit = tip.Hash
	return nil
}

// hasContent reports whether the pull request has the title and body that the wanted marker stands for, without a
// warning, and without a note about a person's edits or a withdrawal.
func (t *task) hasContent(wanted *pawlv1.Marker) bool {
	current := t.pull.GetMarker()
	hasNote := current.GetEdited() || current.GetWithdrawn() || current.GetWarning() != ""
	return current.GetContent() == wanted.GetContent() && !hasNote
}

// setContent replaces the title and the body. That is announced only if the versions change, if the pull request
// becomes a draft or ready, or if Pawl takes the pull request back after a person's commits have been removed.
func (t *task) setContent(ctx context.Context, content forge.Content, marker *pawlv1.Marker) error {
	if err := t.remote.forge.Edit(ctx, int(t.pull.GetNumber()), content); err != nil {
		return err
	}
	oldMarker := t.pull.GetMarker()
	isChanged := formatVersions(marker) != formatVersions(oldMarker) || marker.GetDraft() != oldMarker.GetDraft()
	if isChanged || oldMarker.GetEdited() {
		t.eventKind = pawlv1.DeedKind_DEED_KIND_UPDATED
	}
	t.pull.Title = content.Title
	t.pull.Marker = body.ReadMarker(content.Body)
	return nil
}
