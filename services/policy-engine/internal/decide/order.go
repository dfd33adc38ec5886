package decide

import (
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/imagetag"
	"github.com/pawl-dev/pawl/services/internal/policy"
)

// ordering compares two versions. It reports false if either has no place in the order.
type ordering func(a, b *pawlv1.Pinned) (int, bool)

func (o ordering) isAbove(a, b *pawlv1.Pinned) bool {
	sign, isOrdered := o(a, b)
	return isOrdered && sign > 0
}

// isBetween reports whether a version is above low, and at most high.
func (o ordering) isBetween(version, low, high *pawlv1.Pinned) bool {
	sign, isOrdered := o(version, high)
	return isOrdered && sign <= 0 && o.isAbove(version, low)
}

// orderings returns the orders that the pin's versions have. Digests have none.
func (c *pinCase) orderings() []ordering {
	switch {
	case !c.isImage():
		return []ordering{compareChartVersions}
	case c.ladder == nil:
		return nil
	case c.hasNumberedTags():
		return []ordering{c.compareByPolicy, compareTagNumbers}
	}
	return []ordering{c.compareByPolicy}
}

// hasNumberedTags reports whether a lower version number means an older image under the pin's policy.
func (c *pinCase) hasNumberedTags() bool {
	ordersText := c.order() == policy.Numerical || c.order() == policy.Alphabetical
	return c.ladder != nil && !ordersText && !c.imagePolicy().Image.HasKey()
}

func compareChartVersions(a, b *pawlv1.Pinned) (int, bool) {
	first, firstErr := policy.ParseVersion(a.GetVersion())
	second, secondErr := policy.ParseVersion(b.GetVersion())
	if firstErr != nil || secondErr != nil {
		return 0, false
	}
	return first.Compare(second), true
}

func (c *pinCase) compareByPolicy(a, b *pawlv1.Pinned) (int, bool) {
	return c.ladder.CompareTags(c.listedTag(a), c.listedTag(b))
}

// listedTag returns what the registry says of a tag, or only its name if the registry does not list it.
func (c *pinCase) listedTag(p *pawlv1.Pinned) *pawlv1.Version {
	if listed := c.members[0].shelf.byText[p.GetVersion()]; listed != nil {
		return listed.Version
	}
	return &pawlv1.Version{Version: p.GetVersion()}
}

// firstYear tells a version that starts with a year from one that starts with a major number.
const firstYear = 1000

// compareTagNumbers orders dotted version numbers, even those that the policy's pattern leaves out.
func compareTagNumbers(a, b *pawlv1.Pinned) (int, bool) {
	first := imagetag.Parse(a.GetVersion())
	second := imagetag.Parse(b.GetVersion())
	if first == nil || second == nil || first.Parts() < 2 || second.Parts() < 2 {
		return 0, false
	}
	return first.Compare(second), (first.Major() < firstYear) == (second.Major() < firstYear)
}

// isHigher reports whether going from a to b would be a step down.
func (c *pinCase) isHigher(a, b *pawlv1.Pinned) bool {
	if c.outranks(a, b) {
		return true
	}
	if !c.hasNumberedTags() || !ordering(compareTagNumbers).isAbove(a, b) {
		return false
	}
	first := imagetag.Parse(a.GetVersion())
	second := imagetag.Parse(b.GetVersion())
	return first.Parts() == second.Parts() && first.SameVariant(second)
}

// isRanked reports whether a version has a place in some order. A range has none, and nor has "latest".
func (c *pinCase) isRanked(version *pawlv1.Pinned) bool {
	if version == nil || !c.isImage() && !c.isExactChartVersion(version.GetVersion()) {
		return false
	}
	return slices.ContainsFunc(c.orderings(), func(compare ordering) bool {
		_, isOrdered := compare(version, version)
		return isOrdered
	})
}

// isExactChartVersion reads a past value of the pin as exactVersion reads the present one.
func (c *pinCase) isExactChartVersion(written string) bool {
	if _, err := policy.ParseVersion(written); err != nil {
		return false
	}
	shelf := c.members[0].shelf
	return parts(written) == 3 || parts(written) == c.currentParts() ||
		c.pin.GetField() == pawlv1.PinField_PIN_FIELD_TAG || shelf != nil && !shelf.isTags && shelf.byText[written] != nil
}
