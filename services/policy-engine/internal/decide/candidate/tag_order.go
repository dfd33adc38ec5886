package candidate

import (
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/imagetag"
	"github.com/pawl-dev/pawl/services/internal/policy"
)

// tagOrder is an image's tags as one policy ranks them against one current tag. Pins that agree in both share it.
type tagOrder struct {
	*policy.TagOrder
	// newer has the tags that outrank the current tag, highest first.
	newer []*Version
}

type tagOrderKey struct {
	imagePolicy, currentTag string
	order                   policy.Order
}

func (x *Index) rankTags(setting policy.Setting, order policy.Order, currentTag string) *tagOrder {
	key := tagOrderKey{imagePolicy: setting.Text, currentTag: currentTag, order: order}
	if known := x.tagOrders[key]; known != nil {
		return known
	}
	tags := &tagOrder{TagOrder: policy.NewTagOrder(setting.Image, order, currentTag, x.Catalog.GetVersions())}
	for _, tag := range tags.Newer() {
		tags.newer = append(tags.newer, versionOfTag(tag))
	}
	x.tagOrders[key] = tags
	return tags
}

func versionOfTag(tag policy.RankedTag) *Version {
	version := &Version{Listed: tag.Listed, Text: tag.Tag()}
	if tag.Parsed != nil {
		version.Number = tag.Parsed.Number
	}
	return version
}

func (i *image) Key() OrderKey {
	return OrderKey{index: i.index, imagePolicy: i.setting.Text, tagOrder: i.order}
}

func (i *image) ID(version *pawlv1.Pinned) ID { return ID(version.GetVersion()) }

func (i *image) MatchesReport(version, reported *pawlv1.Pinned) bool {
	return i.ID(version) == i.ID(reported)
}

// listed returns what the registry says of a tag, or only the tag's name if the registry does not list the tag.
func (i *image) listed(tag *pawlv1.Pinned) *pawlv1.Version {
	if version := i.index.Find(tag.GetVersion()); version != nil {
		return version.Listed
	}
	return &pawlv1.Version{Version: tag.GetVersion()}
}

func (i *image) Outranks(a, b *pawlv1.Pinned) bool {
	if i.tags == nil {
		return false
	}
	pair := policy.NewTagOrder(i.setting.Image, i.order, b.GetVersion(), []*pawlv1.Version{i.listed(a), i.listed(b)})
	lacksBuildTime := i.order == policy.Newest && pair.Current.Built().IsZero()
	return len(pair.Newer()) > 0 && !lacksBuildTime
}

func (i *image) IsHigher(a, b *pawlv1.Pinned) bool {
	if i.Outranks(a, b) {
		return true
	}
	if byNumber := i.ByNumber(); byNumber == nil || !byNumber.IsAbove(a, b) {
		return false
	}
	first := imagetag.Parse(a.GetVersion())
	second := imagetag.Parse(b.GetVersion())
	return first.Parts() == second.Parts() && first.SameVariant(second)
}

func (i *image) IsRanked(version *pawlv1.Pinned) bool { return hasPlaceIn(i.Comparisons(), version) }

func (i *image) IsTotal() bool { return false }

func (i *image) Comparisons() []Comparison {
	if i.tags == nil {
		return nil
	}
	if byNumber := i.ByNumber(); byNumber != nil {
		return []Comparison{i.compareByPolicy, byNumber}
	}
	return []Comparison{i.compareByPolicy}
}

func (i *image) compareByPolicy(a, b *pawlv1.Pinned) (sign int, isOrdered bool) {
	return i.tags.CompareTags(i.listed(a), i.listed(b))
}

func (i *image) RangeBelow(_, _ *pawlv1.Pinned) *pawlv1.Pinned { return nil }

func (i *image) ByNumber() Comparison {
	ordersText := i.order == policy.Numerical || i.order == policy.Alphabetical
	if i.tags == nil || ordersText || i.setting.Image.HasKey() {
		return nil
	}
	return compareTagNumbers
}

// firstYear tells a version that starts with a year from a version that starts with a major number.
const firstYear = 1000

// compareTagNumbers orders dotted version numbers, even those that the policy's pattern leaves out.
func compareTagNumbers(a, b *pawlv1.Pinned) (sign int, isOrdered bool) {
	first := imagetag.Parse(a.GetVersion())
	second := imagetag.Parse(b.GetVersion())
	if first == nil || second == nil || first.Parts() < 2 || second.Parts() < 2 {
		return 0, false
	}
	return first.Compare(second), (first.Major() < firstYear) == (second.Major() < firstYear)
}

// ByBuildTime works even if the registry has lost either end of the rollback. The bad tag was built before it came to
// git, and a good tag with no build time ranks below every other tag.
func (i *image) ByBuildTime(bad *pawlv1.Pinned, badSince time.Time, good *pawlv1.Pinned) Comparison {
	if i.tags == nil || i.order != policy.Newest {
		return nil
	}
	builtAt := func(tag *pawlv1.Pinned) (_ time.Time, isKnown bool) {
		built := policy.RankedTag{Listed: i.listed(tag)}.Built()
		if built.IsZero() && i.ID(tag) == i.ID(bad) {
			return badSince, true
		}
		return built, !built.IsZero() || i.ID(tag) == i.ID(good)
	}
	return func(a, b *pawlv1.Pinned) (int, bool) {
		first, isFirstKnown := builtAt(a)
		second, isSecondKnown := builtAt(b)
		return first.Compare(second), isFirstKnown && isSecondKnown
	}
}
