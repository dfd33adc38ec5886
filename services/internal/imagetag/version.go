package imagetag

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/Masterminds/semver/v3"
)

// Version is a tag that is a version, such as v1.2.3, 5.3.0-rc.1-alpine, ubuntu-24.04 or 2027-01-09.
type Version struct {
	// Number holds the first three numbers of the tag, and its pre-release if there is one.
	Number *semver.Version

	// prefix is the text before the numbers.
	prefix  string
	numbers []uint64
	// isDate is true if the numbers are written as YYYY-MM-DD.
	isDate bool
	// revisions holds the numbers that count rebuilds, such as the 4 in -r4.
	revisions []uint64
	// variant is the text after the numbers and the pre-release, with placeholders for revisions and commit hashes.
	variant string
}

// Parts returns how many numbers the version has: 3 for 1.2.3-rc.1.
func (v *Version) Parts() int { return len(v.numbers) }

// Major returns the first number.
func (v *Version) Major() uint64 { return v.numbers[0] }

// IsPreRelease reports whether the version is an alpha, a beta, a release candidate or the like.
func (v *Version) IsPreRelease() bool { return v.Number.Prerelease() != "" }

// Compare orders two versions by their numbers, then their pre-releases, and then their revisions. If one of the first
// three numbers is missing, it counts as 0.
func (v *Version) Compare(other *Version) int {
	return cmp.Or(
		cmp.Compare(v.Number.Major(), other.Number.Major()),
		cmp.Compare(v.Number.Minor(), other.Number.Minor()),
		cmp.Compare(v.Number.Patch(), other.Number.Patch()),
		slices.Compare(v.numbersAfterPatch(), other.numbersAfterPatch()),
		v.Number.Compare(other.Number),
		slices.Compare(v.revisions, other.revisions),
	)
}

func (v *Version) numbersAfterPatch() []uint64 { return v.numbers[min(3, len(v.numbers)):] }

// SameVariant reports whether two versions have the same text around their numbers.
func (v *Version) SameVariant(other *Version) bool {
	return v.prefix == other.prefix && v.isDate == other.isDate && v.variant == other.variant
}

// SimilarVariant is SameVariant, but ignores the numbers in the variant: -alpine3.18 is similar to -alpine3.19.
func (v *Version) SimilarVariant(other *Version) bool {
	return v.prefix == other.prefix && v.isDate == other.isDate && maskNumbers(v.variant) == maskNumbers(other.variant)
}

// IsBelow reports whether v is a lower version than other, whatever their variants. It reports false if the two cannot
// be compared, because their prefixes differ by more than a "v" or because either may be a commit hash.
func (v *Version) IsBelow(other *Version) bool {
	if strings.TrimSuffix(v.prefix, "v") != strings.TrimSuffix(other.prefix, "v") {
		return false
	}
	return !v.mayBeHash() && !other.mayBeHash() && v.Compare(other) < 0
}

// mayBeHash reports whether the version is a single long number, which may be a commit hash that has no letter.
func (v *Version) mayBeHash() bool {
	const smallestSixDigits = 100_000
	return v.Parts() == 1 && v.Major() >= smallestSixDigits && !isTimestampNumber(v.Major())
}

// HasDate reports whether any number after the first is a date, as in 1.2.20270109.
func (v *Version) HasDate() bool { return slices.ContainsFunc(v.numbers[1:], isTimestampNumber) }

func isTimestampNumber(n uint64) bool { return isTimestamp(strconv.FormatUint(n, 10)) }
