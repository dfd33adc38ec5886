// Package lists holds slice helpers that the standard library lacks.
package lists

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
)

// Set returns the distinct items, sorted. It does not modify items.
func Set[T cmp.Ordered](items []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}

// Map returns the result of convert for each item. The slice is never nil.
func Map[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// ContainsAll reports whether every wanted item is in items.
func ContainsAll[T comparable](items, wanted []T) bool {
	for _, item := range wanted {
		if !slices.Contains(items, item) {
			return false
		}
	}
	return true
}

// MapParallel is Map on all cores, for a convert that is bound by the CPU. If convert panics, the panic is raised again
// in the calling goroutine, so that the caller can recover.
func MapParallel[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	var nextIndex atomic.Int64
	var workers sync.WaitGroup
	var panicked atomic.Pointer[error]
	for range min(runtime.GOMAXPROCS(0), len(items)) {
		workers.Go(func() {
			defer func() {
				if cause := recover(); cause != nil {
					err := fmt.Errorf("%v\n%s", cause, debug.Stack())
					panicked.Store(&err)
				}
			}()
			for {
				i := int(nextIndex.Add(1)) - 1
				if i >= len(items) {
					return
				}
				converted[i] = convert(items[i])
			}
		})
	}
	workers.Wait()
	if err := panicked.Load(); err != nil {
		panic(*err)
	}
	return converted
}
