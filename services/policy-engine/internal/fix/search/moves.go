package search

import (
	"cmp"
	"slices"

	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// How many keys are tried for one lost value: at first, and once nothing else has helped.
const (
	narrowReach = 16
	wideReach   = 48
	// maxFollowUps bounds the moves that are tried again with a second edit.
	maxFollowUps = 6
)

// moveLostValue returns a trial that restores more of one value's effect, or nil. It tries each value once at a reach.
func (s *searcher) moveLostValue(t *trial, reach int) *trial {
	harmed := s.harmedValues(t)
	for _, lost := range harmed {
		id := patternOf(lost.at).String()
		if s.reached[id] >= reach || (reach == narrowReach && !lost.isLostIn(t)) {
			continue
		}
		tried := s.tryMoves(lost, t, reach)
		helps := func(next *trial) bool {
			return next.isAccepted() && lost.debtIn(next) < lost.debtIn(t) && total(next.missing) <= total(t.missing)
		}
		if reach == wideReach && !slices.ContainsFunc(tried, helps) {
			tried = s.followUps(tried, t)
		}
		helpful := slices.DeleteFunc(tried, func(next *trial) bool { return !helps(next) })
		if len(helpful) > 0 && !s.isSpent {
			return s.chooseMove(helpful, lost, harmed)
		}
		s.reached[id] = reach
	}
	return nil
}

func (s *searcher) tryMoves(lost effect, t *trial, reach int) []*trial {
	ways := slices.Concat(s.splits(lost.at, lost.at), s.itemMoves(lost.at, t), s.namedItemMoves(lost.at))
	for _, p := range s.pairings(lost, t, reach) {
		for _, moves := range s.movesFor(p) {
			ways = append(ways, s.inAllItems(moves))
		}
	}
	var tried []*trial
	for _, way := range ways {
		tried = append(tried, s.try(t.draft, way...))
	}
	return tried
}

// followUps tries the likeliest moves again: with a key that the chart then asks for, with a switch that gates the
// target, and as a copy, for a value that the new chart reads in its old place too.
func (s *searcher) followUps(tried []*trial, t *trial) []*trial {
	tried = slices.DeleteFunc(tried, func(next *trial) bool {
		return next.isVoid || s.seenFailures[next.failure] > 0 || typeErrorPattern.MatchString(next.failure)
	})
	likeliest := tried[:min(len(tried), maxFollowUps)]
	failures := best(tried[len(likeliest):], maxFollowUps, func(next *trial) float64 {
		return points(len(next.violations) == 0 && next.failure != "", 1)
	})
	var further []*trial
	for _, moved := range slices.Concat(likeliest, failures) {
		move := moved.added[0]
		if !moved.isAccepted() {
			for _, next := range s.settingsPast(moved, move.target) {
				next.added = slices.Concat(moved.added, next.added)
				further = append(further, next)
			}
			continue
		}
		for _, gate := range s.gatesOf(move.target, moved) {
			turnOn := edit{target: gate.at, content: manifest.Value{Raw: true}}
			further = append(further, s.try(t.draft, append(slices.Clone(moved.added), turnOn)...))
		}
		if len(moved.added) == 1 && total(moved.missing) >= total(t.missing) && s.newKeys.find(move.source) != nil {
			move.keepsSource = true
			further = append(further, s.try(t.draft, move))
		}
	}
	return further
}

// chooseMove returns the trial that restores most. Those that do as well for the lost value become its rivals.
func (s *searcher) chooseMove(helpful []*trial, lost effect, harmed []effect) *trial {
	carried := func(t *trial) int { return len(leaves(s.Values, t.added[0].source)) }
	slices.SortStableFunc(helpful, func(a, b *trial) int {
		return cmp.Or(
			cmp.Compare(debtOf(harmed, a), debtOf(harmed, b)),
			cmp.Compare(total(a.missing), total(b.missing)),
			cmp.Compare(carried(b), carried(a)),
			cmp.Compare(len(b.added[0].source), len(a.added[0].source)),
			cmp.Compare(len(b.added), len(a.added)),
			cmp.Compare(total(a.extra), total(b.extra)))
	})
	chosen := helpful[0]
	for _, other := range helpful[1:] {
		if lost.debtIn(other) <= lost.debtIn(chosen) {
			s.rivals = append(s.rivals, rival{chosen: chosen.added, other: other.added})
		}
	}
	return s.withNeighbours(chosen)
}

// withNeighbours widens a move to the maps around its source, so that the values that do nothing now go along.
func (s *searcher) withNeighbours(t *trial) *trial {
	if len(t.added) != 1 {
		return t
	}
	for whole, ok := t.added[0].widened(); ok && s.newKeys.find(whole.source) == nil; whole, ok = whole.widened() {
		if len(leaves(s.Values, whole.source)) == len(leaves(s.Values, t.added[0].source)) {
			continue
		}
		isMoved := func(e edit) bool {
			return e.source.IsWithin(whole.source) && e.effectText() != whole.of(e.source).effectText()
		}
		wider := s.try(t.draft, whole)
		if slices.ContainsFunc(t.edits, isMoved) || !wider.isAccepted() || total(wider.missing) > total(t.missing) {
			break
		}
		t = wider
	}
	return t
}

// moveRefusedDefault finds the new key for a refused value that only repeats a default, so that it is kept and not
// deleted. Its move changes no render, so the moves are tried with another content.
func (s *searcher) moveRefusedDefault(t *trial) *trial {
	for _, deleted := range t.deletions() {
		for _, leaf := range leaves(s.Values, deleted) {
			id := "refused " + leaf.String()
			varied := s.vary(leaf, alteration)
			if s.reached[id] > 0 || varied == nil || varied.isEmpty() || s.effectOf(leaf).debtIn(t) > 0 {
				continue
			}
			s.reached[id] = narrowReach
			if next := s.moveUnseen(effect{at: leaf, difference: *varied}, t); next != nil {
				return next
			}
		}
	}
	return nil
}

func (s *searcher) moveUnseen(unseen effect, t *trial) *trial {
	altered := *t
	altered.values = s.valuesWithAltered(unseen.at)
	var helpful []*trial
	for _, varied := range s.tryMoves(unseen, &altered, narrowReach) {
		isLike := (len(unseen.extra) == 0 || isMostlyIn(unseen.extra, varied.extra)) &&
			(len(unseen.missing) == 0 || isMostlyIn(unseen.missing, varied.missing))
		if !varied.isAccepted() || !isLike {
			continue
		}
		if next := s.try(t.draft, varied.added...); next.isAccepted() && total(next.missing) <= total(t.missing) {
			helpful = append(helpful, next)
		}
	}
	if len(helpful) == 0 || s.isSpent {
		return nil
	}
	return s.chooseMove(helpful, unseen, nil)
}
