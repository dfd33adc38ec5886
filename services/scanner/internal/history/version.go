package history

import (
	"cmp"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/history/outline"
)

// versionNumber returns the first dotted number in a version, such as 1.4.2 in "v1.4.2-alpine", or "".
func versionNumber(version string) string { return outline.Value(version).Number() }

// compareVersions compares the numbers in two versions. It returns 0 if either version has no number.
func compareVersions(a, b *pawlv1.Pinned) int {
	numberA := versionNumber(a.GetVersion())
	numberB := versionNumber(b.GetVersion())
	if numberA == "" || numberB == "" {
		return 0
	}
	return compareNumbers(numberA, numberB)
}

// compareNumbers compares two dotted numbers. Parts may have any number of digits, and a missing part counts as zero.
func compareNumbers(a, b string) int {
	for a != "" || b != "" {
		var partA, partB string
		partA, a, _ = strings.Cut(a, ".")
		partB, b, _ = strings.Cut(b, ".")
		partA = strings.TrimLeft(partA, "0")
		partB = strings.TrimLeft(partB, "0")
		if order := cmp.Or(cmp.Compare(len(partA), len(partB)), cmp.Compare(partA, partB)); order != 0 {
			return order
		}
	}
	return 0
}
