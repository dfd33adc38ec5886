package decide

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/gate"
)

// decideUpgrades decides a group for commits, and then for each stricter route that one of its updates may take.
func decideUpgrades(env environment, group fleet.EvaluationGroup, start groupProgress) []routeResult {
	previous := decideRoute(env, group, start)
	routes := []routeResult{{route: fleet.ByCommit, progress: previous}}
	for _, route := range []fleet.Route{fleet.ByAutoMerge, fleet.ByReview} {
		isNeeded := slices.ContainsFunc(group.Pins, func(pin *fleet.Pin) bool {
			return mayHaveCandidateOn(route, pin, previous[pin])
		})
		if isNeeded {
			previous = decideStricterRoute(env, group, route, previous)
			routes = append(routes, routeResult{route: route, progress: previous})
		}
	}
	return routes
}

func mayHaveCandidateOn(route fleet.Route, pin *fleet.Pin, previous progress) bool {
	hasRoute := slices.ContainsFunc(policy.Sizes, func(size policy.Size) bool { return pin.Route(size) == route })
	if !pin.IsManaged || !hasRoute {
		return false
	}
	if !previous.hasCandidates || previous.choice.isPending {
		return true
	}
	return slices.ContainsFunc(pin.Kind.Newer(), func(version *candidate.Version) bool {
		return pin.RouteOf(version) == route
	})
}

// decideStricterRoute decides what a route adds to the updates of the less strict route before it.
func decideStricterRoute(
	env environment, group fleet.EvaluationGroup, route fleet.Route, previous groupProgress,
) groupProgress {
	start := make(groupProgress, len(previous))
	for pin, p := range previous {
		start[pin] = progress{
			filter: routeFilter{
				route:             route,
				newerThan:         cmp.Or(p.choice.plan.version, p.filter.newerThan),
				takesSmallerSteps: p.filter.takesSmallerSteps || p.choice.state == pawlv1.State_STATE_BLOCKED,
			},
			depends:       p.depends,
			hasCandidates: p.hasCandidates,
		}
	}
	decided := decideRoute(env, group, start)

	isOnRoute := pinsOnRoute(route, group.Pins, decided)
	// The filters may yet change while the less strict route waits for an answer.
	isProvisional := previous.firstPending(group.Pins) != nil
	return decided.mapChoices(func(pin *fleet.Pin, c choice) choice {
		c.isPending = c.isPending || isProvisional
		if c.plan.version != nil && !isOnRoute[pin] {
			return c.withState(pawlv1.State_STATE_CURRENT, "")
		}
		return c
	})
}

// pinsOnRoute returns the pins whose planned updates take a route. An update that asks for a less strict route is kept
// only in the pull request of an update that asks for this route.
func pinsOnRoute(route fleet.Route, pins []*fleet.Pin, decided groupProgress) map[*fleet.Pin]bool {
	planOf := func(pin *fleet.Pin) *candidate.Version { return decided[pin].choice.plan.version }
	moving := slices.DeleteFunc(slices.Clone(pins), func(pin *fleet.Pin) bool { return planOf(pin) == nil })
	isOnRoute := map[*fleet.Pin]bool{}
	for _, batch := range fleet.Batches(moving, func(pin *fleet.Pin) fleet.Unit { return pin.UnitOf(planOf(pin)) }) {
		asksForRoute := slices.ContainsFunc(batch, func(pin *fleet.Pin) bool {
			return pin.RouteOf(planOf(pin)) == route
		})
		for _, pin := range batch {
			isOnRoute[pin] = asksForRoute
		}
	}
	return isOnRoute
}

// renderForReview returns the verdicts, with their diffs, that the pull request for a pin's planned update shows.
func renderForReview(env environment, pin *fleet.Pin, decided groupProgress) []RenderedRelease {
	in := pinInput{
		environment: env,
		pin:         pin,
		peers:       peersOf(env.gates, pin),
		progressOf:  func(other *fleet.Pin) progress { return decided[other] },
	}
	planned := decided[pin].choice.plan
	upgrade := upgradeTo(in, timedVersion{version: planned.version, timing: planned.timing})
	var renders []RenderedRelease
	for _, m := range pin.Members {
		if !m.IsRendered {
			continue
		}
		verdict := env.assessor.Render(m, upgrade).Verdict
		if env.assessor.Renders.For(m).Release.GetHasPrivateText() {
			verdict = withoutDiffTexts(verdict)
		}
		renders = append(renders, RenderedRelease{Cluster: m.Cluster, Release: m.QualifiedName(), Verdict: verdict})
	}
	return renders
}

// peersOf returns the other pins that share a pin's version and are free to move.
func peersOf(gates *gate.Evaluator, pin *fleet.Pin) []*fleet.Pin {
	for _, tied := range pin.CommitGroup.TiedSets() {
		if slices.Contains(tied, pin) {
			return slices.DeleteFunc(othersThan(pin, tied), func(other *fleet.Pin) bool {
				stop, _ := stopEarly(gates, other)
				return stop != nil
			})
		}
	}
	return nil
}

// withoutDiffTexts keeps the private text in a render from the readers of a pull request. The readers
// still learn which resources change.
func withoutDiffTexts(verdict *pawlv1.Verdict) *pawlv1.Verdict {
	verdict = proto.CloneOf(verdict)
	for _, diff := range verdict.GetDiffs() {
		diff.Text = "# Not shown, because the values come partly from outside this repository. See pawl diff.\n"
	}
	return verdict
}
