package values

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/secretkey"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// keysOf returns the keys that layers have, at any depth.
func keysOf(layers ...*yamltree.Node) *secretkey.Words {
	keys := &secretkey.Words{}
	for _, layer := range layers {
		for at := range layer.Leaves() {
			for _, step := range at {
				keys.Add(step.Key)
			}
		}
	}
	return keys
}

// HasMaskedKeys reports whether some key of a node is a stand-in.
func HasMaskedKeys(n *yamltree.Node) bool {
	return n.Any(func(leaf *yamltree.Node) bool { return secretkey.IsStandIn(leaf.Value) })
}

// RestoreKeys returns values with the masked keys restored that defaults has too.
func RestoreKeys(n, defaults *yamltree.Node) *yamltree.Node {
	if !HasMaskedKeys(n) {
		return n
	}
	return n.MapKeys(keysOf(defaults).Restore)
}

// needsRestoredKeys reports whether the merge must be repeated. A Secret from a cluster comes with all its keys
// masked, and those that another layer has too must be restored for the two to merge.
func (r *reading) needsRestoredKeys() bool { return slices.ContainsFunc(r.secretLayers, HasMaskedKeys) }

// maskKeys masks the keys that only Secrets have.
func (r *reading) maskKeys(values *yamltree.Node) *yamltree.Node {
	if len(r.secretLayers) == 0 {
		return values
	}
	public := publicKeys(r.publicLayers...)
	return values.MapKeys(func(key string) string {
		if public.Has(key) {
			return key
		}
		return r.Masker.MaskKey(key)
	})
}

// publicKeys returns the keys of layers, and those that would complete an image's reference beside them, such as
// sidecarRepository beside sidecarTag. If a Secret sets one of those, the search for images must see it.
func publicKeys(layers ...*yamltree.Node) *secretkey.Words {
	keys := keysOf(layers...)
	for _, key := range keys.All() {
		parts := imageKey.FindStringSubmatch(key)
		if parts == nil {
			continue
		}
		for _, stem := range []string{parts[1], key} {
			keys.Add(strings.TrimRight(stem, "_-"))
			for _, field := range []string{"Repository", "Repo", "Registry", "Name", "Image", "Tag", "Digest", "Sha"} {
				keys.Add(stem + field)
				keys.Add(stem + strings.ToLower(field))
			}
		}
	}
	return keys
}

// imageKey captures the stem of a key that may hold a part of an image's reference.
var imageKey = regexp.MustCompile(`(?i)^(.*?)(tag|version|image|repository|repo)$`)
