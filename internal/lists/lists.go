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

// Set returns the distinct items in order, leaving items as it was.
func Set[T cmp.Ordered](items []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}

// Map returns what convert makes of each item. The result is never nil.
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

// MapAtOnce is Map on all cores, for a convert that keeps one busy. A panic reaches the caller, who may recover.
func MapAtOnce[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	taken := new(atomic.Int64)
	var workers sync.WaitGroup
	var panicked atomic.Pointer[error]
	for range min(runtime.GOMAXPROCS(0), len(items)) {
		workers.Go(func() {
			defer func() {
				if cause := recover(); cause != nil {
					panicked.Store(new(fmt.Errorf("%v\n%s", cause, debug.Stack())))
				}
			}()
			for i := int(taken.Add(1)) - 1; i < len(items); i = int(taken.Add(1)) - 1 {
				converted[i] = convert(items[i])
			}
		})
	}
	workers.Wait()
	if panicked.Load() != nil {
		panic(*panicked.Load())
	}
	return converted
}
