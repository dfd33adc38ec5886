package decide

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/rollback"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/fix"
)

// This file has the step that follows the pipeline: it finds the fixes for the versions that preflight has blocked.
// An edit of shared values concerns releases of other evaluation groups, so the step sees the whole round, and its
// results are never cached. The answers that it asks for are cached.

// maxSearchedVersions bounds the versions of one pin for which an edit is searched.
const maxSearchedVersions = 3

// fixer finds the fixes of one round.
type fixer struct {
	round      *Round
	preflights assess.Preflights
	mender     *fix.Mender
}

func newFixer(round *Round, inputs Inputs) fixer {
	return fixer{
		round:      round,
		preflights: inputs.Preflights,
		mender:     fix.NewMender(round.Fleet, inputs.Preflights, inputs.Files),
	}
}

// addFixes gives the pins of a decided round their fixes, and the decisions about the fixes' pull requests.
func addFixes(round *Round, inputs Inputs, cache *Cache) {
	if inputs.Files == nil || inputs.Preflights == nil {
		return
	}
	f := newFixer(round, inputs)
	round.wasSettledBeforeFixes = !round.hasPendingPin()

	// The rollbacks that must take the values back too.
	f.restoreRollbacks(rollback.NewRestorer(round.Fleet, inputs.Preflights, inputs.Files))

	// 1. The updates that can take the old keys of an earlier fix away with them.
	f.addRemovals(cache)

	// 2. For each commit group with a blocked version: the version to mend, and the search for its edit.
	var moves []groupMove
	for _, group := range round.commitGroupsWith(mayNeedFix) {
		if move, isBlocked := f.chooseMove(group); isBlocked {
			moves = append(moves, move)
		}
	}

	// 3. The moves of one release in one wave are placed and proved together, as they share a pull request.
	for _, siblings := range f.byRequest(moves) {
		f.mendSiblings(siblings)
	}
	for _, decided := range round.ActivePins() {
		decided.keepWaitingRequest()
	}
}

func mayNeedFix(decided *Decided) bool {
	if !decided.Pin.Kind.ReadsValues() {
		return false
	}
	hasRejected := func(route RouteDecision) bool { return len(route.Rejected) > 0 }
	hasRejection := hasRejected(decided.Commit) || slices.ContainsFunc(decided.PullRequests, hasRejected)
	return hasRejection || decided.Pin.OpenFixRequest() != nil
}

// chooseMove returns the move to the first of a group's blocked versions that has a proved edit, or else the move to
// the first of them.
func (f fixer) chooseMove(group []*Decided) (_ groupMove, isBlocked bool) {
	isBusy := func(decided *Decided) bool { return decided.IsPending || decided.FixRoute != nil || decided.Fix != nil }
	if slices.ContainsFunc(group, isBusy) {
		return groupMove{}, false
	}
	var first *groupMove
	for _, move := range f.blockedMoves(group) {
		move = f.search(move)
		if move.result.IsProved() || move.isUnknown() {
			return move, true
		}
		if first == nil && move.result.Fix != nil {
			first = &move
		}
	}
	if first == nil {
		return groupMove{}, false
	}
	return *first, true
}

// blockedMoves returns the moves to search for, newest first. They are those of the group's first blocked chart.
func (f fixer) blockedMoves(group []*Decided) []groupMove {
	for _, lead := range group {
		moves := lists.Map(blockedVersions(lead), func(version *candidate.Version) groupMove {
			return f.newMove(group, lead, f.versionsWith(group, lead, version))
		})
		// A version that must wait never holds up an older version that need not.
		if slices.ContainsFunc(moves, groupMove.isDue) {
			moves = slices.DeleteFunc(moves, func(move groupMove) bool { return !move.isDue() })
		}
		if len(moves) > 0 {
			return spreadOverMajors(moves)
		}
	}
	return nil
}

// blockedVersions returns the versions that preflight has blocked and that outrank what the pin takes anyway, newest
// first. The version of an open fix request counts too, as the pipeline may have stopped before that version.
func blockedVersions(decided *Decided) []*candidate.Version {
	pin := decided.Pin
	if !pin.Kind.ReadsValues() {
		return nil
	}
	isBlocked := map[string]bool{}
	proposed := pin.OpenFixRequest()
	for _, route := range decided.routes() {
		for _, rejection := range route.Rejected {
			isBlocked[rejection.Label] = rejection.Status == pawlv1.Preflight_PREFLIGHT_FAILED
		}
		if proposed != nil && proposed.IndexAmong(pin, route.Considered) >= 0 {
			isBlocked[proposed.Version.GetTo()] = true
		}
	}
	taken := decided.takenVersion()
	var versions []*candidate.Version
	for _, version := range pin.Kind.Newer() {
		if version == taken {
			break
		}
		skipsSeries := taken != nil && pin.Step.LeavesSeries(version) && !pin.Step.LeavesSeries(taken)
		if isBlocked[pin.Kind.Label(version)] && !skipsSeries {
			versions = append(versions, version)
		}
	}
	return versions
}

// spreadOverMajors picks the moves that are most likely to differ: the newest version of each major, and the oldest
// version. What one version breaks mostly stays broken in later versions, so the oldest needs the smallest edit.
func spreadOverMajors(moves []groupMove) []groupMove {
	oldest := moves[len(moves)-1]
	picked := slices.CompactFunc(slices.Clone(moves), func(a, b groupMove) bool {
		return majorOf(a.version()) == majorOf(b.version())
	})
	picked = picked[:min(len(picked), maxSearchedVersions-1)]
	if picked[len(picked)-1].version() != oldest.version() {
		picked = append(picked, oldest)
	}
	return picked
}

// majorOf returns the part of a version that a breaking change raises. Below 1.0, that includes the minor.
func majorOf(version *candidate.Version) string {
	switch number := version.Number; {
	case number == nil:
		return version.Text
	case number.Major() == 0:
		return fmt.Sprint("0.", number.Minor())
	default:
		return fmt.Sprint(number.Major())
	}
}

// search returns a move with its releases, and with the result of the search for their edits.
func (f fixer) search(move groupMove) groupMove {
	move = f.withReleases(move)
	if !move.isUnknown() {
		move.result = f.mender.Search(move.releases.Releases)
	}
	return move
}

// mendSiblings concludes the moves that would share a pull request. Those that are alike are mended together, and the
// pull request goes to the first set that is ready, or else to the first set that is due.
func (f fixer) mendSiblings(siblings []groupMove) {
	if i := slices.IndexFunc(siblings, groupMove.isUnknown); i >= 0 {
		f.conclude(moveSet{moves: siblings, result: siblings[i].result}, false)
		return
	}
	sets := splitIntoSets(siblings)
	for i, set := range sets {
		sets[i].result = f.mender.Mend(set.joined())
		if isUnknown(sets[i].result) {
			f.conclude(moveSet{moves: siblings, result: sets[i].result}, false)
			return
		}
	}
	slices.SortStableFunc(sets, func(a, b moveSet) int { return cmp.Compare(a.rank(), b.rank()) })
	isTaken := false
	for _, set := range sets {
		isTaken = f.conclude(set, isTaken) || isTaken
	}
}

// routes returns the pin's decisions, from the least strict route to the strictest. It leaves out the fix's.
func (d *Decided) routes() []RouteDecision {
	return append([]RouteDecision{d.Commit}, d.PullRequests...)
}

// takenVersion returns the newest version that has passed preflight on any route, or nil.
func (d *Decided) takenVersion() *candidate.Version {
	for _, route := range slices.Backward(d.routes()) {
		if version := cmp.Or(route.Planned, route.HeldBack); version != nil {
			return d.ownVersion(version)
		}
	}
	return nil
}

// ownVersion returns this round's candidate for a version in a result, which may have been cached in an earlier round.
func (d *Decided) ownVersion(version *candidate.Version) *candidate.Version {
	kind := d.Pin.Kind
	for _, own := range kind.Newer() {
		if kind.Label(own) == kind.Label(version) {
			return own
		}
	}
	return version
}

// addDependencies adds to a copy of the pin's result, because the result itself may be in the cache.
func (d *Decided) addDependencies(depends Dependencies) {
	result := *d.Result
	result.Dependencies = result.and(depends)
	d.Result = &result
}

// commitGroupsWith returns the decided pins of each commit group that has a certain kind of pin, which is
// not idle.
func (r *Round) commitGroupsWith(isWanted func(*Decided) bool) [][]*Decided {
	var found [][]*Decided
	for _, group := range r.Groups {
		var seen []*fleet.CommitGroup
		for _, decided := range group {
			if decided.IsIdle() || !isWanted(decided) || slices.Contains(seen, decided.Pin.CommitGroup) {
				continue
			}
			seen = append(seen, decided.Pin.CommitGroup)
			found = append(found, slices.DeleteFunc(slices.Clone(group), func(other *Decided) bool {
				return other.Pin.CommitGroup != decided.Pin.CommitGroup
			}))
		}
	}
	return found
}
