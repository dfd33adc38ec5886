package candidate

import (
	"slices"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
)

// Order identifies and ranks any versions that a release has had, whether or not a source still lists them.
type Order interface {
	// Key is equal for orders that give the same answers.
	Key() OrderKey
	// ID returns the identity of a version. It is "" for nil.
	ID(version *pawlv1.Pinned) ID
	// Format writes a version for people.
	Format(version *pawlv1.Pinned) string
	// MatchesReport reports whether a version is the version that a cluster has reported.
	MatchesReport(version, reported *pawlv1.Pinned) bool
	// Outranks reports whether a would be an update of b. It is false both ways for versions that have no order.
	Outranks(a, b *pawlv1.Pinned) bool
	// IsHigher reports whether going from a to b would be a step down. Unlike Outranks, it also ranks numbered tags
	// that the policy does not cover.
	IsHigher(a, b *pawlv1.Pinned) bool
	// IsRanked reports whether a version has a place in some comparison. A range has none, and neither has "latest".
	IsRanked(version *pawlv1.Pinned) bool
	// IsTotal reports whether any two ranked versions can be compared. Tags of different shapes cannot.
	IsTotal() bool
	// Comparisons returns the ways in which versions can be compared. There is none for digests.
	Comparisons() []Comparison
	// RangeBelow takes a pin's value that is a range. If the range admits only versions below from, it returns the
	// highest of them that is published. Otherwise it returns nil.
	RangeBelow(written, from *pawlv1.Pinned) *pawlv1.Pinned
	// ByNumber compares tags by their version numbers. It is nil unless a lower number means an older image.
	ByNumber() Comparison
	// ByBuildTime compares tags by when they were built, for a rollback from bad to good. The bad tag came to git
	// at badSince. It is nil unless the policy ranks tags by build time.
	ByBuildTime(bad *pawlv1.Pinned, badSince time.Time, good *pawlv1.Pinned) Comparison
}

// OrderKey has everything that an Order depends on.
type OrderKey struct {
	index *Index
	// parts and isTagField are for charts, and imagePolicy and tagOrder for images.
	parts       int
	isTagField  bool
	imagePolicy string
	tagOrder    policy.Order
}

// ID is equal for all spellings of one version.
type ID string

// Comparison compares two versions. It reports false if either has no place in the order.
type Comparison func(a, b *pawlv1.Pinned) (sign int, isOrdered bool)

// IsAbove reports whether a is higher than b.
func (compare Comparison) IsAbove(a, b *pawlv1.Pinned) bool {
	sign, isOrdered := compare(a, b)
	return isOrdered && sign > 0
}

// IsBetween reports whether a version is above low, and at most high.
func (compare Comparison) IsBetween(version, low, high *pawlv1.Pinned) bool {
	sign, isOrdered := compare(version, high)
	return isOrdered && sign <= 0 && compare.IsAbove(version, low)
}

// BySemver is the Comparison of chart versions.
func BySemver(a, b *pawlv1.Pinned) (sign int, isOrdered bool) {
	first, firstErr := policy.ParseVersion(a.GetVersion())
	second, secondErr := policy.ParseVersion(b.GetVersion())
	if firstErr != nil || secondErr != nil {
		return 0, false
	}
	return first.Compare(second), true
}

func hasPlaceIn(comparisons []Comparison, version *pawlv1.Pinned) bool {
	return version != nil && slices.ContainsFunc(comparisons, func(compare Comparison) bool {
		_, isOrdered := compare(version, version)
		return isOrdered
	})
}
