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
	suffix suffix
}

// Parts returns how many numbers the version has: 3 for 1.2.3-rc.1.
func (v *Version) Parts() int { return len(v.numbers) }

// Major returns the first number.
func (v *Version) Major() uint64 { return v.numbers[0] }

// IsPreRelease reports whether the version is an alpha, a beta, a release candidate or the like.
func (v *Version) IsPreRelease() bool { return v.Number.Prerelease() != "" }

// Compare orders two versions by their numbers, and then by the parts of their suffixes from left to right. If one of
// the first three numbers is missing, it counts as 0.
func (v *Version) Compare(other *Version) int {
	return cmp.Or(v.compareNumbers(other), v.suffix.compare(other.suffix))
}

// CompareReleases is Compare without counters and second versions, which mean nothing between two variants.
func (v *Version) CompareReleases(other *Version) int {
	return cmp.Or(v.compareNumbers(other), v.Number.Compare(other.Number))
}

func (v *Version) compareNumbers(other *Version) int {
	return cmp.Or(
		cmp.Compare(v.Number.Major(), other.Number.Major()),
		cmp.Compare(v.Number.Minor(), other.Number.Minor()),
		cmp.Compare(v.Number.Patch(), other.Number.Patch()),
		slices.Compare(v.numbersAfterPatch(), other.numbersAfterPatch()),
	)
}

// MayBeNewerThan reports whether v is higher than other, or differs from other in a way that has no known order and
// may mean a later build. Another variant of the same version, as 1.2-slim is of 1.2, is not newer.
func (v *Version) MayBeNewerThan(other *Version) bool {
	order := v.Compare(other)
	switch {
	case v.SameVariant(other):
		return order > 0 || (order == 0 && v.suffix.hashes != other.suffix.hashes)
	case v.prefix == other.prefix && v.Resembles(other):
		return cmp.Or(order, compareNaturally(v.suffix.variant, other.suffix.variant)) > 0
	}
	return v.CompareReleases(other) > 0
}

func (v *Version) numbersAfterPatch() []uint64 { return v.numbers[min(3, len(v.numbers)):] }

// SameVariant reports whether two versions have the same text around their ordered numbers.
func (v *Version) SameVariant(other *Version) bool {
	return v.prefix == other.prefix && v.isDate == other.isDate && v.suffix.variant == other.suffix.variant
}

// SimilarVariant is SameVariant, but also ignores the numbers that name a variant: -jdk17 is similar to -jdk21.
func (v *Version) SimilarVariant(other *Version) bool {
	isSimilar := maskNumbers(v.suffix.variant) == maskNumbers(other.suffix.variant)
	return v.prefix == other.prefix && v.isDate == other.isDate && isSimilar
}

// Resembles reports whether two versions have the same words, so that a person might take them for one variant.
func (v *Version) Resembles(other *Version) bool {
	return v.hasPrefixOf(other) && v.suffix.words == other.suffix.words
}

// hasPrefixOf reports whether two prefixes differ by no more than a "v".
func (v *Version) hasPrefixOf(other *Version) bool {
	return strings.TrimSuffix(v.prefix, "v") == strings.TrimSuffix(other.prefix, "v")
}

// securityFix is the word of the fixes that are meant for everybody who runs a version.
const securityFix = "security"

// AddsHotfix reports whether v has a fix such as -hotfix1 or -patch-1 of a sort that other lacks. Such a tag may be
// built from a branch, or for one customer. A security fix does not count.
func (v *Version) AddsHotfix(other *Version) bool {
	return slices.ContainsFunc(v.suffix.partsOf(fixPart), func(fix part) bool {
		isSameSort := func(theirs part) bool { return theirs.name == fix.name }
		return fix.name != securityFix && !slices.ContainsFunc(other.suffix.parts, isSameSort)
	})
}

// Step is the change of one second version, such as from the 3.19 in -alpine3.19 to 3.20.
type Step struct{ From, To *semver.Version }

// SecondSteps returns how each second version changes from v to next. It returns nil unless the two have as many.
func (v *Version) SecondSteps(next *Version) []Step {
	from := v.suffix.partsOf(secondVersion)
	to := next.suffix.partsOf(secondVersion)
	if len(from) != len(to) {
		return nil
	}
	var steps []Step
	for i := range from {
		steps = append(steps, Step{From: toSemver(from[i].numbers, ""), To: toSemver(to[i].numbers, "")})
	}
	return steps
}

// IsBelow reports whether v is a lower version than other, whatever their variants. It reports false if the two cannot
// be compared, because their prefixes differ by more than a "v" or because either may be a commit hash.
func (v *Version) IsBelow(other *Version) bool {
	return v.hasPrefixOf(other) && !v.mayBeHash() && !other.mayBeHash() && v.Compare(other) < 0
}

// mayBeHash reports whether the version is a single long number, which may be a commit hash that has no letter.
func (v *Version) mayBeHash() bool {
	const smallestSixDigits = 100_000
	return v.Parts() == 1 && v.Major() >= smallestSixDigits && !isTimestampNumber(v.Major())
}

// HasDate reports whether any number after the first is a date, as in 1.2.20270109.
func (v *Version) HasDate() bool { return slices.ContainsFunc(v.numbers[1:], isTimestampNumber) }

func isTimestampNumber(n uint64) bool { return isTimestamp(strconv.FormatUint(n, 10)) }
