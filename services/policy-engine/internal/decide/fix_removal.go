package decide

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
)

// This file handles the update that follows a fix which added new keys beside the old keys. That update passes
// preflight as it is. If it is the last to read the old keys, it becomes a fix that removes them.

// addRemovals turns each update that can remove superseded keys into a fix.
func (f fixer) addRemovals(cache *Cache) {
	var moves []groupMove
	for _, group := range f.round.commitGroupsWith(func(decided *Decided) bool { return decided.removalRoute() >= 0 }) {
		move := f.removalMove(group)
		if !move.mayGoByPullRequest() || !move.timing.IsPastGates() {
			continue
		}
		move.lead.addDependencies(Dependencies{ReadsPullRequests: true})
		switch listing := f.round.Fleet.Inputs.PullRequests; {
		case listing == nil:
			f.stopUpdates(move, candidate.Pending("the pull requests have not been read yet"))
		case listing.GetError() != "":
			f.stopUpdates(move, candidate.Failed("cannot read the pull requests: "+listing.GetError()))
		case hasForge(listing):
			moves = append(moves, f.withReleases(move))
		}
	}
	for _, siblings := range f.byRequest(moves) {
		isTaken := false
		for _, set := range splitIntoSets(siblings) {
			isTaken = f.remove(set, isTaken, cache) || isTaken
		}
	}
}

// removalRoute returns the position of the strictest route whose planned version has superseded values, or -1.
func (d *Decided) removalRoute() int {
	if d.IsPending {
		return -1
	}
	for i, route := range slices.Backward(d.PullRequests) {
		if route.Planned != nil && route.HasSupersededValues {
			return i + 1
		}
	}
	if d.Commit.Planned != nil && d.Commit.HasSupersededValues {
		return 0
	}
	return -1
}

// removalMove returns the move that a commit group plans on the route that has superseded values.
func (f fixer) removalMove(group []*Decided) groupMove {
	lead := group[slices.IndexFunc(group, func(decided *Decided) bool { return decided.removalRoute() >= 0 })]
	versions := pinVersions{}
	for _, decided := range group {
		if planned := decided.routes()[lead.removalRoute()].Planned; planned != nil {
			versions[decided.Pin] = decided.ownVersion(planned)
		}
	}
	move := f.newMove(group, lead, versions)
	move.isRemoval = true
	return move
}

// remove concludes a set of removals, and reports whether the set has got the pull request. If the keys cannot be
// removed, the pins keep their decisions.
func (f fixer) remove(set moveSet, isTaken bool, cache *Cache) (takes bool) {
	if i := slices.IndexFunc(set.moves, groupMove.isUnknown); i >= 0 {
		set.result = set.moves[i].result
	} else {
		set.result = f.mender.RemoveSuperseded(set.joined())
	}
	for _, move := range set.moves {
		switch {
		case set.result.IsPending():
			f.stopUpdates(move, candidate.Pending("it is not known yet whether the old keys can be removed"))
		case set.result.IsTransient:
			f.stopUpdates(move, candidate.Failed(set.result.Fix.GetReason()))
		case set.result.IsProved():
			f.decideWithoutRemovals(move, cache)
		}
	}
	return set.result.IsProved() && f.conclude(set, isTaken)
}

// groupOf returns the position of a pin's evaluation group in the round.
func (f fixer) groupOf(decided *Decided) int {
	return slices.IndexFunc(f.round.Groups, func(group []*Decided) bool { return slices.Contains(group, decided) })
}

// decideWithoutRemovals decides a move's evaluation group again, without the versions that the fix is to bring. So
// the smaller updates still take their own routes.
func (f fixer) decideWithoutRemovals(move groupMove, cache *Cache) {
	i := f.groupOf(move.lead)
	in := newGroupInput(f.round.Fleet, f.round.evaluationGroups[i], f.preflights)
	in.refusesSuperseded = true
	results := cache.decide(in, f.round.clock(), f.preflights)
	for j, decided := range f.round.Groups[i] {
		earlier := decided.Dependencies
		decided.Result = &results[j]
		decided.addDependencies(earlier)
	}
}

// stopUpdates keeps the updates of a move's evaluation group from being written. They were preflighted together.
func (f fixer) stopUpdates(move groupMove, obstacle *candidate.Obstacle) {
	stop := func(route RouteDecision) RouteDecision {
		if route.IsDue() {
			route.Decision = proto.CloneOf(route.Decision)
			route.Decision.State = obstacle.State
			route.Decision.Reason = text.Line(obstacle.Reason)
		}
		return route
	}
	for _, decided := range f.round.Groups[f.groupOf(move.lead)] {
		result := *decided.Result
		result.IsPending = result.IsPending || obstacle.IsPending
		result.Commit = stop(result.Commit)
		result.PullRequests = slices.Clone(result.PullRequests)
		for i, route := range result.PullRequests {
			result.PullRequests[i] = stop(route)
		}
		decided.Result = &result
		decided.IsFixUnknown = obstacle.State == pawlv1.State_STATE_ERROR
	}
}
