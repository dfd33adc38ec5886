package destination

import (
	"maps"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
	"github.com/pawl-dev/pawl/services/scanner/internal/secret"
)

// MaskIfSecret returns a document with its data masked if it is a Secret. It is for a file that is read as values or
// as parameters. A cluster's Secret keeps its name, its server and its project.
func MaskIfSecret(document *yamltree.Node, masker secret.Masker) *yamltree.Node {
	if gitops.KindOf(document) != gitops.Secret {
		return document
	}
	mask := func(document *yamltree.Node, keys ...string) *yamltree.Node {
		if written := document.Get(keys...); written != nil {
			return replaced(document, keys, masker.Mask(written))
		}
		return document
	}
	masked := mask(document, "metadata", "annotations", lastApplied)
	for _, field := range []string{"data", "stringData"} {
		masked = mask(masked, field)
		for _, key := range []string{"name", "server", "project"} {
			if plain := document.Get(field, key); plain != nil && IsClusterSecret(document) {
				masked = replaced(masked, []string{field, key}, plain)
			}
		}
	}
	return masked
}

// replaced returns a copy of a map with another value at a path, which exists.
func replaced(mapping *yamltree.Node, keys []string, value *yamltree.Node) *yamltree.Node {
	if len(keys) == 0 {
		return value
	}
	copied := yamltree.NewMap()
	maps.Copy(copied.Fields, mapping.Fields)
	copied.Fields[keys[0]] = replaced(mapping.Fields[keys[0]], keys[1:], value)
	return copied
}
