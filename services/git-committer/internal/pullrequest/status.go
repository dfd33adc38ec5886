package pullrequest

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/forge"
	"github.com/pawl-dev/pawl/services/internal/sanitize"
)

// statusName is the name of Pawl's commit status, by which a branch protection rule can require it.
const statusName = "pawl"

// awaitsPreflight is the status of a commit that no round has been decided on yet.
var awaitsPreflight = &pawlv1.MergeStatus{Pending: true, Reason: "Waits for the preflight of this commit"}

// awaitsDecision takes the place of a status that is lost while Pawl cannot decide the pull request's pins.
var awaitsDecision = forge.Check{Name: statusName, Description: "Waits until its pins can be decided"}

// setProposedStatus sets Pawl's commit status to the proposal's merge status, if the proposal has one.
func (t *task) setProposedStatus(ctx context.Context) error {
	if t.proposal.GetMergeStatus() == nil {
		return t.keepStatus(ctx)
	}
	// The person's commits that the status is for may have been removed since.
	if checked := t.proposal.GetHeadCommit(); checked != "" && checked != t.pull.GetCommit() {
		return t.setStatus(ctx, awaitsPreflight)
	}
	return t.setStatus(ctx, t.proposal.GetMergeStatus())
}

// setOutdatedStatus fails the status of a commit that could not be replaced, because that commit may have a version
// that has since been held or skipped. A status that the proposal itself fails is left as it is.
func (t *task) setOutdatedStatus(ctx context.Context) error {
	if !t.proposal.GetMergeStatus().GetClear() {
		return nil
	}
	return t.setStatus(ctx, &pawlv1.MergeStatus{Reason: "Out of date: Pawl could not update the branch"})
}

// keepStatus repeats the commit's last status on a forge that may have lost it.
func (t *task) keepStatus(ctx context.Context) error {
	if !t.remote.forge.LosesStatuses() {
		return nil
	}
	last, err := t.remote.forge.FindStatus(ctx, t.forgePull(), statusName)
	if err != nil {
		return err
	}
	return t.setCheck(ctx, *cmp.Or(last, &awaitsDecision))
}

// setStatus sets Pawl's commit status on the pull request's commit, unless the commit already has that status.
func (t *task) setStatus(ctx context.Context, mergeStatus *pawlv1.MergeStatus) error {
	wanted := forge.Check{
		Name:        statusName,
		Description: forge.FitDescription(sanitize.Line(mergeStatus.GetReason())),
		Result:      forge.Failed,
	}
	if mergeStatus.GetClear() {
		wanted.Result = forge.Passed
	} else if mergeStatus.GetPending() {
		wanted.Result = forge.Pending
	}
	return t.setCheck(ctx, wanted)
}

func (t *task) setCheck(ctx context.Context, wanted forge.Check) error {
	number := t.pull.GetNumber()
	statusHash := hashStatus(t.pull.GetCommit(), wanted)
	_, isSetInThisJob := t.statuses[number]
	mayBeLost := t.remote.forge.LosesStatuses() && !isSetInThisJob
	if t.head.GetStatuses()[number] == statusHash && !mayBeLost {
		t.statuses[number] = wanted
		return nil
	}
	if wanted.Result == forge.Passed {
		if err := t.checker.CheckControlsAndExpiry(ctx, t.round, t.expiry()); err != nil {
			return err
		}
	}
	// A call that fails may have been carried out, so the stored hash no longer tells what the forge has.
	delete(t.head.Statuses, number)
	t.statuses[number] = wanted
	if err := t.writeStatus(ctx, wanted); err != nil {
		return fmt.Errorf("setting its commit status: %w", err)
	}
	if t.head.Statuses == nil {
		t.head.Statuses = map[int32]string{}
	}
	t.head.Statuses[number] = statusHash
	return nil
}

// writeStatus asks the forge first, because a single command has no stored hashes and forges limit the number of
// statuses on a commit.
func (t *task) writeStatus(ctx context.Context, wanted forge.Check) error {
	if !t.remote.forge.LosesStatuses() {
		current, _ := t.remote.forge.FindStatus(ctx, t.forgePull(), statusName) // the write may still succeed
		if current != nil && *current == wanted {
			return nil
		}
	}
	return t.remote.forge.SetCheck(ctx, t.forgePull(), wanted)
}

// forbidsMerge reports whether a proposal keeps an open pull request from being merged.
func forbidsMerge(proposal *pawlv1.Proposal) bool {
	status := proposal.GetMergeStatus()
	return proposal.GetNumber() != 0 && proposal.GetWithdrawal() == "" && status != nil && !status.GetClear()
}

// forbidMerges sets the statuses that do not pass, and takes their pull requests out of the merge queue. It comes
// before all other work of a round, so that a freeze does not wait for a push or fall to a rate limit. It needs no
// clone. It returns only the queue's error, because the round's tasks set the same statuses.
func (j *job) forbidMerges(ctx context.Context, round *pawlv1.Round, proposals *pawlv1.Proposals) error {
	if j.remote == nil || !slices.ContainsFunc(proposals.GetProposals(), forbidsMerge) {
		return nil
	}
	for _, proposal := range proposals.GetProposals() {
		t := j.newTask(round, proposal, nil)
		if t.pull != nil && forbidsMerge(proposal) && t.isDecidedOnTip(ctx) {
			_ = t.setProposedStatus(ctx)
		}
	}
	return j.guardQueue(ctx, false)
}

// areMergesForbidden reports whether each open pull request is either cleared by its proposal, or known to have a
// status that does not pass.
func (j *job) areMergesForbidden(proposals *pawlv1.Proposals) bool {
	isCleared := map[int32]bool{}
	for _, proposal := range proposals.GetProposals() {
		isCleared[j.findOpenPull(proposal).GetNumber()] = proposal.GetMergeStatus().GetClear()
	}
	for number, pull := range j.known {
		if !isOpen(pull) || isCleared[number] {
			continue
		}
		wanted, isDecided := j.statuses[number]
		isSet := isDecided && j.head.GetStatuses()[number] == hashStatus(pull.GetCommit(), wanted)
		if !isSet || wanted.Result == forge.Passed {
			return false
		}
	}
	return true
}

func hashStatus(commit string, status forge.Check) string {
	return text.HashID(commit, fmt.Sprint(status))
}

// isDecidedOnTip points t.pull at the tip of its branch. It returns false if the tip is a person's commit that the
// round has not seen. If git cannot be read, the commit that the forge has listed is taken for the tip.
func (t *task) isDecidedOnTip(ctx context.Context) bool {
	if t.clone == nil {
		return true
	}
	tip, err := t.readBranchTip(ctx, t.pull.GetBranch())
	if err != nil || tip.Hash == "" {
		return true
	}
	t.pull.Commit = tip.Hash
	return !isEditedByPerson(tip) || t.proposal.GetHeadCommit() == tip.Hash
}
