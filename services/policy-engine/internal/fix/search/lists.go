package search

import (
	"slices"

	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// itemMoves returns ways to make a map of each scalar in the list around a lost leaf, in place or under a new key.
func (s *searcher) itemMoves(leaf path, t *trial) [][]edit {
	const (
		maxLists   = 3
		maxEntries = 6
	)
	list := parentOf(leaf)
	if !leaf[len(leaf)-1].IsIndex {
		return nil
	}
	listWords := wordsOfPath(list)
	targets := []path{list}
	for _, k := range best(s.targets, maxLists, func(k key) float64 {
		isNewList := k.isNew && lastIndex(k.at) < 0 && s.newKeys.byPath[k.at.Join(anyItem).String()] != nil
		return points(isNewList, 0.1+likeness(listWords, k.words))
	}) {
		targets = append(targets, k.at)
	}

	var ways [][]edit
	for _, target := range targets {
		entries := s.entriesOfItems(target)
		for _, entry := range best(entries, maxEntries, func(entry path) float64 {
			isNamed := mentions(s.messages, nameOf(entry))
			return 1/float64(len(entry)) + likeness(wordsOf(nameOf(list)), wordsOfPath(entry)) + points(isNamed, 1)
		}) {
			ways = append(ways, s.wrapItems(list, target, entry, nil))
			if others := s.otherEntries(target, entry, entries, t); others != nil {
				ways = append(ways, s.wrapItems(list, target, entry, others))
			}
		}
	}
	return ways
}

// namedItemMoves returns ways to turn the map around a lost leaf into a list of items with a name and a value, which is
// how Kubernetes takes environment variables. The items have the order in which a template ranges over the map.
func (s *searcher) namedItemMoves(leaf path) [][]edit {
	const maxLists = 3
	source := parentOf(leaf)
	if len(source) == 0 || lastIndex(leaf) >= 0 {
		return nil
	}
	entries := children(s.Values, source)
	if slices.ContainsFunc(entries, func(at path) bool { return !shapeOf(get(s.Values, at)).isScalar() }) {
		return nil
	}
	targets := best(s.targets, maxLists, func(k key) float64 {
		isList := k.shape == listShape && lastIndex(k.at) < 0
		return points(isList && (k.isNew || slices.Equal(k.at, source)), likeness(wordsOf(nameOf(source)), k.name))
	})
	var ways [][]edit
	for _, target := range targets {
		var edits []edit
		for i, entry := range entries {
			item := target.at.Join(valueedit.Index(i))
			edits = append(edits,
				edit{source: entry, target: item.Join(valueedit.Key("value"))},
				edit{target: item.Join(valueedit.Key("name")), content: manifest.Value{Raw: nameOf(entry)}})
		}
		ways = append(ways, edits)
	}
	return ways
}

// entriesOfItems returns the scalars that the new chart reads in an item of a list, as paths from the item.
func (s *searcher) entriesOfItems(list path) []path {
	item := patternOf(list).Join(anyItem)
	var entries []path
	for _, k := range s.newKeys.sorted() {
		isScalar := k.shape != mapShape && k.shape != listShape && s.newKeys.byPath[k.at.Join(anyItem).String()] == nil
		if len(k.at) <= len(item) || !k.at.IsWithin(item) || !isScalar {
			continue
		}
		entry := slices.Clone(k.at[len(item):])
		for i, step := range entry {
			if step == anyItem {
				entry[i] = valueedit.Index(0)
			}
		}
		entries = append(entries, entry)
	}
	for _, name := range s.fieldNames {
		if len(entries) == 0 && mentions(s.messages, name) {
			entries = append(entries, pathOfKeys(name))
		}
	}
	return entries
}

// otherEntries fills the rest of an item: with a lost value of the same name, or else as the default's item does. The
// edits' targets are paths from the item.
func (s *searcher) otherEntries(list, taken path, entries []path, t *trial) []edit {
	lost := s.lostValues(t)
	var others []edit
	for _, entry := range entries {
		if slices.Equal(entry, taken) {
			continue
		}
		namesake := slices.IndexFunc(lost, func(e effect) bool {
			return lastIndex(e.at) < 0 && nameOf(e.at) == nameOf(entry)
		})
		preset := s.newKeys.presetAt(patternOf(list.Join(anyItem).Join(entry...)))
		oldPreset := s.oldKeys.presetAt(parentOf(list).Join(valueedit.Key(nameOf(entry))))
		switch {
		case namesake >= 0:
			others = append(others, edit{source: lost[namesake].at, target: entry})
		case shapeOf(oldPreset).isScalar():
			others = append(others, edit{target: entry, content: oldPreset})
		case shapeOf(preset).isScalar():
			others = append(others, edit{target: entry, content: preset})
		}
	}
	return others
}

// wrapItems moves each item of a list to one entry of an item of the target, and adds the other entries.
func (s *searcher) wrapItems(list, target, entry path, others []edit) []edit {
	var edits []edit
	for i, source := range children(s.Values, list) {
		item := target.Join(valueedit.Index(i))
		edits = append(edits, edit{source: source, target: item.Join(entry...)})
		for _, other := range others {
			other.target = item.Join(other.target...)
			edits = append(edits, other)
		}
	}
	return edits
}
