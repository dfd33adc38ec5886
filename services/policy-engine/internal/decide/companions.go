package decide

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// This file says which other moves an upgrade is preflighted with. A commit can be merged or reverted without the
// other commits, so it must pass without them. The commits of one push reach a cluster together, so they must pass
// together too.

// upgradeTo describes the pin's upgrade together with the moves of its own commit that will have been made by then.
func upgradeTo(in pinInput, next timedVersion) assess.Upgrade {
	unit := in.pin.UnitOf(next.version)
	moveOf := func(other *fleet.Pin) *candidate.Version {
		if slices.Contains(in.peers, other) {
			return in.equivalent(other, next.version)
		}
		if other.CommitGroup == in.pin.CommitGroup {
			return in.progressOf(other).choice.plan.version
		}
		theirs := plannedBy(in, other, next)
		if theirs != nil && other.UnitOf(theirs) == unit && other.Repository == in.pin.Repository {
			return theirs
		}
		return nil
	}
	return assess.Upgrade{Update: in.update(in.pin, next.version), IsDue: next.timing.IsPastGates(), MoveOf: moveOf}
}

// plannedBy returns the version that another pin will have taken by the time of an upgrade, or nil.
func plannedBy(in pinInput, other *fleet.Pin, next timedVersion) *candidate.Version {
	theirs := in.progressOf(other).choice.plan
	if theirs.at.After(next.timing.Opening()) {
		return nil
	}
	return theirs.version
}

// preflightUpgrade preflights an upgrade as a commit of its own, and on top of the earlier commits of its push.
func preflightUpgrade(in pinInput, next timedVersion) assess.Result {
	upgrade := upgradeTo(in, next)
	alone := in.assessor.Upgrade(upgrade)
	earlier := pushedBefore(in, upgrade, next)
	if len(earlier) == 0 || alone.Objection != "" || alone.Error != "" {
		return alone
	}
	ownMoveOf := upgrade.MoveOf
	upgrade.MoveOf = func(other *fleet.Pin) *candidate.Version {
		if slices.Contains(earlier, other) {
			return plannedBy(in, other, next)
		}
		return ownMoveOf(other)
	}
	together := in.assessor.Upgrade(upgrade)
	if together.Objection != "" && !alone.IsPending {
		moves := lists.Map(earlier, func(other *fleet.Pin) string {
			return other.Name() + " " + other.Kind.Label(plannedBy(in, other, next))
		})
		together.Objection = fmt.Sprintf("together with %s, %s", strings.Join(moves, " and "), together.Objection)
		return together
	}
	// The findings that block nothing are those of the earlier commits, or the same as without them.
	return assess.Join(alone, assess.Result{
		IsPending:    together.IsPending,
		Error:        together.Error,
		WatchedNames: together.WatchedNames,
	})
}

// pushedBefore returns the pins of the same releases that move in earlier commits of the push that has an upgrade.
// A pull request has none, because its merge makes the others stale.
func pushedBefore(in pinInput, upgrade assess.Upgrade, next timedVersion) []*fleet.Pin {
	if upgrade.Route != fleet.ByCommit || !upgrade.IsDue || in.assessor.Preflights == nil {
		return nil
	}
	var earlier []*fleet.Pin
	for _, m := range in.pin.Members {
		for _, other := range in.assessor.Renders.For(m).InputPins {
			isEarlier := fleet.CompareCommitOrder(other, in.pin) < 0 && !slices.Contains(earlier, other)
			if isEarlier && plannedBy(in, other, next) != nil && upgrade.MoveOf(other) == nil {
				earlier = append(earlier, other)
			}
		}
	}
	return earlier
}
