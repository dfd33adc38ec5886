package pullrequest

import (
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

// setProposedStatus sets Pawl's commit status to the proposal's merge status, if the proposal has one.
func (t *task) setProposedStatus(ctx context.Context) error {
	if t.proposal.GetMergeStatus() == nil {
		return nil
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

// setStatus sets Pawl's commit status on the pull request's commit, unless the commit already has that status.
func (t *task) setStatus(ctx context.Context, mergeStatus *pawlv1.MergeStatus) error {
	wanted := forge.Check{
		Name:        statusName,
		Description: text.Cut(sanitize.Line(mergeStatus.GetReason()), forge.MaxDescriptionLength),
		Result:      forge.Failed,
	}
	if mergeStatus.GetClear() {
		wanted.Result = forge.Passed
	} else if mergeStatus.GetPending() {
		wanted.Result = forge.Pending
	}
	statusHash := text.HashID(t.pull.GetCommit(), fmt.Sprint(wanted))
	if t.head.GetStatuses()[t.pull.GetNumber()] == statusHash {
		return nil
	}
	if mergeStatus.GetClear() {
		if err := t.checker.CheckControlsAndExpiry(ctx, t.round, t.expiry()); err != nil {
			return err
		}
	}
	// The forge is asked first, because a single command has no stored hashes and forges limit the number of statuses
	// on a commit. The error is ignored, because some tokens may set a status but not read checks.
	checks, _ := t.remote.forge.Checks(ctx, t.forgePull())
	if !slices.Contains(checks, wanted) {
		if err := t.remote.forge.SetCheck(ctx, t.forgePull(), wanted); err != nil {
			return fmt.Errorf("setting its commit status: %w", err)
		}
	}
	if t.head.Statuses == nil {
		t.head.Statuses = map[int32]string{}
	}
	t.head.Statuses[t.pull.GetNumber()] = statusHash
	return nil
}
