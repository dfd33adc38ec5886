package direct

import (
	"maps"
	"strings"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// directiveKey is the key with which a strategic merge patch asks to delete or replace a mapping or a list.
const directiveKey = "$patch"

// merge applies a strategic merge patch to an object. The patch cannot change the object's ID.
func (s *Objects) merge(c *Cache, o *object, patch *yamltree.Node) bool {
	if !isUsualMerge(patch) || !survivesWriting(o.node) || hasKey(o.node, directiveKey) {
		return false
	}
	var merged *yamltree.Node
	if hasKey(patch, directiveKey) || mayHaveSchema(o.node) || mayHaveSchema(patch) {
		var err error
		merged, err = c.mergeWithLibrary(o.node, patch)
		if err != nil {
			return false
		}
		if merged == nil {
			s.remove(o)
			return true
		}
		o.mayChangeWhenWritten = true
	} else {
		merged = o.mergeWithoutSchema(o.node, patch)
		if merged == nil {
			return false
		}
	}
	merged = withField(merged, "kind", o.node.Field("kind"))
	for _, key := range []string{"name", "namespace"} {
		merged = withMetadata(merged, key, o.node.Field("metadata").Field(key))
	}
	o.node = merged
	return hasUsualMetadata(merged)
}

// isUsualMerge reports whether a patch's metadata is merged like any other field. The library rewrites the labels and
// annotations of a patch that has a target, and keeps its own records among an object's annotations.
func isUsualMerge(patch *yamltree.Node) bool {
	metadata := patch.Field("metadata")
	for _, key := range []string{"labels", "annotations"} {
		if pairs := metadata.Field(key); pairs != nil && pairs.IsLeaf() {
			return false
		}
	}
	return hasUsualMetadata(patch) && !hasKey(metadata, directiveKey) && !hasKey(patch, "")
}

func hasKey(node *yamltree.Node, wanted string) bool {
	for key, field := range node.Fields {
		if key == wanted || hasKey(field, wanted) {
			return true
		}
	}
	for _, item := range node.Items {
		if hasKey(item, wanted) {
			return true
		}
	}
	return false
}

// mayHaveSchema reports whether a mapping, or one that is nested in it, may be an object of a built-in kind. The schema
// of such a kind says which lists are merged item by item.
func mayHaveSchema(node *yamltree.Node) bool {
	if apiVersion := node.Text("apiVersion"); apiVersion != "" && isBuiltIn(apiVersion) {
		return true
	}
	for _, field := range node.Fields {
		if field.Kind == yamltree.Map && mayHaveSchema(field) {
			return true
		}
	}
	return false
}

// mergeWithoutSchema merges mappings, replaces lists and scalars, and removes the fields that the patch sets to null.
// old may be nil. The result is nil if old and the patch have different shapes, which the library refuses.
func (o *object) mergeWithoutSchema(old, patch *yamltree.Node) *yamltree.Node {
	old = old.Get() // A null counts as absent.
	if old != nil && old.Kind != patch.Kind && (isCollection(old) || isCollection(patch)) {
		return nil
	}
	if patch.Kind != yamltree.Map {
		if old != nil && (old.Kind != patch.Kind || strings.Contains(patch.Value, "\n")) {
			o.mayChangeWhenWritten = true
		}
		return patch
	}
	merged := yamltree.NewMap()
	if old != nil {
		maps.Copy(merged.Fields, old.Fields)
	}
	for key, field := range patch.Fields {
		if field.Kind == yamltree.Null {
			delete(merged.Fields, key)
			continue
		}
		merged.Fields[key] = o.mergeWithoutSchema(old.Field(key), field)
		if merged.Fields[key] == nil {
			return nil
		}
	}
	return merged
}
