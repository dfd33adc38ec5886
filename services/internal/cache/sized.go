package cache

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// LRU drops what was used longest ago. It always keeps the last that was added.
type LRU[V any] struct {
	mutex        sync.Mutex
	entries      *simplelru.LRU[string, lruEntry[V]]
	bytes, limit int
}

type lruEntry[V any] struct {
	value V
	bytes int
}

// NewLRU returns a cache of that many bytes.
func NewLRU[V any](limit int) *LRU[V] {
	c := &LRU[V]{limit: limit}
	c.entries, _ = simplelru.NewLRU(math.MaxInt, func(_ string, old lruEntry[V]) { c.bytes -= old.bytes }) // it fails only for a size below 1
	return c
}

// Get returns the zero value for what is not there.
func (c *LRU[V]) Get(key string) V {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	found, _ := c.entries.Get(key)
	return found.value
}

// Add replaces any value of that key.
func (c *LRU[V]) Add(key string, value V, bytes int) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.entries.Remove(key)
	c.entries.Add(key, lruEntry[V]{value, bytes})
	for c.bytes += bytes; c.bytes > c.limit && c.entries.Len() > 1; {
		c.entries.RemoveOldest()
	}
}
