package origin

import (
	"cmp"
	"maps"
	"strings"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// asideKey starts the key of a marker that stands beside its field, because the field
// itself must stay as it is: a null deletes, and kustomize matches on kinds and names.
const asideKey = "pawlOrigin:"

// Traced spells documents with their markers in place.
func Traced(documents []*yamltree.Node) string {
	spelled := make([]string, len(documents))
	for i, document := range documents {
		spelled[i] = string(tracedCopy(document, "kind").JSON())
	}
	return strings.Join(spelled, betweenDocuments)
}

const betweenDocuments = "\n---\n"

// TracedDocuments returns the traced copy of each document in a text.
func TracedDocuments(text *yamltree.Node) []string {
	return strings.Split(TracedYAML(text), betweenDocuments)
}

// AsText turns a patch that is written as an object into one that is written as text.
func AsText(patch *yamltree.Node) *yamltree.Node {
	copied := *patch
	if kind := patch.Field("kind"); kind != nil {
		copied.Fields = maps.Clone(patch.Fields)
		copied.Fields["kind"] = yamltree.NewString(kind.Value)
	}
	traced := Traced([]*yamltree.Node{&copied})
	return &yamltree.Node{Kind: yamltree.String, Value: string(patch.JSON()), Marked: traced + afterYAML + cmp.Or(anyMarker.FindString(traced), marker(0, noFlag))}
}

func tracedCopy(n *yamltree.Node, matchedKey string) *yamltree.Node {
	switch {
	case n.Kind == yamltree.Map:
		copied := yamltree.NewMap()
		for key, field := range n.Fields {
			if field.Marked != "" && (key == matchedKey || !takesMarker(field)) {
				copied.Fields[key], copied.Fields[asideKey+key] = field, yamltree.NewString(field.Marked)
			} else {
				copied.Fields[key] = tracedCopy(field, "")
			}
		}
		return copied
	case n.Kind == yamltree.List:
		copied := &yamltree.Node{Kind: yamltree.List}
		for _, child := range n.Items {
			copied.Items = append(copied.Items, tracedCopy(child, "name"))
		}
		return copied
	case n.Marked != "" && takesMarker(n):
		return yamltree.NewString(n.Marked)
	}
	return n
}

func takesMarker(n *yamltree.Node) bool {
	return n.Kind == yamltree.String || n.Kind == yamltree.Number || n.Kind == yamltree.Bool
}

// Zip marks a node that was built from the real files, by the same node built from the
// traced ones. The real node must be new, as it is changed.
func Zip(built, traced *yamltree.Node) {
	if traced == nil {
		return
	}
	if traced.Kind == yamltree.String && built.IsLeaf() {
		built.Marked = traced.Value
		return
	}
	if traced.Kind == yamltree.String {
		// A variable has supplied a whole map or list.
		for _, leaf := range built.Leaves() {
			leaf.Marked = Markers(traced.Value)
		}
		return
	}
	for key, field := range built.Fields {
		counterpart := traced.Field(key)
		if aside := traced.Field(asideKey + key); aside != nil && field.IsLeaf() && !HasMarker(counterpart.Text()) {
			counterpart = aside
		}
		Zip(field, counterpart)
	}
	if len(built.Items) == len(traced.Items) {
		for i, child := range built.Items {
			Zip(child, traced.Items[i])
		}
	}
}

// Inside reads the YAML in a text as Helm does, keeping the marks. Its errors may quote the text.
func Inside(text *yamltree.Node) (*yamltree.Node, error) {
	inside, err := yamltree.FromYAML([]byte(text.Value))
	if err != nil {
		return nil, err
	}
	if traced, err := yamltree.FromYAML([]byte(TracedYAML(text))); err == nil && traced.Kind == inside.Kind {
		Zip(inside, traced)
	}
	// What cannot be traced to a line of the text goes by the text's own.
	whole := ""
	if last := strings.LastIndex(text.Marked, afterYAML+opening); last >= 0 {
		whole = Markers(text.Marked[last:])
	} else {
		whole = Markers(text.Marked)
	}
	for _, leaf := range inside.Leaves() {
		if !HasMarker(leaf.Marked) {
			leaf.Marked = whole
		}
	}
	return inside, nil
}
