package policy

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/imagetag"
)

// RankedTag is an image tag together with the values by which it is ranked.
type RankedTag struct {
	// Listed is the tag's entry in the catalog.
	Listed *pawlv1.Version
	// Parsed is the whole tag as a version, or nil if the tag is not a version.
	Parsed *imagetag.Version

	// key is the part of the tag that is ranked: the pattern's group named key, or else the whole tag.
	key string
	// keyVersion is key as a version, or nil if key is not a version.
	keyVersion *imagetag.Version
	// keyNumber is key as a number. It is nil unless the order is Numerical and key is a number.
	keyNumber *big.Rat
}

// Tag returns the text of the tag.
func (r RankedTag) Tag() string { return r.Listed.GetVersion() }

// Built returns when the image was built. The time is zero if it is unknown, or if it is a placeholder such as the
// Unix epoch, which reproducible builds use.
func (r RankedTag) Built() time.Time {
	const firstPlausibleYear = 2000
	if built := r.Listed.GetCreated().AsTime(); built.Year() >= firstPlausibleYear {
		return built
	}
	return time.Time{}
}

// keyParts returns how many numbers the key has, or 0 if the key is not a version.
func (r RankedTag) keyParts() int {
	if r.keyVersion == nil {
		return 0
	}
	return r.keyVersion.Parts()
}

// TagOrder ranks the tags of an image against the tag that is in git, under one policy.
type TagOrder struct {
	// Current is the tag in git. Its Listed is set even if the registry does not list the tag.
	Current RankedTag
	// Candidates holds the tags that could replace the current tag. Under the order Newest they may still be older than
	// the current tag, because only their build times tell.
	Candidates []RankedTag
	// Rejected holds the tags that may look newer but were rejected, by the reason.
	// A reason completes "the tag has ...".
	Rejected map[string][]string
	// UnrankedReason says why no tag can be ranked against the current tag. It is "" if tags can be ranked.
	UnrankedReason string

	policy Image
	order  Order
}

// NewTagOrder sorts the tags of a catalog into candidates and rejected tags. order must be "" unless the policy is a
// pattern; see OrderOf.
func NewTagOrder(policy Image, order Order, current string, listed []*pawlv1.Version) *TagOrder {
	o := &TagOrder{policy: policy, order: order, Rejected: map[string][]string{}}
	o.Current = o.rank(&pawlv1.Version{Version: current})
	o.UnrankedReason = o.whyUnranked(o.Current)
	for _, version := range listed {
		if version.GetVersion() == current {
			o.Current.Listed = version
		} else if o.UnrankedReason == "" && !imagetag.IsAttachment(version.GetVersion()) {
			o.classify(o.rank(version))
		}
	}
	o.rejectLeaps()
	return o
}

// rank extracts the values by which a tag is ranked.
func (o *TagOrder) rank(version *pawlv1.Version) RankedTag {
	name := version.GetVersion()
	tag := RankedTag{Listed: version, Parsed: imagetag.Parse(name), key: o.policy.sortKey(name)}
	tag.keyVersion = tag.Parsed
	if o.policy.HasKey() {
		tag.keyVersion = imagetag.Parse(tag.key)
	}
	if o.order == Numerical && isDigitsAndDots(tag.key) {
		tag.keyNumber, _ = new(big.Rat).SetString(tag.key)
	}
	return tag
}

func isDigitsAndDots(s string) bool { return s != "" && strings.Trim(s, "0123456789.") == "" }

// ranksByVersion reports whether keys are compared as versions.
func (o *TagOrder) ranksByVersion() bool { return o.order == rangeOrder || o.order == Semver }

// whyUnranked says why a tag has no place in the order, or returns "". Under Newest, the text of a tag does not matter.
func (o *TagOrder) whyUnranked(tag RankedTag) string {
	subject := "the tag " + tag.Tag()
	if o.policy.HasKey() {
		subject = "the key of " + tag.Tag()
	}
	switch {
	case o.order == Newest:
		return ""
	case o.order != rangeOrder && !o.policy.pattern.MatchString(tag.Tag()):
		return fmt.Sprintf("the tag %s does not fit %s, so no other can be ranked against it", tag.Tag(), o.policy.text)
	case o.order == Numerical && tag.keyNumber == nil:
		return subject + " is not a number, which numerical order needs; " +
			"pick one out with a group, as in regex:^main-(?P<key>[0-9]+)"
	case o.ranksByVersion() && tag.keyVersion == nil:
		return subject + " is not a version"
	}
	return ""
}

// Compare orders two tags that both have a place in the order. The result is positive if a outranks b.
func (o *TagOrder) Compare(a, b RankedTag) int {
	switch o.order {
	case Newest:
		return a.Built().Compare(b.Built())
	case Numerical:
		return a.keyNumber.Cmp(b.keyNumber)
	case Alphabetical:
		return cmp.Compare(a.key, b.key)
	default:
		return a.keyVersion.Compare(b.keyVersion)
	}
}

// CompareTags is Compare for any two tags, whatever their shapes. It reports false if either tag has no place in the
// order. Under Newest, a tag has no place if its build time is unknown.
func (o *TagOrder) CompareTags(a, b *pawlv1.Version) (int, bool) {
	first := o.rank(a)
	second := o.rank(b)
	if !o.isComparable(first) || !o.isComparable(second) {
		return 0, false
	}
	return o.Compare(first, second), true
}

func (o *TagOrder) isComparable(tag RankedTag) bool {
	if o.order == Newest {
		return !tag.Built().IsZero()
	}
	return o.whyUnranked(tag) == ""
}

// Newer returns the candidates that outrank the current tag, highest first. Among tags of equal rank, the tag with
// more numbers comes first, and then the first by name.
func (o *TagOrder) Newer() []RankedTag {
	newer := slices.DeleteFunc(slices.Clone(o.Candidates), func(tag RankedTag) bool {
		return o.Compare(tag, o.Current) <= 0
	})
	slices.SortFunc(newer, func(a, b RankedTag) int {
		return cmp.Or(
			o.Compare(b, a),
			cmp.Compare(b.keyParts(), a.keyParts()),
			cmp.Compare(a.Tag(), b.Tag()),
		)
	})
	return newer
}
