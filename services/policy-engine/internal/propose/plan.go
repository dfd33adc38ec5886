// Package propose turns the decisions of a round into what is to be written: one change for the base branch, and a
// proposal for each pull request. Plan is the entry point for a whole round.
//
// Package decide gives each pin a decision for each route to git. This package bundles the updates that go by pull
// request, applies the limit on open pull requests, looks after the pull requests that nothing is due for, and then
// merges each pin's decisions into the one decision that people see.
package propose

import (
	"slices"
	"time"

	"github.com/pawl-dev/pawl/internal/schedule"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
)

// Result is a decided round.
type Result struct {
	// Decisions has one decision for each pin, in the order of the inventory.
	Decisions []*pawlv1.Decision
	Problems  []*pawlv1.Problem
	Layout    *pawlv1.Layout
	// PrivateText is what the decisions quote that no forge may be given.
	PrivateText *pawlv1.PrivateText
	// Change is nil if nothing is due.
	Change *pawlv1.Change
	// Proposals is empty if no pull request is open or due.
	Proposals []*pawlv1.Proposal
	// UsesPullRequests is true if the policy has any pin go by pull request. Fixes do not count.
	UsesPullRequests bool
	decide.Needs
	// ArchivesToKeep has the running charts, which the scanner must keep.
	ArchivesToKeep []*pawlv1.ArchiveRequest
	// ValidUntil is when the clock alone may change a decision, and DueUntil is when it may change a decision that is
	// due. Either is zero for never.
	ValidUntil, DueUntil time.Time
	// FinishedRollbacks has the ids of the rollbacks that no pin has left to make.
	FinishedRollbacks []string
	// Listing and OtherListings have the files that the proposals share, as in pawlv1.Proposals.
	Listing       []*pawlv1.FileState
	OtherListings []*pawlv1.RepositoryPreconditions
	// Parts is nil unless the fleet has several repositories. It then has the result for each of them by name, with ""
	// for the root, and this result has no change and no proposals.
	Parts map[string]Result
}

// Plan decides every pin, and returns what is to be written.
func Plan(inputs decide.Inputs) Result {
	round := decide.All(inputs)
	changes := newChangeBuilder(round.Fleet)
	final := finalize(round, changes)
	result := Result{
		Problems:          round.Problems(),
		Layout:            layoutOf(round),
		PrivateText:       &pawlv1.PrivateText{Messages: privateMessages(round, nil)},
		Listing:           inputs.Inventory.GetFiles(),
		Proposals:         final.proposals,
		UsesPullRequests:  round.Fleet.UsesPullRequests,
		Needs:             final.Needs,
		ArchivesToKeep:    assess.ArchivesToKeep(round.Fleet),
		FinishedRollbacks: finishedRollbacks(round),
	}
	for _, control := range inputs.Controls {
		if expires := control.GetExpires(); expires != nil {
			result.DueUntil = schedule.Earlier(result.DueUntil, expires.AsTime())
		}
	}
	result.ValidUntil = schedule.Earlier(result.DueUntil, schedule.Earlier(round.Fleet.ValidUntil, final.validUntil))
	result.Decisions = slices.Grow(result.Decisions, len(final.Pins))
	for _, pin := range final.Pins {
		result.Decisions = append(result.Decisions, pin.Shown.Decision)
		if pin.IsIdle() {
			continue
		}
		result.ValidUntil = schedule.Earlier(result.ValidUntil, pin.ValidUntil)
		if pin.Shown.IsDue() {
			result.DueUntil = schedule.Earlier(result.DueUntil, pin.ValidUntil)
		}
	}
	if final.parts == nil {
		result.Change = changes.build(commitUpdates(round), commitFixes(round))
	} else {
		result.Parts = splitResult(result, round, final, changes)
	}
	return result
}

func finishedRollbacks(round *decide.Round) []string {
	hasRollback := map[string]bool{}
	for _, decided := range round.ActivePins() {
		if decided.Rollback != nil {
			hasRollback[decided.Pin.ID()] = true
		}
	}
	isStillToMake := func(reversal *pawlv1.Reversal) bool {
		pin := round.Fleet.Pin(reversal.GetPinId())
		return pin != nil && (pin.Rollback != nil || hasRollback[pin.ID()])
	}
	var ids []string
	for _, control := range round.Fleet.Inputs.Controls {
		isRollback := control.GetAction() == pawlv1.Action_ACTION_ROLLBACK
		if isRollback && !slices.ContainsFunc(control.GetReversals(), isStillToMake) {
			ids = append(ids, control.GetId())
		}
	}
	return ids
}
