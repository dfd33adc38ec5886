package files

import (
	"cmp"
	"maps"
	"strings"

	"github.com/pawl-dev/pawl/services/scanner/internal/doc"
)

// asideKey starts the key of a marker that stands beside its field, because the field
// itself must stay as it is: a null deletes, and kustomize matches on kinds and names.
const asideKey = "pawlOrigin:"

// Traced spells documents with their markers in place.
func Traced(documents []*doc.Node) string {
	spelled := make([]string, len(documents))
	for i, document := range documents {
		spelled[i] = string(tracedCopy(document, "kind").JSON())
	}
	return strings.Join(spelled, betweenDocuments)
}

const betweenDocuments = "\n---\n"

// TracedDocuments returns the traced copy of each document in a text.
func TracedDocuments(text *doc.Node) []string {
	return strings.Split(TracedYAML(text), betweenDocuments)
}

// AsText turns a patch that is written as an object into one that is written as text.
func AsText(patch *doc.Node) *doc.Node {
	copied := *patch
	if kind := patch.Field("kind"); kind != nil {
		copied.Fields = maps.Clone(patch.Fields)
		copied.Fields["kind"] = doc.NewString(kind.Value)
	}
	traced := Traced([]*doc.Node{&copied})
	return &doc.Node{Kind: doc.String, Value: string(patch.JSON()), Marked: traced + afterYAML + cmp.Or(anyMarker.FindString(traced), marker(0, noFlag))}
}

func tracedCopy(n *doc.Node, matchedKey string) *doc.Node {
	switch {
	case n.Kind == doc.Map:
		copied := doc.NewMap()
		for key, field := range n.Fields {
			if field.Marked != "" && (key == matchedKey || !takesMarker(field)) {
				copied.Fields[key], copied.Fields[asideKey+key] = field, doc.NewString(field.Marked)
			} else {
				copied.Fields[key] = tracedCopy(field, "")
			}
		}
		return copied
	case n.Kind == doc.List:
		copied := &doc.Node{Kind: doc.List}
		for _, child := range n.Items {
			copied.Items = append(copied.Items, tracedCopy(child, "name"))
		}
		return copied
	case n.Marked != "" && takesMarker(n):
		return doc.NewString(n.Marked)
	}
	return n
}

func takesMarker(n *doc.Node) bool {
	return n.Kind == doc.String || n.Kind == doc.Number || n.Kind == doc.Bool
}

// Zip marks a node that was built from the real files, by the same node built from the
// traced ones. The real node must be new, as it is changed.
func Zip(built, traced *doc.Node) {
	if traced == nil {
		return
	}
	if traced.Kind == doc.String && built.IsLeaf() {
		built.Marked = traced.Value
		return
	}
	if traced.Kind == doc.String {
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
func Inside(text *doc.Node) (*doc.Node, error) {
	inside, err := doc.FromYAML([]byte(text.Value))
	if err != nil {
		return nil, err
	}
	if traced, err := doc.FromYAML([]byte(TracedYAML(text))); err == nil && traced.Kind == inside.Kind {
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
