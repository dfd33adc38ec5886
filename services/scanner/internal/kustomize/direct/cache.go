package direct

import (
	"crypto/sha256"

	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/scanner/internal/kustomize/library"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// Cache keeps the slow parts of patching, which many builds have in common. The zero value is ready to use.
type Cache struct {
	// patches is keyed by a patch's text, and merges by the hash of an object and a patch.
	patches cache.Memo[string, *parsedPatch]
	merges  cache.Memo[[sha256.Size]byte, mergeResult]
}

type mergeResult struct {
	merged *yamltree.Node
	err    error
}

// Prune drops the entries that have not been used since the previous call.
func (c *Cache) Prune() {
	c.patches.Prune()
	c.merges.Prune()
}

func (c *Cache) parsePatch(text string) *parsedPatch {
	return c.patches.Get(text, func() *parsedPatch { return parsePatch(text) })
}

func (c *Cache) mergeWithLibrary(object, patch *yamltree.Node) (*yamltree.Node, error) {
	key := sha256.Sum256(append(object.JSON(), patch.JSON()...))
	result := c.merges.Get(key, func() mergeResult {
		merged, err := library.Merge(object, patch)
		return mergeResult{merged: merged, err: err}
	})
	return result.merged, result.err
}
