package releases

import (
	"encoding/json"

	"github.com/jonboulle/clockwork"

	"github.com/pawl-dev/pawl/services/internal/cache"
)

const maxMemoryBytes = 16 << 20

// Cache keeps values as JSON, in memory and in a directory. It is safe for concurrent use.
type Cache[V any] struct {
	memory *cache.LRU[[]byte]
	dir    cache.Dir
	clock  clockwork.Clock
}

// NewCache returns a cache that creates its directory when it first stores a value.
func NewCache[V any](dir string, clock clockwork.Clock) *Cache[V] {
	return &Cache[V]{memory: cache.NewLRU[[]byte](maxMemoryBytes), dir: cache.Dir(dir), clock: clock}
}

// Get returns the value for a key, and reports whether there is one. A damaged file counts as no value.
func (c *Cache[V]) Get(key string) (V, bool) {
	encoded := c.memory.Get(key)
	if encoded == nil {
		encoded = c.dir.Get(key)
	}
	var value, none V
	if err := json.Unmarshal(encoded, &value); err != nil {
		return none, false
	}
	return value, true
}

// Put stores a value. The key must be safe as a file's name.
func (c *Cache[V]) Put(key string, value V) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return
	}
	c.memory.Add(key, encoded, len(encoded))
	_ = c.dir.Put(key, encoded) // the value is still in memory
	c.dir.Touch(key, c.clock.Now())
	c.dir.Prune(c.clock.Now())
}
