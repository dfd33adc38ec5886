package values

import (
	"regexp"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/secretkey"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// allKeys returns the keys that layers have, at any depth.
func allKeys(layers ...*yamltree.Node) *secretkey.Words {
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

// HasMaskedKeys reports whether any key in a node is a stand-in.
func HasMaskedKeys(n *yamltree.Node) bool {
	return n.Any(func(leaf *yamltree.Node) bool { return secretkey.IsStandIn(leaf.Value) })
}

// RestoreKeys returns the values in n, with those masked keys restored that a chart's defaults have too.
func RestoreKeys(n, defaults *yamltree.Node) *yamltree.Node {
	if !HasMaskedKeys(n) {
		return n
	}
	return n.MapKeys(allKeys(defaults).Restore)
}

// maskSecretKeys masks the keys that only Secrets have.
func (m *merger) maskSecretKeys(merged *yamltree.Node) *yamltree.Node {
	if len(m.secretLayers) == 0 {
		return merged
	}
	public := publicKeys(m.publicLayers...)
	return merged.MapKeys(func(key string) string {
		if public.Has(key) {
			return key
		}
		return m.options.Masker.MaskKey(key)
	})
}

// imageKey captures the stem of a key that may hold a part of an image's reference.
var imageKey = regexp.MustCompile(`(?i)^(.*?)(tag|version|image|repository|repo)$`)

// publicKeys returns the keys of layers, and the keys that would complete an image's reference beside them, such as
// sidecarRepository beside sidecarTag. If a Secret sets such a key, the search for images must see it.
func publicKeys(layers ...*yamltree.Node) *secretkey.Words {
	keys := allKeys(layers...)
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
