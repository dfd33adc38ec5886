// Package sorted changes long sorted lists without looking at all their items.
package sorted

import (
	"cmp"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
)

// Replace returns a copy of a list without the items whose keys are in removed, and with the items of added in place of
// those that have their keys. Both lists must be sorted by keyOf.
func Replace[T any, K cmp.Ordered](items []T, keyOf func(T) K, removed []K, added []T) []T {
	replaced := make([]T, 0, len(items)+len(added))
	for _, key := range lists.Set(slices.Concat(removed, lists.Map(added, keyOf))) {
		start, end := Range(items, keyOf, key)
		replaced = append(replaced, items[:start]...)
		items = items[end:]
		for len(added) > 0 && keyOf(added[0]) == key {
			replaced = append(replaced, added[0])
			added = added[1:]
		}
	}
	return append(replaced, items...)
}

// Range returns the indexes between which a sorted list has the items with a key, or would have them.
func Range[T any, K cmp.Ordered](items []T, keyOf func(T) K, key K) (start, end int) {
	start, _ = slices.BinarySearchFunc(items, key, func(item T, key K) int { return cmp.Compare(keyOf(item), key) })
	end = start
	for end < len(items) && keyOf(items[end]) == key {
		end++
	}
	return start, end
}
