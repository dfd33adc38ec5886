// Package candidate finds the versions that a pin could move to, and knows how versions are written and ranked.
//
// The differences between charts and images are behind the interface Kind. It has three implementations: a chart
// (chart.go), an image that moves from tag to tag (image.go), and an image that follows the digest of one tag
// (digest.go). An Index is a source's catalog, prepared once for all the pins that use the catalog.
package candidate

import (
	"github.com/Masterminds/semver/v3"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
)

// Kind is the versions of one pin, with the rules that depend on whether the pin is a chart's or an image's.
type Kind interface {
	Order
	Finder
	Notation
	Stepper

	// SizeOf measures the step from the current version to a candidate.
	SizeOf(version *Version) policy.Size
	// Admits reports whether a policy allows a release to go from one version to a candidate. The texts from and to
	// are written as that release gets them.
	Admits(setting policy.Setting, from, to string, version *Version) bool
	// Range returns the semver range of a policy, or the zero value if the policy is not a range.
	Range(setting policy.Setting) policy.Range
	// RankingMethod describes how some settings rank versions. All releases of a pin must use the same method.
	RankingMethod(settings policy.Settings) string
	// IsSame reports whether two candidates are the same version, although they may be written differently.
	IsSame(a, b *Version) bool
	// SharedVersion is equal for pins that are at the same version. It is "" if the pin has no version to share.
	SharedVersion() string
	// ReadsValues reports whether another version may need other values from the release, as a chart's version may.
	ReadsValues() bool
	// ReleaseNotes returns the publisher's notes in a verdict if they are about the pin's version, and otherwise nil.
	ReleaseNotes(verdict *pawlv1.Verdict) *pawlv1.ReleaseNotes
}

// Finder finds a pin's candidates.
type Finder interface {
	// Current returns the number of the version in git, or nil if the pin does not hold one version.
	Current() *semver.Version
	// MayBeExact reports whether only the catalog can tell if the pin holds one version, as with a chart's "1.2".
	MayBeExact() bool
	// WhyFloating says why the pin holds no version that Pawl could move, or returns "".
	WhyFloating() string
	// IsListed reports whether an index has the current version. The text is that version as a release gets it.
	IsListed(index *Index, current string) bool
	// Latest returns the newest stable version as the pin would hold it, whether or not the policy allows it.
	Latest() string
	// Newer returns the versions that outrank the version in git, newest first. The caller must not change the list.
	Newer() []*Version
	// Prerequisites returns the digests that must be read before Newer can be relied on, and an obstacle if Newer
	// cannot be relied on yet.
	Prerequisites() ([]*pawlv1.DigestRequest, *Obstacle)
	// WhyNothingNewer is the reason of a decision for which Newer is empty.
	WhyNothingNewer() string
	// PassedOver has a note if a tag above a target was inspected and found to be no update.
	PassedOver(target *Version) []string
	// Excluded returns the tags that could be mistaken for newer ones and are not candidates, by the reason.
	Excluded() map[string][]string
	// LookUpDigest returns what is known of a version's digest in a source.
	LookUpDigest(source *pawlv1.Source, version *Version) DigestLookup
}

// Notation writes a pin's versions for git and for people.
type Notation interface {
	// Noun is "version" or "tag".
	Noun() string
	// PinText returns the text that the pin would hold for a candidate.
	PinText(version *Version) string
	// Label names a candidate for people. It differs from the current version even if only the digest is new.
	Label(version *Version) string
	// IsNamed reports whether a text that a person wrote means a candidate, which a release would get as
	// memberText.
	IsNamed(written, memberText string, version *Version) bool
	// HistoryTexts returns the texts by which git's history is searched for a release's version.
	HistoryTexts(format VersionFormat, version *pawlv1.Pinned) []string
	// IsSingleVersion reports whether a past value of the pin is one version that could be written again.
	IsSingleVersion(version *pawlv1.Pinned) bool
	// FollowsDigest reports whether the tag stays and only the digest moves.
	FollowsDigest() bool
	// AnnotationKey returns the annotation that holds a setting for this pin.
	AnnotationKey(key policy.Key) string
	// AdviseOnPolicy says that the pin has no policy, and how to give it a policy. The arguments describe the pin's
	// primary member.
	AdviseOnPolicy(settings policy.Settings, hasFluxV1Annotations bool) string
}

// Obstacle is a reason why deciding stops before a version is chosen, and the state that the pin gets.
type Obstacle struct {
	State  pawlv1.State
	Reason string
	// IsPending is true if the obstacle is an answer that has been requested and is still to come.
	IsPending bool
}

// Blocked returns an obstacle that a person must remove.
func Blocked(reason string) *Obstacle {
	return &Obstacle{State: pawlv1.State_STATE_BLOCKED, Reason: reason}
}

// Failed returns the obstacle of an input that cannot be read or is invalid.
func Failed(reason string) *Obstacle {
	return &Obstacle{State: pawlv1.State_STATE_ERROR, Reason: reason}
}

// Pending returns the obstacle of an answer that is still to come.
func Pending(reason string) *Obstacle {
	return &Obstacle{State: pawlv1.State_STATE_WAITING, Reason: reason, IsPending: true}
}

// field is what all kinds know of a pin.
type field struct {
	pin *pawlv1.Pin
	// format and index are those of the pin's primary member. The index is nil while the versions are not known.
	format VersionFormat
	index  *Index
	// current is nil if the pin does not hold one version.
	current *semver.Version `fingerprint:"derived"`
}

func (f *field) Current() *semver.Version { return f.current }

func (f *field) currentText() string { return f.pin.GetVersion().GetValue() }

func (f *field) PinText(version *Version) string {
	if f.pin.GetField() == pawlv1.PinField_PIN_FIELD_TAG {
		return f.format.Strip(version.Listed.GetVersion())
	}
	return f.format.Strip(version.Text)
}

func (f *field) Label(version *Version) string { return f.PinText(version) }

func (f *field) Format(version *pawlv1.Pinned) string { return version.GetVersion() }

func (f *field) FollowsDigest() bool { return false }

// SizeOf takes a step between tags that are not versions for a major step.
func (f *field) SizeOf(version *Version) policy.Size {
	if f.current == nil || version.Number == nil {
		return policy.Major
	}
	return policy.SizeOf(f.current, version.Number)
}

func (f *field) IsNamed(written, memberText string, _ *Version) bool {
	return IsSameVersion(written, memberText)
}

func (f *field) HistoryTexts(format VersionFormat, version *pawlv1.Pinned) []string {
	if format.HasAffixes() {
		return []string{version.GetVersion(), format.Strip(version.GetVersion())}
	}
	return []string{version.GetVersion()}
}
