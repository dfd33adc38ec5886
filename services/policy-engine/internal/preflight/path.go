package preflight

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// path leads to a value. An index of a list is a key too.
type path []string

// spell gives the form of Helm's --set. It takes the values to tell indexes from keys.
func (p path) spell(values manifest.Value) string {
	var spelled strings.Builder
	for i, key := range p {
		if _, isList := values.Get(p[:i]...).Raw.([]any); isList {
			spelled.WriteString("[" + key + "]")
		} else {
			spelled.WriteString("." + strings.ReplaceAll(key, ".", `\.`))
		}
	}
	return strings.TrimPrefix(spelled.String(), ".")
}

// isWithin reports whether p is parent, or lies below it.
func (p path) isWithin(parent path) bool {
	return len(p) >= len(parent) && slices.Equal(p[:len(parent)], parent)
}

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

// leaves returns the scalars below p, and the maps and lists that are empty.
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

// absent, put at a path, removes what is there.
type absent struct{}

// with returns values in which p holds something else. All that is off the path is shared.
func (p path) with(values, replacement manifest.Value) manifest.Value {
	if len(p) == 0 {
		return replacement
	}
	inner := p[1:].with(values.Get(p[0]), replacement).Raw
	_, isRemoval := inner.(absent)
	if items, isList := values.Raw.([]any); isList {
		index, _ := strconv.Atoi(p[0])
		items = slices.Clone(items)
		if isRemoval {
			return manifest.Value{Raw: slices.Delete(items, index, index+1)}
		}
		items[index] = inner
		return manifest.Value{Raw: items}
	}
	fields := manifest.Map{}
	maps.Copy(fields, values.Map())
	fields[p[0]] = inner
	if isRemoval {
		delete(fields, p[0])
	}
	return manifest.Value{Raw: fields}
}

func (p path) without(values manifest.Value) manifest.Value {
	return p.with(values, manifest.Value{Raw: absent{}})
}
