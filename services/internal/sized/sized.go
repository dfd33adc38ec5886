// Package sized is a cache in memory that is bounded by the size of what it holds.
package sized

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// Cache drops what was used longest ago. It always keeps the last that was added.
type Cache[V any] struct {
	mutex        sync.Mutex
	entries      *simplelru.LRU[string, entry[V]]
	bytes, limit int
}

type entry[V any] struct {
	value V
	bytes int
}

// New returns a cache of that many bytes.
func New[V any](limit int) *Cache[V] {
	c := &Cache[V]{limit: limit}
	c.entries, _ = simplelru.NewLRU(math.MaxInt, func(_ string, old entry[V]) { c.bytes -= old.bytes }) // it fails only for a size below 1
	return c
}

// Get returns the zero value for what is not there.
func (c *Cache[V]) Get(key string) V {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	found, _ := c.entries.Get(key)
	return found.value
}

// Add replaces any value of that key.
func (c *Cache[V]) Add(key string, value V, bytes int) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.entries.Remove(key)
	c.entries.Add(key, entry[V]{value, bytes})
	for c.bytes += bytes; c.bytes > c.limit && c.entries.Len() > 1; {
		c.entries.RemoveOldest()
	}
}
