package proof

import (
	"maps"
	"reflect"
	"slices"

	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// childrenOf returns the paths of the entries of a map, or of the items of a list.
func childrenOf(values manifest.Value, at valueedit.Path) []valueedit.Path {
	value := values.Get(at.Keys()...)
	var children []valueedit.Path
	for _, key := range value.Keys() {
		children = append(children, at.Join(valueedit.Key(key)))
	}
	for i := range value.Items() {
		children = append(children, at.Join(valueedit.Index(i)))
	}
	return children
}

// leavesOf returns the paths of the scalars, nulls, empty maps and empty lists at or below a path.
func leavesOf(values manifest.Value, at valueedit.Path) []valueedit.Path {
	children := childrenOf(values, at)
	if len(children) == 0 && len(at) > 0 {
		return []valueedit.Path{at}
	}
	var leaves []valueedit.Path
	for _, child := range children {
		leaves = append(leaves, leavesOf(values, child)...)
	}
	return leaves
}

// changedLeaves returns the leaves of values that other lacks, or has with another content.
func changedLeaves(values, other manifest.Value) []valueedit.Path {
	return slices.DeleteFunc(leavesOf(values, nil), func(at valueedit.Path) bool { return isSameAt(at, values, other) })
}

func isSameAt(at valueedit.Path, a, b manifest.Value) bool {
	first, hasFirst := valueedit.Get(a.Raw, at)
	second, hasSecond := valueedit.Get(b.Raw, at)
	return hasFirst == hasSecond && reflect.DeepEqual(first, second)
}

// outermostList returns the path of the first list that a path leads through, or nil.
func outermostList(at valueedit.Path) valueedit.Path {
	index := slices.IndexFunc(at, func(step valueedit.Step) bool { return step.IsIndex })
	if index < 0 {
		return nil
	}
	return at[:index]
}

// removal is the content with which replaced removes an entry of a map.
type removal struct{}

// replaced returns a copy of values with another content at a path that exists. The copy shares all the rest.
func replaced(values manifest.Value, at valueedit.Path, content any) manifest.Value {
	if len(at) == 0 {
		return manifest.Value{Raw: content}
	}
	child := replaced(values.Get(at[:1].Keys()...), at[1:], content).Raw
	if items, isList := values.Raw.(manifest.List); isList {
		items = slices.Clone(items)
		items[at[0].Index] = child
		return manifest.Value{Raw: items}
	}
	entries := maps.Clone(values.Map())
	entries[at[0].Key] = child
	if _, isRemoval := child.(removal); isRemoval {
		delete(entries, at[0].Key)
	}
	return manifest.Value{Raw: entries}
}

// declares reports whether a chart's defaults have a key, even if its content is null.
func declares(side Side, at valueedit.Path) bool {
	_, isDeclared := valueedit.Get(side.Chart.Defaults(), at)
	return isDeclared
}
