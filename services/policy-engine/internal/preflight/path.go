package preflight

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// path is the keys that lead to a value, in a release's values or in an object. An index of a list is a key too.
type path []string

// format writes the path as Helm's --set does. It needs the values to tell indexes from keys.
func (p path) format(values manifest.Value) string {
	var formatted strings.Builder
	for i, key := range p {
		if values.Get(p[:i]...).IsList() {
			formatted.WriteString("[" + key + "]")
		} else {
			formatted.WriteString("." + strings.ReplaceAll(key, ".", `\.`))
		}
	}
	return strings.TrimPrefix(formatted.String(), ".")
}

func (p path) equals(other path) bool {
	return slices.Equal(p, other)
}

// lastKey must not be called on the empty path.
func (p path) lastKey() string {
	return p[len(p)-1]
}

// parent returns the path without its last key. The empty path is its own parent.
func (p path) parent() path {
	return p[:max(len(p)-1, 0)]
}

// isWithin reports whether p is ancestor, or lies below it.
func (p path) isWithin(ancestor path) bool {
	return len(p) >= len(ancestor) && slices.Equal(p[:len(ancestor)], ancestor)
}

// sharedLength returns how many keys two paths have in common at their start.
func (p path) sharedLength(other path) int {
	length := 0
	for length < min(len(p), len(other)) && p[length] == other[length] {
		length++
	}
	return length
}

// leadsThroughList reports whether any key of the path is the index of a list.
func (p path) leadsThroughList(values manifest.Value) bool {
	for i := range p {
		if values.Get(p[:i]...).IsList() {
			return true
		}
	}
	return false
}

// children returns the paths of the entries of the map at p, or of the items of the list at p.
func (p path) children(values manifest.Value) []path {
	var children []path
	for _, key := range values.Get(p...).Keys() {
		children = append(children, append(slices.Clone(p), key))
	}
	for i := range values.Items(p...) {
		children = append(children, append(slices.Clone(p), strconv.Itoa(i)))
	}
	return children
}

// leafPaths returns the paths of all scalars, empty maps and empty lists in values.
func leafPaths(values manifest.Value) []path {
	return path{}.leaves(values)
}

func (p path) leaves(values manifest.Value) []path {
	children := p.children(values)
	if children == nil && len(p) > 0 {
		return []path{p}
	}
	var leaves []path
	for _, child := range children {
		leaves = append(leaves, child.leaves(values)...)
	}
	return leaves
}

// splitBooleans separates the paths that hold a boolean from the other paths.
func splitBooleans(paths []path, values manifest.Value) (booleans, others []path) {
	for _, at := range paths {
		if _, isBool := values.Get(at...).Raw.(bool); isBool {
			booleans = append(booleans, at)
		} else {
			others = append(others, at)
		}
	}
	return booleans, others
}

// canBeSetIn is false if the path leads through a scalar, or past the end of a list.
func (p path) canBeSetIn(values manifest.Value) bool {
	for i, key := range p {
		switch parent := values.Get(p[:i]...).Raw.(type) {
		case nil, manifest.Map:
		case manifest.List:
			index, err := strconv.Atoi(key)
			if err != nil || index < 0 || index >= len(parent) {
				return false
			}
		default:
			return false
		}
	}
	return true
}

// removal is the content with which setIn removes a value.
type removal struct{}

// setIn returns a copy of values in which p holds content. The copy shares all that is not on the path.
func (p path) setIn(values, content manifest.Value) manifest.Value {
	if len(p) == 0 {
		return content
	}
	child := p[1:].setIn(values.Get(p[0]), content).Raw
	_, isRemoval := child.(removal)
	if items, isList := values.Raw.(manifest.List); isList {
		index, _ := strconv.Atoi(p[0])
		items = slices.Clone(items)
		if isRemoval {
			return manifest.Value{Raw: slices.Delete(items, index, index+1)}
		}
		items[index] = child
		return manifest.Value{Raw: items}
	}
	fields := manifest.Map{}
	maps.Copy(fields, values.Map())
	fields[p[0]] = child
	if isRemoval {
		delete(fields, p[0])
	}
	return manifest.Value{Raw: fields}
}

// removeFrom returns a copy of values without the value at p.
func (p path) removeFrom(values manifest.Value) manifest.Value {
	return p.setIn(values, manifest.Value{Raw: removal{}})
}
