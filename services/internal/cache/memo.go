package cache

import "sync"

// Memo computes each key's value once, even if several goroutines ask for it at the same time. The zero value is ready
// to use.
type Memo[K comparable, V any] struct {
	mutex   sync.Mutex
	entries map[K]*memoEntry[V]
}

type memoEntry[V any] struct {
	// value computes the value at its first call, and returns the same value afterwards.
	value func() V
	// isUsed is true if Get has asked for the entry since the last Prune.
	isUsed bool
}

// Get returns the value for key, and calls compute if there is none yet. The lock is not held while compute runs.
func (m *Memo[K, V]) Get(key K, compute func() V) V {
	m.mutex.Lock()
	if m.entries == nil {
		m.entries = map[K]*memoEntry[V]{}
	}
	entry := m.entries[key]
	if entry == nil {
		entry = &memoEntry[V]{value: sync.OnceValue(compute)}
		m.entries[key] = entry
	}
	entry.isUsed = true
	m.mutex.Unlock()
	return entry.value()
}

// Prune removes the values that have not been asked for since the last Prune, and returns them.
func (m *Memo[K, V]) Prune() []V {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	var removed []V
	for key, entry := range m.entries {
		if !entry.isUsed {
			removed = append(removed, entry.value())
			delete(m.entries, key)
		}
		entry.isUsed = false
	}
	return removed
}
