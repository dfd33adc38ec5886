package controller

import (
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/inputs"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/propose"
)

// roundResult is the result of a pass of deciding, with the controller's findings on whether it may be written.
type roundResult struct {
	propose.Result
	// refusal says why nothing may be written, or is empty.
	refusal string
	// claim is the claim that git-committer is to make on the branch, or nil.
	claim *pawlv1.Claim
	// members has the result for each member of the fleet, in the order of the snapshot's members. The other fields
	// then have only the root's decisions and writes, but the needs of the whole fleet.
	members []*roundResult
}

// isComplete reports whether no answer is still to come. No answer is awaited for a repository that cannot be read.
func (r *roundResult) isComplete(snapshot inputs.Snapshot) bool {
	return !r.Incomplete || snapshot.Head.GetError() != ""
}

// awaitsFixes reports whether a fix is still to come.
func (r *roundResult) awaitsFixes(snapshot inputs.Snapshot) bool {
	return r.AwaitsFixes && snapshot.Head.GetError() == ""
}

// leaveEditsToLaterRound completes a round that waits only for edits of values, if that wait would delay an update.
// The pins that need the edits stay waiting.
func (r *roundResult) leaveEditsToLaterRound() {
	if r.AwaitsOnlyEdits && (r.hasNewUpdate() || slices.ContainsFunc(r.members, (*roundResult).hasNewUpdate)) {
		r.Incomplete = false
		r.AwaitsFixes = true
	}
}

func (r *roundResult) hasNewUpdate() bool {
	opens := func(proposal *pawlv1.Proposal) bool { return proposal.GetNumber() == 0 }
	return r.Change != nil || slices.ContainsFunc(r.Proposals, opens)
}

func (r *roundResult) hasWrites() bool { return r.Change != nil || len(r.Proposals) > 0 }

func (r *roundResult) withholdWrites() {
	r.Change = nil
	r.Proposals = nil
}
