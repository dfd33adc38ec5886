package decide

import (
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// In most rounds, nearly every pin is idle: it has its decision, and adds nothing else to the round. The cache notes
// that, so the steps that look for updates, fixes, needs and problems need not read each result again.

// markIfIdle marks the new results of a group, if all of them are idle.
func markIfIdle(pins []*fleet.Pin, results []Result) {
	for i, pin := range pins {
		if !isIdle(pin, &results[i]) {
			return
		}
	}
	for i := range results {
		results[i].isIdle = true
	}
}

func isIdle(pin *fleet.Pin, result *Result) bool {
	commit := &result.Commit
	decision := commit.Decision
	state := decision.GetState()
	staysPut := state != pawlv1.State_STATE_UPDATE && state != pawlv1.State_STATE_WAITING &&
		len(commit.Rejected) == 0 && commit.HeldBack == nil && !commit.HasSupersededValues &&
		result.Rollback == nil && !decision.GetRollbackRefused()
	lacksPullRequests := len(result.PullRequests)+len(pin.Proposed) == 0 && decision.GetDeclined() == nil
	needsNothing := !result.IsPending && !result.ReadsPullRequests && len(result.Digests)+len(result.History) == 0
	return staysPut && lacksPullRequests && needsNothing && result.ValidUntil.IsZero() && len(result.Problems) == 0 &&
		len(warningsOf(pin, result.HasCandidates, map[*candidate.Index]bool{})) == 0
}

// IsIdle reports whether the pin is known to add nothing to the round but its decision about a commit.
func (d *Decided) IsIdle() bool {
	return d.Result == d.idleResult && d.Fix == nil && d.FixRoute == nil && !d.AwaitsFix
}

// ActivePins returns the pins that are not idle, in the order of Pins.
func (r *Round) ActivePins() []*Decided {
	var active []*Decided
	for _, decided := range r.Pins {
		if !decided.IsIdle() {
			active = append(active, decided)
		}
	}
	return active
}
