package values

import (
	"maps"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// tree is values in the form that Helm's --set parser writes into: maps and lists of
// its own types, with a *doc.Node for each leaf.
type tree = map[string]any

// emptyKey holds the node of an empty map, for its origin. No YAML key is spelled so.
const emptyKey = "\xff"

// thaw returns a copy that may be written to.
func thaw(n *yamltree.Node) any {
	switch n.Kind {
	case yamltree.Map:
		thawed := make(tree, len(n.Fields))
		for key, field := range n.Fields {
			thawed[key] = thaw(field)
		}
		if n.IsLeaf() {
			thawed[emptyKey] = n
		}
		return thawed
	case yamltree.List:
		// An empty list keeps its node behind its end, for the same reason.
		thawed := append(make([]any, 0, len(n.Items)+1), n)[:0]
		for _, item := range n.Items {
			thawed = append(thawed, thaw(item))
		}
		return thawed
	default:
		return n
	}
}

func thawMap(n *yamltree.Node) tree {
	if n == nil || n.Kind != yamltree.Map {
		return tree{}
	}
	thawed, _ := thaw(n).(tree)
	return thawed
}

func freeze(value any) *yamltree.Node {
	switch value := value.(type) {
	case tree:
		if empty, wasEmpty := value[emptyKey].(*yamltree.Node); wasEmpty && len(value) == 1 {
			return empty
		}
		n := yamltree.NewMap()
		for key, field := range value {
			if key != emptyKey {
				n.Fields[key] = freeze(field)
			}
		}
		return n
	case []any:
		if len(value) == 0 && cap(value) > 0 {
			if empty, wasEmpty := value[:1][0].(*yamltree.Node); wasEmpty {
				return empty
			}
		}
		n := &yamltree.Node{Kind: yamltree.List}
		for _, item := range value {
			n.Items = append(n.Items, freeze(item))
		}
		return n
	case *yamltree.Node:
		return value
	}
	return &yamltree.Node{Kind: yamltree.Null, Value: "null"}
}

// merge is Flux's: maps merge, and all else replaces. Like Flux's it copies only the maps
// that both sides have, and what is left shared decides whether a targetPath outlives inline values.
func merge(weak, strong tree) tree {
	merged := maps.Clone(weak)
	for key, value := range strong {
		above, isMap := value.(tree)
		if below, wasMap := merged[key].(tree); isMap && wasMap {
			value = merge(below, above)
		}
		merged[key] = value
	}
	return merged
}

// Merge returns layers merged, weakest first.
func Merge(layers ...*yamltree.Node) *yamltree.Node {
	merged := tree{}
	for _, layer := range layers {
		merged = merge(merged, thawMap(layer))
	}
	return freeze(merged)
}
