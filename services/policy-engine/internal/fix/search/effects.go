package search

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// effect is what a value does to the current render: missing has the facts that the value causes, and extra those that
// it keeps out.
type effect struct {
	at path
	difference
}

// debtIn counts the facts of the effect that a trial gets wrong.
func (e effect) debtIn(t *trial) int {
	return countCommon(e.missing, t.missing) + countCommon(e.extra, t.extra)
}

// isLostIn reports whether a trial gets most of the effect wrong.
func (e effect) isLostIn(t *trial) bool {
	return isMostlyIn(e.missing, t.missing) || isMostlyIn(e.extra, t.extra)
}

func debtOf(effects []effect, t *trial) int {
	debt := 0
	for _, e := range effects {
		debt += e.debtIn(t)
	}
	return debt
}

// harmedValues returns the effects of the leaves that a trial gets wrong in any part, the largest first, as a switch
// must be mended before the values that it gates.
func (s *searcher) harmedValues(t *trial) []effect {
	var harmed []effect
	for _, at := range children(s.Values, nil) {
		harmed = append(harmed, s.harmedBelow(at, t)...)
	}
	slices.SortStableFunc(harmed, func(a, b effect) int { return cmp.Compare(b.debtIn(t), a.debtIn(t)) })
	return harmed
}

func (s *searcher) lostValues(t *trial) []effect {
	return slices.DeleteFunc(s.harmedValues(t), func(e effect) bool { return !e.isLostIn(t) })
}

// harmedBelow skips the leaves of a subtree that is unharmed as a whole, to save renders. It never skips a switch, as
// one switch may hide what another does.
func (s *searcher) harmedBelow(at path, t *trial) []effect {
	const minGroup = 4
	var harmed []effect
	all := leaves(s.Values, at)
	isGroup := len(all) >= minGroup
	if isGroup && s.mayBeHarmed(at, t) {
		for _, child := range children(s.Values, at) {
			harmed = append(harmed, s.harmedBelow(child, t)...)
		}
		return harmed
	}
	for _, leaf := range all {
		if isGroup && shapeOf(get(s.Values, leaf)) != switchShape {
			continue
		}
		if e := s.effectOf(leaf); e.debtIn(t) > 0 {
			harmed = append(harmed, e)
		}
	}
	return harmed
}

// strandedSwitch returns a switch that a trial leaves where the new chart ignores it, although the object that it
// turned on is gone or has another name. An object that only resembles that one may belong to another component.
func (s *searcher) strandedSwitch(t *trial) path {
	for _, e := range s.harmedValues(t) {
		isObjectGone := slices.ContainsFunc(sortedFacts(e.missing), func(fact manifest.Fact) bool {
			return fact.Path == ".kind" && hasName(t.missing, fact.Object)
		})
		if !isObjectGone || shapeOf(get(t.edited, e.at)) != switchShape {
			continue
		}
		flipped := s.try(draft{values: put(t.edited, e.at, get(t.edited, e.at).Altered())})
		if flipped.isAccepted() && sameFacts(flipped.missing, t.missing) && total(flipped.extra) == total(t.extra) {
			return e.at
		}
	}
	return nil
}

func hasName(facts manifest.Facts, id manifest.ID) bool {
	field := manifest.Field{Object: id, Path: ".metadata.name"}
	return facts[manifest.Fact{Field: field, Line: strings.ToLower(id.Name)}] > 0
}

func (s *searcher) mayBeHarmed(group path, t *trial) bool {
	return slices.ContainsFunc([]variation{alteration, removal}, func(how variation) bool {
		varied := s.vary(group, how)
		return varied == nil || effect{difference: *varied}.debtIn(t) > 0
	})
}

func (s *searcher) effectOf(leaf path) effect {
	for _, how := range []variation{alteration, removal} {
		if varied := s.vary(leaf, how); varied != nil && !varied.isEmpty() {
			return effect{at: leaf, difference: *varied}
		}
	}
	return effect{at: leaf}
}

// variation is a way to change a value, to see what it does.
type variation string

const (
	alteration variation = "alteration"
	removal    variation = "removal"
)

// vary returns how the current render changes with a value, or nil if the chart refuses the change.
func (s *searcher) vary(at path, how variation) *difference {
	id := string(how) + " " + at.String()
	if known, isKnown := s.variations[id]; isKnown {
		return known
	}
	values := s.valuesWithAltered(at)
	if how == removal {
		values = s.valuesWithout([]path{at})
	}
	objects, err := s.render(s.Current, values)
	if s.isSpent {
		return nil
	}
	s.variations[id] = nil
	if err == nil {
		s.variations[id] = new(s.compare(objects))
	}
	return s.variations[id]
}

// valuesWithAltered gives a scalar another content, or all the texts and numbers of a subtree.
func (s *searcher) valuesWithAltered(at path) manifest.Value {
	values := s.Values
	for _, leaf := range leaves(values, at) {
		value := get(values, leaf)
		if len(leaf) == len(at) || shapeOf(value) != switchShape {
			values = put(values, leaf, value.Altered())
		}
	}
	return values
}
