package decide

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// maxPasses bounds how often a group is decided before its pins are taken one at a time.
const maxPasses = 4

// routeFilter selects the candidates that a pin is decided on for one route. It leaves out what the less strict routes
// take. The zero value is the filter for commits.
type routeFilter struct {
	route fleet.Route
	// newerThan is the version that a less strict route takes, or nil. Only newer versions are candidates.
	newerThan *candidate.Version
	// takesSmallerSteps is true if the pin is blocked on a less strict route. Another pin's update on this route may
	// remove the block, so the pin's updates that ask for a less strict route are candidates too.
	takesSmallerSteps bool
}

// includes reports whether an update that asks for some route passes the filter.
func (f routeFilter) includes(route fleet.Route) bool {
	return route == f.route || (route < f.route && f.takesSmallerSteps)
}

// progress is the working state of one pin while its group is decided, pass after pass and route after route.
type progress struct {
	filter routeFilter
	// choice is that of the latest pass, while depends covers every pass.
	choice  choice
	depends Dependencies
	// hasCandidates is true if the pin has gone through the pipeline.
	hasCandidates bool
}

// with returns the progress after another choice.
func (p progress) with(c choice, depends Dependencies) progress {
	p.choice = c
	p.depends = p.depends.and(depends)
	return p
}

// groupProgress has the progress of each pin of a group. A function that is given one never changes it.
type groupProgress map[*fleet.Pin]progress

func (g groupProgress) mapChoices(change func(*fleet.Pin, choice) choice) groupProgress {
	changed := make(groupProgress, len(g))
	for pin, p := range g {
		p.choice = change(pin, p.choice)
		changed[pin] = p
	}
	return changed
}

func (g groupProgress) withoutPlans() groupProgress {
	return g.mapChoices(func(_ *fleet.Pin, c choice) choice {
		c.plan = plan{}
		return c
	})
}

// firstPending returns the first of some pins whose choice waits for an answer, or nil.
func (g groupProgress) firstPending(pins []*fleet.Pin) *fleet.Pin {
	for _, pin := range pins {
		if g[pin].choice.isPending {
			return pin
		}
	}
	return nil
}

// decideRoute decides every pin of a group on one route, with the filters that start has.
//
// A chart and an image of one release may each need the other's update. So the first pass goes by version numbers
// alone, and plans every pin's newest allowed version. Each later pass preflights each pin against the plans of the
// others, until the plans stay the same.
func decideRoute(env environment, group fleet.EvaluationGroup, start groupProgress) groupProgress {
	if !env.assessor.Renders.AreShared() {
		return runPass(env, group.CommitGroups, start)
	}
	byNumbers := env
	byNumbers.assessor.Preflights = nil
	before := runPass(byNumbers, group.CommitGroups, start)
	for range maxPasses {
		after := runPass(env, group.CommitGroups, before)
		if maps.EqualFunc(before, after, hasSamePlan) || after.firstPending(group.Pins) != nil {
			return awaitPending(group.Pins, after)
		}
		before = after
	}
	// The plans do not settle. Starting from no plans, the last pin to move in each release is rendered with
	// everything that moves there.
	ordered := slices.SortedStableFunc(slices.Values(group.CommitGroups), func(a, b *fleet.CommitGroup) int {
		return fleet.CompareCommitOrder(a.Pins[0], b.Pins[0])
	})
	return awaitPending(group.Pins, runPass(env, ordered, before.withoutPlans()))
}

func chartsFirst(a, b *fleet.Pin) int { return cmp.Compare(a.Spec.GetKind(), b.Spec.GetKind()) }

func hasSamePlan(a, b progress) bool {
	first := a.choice.plan
	second := b.choice.plan
	return first.version == second.version && first.at.Unix() == second.at.Unix()
}

// runPass decides some commit groups in order. Each group sees the plans that the earlier groups have just made.
func runPass(env environment, groups []*fleet.CommitGroup, before groupProgress) groupProgress {
	after := maps.Clone(before)
	for _, group := range groups {
		maps.Copy(after, decideCommitGroup(env, group, after))
	}
	return after
}

// awaitPending keeps a due pin from going ahead of a pin that it was decided with, and that has no answer yet.
func awaitPending(pins []*fleet.Pin, before groupProgress) groupProgress {
	pending := before.firstPending(pins)
	if pending == nil {
		return before
	}
	return before.mapChoices(func(_ *fleet.Pin, c choice) choice {
		if !c.isDue() {
			return c
		}
		return c.withState(pawlv1.State_STATE_WAITING, fmt.Sprintf("%s is decided together with %s, where %s",
			c.target, pending.Name(), before[pending].choice.reason))
	})
}
