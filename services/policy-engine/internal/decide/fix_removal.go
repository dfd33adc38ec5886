package decide

import (
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/fix"
)

// This file handles the update that follows a fix which added new keys beside the old keys. That update passes
// preflight as it is. If it is the last to read the old keys, it becomes a fix that removes them.

// stoppedMove is a removal of which it is not known yet whether it can be made.
type stoppedMove struct {
	groupMove
	obstacle *candidate.Obstacle
}

// addRemovals turns each update that can remove superseded keys into a fix. If the keys cannot be removed, the pins
// keep their decisions.
func (f fixer) addRemovals(cache *Cache) {
	moves, stopped := f.dueRemovals()
	var proposed, refused []groupMove
	tryRequest := func(sets []moveSet) {
		isTaken := false
		for _, set := range sets {
			set.result = f.remove(set)
			switch {
			case set.result.IsProved():
				isTaken = f.conclude(set, isTaken) || isTaken
				proposed = append(proposed, set.moves...)
			case isUnknown(set.result):
				stopped = append(stopped, set.stoppedMoves()...)
			default:
				refused = append(refused, set.moves...)
			}
		}
	}
	for _, siblings := range f.byRequest(moves) {
		tryRequest(splitIntoSets(siblings))
	}
	for _, set := range f.acrossRequests(refused) {
		tryRequest([]moveSet{set})
	}
	f.decideWithoutRemovals(proposed, cache)
	for _, move := range stopped {
		f.stopUpdates(move)
	}
}

// acrossRequests joins the moves of one chart that would go in different pull requests. Releases with different names
// may read the same old keys. If they move in the same round, none can remove those keys alone, and no update follows.
func (f fixer) acrossRequests(moves []groupMove) []moveSet {
	chartKey := func(move groupMove) string {
		return text.HashID(move.lead.Pin.Name(), strconv.FormatBool(move.isDue()))
	}
	var sets []moveSet
	keyInFleet := func(move groupMove) string { return chartKey(move) + move.lead.Pin.Repository.Name }
	for _, together := range partition(moves, keyInFleet) {
		requests := partition(together, func(move groupMove) string { return move.key })
		if len(requests) < 2 || !f.shareAWindow(together) {
			continue
		}
		first := together[0]
		for i := range together {
			together[i].key = chartKey(first)
			together[i].subject = first.subject
		}
		sets = append(sets, moveSet{moves: together})
	}
	return sets
}

// dueRemovals returns the moves that may get a pull request, and those for which the forge has not answered.
func (f fixer) dueRemovals() (moves []groupMove, stopped []stoppedMove) {
	for _, group := range f.round.commitGroupsWith(func(decided *Decided) bool { return decided.removalRoute() >= 0 }) {
		move := f.removalMove(group)
		if !move.mayGoByPullRequest() || !move.timing.IsPastGates() {
			continue
		}
		move.lead.addDependencies(Dependencies{ReadsPullRequests: true})
		listing := f.round.Fleet.PullRequestsOf(move.lead.Pin.Repository)
		// A token that may only push leaves the old keys in place, as having no forge does.
		if listing.GetForbidden() {
			continue
		}
		status := forgeStatus{isRead: listing != nil, err: listing.GetError()}
		if obstacle := status.whyUnknown(); obstacle != nil {
			stopped = append(stopped, stoppedMove{groupMove: move, obstacle: obstacle})
		} else if hasForge(listing) {
			moves = append(moves, f.withReleases(move))
		}
	}
	return moves, stopped
}

// removalRoute returns the position of the strictest route whose planned version has superseded values, or -1.
func (d *Decided) removalRoute() int {
	if d.IsPending || !d.Pin.Kind.ReadsValues() {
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

func (f fixer) remove(set moveSet) fix.Result {
	if i := slices.IndexFunc(set.moves, groupMove.isUnknown); i >= 0 {
		return set.moves[i].result
	}
	return f.mender.RemoveSuperseded(set.joined())
}

// stoppedMoves returns the moves of a set whose result is not known.
func (s moveSet) stoppedMoves() []stoppedMove {
	obstacle := candidate.Pending("it is not known yet whether the old keys can be removed")
	if s.result.IsTransient {
		obstacle = candidate.Failed(s.result.Fix.GetReason())
	}
	return lists.Map(s.moves, func(move groupMove) stoppedMove {
		return stoppedMove{groupMove: move, obstacle: obstacle}
	})
}

// groupOf returns the position of a pin's evaluation group in the round.
func (f fixer) groupOf(decided *Decided) int {
	return slices.IndexFunc(f.round.Groups, func(group []*Decided) bool { return slices.Contains(group, decided) })
}

// decideWithoutRemovals decides the evaluation groups of some moves again, without the versions that the fixes are to
// bring. So the smaller updates still take their own routes.
func (f fixer) decideWithoutRemovals(moves []groupMove, cache *Cache) {
	for _, own := range partition(moves, func(move groupMove) string { return strconv.Itoa(f.groupOf(move.lead)) }) {
		i := f.groupOf(own[0].lead)
		in := newGroupInput(f.round.Fleet, f.round.evaluationGroups[i], f.preflights)
		for _, move := range own {
			for _, decided := range move.pins {
				in.leftToRemoval = append(in.leftToRemoval, decided.Pin.ID())
			}
		}
		results := cache.decide(in, f.round.clock(), f.preflights)
		for j, decided := range f.round.Groups[i] {
			earlier := decided.Dependencies
			decided.Result = &results[j]
			decided.addDependencies(earlier)
		}
	}
}

// stopUpdates keeps the updates of a move's evaluation group from being written. They were preflighted together.
func (f fixer) stopUpdates(move stoppedMove) {
	obstacle := move.obstacle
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
