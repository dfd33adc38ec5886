package values

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// tree is values in the form that Helm's --set parser can write into. Its maps are trees, its lists are []any, and
// its scalars are *yamltree.Node, so that they keep their origins.
type tree = map[string]any

// Merge returns the layers merged. They are given from weakest to strongest.
func Merge(layers ...*yamltree.Node) *yamltree.Node {
	merged := tree{}
	for _, layer := range layers {
		merged = mergeTrees(merged, toTree(layer))
	}
	return toNode(merged, layers)
}

// mergeTrees merges as Flux does: maps merge, and any other value replaces the weaker one. Like Flux, it copies only
// the maps that both sides have. The other maps stay shared with the arguments, and that decides whether a value set
// by a targetPath survives the final merge with the inline values.
func mergeTrees(weak, strong tree) tree {
	merged := maps.Clone(weak)
	for key, value := range strong {
		strongMap, strongIsMap := value.(tree)
		weakMap, weakIsMap := merged[key].(tree)
		if strongIsMap && weakIsMap {
			value = mergeTrees(weakMap, strongMap)
		}
		merged[key] = value
	}
	return merged
}

// toTree returns a writable copy of a map. It returns an empty tree for nil or for any other kind of node.
func toTree(n *yamltree.Node) tree {
	if n == nil || n.Kind != yamltree.Map {
		return tree{}
	}
	copied := make(tree, len(n.Fields))
	for key, field := range n.Fields {
		copied[key] = toTreeValue(field)
	}
	return copied
}

func toTreeValue(n *yamltree.Node) any {
	switch n.Kind {
	case yamltree.Map:
		return toTree(n)
	case yamltree.List:
		return lists.Map(n.Items, toTreeValue)
	default:
		return n
	}
}

// toNode converts a tree, or a value in one, back to a node. A tree has no place for the origin of an empty map or
// list, so toNode takes those from the layers that were merged, which are given from weakest to strongest.
func toNode(value any, layers []*yamltree.Node) *yamltree.Node {
	const usualDepth = 16
	return toNodeAt(value, make(yamltree.Path, 0, usualDepth), layers)
}

func toNodeAt(value any, at yamltree.Path, layers []*yamltree.Node) *yamltree.Node {
	var n *yamltree.Node
	switch value := value.(type) {
	case *yamltree.Node:
		return value
	case tree:
		n = yamltree.NewMap()
		for key, field := range value {
			n.Fields[key] = toNodeAt(field, append(at, yamltree.Step{Key: key, Index: -1}), layers)
		}
	case []any:
		n = &yamltree.Node{Kind: yamltree.List}
		for i, item := range value {
			n.Items = append(n.Items, toNodeAt(item, append(at, yamltree.Step{Index: i}), layers))
		}
	default:
		return &yamltree.Node{Kind: yamltree.Null, Value: "null"}
	}
	if n.IsLeaf() {
		return cmp.Or(findEmpty(layers, at, n.Kind), n)
	}
	return n
}

// findEmpty returns the empty map or list at a path in the strongest layer that has one there, or nil.
func findEmpty(layers []*yamltree.Node, at yamltree.Path, kind yamltree.Kind) *yamltree.Node {
	for _, layer := range slices.Backward(layers) {
		if n := layer.At(at); n != nil && n.Kind == kind && n.IsLeaf() {
			return n
		}
	}
	return nil
}
