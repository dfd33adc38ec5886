package history

import (
	"cmp"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/imagetag"
	"github.com/pawl-dev/pawl/services/scanner/internal/history/outline"
)

// versionNumber returns the first dotted number in a version, such as 1.4.2 in "v1.4.2-alpine", or "".
func versionNumber(version string) string { return outline.Value(version).Number() }

// compareVersions compares the numbers in two versions. It returns 0 if either version has no number.
// A step down in the order of tags counts too, as from 1.30.3-k3s2 to 1.30.3-k3s1. A step up in that order alone does
// not, because a policy may rank such tags in another way.
func compareVersions(a, b *pawlv1.Pinned) int {
	if isLowerTag(b.GetVersion(), a.GetVersion()) {
		return 1
	}
	numberA := versionNumber(a.GetVersion())
	numberB := versionNumber(b.GetVersion())
	if numberA == "" || numberB == "" {
		return 0
	}
	return compareNumbers(numberA, numberB)
}

// isLowerTag reports whether a tag is below another tag of the same shape. A tag whose only number is a build's or a
// branch's, such as main-17, is not ranked here.
func isLowerTag(tag, otherTag string) bool {
	version := imagetag.Parse(tag)
	other := imagetag.Parse(otherTag)
	if version == nil || other == nil || !imagetag.IsValid(tag) || version.Parts() != other.Parts() {
		return false
	}
	isVersion := version.Parts() > 1 || versionNumber(tag) != ""
	return isVersion && version.SameVariant(other) && version.IsBelow(other)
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
