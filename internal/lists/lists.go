// Package lists holds slice helpers that the standard library lacks.
package lists

import (
	"cmp"
	"slices"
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
