package candidate

import (
	"cmp"
	"fmt"
	"path"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/imagetag"
	"github.com/pawl-dev/pawl/services/internal/policy"
)

// maxInspected bounds the manifests that ranking by build time reads for one pin.
const maxInspected = 2000

const rankedInRange = "takes versions in a range"

// noSetting is shared by the images without a policy, which are most of a fleet's pins.
var noSetting = &policy.Setting{}

// image is the Kind of a pin that holds an image's tag.
type image struct {
	field
	primary *pawlv1.Image
	// setting is the image's policy, and order is how the policy ranks the tags that fit a pattern.
	setting *policy.Setting
	order   policy.Order
	// currentTag is nil unless the tag in git is a version.
	currentTag *imagetag.Version `fingerprint:"derived"`
	// tags is nil unless the registry's tags are known and a policy ranks them.
	tags *tagOrder `fingerprint:"derived"`
}

// NewImage returns the Kind of an image's pin. The settings are those of the pin's primary image, and are nil if that
// image has no policy. The index is nil while the tags are not known.
func NewImage(pin *pawlv1.Pin, primary *pawlv1.Image, index *Index, settings policy.Settings) Kind {
	i := &image{
		field:   field{pin: pin, format: ImageFormat(primary), index: index},
		primary: primary,
		setting: noSetting,
		order:   policy.OrderOf(settings),
	}
	if setting, isSet := settings[policy.KeyImages]; isSet {
		i.setting = new(setting)
	}
	i.currentTag = imagetag.Parse(primary.GetTag())
	if i.currentTag != nil {
		i.current = i.currentTag.Number
	}
	if i.setting.Image.FollowsDigest {
		return &followedDigest{i}
	}
	if index != nil && i.setting.Text != "" {
		i.tags = index.rankTags(*i.setting, i.order, primary.GetTag())
	}
	return i
}

// ShortName returns what an annotation would call an image.
func ShortName(image *pawlv1.Image) string { return path.Base(cmp.Or(image.GetRepository(), "NAME")) }

func (i *image) MayBeExact() bool { return false }

func (i *image) WhyFloating() string {
	isRange := i.setting.Text != "" && !i.setting.Image.IsPattern() && !i.setting.Image.FollowsDigest
	switch {
	case i.primary.GetTag() == "":
		return i.primary.GetPath() +
			" has no tag in git, so the chart or the registry chooses; write a tag for Pawl to move"
	case isRange && i.current == nil:
		return fmt.Sprintf("the tag %q is not a version, so policy %s cannot move it; "+
			"write a version, or use glob:, regex: or digest", i.primary.GetTag(), i.setting.Text)
	}
	return ""
}

func (i *image) IsListed(index *Index, current string) bool { return index.Find(current) != nil }

func (i *image) Latest() string {
	if i.tags == nil {
		return ""
	}
	for _, version := range i.tags.newer {
		if version.Number == nil || version.Number.Prerelease() == "" {
			return i.PinText(version)
		}
	}
	if i.tags.UnrankedReason != "" {
		return ""
	}
	return i.currentText()
}

func (i *image) Newer() []*Version {
	if i.tags == nil {
		return nil
	}
	return i.tags.newer
}

func (i *image) Prerequisites() ([]*pawlv1.DigestRequest, *Obstacle) {
	switch {
	case i.tags == nil:
		return nil, nil
	case i.tags.UnrankedReason != "":
		return nil, Blocked(i.tags.UnrankedReason)
	case i.order != policy.Newest, len(i.tags.Candidates) == 0:
		return i.watchPassedOver()
	case i.index.Find(i.primary.GetTag()) == nil:
		return nil, Blocked(fmt.Sprintf("the registry no longer has %s, so Pawl cannot tell which builds are newer; "+
			"write a tag that it has, or %s", i.tags.Current.Tag(), i.adviseOtherOrder()))
	case len(i.tags.Candidates) > maxInspected:
		return nil, Failed(fmt.Sprintf("%d tags fit %s, and Pawl reads the build times of at most %d; "+
			"narrow the pattern, or %s", len(i.tags.Candidates), i.setting.Text, maxInspected, i.adviseOtherOrder()))
	}
	watched, obstacle := i.watchPassedOver()
	return append(i.requestBuildTimes(), watched...), cmp.Or(i.checkBuildTimes(), obstacle)
}

// requestBuildTimes asks for the build times of the current tag and its rivals.
func (i *image) requestBuildTimes() []*pawlv1.DigestRequest {
	source := i.primary.GetSource()
	if i.index.spelling == asWritten {
		return []*pawlv1.DigestRequest{
			{SourceId: source.GetId(), Tag: i.tags.Current.Tag(), ImagePolicy: i.setting.Text},
		}
	}
	// The pattern is for the spelling in git, so the scanner cannot apply it.
	var requests []*pawlv1.DigestRequest
	for _, tag := range append([]policy.RankedTag{i.tags.Current}, i.tags.Candidates...) {
		request := digestRequest(source, i.index.versionOfTag(tag))
		request.Created = true
		requests = append(requests, request)
	}
	return requests
}

func (i *image) adviseOtherOrder() string {
	return fmt.Sprintf("set pawl.dev/image-order.%s to numerical, alphabetical or semver", ShortName(i.primary))
}

// checkBuildTimes returns an obstacle unless the build times of the current tag and its rivals have been read.
func (i *image) checkBuildTimes() *Obstacle {
	current := i.tags.Current
	isPending := false
	for _, tag := range append([]policy.RankedTag{current}, i.tags.Candidates...) {
		if tag.Listed.GetInspected() || tag.Listed.GetGone() {
			continue
		}
		if reason := tag.Listed.GetDigestError(); reason != "" {
			return Failed(fmt.Sprintf("cannot read when %s was built: %s", tag.Tag(), reason))
		}
		isPending = true
	}
	if isPending {
		return Pending("the build times of its tags have not been read yet")
	}
	if current.Built().IsZero() {
		return Blocked(fmt.Sprintf("%s does not say when it was built, so Pawl cannot tell which builds are newer; %s",
			current.Tag(), i.adviseOtherOrder()))
	}
	return nil
}

// WhyNothingNewer also mentions a tag that a person might have expected to be taken.
func (i *image) WhyNothingNewer() string {
	var miss skippedTag
	hasMiss := false
	if i.tags != nil {
		miss, hasMiss = i.tags.nearestMiss()
	}
	var reason string
	switch {
	case hasMiss && len(i.tags.passedOver) > 0:
		reason = "no higher tag is a newer image"
	case i.order == policy.Newest:
		reason = fmt.Sprintf("no tag that fits %s was built later", i.setting.Text)
	case i.order != "":
		reason = fmt.Sprintf("no tag that fits %s comes later in %s order", i.setting.Text, i.order)
	case hasMiss:
		reason = "Pawl cannot rank the tags that may be newer"
	default:
		reason = nothingNewer
	}
	if hasMiss {
		reason += "; " + miss.String()
	}
	return reason
}

// SizeOf counts the step of a second version too.
func (i *image) SizeOf(version *Version) policy.Size {
	return max(i.field.SizeOf(version), sizeOfSecondSteps(i.currentTag, version.tag))
}

// IsNamed tells apart two tags that semver takes for builds of one version, such as 17.0.9_7 and 17.0.9_9.
func (i *image) IsNamed(written, memberText string, _ *Version) bool {
	if !IsSameVersion(written, memberText) {
		return false
	}
	sign, _ := ByText(&pawlv1.Pinned{Version: written}, &pawlv1.Pinned{Version: memberText})
	return sign == 0
}

func (i *image) Excluded() map[string][]string {
	if i.tags == nil {
		return nil
	}
	return i.tags.Rejected
}

func (i *image) LookUpDigest(source *pawlv1.Source, version *Version) DigestLookup {
	if version.Listed.GetGone() {
		message := fmt.Sprintf("%s lists the tag %s, and has no image for it", source.GetAddress(), version.Text)
		return withoutImage(source, version, message)
	}
	return lookUpDigest(source, version)
}

func (i *image) Admits(setting policy.Setting, from, to string, _ *Version) bool {
	return setting.Image.Admits(from, to)
}

func (i *image) Range(setting policy.Setting) policy.Range { return setting.Image.Range }

func (i *image) RankingMethod(settings policy.Settings) string {
	if settings[policy.KeyImages].Image.FollowsDigest {
		return "follows a digest"
	}
	if order := policy.OrderOf(settings); order != "" {
		return "orders tags by " + string(order)
	}
	return rankedInRange
}

func (i *image) IsSame(a, b *Version) bool { return a.Text == b.Text }

func (i *image) SharedVersion() string { return "the tag " + i.primary.GetTag() }

func (i *image) ReadsValues() bool { return false }

// ReleaseNotes returns nil, because the notes in a verdict are always about the chart.
func (i *image) ReleaseNotes(*pawlv1.Verdict) *pawlv1.ReleaseNotes { return nil }

func (i *image) Noun() string { return "tag" }

func (i *image) IsSingleVersion(*pawlv1.Pinned) bool { return true }

func (i *image) AnnotationKey(key policy.Key) string {
	return policy.Meaning{Key: key, Image: ShortName(i.primary)}.FormatKey()
}

func (i *image) AdviseOnPolicy(settings policy.Settings, hasFluxV1Annotations bool) string {
	if off := settings[policy.KeyImages]; off.Origin != "" {
		return fmt.Sprintf("no policy: its updates are turned off (%s)", off.Origin)
	}
	name := ShortName(i.primary)
	if hasFluxV1Annotations {
		return "no policy: Flux v1's annotations do not cover it, and pawl lint reports any that have no effect; " +
			"add pawl.dev/image." + name
	}
	return fmt.Sprintf("no policy; add the annotation pawl.dev/image.%s, or a rule with images in pawl.yaml", name)
}
