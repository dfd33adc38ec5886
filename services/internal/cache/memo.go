package cache

import "sync"

// Memo computes each key's value once, however many ask at the same time. The zero value is ready.
type Memo[K comparable, V any] struct {
	mutex   sync.Mutex
	entries map[K]*memoEntry[V]
}

type memoEntry[V any] struct {
	get  func() V
	used bool
}

// Get returns the value for key, calling compute if there is none.
func (t *Memo[K, V]) Get(key K, compute func() V) V {
	t.mutex.Lock()
	if t.entries == nil {
		t.entries = map[K]*memoEntry[V]{}
	}
	e := t.entries[key]
	if e == nil {
		e = &memoEntry[V]{get: sync.OnceValue(compute)}
		t.entries[key] = e
	}
	e.used = true
	t.mutex.Unlock()
	return e.get()
}

// Prune forgets what has not been asked for since the last sweep, and returns it.
func (t *Memo[K, V]) Prune() []V {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	var forgotten []V
	for key, e := range t.entries {
		if !e.used {
			forgotten = append(forgotten, e.get())
			delete(t.entries, key)
		}
		e.used = false
	}
	return forgotten
}
