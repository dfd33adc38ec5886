package candidate

import (
	"fmt"
	"strings"

	"github.com/Masterminds/semver/v3"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/imagetag"
	"github.com/pawl-dev/pawl/services/internal/policy"
)

// Version is a published version of a chart, or a tag of an image.
type Version struct {
	// Listed is the catalog's entry.
	Listed *pawlv1.Version
	// Number is nil for a tag that is not a version.
	Number *semver.Version
	// Text is an image's tag, or a chart's version with "+" where a registry has "_".
	Text string
	// inRange remembers whether a written range allows the version, by the range's text.
	inRange map[string]bool
	// tag is the parsed form of a ranked tag that is a version, and is otherwise nil.
	tag *imagetag.Version `fingerprint:"derived"`
	// spelling is how the registry's tag differs from Text.
	spelling spelling
}

// Digest returns the version's digest, or "" if the digest has not been read.
func (v *Version) Digest() string { return v.Listed.GetDigest() }

// Unlisted describes a version that a pin holds or once held, whether or not the source still lists the version.
func Unlisted(format VersionFormat, pinText, digest string) *Version {
	if digest != "" && !strings.Contains(digest, ":") {
		digest = "sha256:" + digest
	}
	version := &Version{
		Listed: &pawlv1.Version{Version: format.Wrap(pinText), Digest: digest},
		Text:   format.Apply(pinText),
	}
	version.Number, _ = policy.ParseVersion(version.Text) // a tag need not be a version
	return version
}

// IsSameVersion reports whether two texts are the same tag, or versions of equal rank.
func IsSameVersion(a, b string) bool {
	if a == "" {
		return false
	}
	if a == b {
		return true
	}
	first, firstErr := policy.ParseVersion(a)
	second, secondErr := policy.ParseVersion(b)
	return firstErr == nil && secondErr == nil && first.Equal(second)
}

// SizeBetween measures the step between two texts. The step is major if either text is not a version.
func SizeBetween(from, to string) policy.Size {
	first, firstErr := policy.ParseVersion(from)
	second, secondErr := policy.ParseVersion(to)
	if firstErr != nil || secondErr != nil {
		return policy.Major
	}
	size := policy.SizeOf(first, second)
	// To semver, a tag's second version is a pre-release.
	if first.Prerelease() != "" && second.Prerelease() != "" {
		size = max(size, sizeOfSecondSteps(imagetag.Parse(from), imagetag.Parse(to)))
	}
	return size
}

// sizeOfSecondSteps takes two tags, of which either may be nil.
func sizeOfSecondSteps(from, to *imagetag.Version) policy.Size {
	if from == nil || to == nil {
		return policy.Patch
	}
	return policy.SizeOfSecondSteps(from, to)
}

// BareDigest returns a digest without the name of its algorithm.
func BareDigest(digest string) string { return digest[strings.Index(digest, ":")+1:] }

// DigestText returns a digest as a pin would hold it: without "sha256:" if the pin's digest field lacks that today.
func DigestText(pin *pawlv1.Pin, digest string) string {
	if old := pin.GetDigest().GetValue(); old != "" && !strings.Contains(old, ":") {
		return strings.TrimPrefix(digest, "sha256:")
	}
	return digest
}

// fullParts is how many numbers a complete version has.
const fullParts = 3

// countParts counts the numbers in a version: 3 for 1.2.3-rc.1.
func countParts(version string) int {
	if end := strings.IndexAny(version, "-+"); end >= 0 {
		version = version[:end]
	}
	return strings.Count(version, ".") + 1
}

// VersionFormat is how a pin's text becomes the version that one release gets, as in "${VERSION}-alpine".
type VersionFormat struct {
	prefix, suffix string
	// usesPlus is true for a chart, whose version has "+" where a registry's tag has "_".
	usesPlus bool
	// A line that follows the pin drops the pin's "v", and may have a "v" of its own.
	dropsV, addsV bool
}

// ChartFormat returns the format of a release's chart version.
func ChartFormat(release *pawlv1.Release, pin *pawlv1.Pin) VersionFormat {
	format := VersionFormat{usesPlus: true}
	switch {
	case release.GetFollows():
		format.dropsV = true
		format.addsV = strings.HasPrefix(release.GetVersion(), "v")
	case release.GetVersion() == "v"+pin.GetVersion().GetValue():
		format.prefix = "v"
	}
	return format
}

// ImageFormat returns the format of an image's tag.
func ImageFormat(image *pawlv1.Image) VersionFormat {
	return VersionFormat{prefix: image.GetPrefix(), suffix: image.GetSuffix()}
}

// Apply returns the version or tag that the release gets when the pin holds some text.
func (s VersionFormat) Apply(pinText string) string {
	if s.dropsV {
		pinText = strings.TrimPrefix(pinText, "v")
	}
	if s.addsV {
		pinText = "v" + pinText
	}
	if s.usesPlus {
		pinText = strings.ReplaceAll(pinText, "_", "+")
	}
	return s.Wrap(pinText)
}

// HasAffixes reports whether the release's field has text around the pin.
func (s VersionFormat) HasAffixes() bool { return s.prefix != "" || s.suffix != "" }

// Wrap adds the text that the release's field has around the pin.
func (s VersionFormat) Wrap(pinText string) string { return s.prefix + pinText + s.suffix }

// Strip removes the text that the release's field has around the pin.
func (s VersionFormat) Strip(version string) string {
	return strings.TrimSuffix(strings.TrimPrefix(version, s.prefix), s.suffix)
}

// DescribeAffixes tells people what the release's field has around the pin.
func (s VersionFormat) DescribeAffixes() string {
	if s.suffix == "" {
		return fmt.Sprintf("a %q is put in front of the pin", s.prefix)
	}
	return fmt.Sprintf("the field wraps the pin in other text, as %s", s.Apply("PIN"))
}
