package origin

import (
	"cmp"
	"maps"
	"strings"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

const (
	// sidecarPrefix starts the key that carries the marker of a field whose own value must stay unchanged. A null must
	// stay, because it deletes a field in a patch. A kind or a list item's name must stay, because kustomize matches
	// on it. So "kind: App" is traced as "kind: App" beside "pawlOrigin:kind: App<1>".
	sidecarPrefix = "pawlOrigin:"

	documentSeparator = "\n---\n"

	// trailerPrefix starts the last line of the marked text of a string that holds YAML. The traced YAML comes before
	// that line. The line is a YAML comment with the marker of the string as a whole.
	trailerPrefix = "\n#"
)

// Traced returns the traced copy of documents, as a YAML stream.
func Traced(documents []*yamltree.Node) string {
	encoded := make([]string, len(documents))
	for i, document := range documents {
		encoded[i] = string(TracedDocument(document).JSON())
	}
	return strings.Join(encoded, documentSeparator)
}

// TracedDocument returns the traced copy of a document.
func TracedDocument(document *yamltree.Node) *yamltree.Node { return tracedCopy(document, "kind") }

// TracedYAML returns the traced copy of the YAML in a string node, or "" if the string was not marked as YAML.
func TracedYAML(text *yamltree.Node) string {
	if end := trailerIndex(text.Marked); end >= 0 {
		return text.Marked[:end]
	}
	return ""
}

// TracedDocuments returns the traced copy of each YAML document in a string node.
func TracedDocuments(text *yamltree.Node) []string {
	return strings.Split(TracedYAML(text), documentSeparator)
}

// trailerIndex returns where the trailer starts in marked text, or -1.
func trailerIndex(marked string) int { return strings.LastIndex(marked, trailerPrefix+markerPrefix) }

// PatchAsText converts a patch that is written as an object to a string node that holds the same patch.
func PatchAsText(patch *yamltree.Node) *yamltree.Node {
	// The marker of a kind says where an object is defined, which is never in a patch.
	copied := *patch
	if kind := patch.Field("kind"); kind != nil {
		copied.Fields = maps.Clone(patch.Fields)
		copied.Fields["kind"] = yamltree.NewString(kind.Value)
	}
	traced := Traced([]*yamltree.Node{&copied})
	// The new string has no site, so its trailer borrows the patch's first marker.
	trailer := trailerPrefix + cmp.Or(anyMarker.FindString(traced), placeholder.Marker())
	return &yamltree.Node{Kind: yamltree.String, Value: string(patch.JSON()), Marked: traced + trailer}
}

// tracedCopy returns a copy of a node with each leaf replaced by its marked text. If the node is a map, kustomize
// matches on the field matchedKey, so that field keeps its value.
func tracedCopy(node *yamltree.Node, matchedKey string) *yamltree.Node {
	switch {
	case node.Kind == yamltree.Map:
		copied := yamltree.NewMap()
		for key, field := range node.Fields {
			mustKeepValue := key == matchedKey || !canHoldMarker(field)
			if mustKeepValue && field.Marked != "" {
				copied.Fields[key] = field
				copied.Fields[sidecarPrefix+key] = yamltree.NewString(field.Marked)
			} else {
				copied.Fields[key] = tracedCopy(field, "")
			}
		}
		return copied
	case node.Kind == yamltree.List:
		copied := &yamltree.Node{Kind: yamltree.List}
		for _, item := range node.Items {
			copied.Items = append(copied.Items, tracedCopy(item, "name"))
		}
		return copied
	case node.Marked != "" && canHoldMarker(node):
		return yamltree.NewString(node.Marked)
	default:
		return node
	}
}

// canHoldMarker reports whether a node can be replaced by a string without changing how it is merged.
func canHoldMarker(node *yamltree.Node) bool {
	return node.Kind == yamltree.String || node.Kind == yamltree.Number || node.Kind == yamltree.Bool
}

// CopyMarkers sets the Marked text of each leaf in built, which was built from the real files. It takes the text
// from the same place in traced, which was built from the traced copies. built is modified, so it must not be shared
// yet.
func CopyMarkers(built, traced *yamltree.Node) {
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
		sidecar := traced.Field(sidecarPrefix + key)
		if sidecar != nil && field.IsLeaf() && !HasMarker(counterpart.Text()) {
			counterpart = sidecar
		}
		CopyMarkers(field, counterpart)
	}
	if len(built.Items) == len(traced.Items) {
		for i, item := range built.Items {
			CopyMarkers(item, traced.Items[i])
		}
	}
}

// ParseEmbedded parses the YAML in a string node as Helm does, and keeps the markers. Its errors may quote the text.
func ParseEmbedded(text *yamltree.Node) (*yamltree.Node, error) {
	parsed, err := yamltree.FromYAML([]byte(text.Value))
	if err != nil {
		return nil, err
	}
	traced, err := yamltree.FromYAML([]byte(TracedYAML(text)))
	if err == nil && traced.Kind == parsed.Kind {
		CopyMarkers(parsed, traced)
	}

	// A leaf that cannot be traced to a place in the string gets the markers of the string as a whole.
	outerText := text.Marked
	if trailer := trailerIndex(text.Marked); trailer >= 0 {
		outerText = text.Marked[trailer:]
	}
	outerMarkers := Markers(outerText)
	for _, leaf := range parsed.Leaves() {
		if !HasMarker(leaf.Marked) {
			leaf.Marked = outerMarkers
		}
	}
	return parsed, nil
}
