package text

import (
	"cmp"
	"slices"
	"strings"
)

const digits = "0123456789"

// CompareNames orders names as people do: a run of digits counts as a number, so prod-2 comes before prod-10.
func CompareNames(a, b string) int {
	restA := a
	restB := b
	for restA != "" && restB != "" {
		afterA := strings.TrimLeft(restA, digits)
		afterB := strings.TrimLeft(restB, digits)
		numberA := strings.TrimSuffix(restA, afterA)
		numberB := strings.TrimSuffix(restB, afterB)
		order := compareNumbers(numberA, numberB)
		if numberA == "" || numberB == "" {
			order = cmp.Compare(restA[0], restB[0])
			afterA = restA[1:]
			afterB = restB[1:]
		}
		if order != 0 {
			return order
		}
		restA = afterA
		restB = afterB
	}
	return cmp.Or(cmp.Compare(restA, restB), cmp.Compare(a, b))
}

// compareNumbers compares two runs of digits, of any length.
func compareNumbers(a, b string) int {
	a = strings.TrimLeft(a, "0")
	b = strings.TrimLeft(b, "0")
	return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}

// SortNames returns the distinct names in the order of CompareNames. It does not modify names.
func SortNames(names []string) []string {
	return slices.Compact(slices.SortedFunc(slices.Values(names), CompareNames))
}
