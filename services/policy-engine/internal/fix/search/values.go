package search

import (
	"maps"
	"slices"
	"strconv"

	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

type path = valueedit.Path

// anyItem stands for every entry of a map or item of a list, in a path that a template or a schema names.
var anyItem = valueedit.Key("*")

func pathOfKeys(keys ...string) path {
	at := make(path, len(keys))
	for i, key := range keys {
		at[i] = valueedit.Key(key)
	}
	return at
}

// resolve converts the keys of a finding or a violation, in which an index is text too.
func resolve(values manifest.Value, keys []string) path {
	at := pathOfKeys(keys...)
	for i, key := range keys {
		if index, err := strconv.Atoi(key); err == nil && values.Get(keys[:i]...).IsList() {
			at[i] = valueedit.Index(index)
		}
	}
	return at
}

func get(values manifest.Value, at path) manifest.Value {
	raw, _ := valueedit.Get(values.Raw, at)
	return manifest.Value{Raw: raw}
}

func has(values manifest.Value, at path) bool {
	_, isSet := valueedit.Get(values.Raw, at)
	return isSet
}

// isFree reports whether a value can be written at a path without replacing any other.
func isFree(values manifest.Value, at path) bool {
	for i, step := range at {
		parent := get(values, at[:i])
		fits := parent.Raw == nil || (step.IsIndex && parent.IsList()) || (!step.IsIndex && parent.Map() != nil)
		if !fits {
			return false
		}
	}
	return !has(values, at)
}

// put returns a copy of values in which a path holds some content. The copy shares all that is not on the path.
func put(values manifest.Value, at path, content manifest.Value) manifest.Value {
	if len(at) == 0 {
		return content
	}
	child := put(get(values, at[:1]), at[1:], content).Raw
	if at[0].IsIndex {
		existing, _ := values.Raw.(manifest.List)
		items := make(manifest.List, max(len(existing), at[0].Index+1))
		copy(items, existing)
		items[at[0].Index] = child
		return manifest.Value{Raw: items}
	}
	entries := manifest.Map{}
	maps.Copy(entries, values.Map())
	entries[at[0].Key] = child
	return manifest.Value{Raw: entries}
}

func children(values manifest.Value, at path) []path {
	value := get(values, at)
	var found []path
	for _, key := range value.Keys() {
		found = append(found, at.Join(valueedit.Key(key)))
	}
	for i := range value.Items() {
		found = append(found, at.Join(valueedit.Index(i)))
	}
	return found
}

// descendants returns every path below at, each parent before its children.
func descendants(values manifest.Value, at path) []path {
	var found []path
	for _, child := range children(values, at) {
		found = append(append(found, child), descendants(values, child)...)
	}
	return found
}

// leaves returns the paths of the scalars, empty maps and empty lists at or below a path.
func leaves(values manifest.Value, at path) []path {
	below := children(values, at)
	if below == nil && len(at) > 0 {
		return []path{at}
	}
	var found []path
	for _, child := range below {
		found = append(found, leaves(values, child)...)
	}
	return found
}

func parentOf(at path) path {
	return at[:max(len(at)-1, 0)]
}

// nameOf returns the last key of a path that is not an index.
func nameOf(at path) string {
	for _, step := range slices.Backward(at) {
		if !step.IsIndex {
			return step.Key
		}
	}
	return ""
}

// lastIndex returns the position of a path's last index, or -1.
func lastIndex(at path) int {
	for i, step := range slices.Backward(at) {
		if step.IsIndex {
			return i
		}
	}
	return -1
}

func sharedLength(a, b path) int {
	length := 0
	for length < min(len(a), len(b)) && a[length] == b[length] {
		length++
	}
	return length
}

func overlap(a, b path) bool {
	return a.IsWithin(b) || b.IsWithin(a)
}

// inEveryItem returns the paths in values that differ from a path only in their indexes.
func inEveryItem(values manifest.Value, at path) []path {
	found := []path{nil}
	for _, step := range at {
		var longer []path
		for _, start := range found {
			if step.IsIndex && get(values, start).IsList() {
				longer = append(longer, children(values, start)...)
			} else if has(values, start.Join(step)) {
				longer = append(longer, start.Join(step))
			}
		}
		found = longer
	}
	return found
}

// shape is the type of a value.
type shape int

const (
	unknownShape shape = iota
	switchShape
	numberShape
	textShape
	listShape
	mapShape
)

func shapeOf(value manifest.Value) shape {
	switch value.Raw.(type) {
	case nil:
		return unknownShape
	case bool:
		return switchShape
	case string:
		return textShape
	case manifest.List:
		return listShape
	case manifest.Map:
		return mapShape
	default:
		return numberShape
	}
}

func (s shape) isScalar() bool {
	return s == switchShape || s == numberShape || s == textShape
}
