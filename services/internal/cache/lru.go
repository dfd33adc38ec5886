package cache

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// LRU is a cache with a limit in bytes, which evicts the least recently used values. It always keeps the value that
// was added last, even if that value alone is above the limit. It is safe for concurrent use.
type LRU[V any] struct {
	maxBytes int

	mutex   sync.Mutex
	entries *simplelru.LRU[string, *lruEntry[V]]
	// bytes is the total size of the entries.
	bytes int
}

type lruEntry[V any] struct {
	value V
	bytes int
	// isUsed is true if the entry has been added or asked for since the last Prune.
	isUsed bool
}

// NewLRU returns an empty cache that holds up to maxBytes.
func NewLRU[V any](maxBytes int) *LRU[V] {
	c := &LRU[V]{maxBytes: maxBytes}
	onRemove := func(_ string, removed *lruEntry[V]) { c.bytes -= removed.bytes }
	c.entries, _ = simplelru.NewLRU(math.MaxInt, onRemove) // it fails only for a size below 1
	return c
}

// Get returns the value for key, or the zero value if there is none.
func (c *LRU[V]) Get(key string) V {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	entry, isFound := c.entries.Get(key)
	if !isFound {
		var none V
		return none
	}
	entry.isUsed = true
	return entry.value
}

// Add stores a value of the given size, in place of any earlier value for key.
func (c *LRU[V]) Add(key string, value V, bytes int) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	// Only an explicit removal subtracts the size of an earlier value.
	c.entries.Remove(key)
	c.entries.Add(key, &lruEntry[V]{value: value, bytes: bytes, isUsed: true})
	c.bytes += bytes
	for c.bytes > c.maxBytes && c.entries.Len() > 1 {
		c.entries.RemoveOldest()
	}
}

// Prune removes the values that have not been used since the last Prune, except the most recently used value. A value
// whose key is in needed counts as used now, so it outlasts the next Prune too. needed may be nil.
func (c *LRU[V]) Prune(needed map[string]bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	oldestFirst := c.entries.Keys()
	for i, key := range oldestFirst {
		entry, _ := c.entries.Peek(key)
		if isNewest := i == len(oldestFirst)-1; !entry.isUsed && !needed[key] && !isNewest {
			c.entries.Remove(key)
		}
		entry.isUsed = needed[key]
	}
}
