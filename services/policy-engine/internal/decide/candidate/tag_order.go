package candidate

import (
	"cmp"
	"fmt"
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
	// passedOver has the higher tags that inspection has shown to be no update, highest first.
	passedOver []skippedTag
}

// skippedTag is a tag that is no candidate. The reason completes "the tag has ...".
type skippedTag struct{ tag, reason string }

func (s skippedTag) String() string { return fmt.Sprintf("skipped %s, which has %s", s.tag, s.reason) }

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
		if reason := whyNoUpdate(tags.Current.Listed, tag.Listed); reason != "" {
			tags.passedOver = append(tags.passedOver, skippedTag{tag: tag.Tag(), reason: reason})
			tags.Rejected[reason] = append(tags.Rejected[reason], tag.Tag())
		} else {
			tags.newer = append(tags.newer, x.versionOfTag(tag))
		}
	}
	x.tagOrders[key] = tags
	return tags
}

// candidates returns the tags that could replace the current tag, whether or not they outrank it.
func (t *tagOrder) candidates(index *Index) []*Version {
	var versions []*Version
	for _, tag := range t.Candidates {
		if whyNoUpdate(t.Current.Listed, tag.Listed) == "" {
			versions = append(versions, index.versionOfTag(tag))
		}
	}
	return versions
}

// nearestMiss returns the rejected tag that a person would most expect to be taken. It reports false if there is none.
func (t *tagOrder) nearestMiss() (skippedTag, bool) {
	if len(t.passedOver) > 0 {
		return t.passedOver[0], true
	}
	var nearest skippedTag
	var nearestVersion *imagetag.Version
	for reason, tags := range t.Rejected {
		for _, tag := range tags {
			version := imagetag.Parse(tag)
			order := cmp.Or(t.compareMisses(version, nearestVersion), cmp.Compare(tag, nearest.tag))
			if order > 0 {
				nearest = skippedTag{tag: tag, reason: reason}
				nearestVersion = version
			}
		}
	}
	return nearest, nearest.tag != ""
}

// compareMisses ranks rejected tags by how much they are like the current tag, and then by their versions. A tag that
// is not a version is nil.
func (t *tagOrder) compareMisses(a, b *imagetag.Version) int {
	if order := cmp.Compare(t.likeness(a), t.likeness(b)); order != 0 || a == nil {
		return order
	}
	return a.Compare(b)
}

// likeness counts what a tag has in common with the current tag. It is 0 only for nil.
func (t *tagOrder) likeness(version *imagetag.Version) int {
	current := t.Current.Parsed
	switch {
	case version == nil:
		return 0
	case current == nil || !version.Resembles(current):
		return 1
	case version.IsPreRelease() || version.Parts() != current.Parts():
		return 2
	}
	return 3
}

func (x *Index) versionOfTag(tag policy.RankedTag) *Version {
	version := &Version{Listed: tag.Listed, Text: tag.Tag(), tag: tag.Parsed, spelling: x.spelling}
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
	hasSameScheme := (first.Major() < firstYear) == (second.Major() < firstYear)
	if !first.SimilarVariant(second) {
		return first.CompareReleases(second), hasSameScheme
	}
	return first.Compare(second), hasSameScheme
}

// ByText compares two versions of which it is not known whether they are a chart's or an image's. Tags of one variant
// are compared as tags, and all else by semver.
func ByText(a, b *pawlv1.Pinned) (sign int, isOrdered bool) {
	first := imagetag.Parse(a.GetVersion())
	second := imagetag.Parse(b.GetVersion())
	if first == nil || second == nil || !first.SameVariant(second) {
		return BySemver(a, b)
	}
	sign = first.Compare(second)
	// A hash that has no letter has no order.
	return sign, sign == 0 || first.IsBelow(second) || second.IsBelow(first)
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
