package search

import (
	"regexp"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// registryPattern matches an image that starts with a registry's host.
var registryPattern = regexp.MustCompile(`^([^/\s]*[.:][^/\s]*|localhost)/[^/\s]`)

// pairing is a value of the release, and a key of the new chart that may take it.
type pairing struct {
	source path
	target key
	score  float64
}

// pairings returns the likeliest keys for a lost leaf and for the maps and lists around it, the likeliest first.
func (s *searcher) pairings(lost effect, t *trial, limit int) []pairing {
	feeders := map[string]bool{}
	for _, f := range s.feedsOfNewKeys(t) {
		feeders[f.marker.target.String()] = f.reaches(lost.missing)
	}
	var all []pairing
	for source := lost.at; len(source) > 0; source = parentOf(source) {
		if len(source) < len(lost.at) && !s.mayMoveWhole(source, t) {
			break
		}
		if source[len(source)-1].IsIndex && len(get(s.Values, parentOf(source)).Items()) > 1 {
			continue
		}
		ranker := s.rankerFor(source, lost)
		for _, target := range s.keysFor(source) {
			if score := ranker.score(target); score > 0 {
				feeds := feeders[target.at.Join(lost.at[len(source):]...).String()]
				all = append(all, pairing{source, target, score + points(feeds, 6)})
			}
		}
	}
	return best(all, limit, func(p pairing) float64 { return p.score })
}

// keysFor returns the chart's keys, and keys that it may have beside a source or below it.
func (s *searcher) keysFor(source path) []key {
	var guessed []key
	valueShape := shapeOf(get(s.Values, source))
	// The user may have chosen the key of a map, as the name of a Service, say. No field takes the place of such a key.
	isRetiredField := s.oldKeys.fields[nameOf(source)] && !s.newKeys.fields[nameOf(source)]
	if len(source) > 1 && (valueShape != mapShape || isRetiredField) {
		guessed = s.fieldKeys(parentOf(source))
	}
	newShape := s.keyAt(source).shape
	if valueShape != mapShape && (newShape == mapShape || newShape == unknownShape) {
		guessed = append(guessed, s.fieldKeys(source)...)
		if valueShape == switchShape {
			guessed = append(guessed, s.keyAt(source.Join(valueedit.Key("enabled"))))
		}
	}
	guessed = slices.DeleteFunc(guessed, func(k key) bool { return s.isTarget[k.at.String()] })
	return slices.Concat(s.targets, guessed)
}

// mayMoveWhole is false for a map with a value that the new chart still has a default for, and that is not lost.
func (s *searcher) mayMoveWhole(source path, t *trial) bool {
	return !slices.ContainsFunc(leaves(s.Values, source), func(leaf path) bool {
		known := s.newKeys.find(leaf)
		return known != nil && known.preset.Raw != nil && !slices.ContainsFunc(t.refused, leaf.IsWithin) &&
			!s.effectOf(leaf).isLostIn(t)
	})
}

// ranker scores the keys that may take one value.
type ranker struct {
	*searcher
	source    key
	value     manifest.Value
	fieldName []string
}

func (s *searcher) rankerFor(source path, lost effect) ranker {
	value := get(s.Values, source)
	r := ranker{searcher: s, source: newKey(source, shapeOf(value), s.oldKeys.presetAt(source), false), value: value}
	if facts := sortedFacts(lost.missing); len(facts) > 0 && len(source) == len(lost.at) {
		r.fieldName = wordsOf(facts[0].Path[strings.LastIndex(facts[0].Path, ".")+1:])
	}
	return r
}

// score adds up the evidence that a key takes the value. It is 0 if the key cannot.
func (r ranker) score(target key) float64 {
	source := r.source
	if !r.fits(target) {
		return 0
	}
	isBelow := target.at.IsWithin(source.at)
	isSibling := slices.Equal(parentOf(target.at), parentOf(source.at))
	isNamed := len(target.at) > 1 && strings.Contains(r.messages, target.at.String())
	name := max(likeness(source.name, target.name), likeness(r.fieldName, target.name))
	entries := r.sharedEntries(target)
	if !target.isNew && name == 0 && entries == 0 && !isBelow && !isNamed {
		return 0
	}
	hasSameDefault := source.preset.Text() != "" && source.preset.Text() == target.preset.Text()
	return 0.1 + 4*name + 3*likeness(source.words, target.words) + 3*entries +
		points(target.isNew, 2) + points(r.isTarget[target.at.String()], 1.5) + points(isSibling, 1) +
		points(isBelow && r.isTarget[target.at.String()], 3) + points(isNamed, 6) +
		points(r.newKeys.fields[nameOf(parentOf(target.at))+"."+nameOf(target.at)], 1) +
		points(r.messages != "" && mentions(r.messages, nameOf(target.at)), 1.5) +
		points(hasSameDefault, 1.5) + points(target.shape == source.shape, 0.5) - 0.05*float64(len(target.at))
}

// fits reports whether a key may take the value as it is, or converted, or as the only item of a list.
func (r ranker) fits(target key) bool {
	source := r.source
	// A value inside an item stays in its item, and no value moves into the later items of another list.
	if item := lastIndex(parentOf(source.at)); item >= 0 && !target.at.IsWithin(source.at[:item+1]) {
		return false
	}
	isLaterItem := func(step valueedit.Step) bool { return step.Index > 0 }
	if slices.ContainsFunc(target.at[sharedLength(source.at, target.at):], isLaterItem) {
		return false
	}
	// An item that stays an item moves with its list.
	if source.at[len(source.at)-1].IsIndex && (target.shape == listShape || target.at[len(target.at)-1].IsIndex) {
		return false
	}
	for at := parentOf(target.at); len(at) > 0; at = parentOf(at) {
		if shapeOf(get(r.Values, at)).isScalar() && r.becomesName(at) {
			return false
		}
	}
	if slices.Equal(source.at, target.at) {
		return target.shape != source.shape && target.shape != unknownShape && target.shape != mapShape
	}
	switch target.shape {
	case unknownShape, source.shape:
		return true
	case listShape:
		return source.shape != switchShape
	default:
		return source.shape.isScalar() && target.shape.isScalar() &&
			(source.shape == textShape || target.shape == textShape)
	}
}

// becomesName reports whether the new chart would take a fixed key of the old chart for a name that the user chose.
func (s *searcher) becomesName(at path) bool {
	isName := func(k *key) bool { return k.at[len(k.at)-1] == anyItem }
	before := s.oldKeys.find(at)
	after := s.newKeys.find(at)
	return before != nil && after != nil && !isName(before) && isName(after)
}

// sharedEntries returns from 0 to 1 how many of a map's keys the new chart has below a target.
func (r ranker) sharedEntries(target key) float64 {
	entries := r.value.Map()
	shared := 0
	for name := range entries {
		if r.newKeys.byPath[patternOf(target.at.Join(valueedit.Key(name))).String()] != nil {
			shared++
		}
	}
	return float64(shared) / float64(max(len(entries), 1))
}

// movesFor returns the ways in which a pairing's key may take its value.
func (s *searcher) movesFor(p pairing) [][]edit {
	value := get(s.Values, p.source)
	move := edit{source: p.source, target: p.target.at}
	converted := func(conversion pawlv1.Conversion) []edit {
		return []edit{{source: move.source, target: move.target, conversion: conversion}}
	}
	from := shapeOf(value)
	to := p.target.shape
	switch {
	case to == listShape && from != listShape:
		move.target = move.target.Join(valueedit.Index(0))
		return [][]edit{{move}}
	case from == switchShape && to != textShape:
		return [][]edit{{move}, converted(pawlv1.Conversion_CONVERSION_INVERT)}
	case from == textShape && (to == numberShape || to == switchShape):
		// A key whose default is a number may take a text too, such as 25%, 500m, or the stand-in for a variable.
		if _, err := valueedit.Convert(value.Raw, pawlv1.Conversion_CONVERSION_FROM_STRING); err != nil {
			return [][]edit{{move}}
		}
		return [][]edit{converted(pawlv1.Conversion_CONVERSION_FROM_STRING)}
	case from != textShape && from.isScalar() && to == textShape:
		return [][]edit{{move}, converted(pawlv1.Conversion_CONVERSION_TO_STRING)}
	default:
		return append([][]edit{{move}}, s.splits(p.source, p.target.at)...)
	}
}

// splits returns the ways to put an image's repository at a target, and its registry in a key of its own.
func (s *searcher) splits(source, target path) [][]edit {
	if !registryPattern.MatchString(get(s.Values, source).AsString()) || isVersion(target) {
		return nil
	}
	var ways [][]edit
	for _, k := range s.targets {
		isBeside := slices.Equal(parentOf(k.at), parentOf(target)) && !slices.Equal(k.at, target)
		if isBeside && slices.Contains(k.name, "registry") {
			ways = append(ways, []edit{
				{source: source, target: k.at, conversion: pawlv1.Conversion_CONVERSION_REGISTRY},
				{source: source, target: target, conversion: pawlv1.Conversion_CONVERSION_REPOSITORY},
			})
		}
	}
	return ways
}

// inAllItems repeats moves within one item of a list for the other items.
func (s *searcher) inAllItems(moves []edit) []edit {
	source := moves[0].source
	item := lastIndex(parentOf(source)) + 1
	if item == 0 {
		return moves
	}
	var all []edit
	for _, other := range inEveryItem(s.Values, source) {
		for _, move := range moves {
			move.source = other
			move.target = other[:item].Join(move.target[item:]...)
			all = append(all, move)
		}
	}
	return all
}

// gatesOf returns the switches that are off by default, beside a target or beside the maps around it.
func (s *searcher) gatesOf(target path, t *trial) []key {
	const maxGates = 2
	return best(s.targets, maxGates, func(k key) float64 {
		isGate := k.preset.Raw == false && target.IsWithin(parentOf(k.at)) && !overlap(k.at, target) &&
			isFree(t.edited, k.at) && (k.isNew || nameOf(k.at) == "enabled")
		return points(isGate, float64(len(k.at))+points(nameOf(k.at) == "enabled", 2))
	})
}
