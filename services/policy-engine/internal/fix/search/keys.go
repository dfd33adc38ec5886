package search

import (
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// key is a value that a chart's defaults, schemas or templates name.
type key struct {
	// at may have anyItem among its steps, unless the key comes from [chartKeys.placedIn].
	at path
	// shape is unknownShape if nothing says what the value is.
	shape shape
	// preset is the key's default.
	preset manifest.Value
	// isNew is true if the current chart does not have the key.
	isNew bool
	// words are the words of the whole path, and name those of its last key.
	words, name []string
}

// chartKeys is all that one version of a chart says about the values that it reads.
type chartKeys struct {
	byPath map[string]*key
	// fields has each field that a template selects from anything. A field of a field is there as "parent.field" too.
	fields map[string]bool
}

func keysOf(chart *helm.Chart) chartKeys {
	keys := chartKeys{byPath: map[string]*key{}, fields: map[string]bool{}}
	for _, part := range chart.Parts() {
		scope := pathOfKeys(part.Scope...)
		if part.IsLibrary {
			scope = parentOf(scope)
		}
		defaults := manifest.Value{Raw: part.Defaults}
		for _, at := range descendants(defaults, nil) {
			keys.add(scope.Join(at...), shapeOf(get(defaults, at)), get(defaults, at))
		}
		add := func(at path, valueShape shape) { keys.add(scope.Join(at...), valueShape, manifest.Value{}) }
		readSchema(part.Schema, add)
		readTemplates(part.Templates, func(at path) { add(at, unknownShape) }, keys.addFields)
	}
	return keys
}

// add records a key and its parents. What is known first holds, as a chart's defaults override those of a subchart.
func (c chartKeys) add(at path, valueShape shape, preset manifest.Value) {
	at = patternOf(at)
	known := c.byPath[at.String()]
	if known == nil {
		known = &key{at: at}
		c.byPath[at.String()] = known
		if len(at) > 1 {
			parentShape := mapShape
			if at[len(at)-1] == anyItem {
				parentShape = unknownShape
			}
			c.add(parentOf(at), parentShape, manifest.Value{})
		}
	}
	if known.shape == unknownShape {
		known.shape = valueShape
	}
	if known.preset.Raw == nil {
		known.preset = preset
	}
}

func (c chartKeys) addFields(fields []string) {
	for i, field := range fields {
		c.fields[field] = true
		if i > 0 {
			c.fields[fields[i-1]+"."+field] = true
		}
	}
}

// patternOf puts anyItem in the place of each index.
func patternOf(at path) path {
	pattern := slices.Clone(at)
	for i, step := range pattern {
		if step.IsIndex {
			pattern[i] = anyItem
		}
	}
	return pattern
}

// find returns the key that a path stands for, or nil.
func (c chartKeys) find(at path) *key {
	return c.findBelow(nil, patternOf(at))
}

func (c chartKeys) findBelow(start, rest path) *key {
	if len(rest) == 0 {
		return c.byPath[start.String()]
	}
	for _, step := range slices.Compact(path{rest[0], anyItem}) {
		if longer := start.Join(step); c.byPath[longer.String()] != nil {
			if found := c.findBelow(longer, rest[1:]); found != nil {
				return found
			}
		}
	}
	return nil
}

// presetAt returns the default of exactly one path.
func (c chartKeys) presetAt(at path) manifest.Value {
	if known := c.byPath[at.String()]; known != nil {
		return known.preset
	}
	return manifest.Value{}
}

func (c chartKeys) sorted() []*key {
	var sorted []*key
	for _, name := range slices.Sorted(maps.Keys(c.byPath)) {
		sorted = append(sorted, c.byPath[name])
	}
	return sorted
}

// placedIn returns the keys with real steps in the place of anyItem: the entries that some values or the defaults have
// there, or else the first item of a list.
func (c chartKeys) placedIn(values manifest.Value, current chartKeys) []key {
	var placed []key
	seen := map[string]bool{}
	for _, pattern := range c.sorted() {
		for _, at := range c.place(pattern.at, values) {
			if seen[at.String()] {
				continue
			}
			seen[at.String()] = true
			known := c.find(at)
			placed = append(placed, newKey(at, known.shape, known.preset, current.find(at) == nil))
		}
	}
	return placed
}

func newKey(at path, valueShape shape, preset manifest.Value, isNew bool) key {
	return key{
		at:     at,
		shape:  valueShape,
		preset: preset,
		isNew:  isNew,
		words:  wordsOfPath(at),
		name:   wordsOf(nameOf(at)),
	}
}

func (c chartKeys) place(pattern path, values manifest.Value) []path {
	const maxPlaces = 16
	places := []path{nil}
	for _, step := range pattern {
		var longer []path
		for _, start := range places {
			longer = append(longer, c.placeStep(start, step, values)...)
		}
		places = longer[:min(len(longer), maxPlaces)]
	}
	return places
}

func (c chartKeys) placeStep(start path, step valueedit.Step, values manifest.Value) []path {
	if step != anyItem {
		return []path{start.Join(step)}
	}
	entries := children(values, start)
	for _, name := range c.presetAt(start).Keys() {
		entries = append(entries, start.Join(valueedit.Key(name)))
	}
	if parent := c.find(start); entries == nil && parent != nil && parent.shape != mapShape {
		return []path{start.Join(valueedit.Index(0))}
	}
	return entries
}

// fieldKeys returns keys that the entries of a map may have, for templates that reach the map by ways that cannot be
// followed. These are the fields that the templates select from a value of the map's name, and then the new fields.
func (s *searcher) fieldKeys(parent path) []key {
	var ofParent, others []key
	for _, field := range s.fieldNames {
		at := parent.Join(valueedit.Key(field))
		chain := nameOf(parent) + "." + field
		if s.newKeys.fields[chain] {
			ofParent = append(ofParent, newKey(at, unknownShape, manifest.Value{}, !s.oldKeys.fields[chain]))
		} else if !s.oldKeys.fields[field] {
			others = append(others, newKey(at, unknownShape, manifest.Value{}, true))
		}
	}
	return append(ofParent, others...)
}
