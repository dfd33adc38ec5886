package decide

import (
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/rollback"
)

// restoreRollbacks decides each evaluation group that has a rollback again, this time with edits of its values.
func (f fixer) restoreRollbacks(restorer *rollback.Restorer) {
	hasRollback := func(decided *Decided) bool {
		return decided.Rollback != nil || decided.Commit.Decision.GetRollbackRefused()
	}
	var restored []*Decided
	for i, group := range f.round.Groups {
		if group[0].IsIdle() || !slices.ContainsFunc(group, hasRollback) {
			continue
		}
		in := newGroupInput(f.round.Fleet, f.round.evaluationGroups[i], f.preflights)
		// An edit goes by pull request whatever the pins' delivery is.
		in.forge = forgeStatusOf(f.round.Fleet, in.group.Pins, func(pin *fleet.Pin) bool {
			goesBack := func(decided *Decided) bool { return decided.Pin == pin && hasRollback(decided) }
			return pin.MayGoByPullRequest() || slices.ContainsFunc(group, goesBack)
		})
		now := f.round.clock()
		results := setDecisionTime(decideGroupWith(restorer, in, now, f.preflights), now)
		for j, decided := range group {
			decided.Result = &results[j]
			decided.ReadsPullRequests = decided.ReadsPullRequests || restorer.ReadsPullRequests()
		}
		restored = append(restored, group...)
	}
	f.round.ReadsAllPullRequests = restorer.ReadsPullRequests()
	f.stopIncompleteFixes(restored)
}

// stopIncompleteFixes stops the rollbacks that share an edit, unless all of them are due on the same route. The edit
// is proved only for all of them together.
func (f fixer) stopIncompleteFixes(pins []*Decided) {
	type write struct {
		key   string
		route fleet.Route
	}
	due := map[write]int{}
	for _, decided := range pins {
		for _, route := range decided.routes() {
			if route.Fix != nil {
				due[write{route.FixKey, route.Route}]++
			}
		}
	}
	obstacle := &candidate.Obstacle{
		State:  pawlv1.State_STATE_WAITING,
		Reason: "the rollback edits values together with other releases, which cannot go back yet",
	}
	isIncomplete := func(route RouteDecision) bool {
		return route.Fix != nil && due[write{route.FixKey, route.Route}] < route.FixPins
	}
	for _, decided := range pins {
		if slices.ContainsFunc(decided.routes(), isIncomplete) {
			f.stopUpdates(stoppedMove{groupMove: groupMove{lead: decided}, obstacle: obstacle})
		}
	}
}
