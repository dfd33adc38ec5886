package appset

import (
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// fields are the entries of a mapping.
type fields = map[string]*yamltree.Node

// newMap returns a mapping of the entries that are not nil.
func newMap(entries fields) *yamltree.Node {
	maps.DeleteFunc(entries, func(_ string, value *yamltree.Node) bool { return value == nil })
	return &yamltree.Node{Kind: yamltree.Map, Fields: entries}
}

func newList(items ...*yamltree.Node) *yamltree.Node {
	return &yamltree.Node{Kind: yamltree.List, Items: items}
}

func isMap(node *yamltree.Node) bool { return node != nil && node.Kind == yamltree.Map }

// withFields returns a copy of a mapping, which may be nil, with some entries replaced. A nil entry is removed.
func withFields(mapping *yamltree.Node, entries fields) *yamltree.Node {
	all := fields{}
	if mapping != nil {
		maps.Copy(all, mapping.Fields)
	}
	maps.Copy(all, entries)
	return newMap(all)
}

// flattened returns the scalars of a mapping as strings, under keys such as "cluster.zones.0".
func flattened(mapping *yamltree.Node) *yamltree.Node {
	flat := yamltree.NewMap()
	var add func(prefix string, node *yamltree.Node)
	add = func(prefix string, node *yamltree.Node) {
		for _, key := range node.Keys() {
			add(prefix+key+".", node.Fields[key])
		}
		for i, item := range node.Items {
			add(prefix+strconv.Itoa(i)+".", item)
		}
		if node.Kind != yamltree.Map && node.Kind != yamltree.List {
			flat.Fields[strings.TrimSuffix(prefix, ".")] = asString(node)
		}
	}
	add("", mapping)
	return flat
}

// asString returns a scalar as Go prints it once Argo CD has read it, so that 1.10 becomes "1.1".
func asString(scalar *yamltree.Node) *yamltree.Node {
	text := scalar.Value
	switch scalar.Kind {
	case yamltree.String:
		return scalar
	case yamltree.Null:
		text = "<nil>"
	case yamltree.Number:
		number, _ := strconv.ParseFloat(text, 64) // The value is a JSON number.
		text = fmt.Sprint(number)
	default:
	}
	return &yamltree.Node{Kind: yamltree.String, Value: text, Marked: scalar.Marked}
}

var notInName = regexp.MustCompile(`[^a-z0-9.-]`)

// normalize turns a text into a name that Kubernetes accepts.
func normalize(text string) string {
	const maxLength = 253
	name := notInName.ReplaceAllString(strings.ToLower(text), "-")
	return strings.Trim(name[:min(len(name), maxLength)], "-.")
}
