package decide

import (
	"cmp"
	"slices"

	"github.com/pawl-dev/pawl/internal/schedule"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/gate"
)

// timedVersion is an allowed version, and when the gates let it be committed.
type timedVersion struct {
	version *candidate.Version
	timing  gate.Timing
}

// applyGates orders versions by when they may be committed, so that a version that must wait never holds up an older
// version that need not. Among versions with the same opening, those that more of the wave has had come first, and
// then the newest.
func applyGates(in pinInput, versions []*candidate.Version) ([]timedVersion, Dependencies) {
	var depends Dependencies
	queue := make([]timedVersion, len(versions))
	for i, version := range versions {
		queue[i] = timedVersion{version: version, timing: timingOf(in, version)}
		depends.ValidUntil = schedule.Earlier(depends.ValidUntil, queue[i].timing.ValidUntil)
	}
	votes := in.gates.Votes(in.pin, versions, func(sibling *fleet.Pin, version *candidate.Version) bool {
		timing, isAllowed := timingElsewhere(in, sibling, version)
		depends.ValidUntil = schedule.Earlier(depends.ValidUntil, timing.ValidUntil)
		return isAllowed && timing.IsPastGates()
	})
	slices.SortStableFunc(queue, func(a, b timedVersion) int {
		return cmp.Or(a.timing.Opening().Compare(b.timing.Opening()), cmp.Compare(votes[b.version], votes[a.version]))
	})
	return queue, depends
}

// timingOf returns when the pin and its peers may move to an allowed version together.
func timingOf(in pinInput, version *candidate.Version) gate.Timing {
	updates := []gate.Update{in.update(in.pin, version)}
	for _, peer := range in.peers {
		updates = append(updates, in.update(peer, in.equivalent(peer, version)))
	}
	return in.gates.Evaluate(updates...)
}

// timingElsewhere returns when the pin of another cluster could take the same version, preflight aside.
func timingElsewhere(in pinInput, other *fleet.Pin, version *candidate.Version) (_ gate.Timing, isAllowed bool) {
	if other.Spec.GetKind() != in.pin.Spec.GetKind() || !other.IsFree() {
		return gate.Timing{}, false
	}
	own := in.equivalent(other, version)
	if own == nil || !in.allows(other, own) {
		return gate.Timing{}, false
	}
	return in.gates.Evaluate(in.update(other, own)), true
}
