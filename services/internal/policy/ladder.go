package policy

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/imagetag"
)

// Rung is a tag with what it is ranked by.
type Rung struct {
	Listed *pawlv1.Version
	// Parsed is nil for a tag that is no version.
	Parsed *imagetag.Version

	key    string
	keyed  *imagetag.Version
	amount *big.Rat
}

// Ladder is an image's tags, as one policy ranks them against the one in git.
type Ladder struct {
	// Current has a Listed even if the registry does not list it.
	Current Rung
	// Rivals could follow it. Whether they outrank it may take their build times to tell.
	Rivals []Rung
	// Passed has the tags that could be taken for newer and are no candidates, by the reason.
	Passed map[string][]string
	// Obstacle is why nothing can be ranked against the current tag.
	Obstacle string

	policy Image
	order  Order
}

// NewLadder sorts out a catalog's tags. order is "" unless the policy is a pattern.
func NewLadder(policy Image, order Order, current string, listed []*pawlv1.Version) *Ladder {
	l := &Ladder{policy: policy, order: order, Passed: map[string][]string{}}
	l.Current = l.rungOf(&pawlv1.Version{Version: current})
	l.Obstacle = l.unranked(l.Current)
	for _, version := range listed {
		if version.GetVersion() == current {
			l.Current.Listed = version
		} else if l.Obstacle == "" && !imagetag.IsAttachment(version.GetVersion()) {
			l.consider(l.rungOf(version))
		}
	}
	l.dropLeaps()
	return l
}

func (l *Ladder) rungOf(version *pawlv1.Version) Rung {
	r := Rung{Listed: version, Parsed: imagetag.Parse(version.GetVersion()), key: l.policy.keyOf(version.GetVersion())}
	r.keyed = r.Parsed
	if l.policy.HasKey() {
		r.keyed = imagetag.Parse(r.key)
	}
	if l.order == Numerical && isDecimal(r.key) {
		r.amount, _ = new(big.Rat).SetString(r.key)
	}
	return r
}

func isDecimal(key string) bool {
	return key != "" && !slices.ContainsFunc([]byte(key), func(c byte) bool { return c != '.' && (c < '0' || c > '9') })
}

// unranked says why a tag has no place in the order, or returns "".
func (l *Ladder) unranked(r Rung) string {
	what := "the tag " + r.Tag()
	if l.policy.HasKey() {
		what = "the key of " + r.Tag()
	}
	switch {
	case l.order == Newest:
	case l.order != "" && !l.policy.pattern.MatchString(r.Tag()):
		return fmt.Sprintf("the tag %s does not fit %s, so no other can be ranked against it", r.Tag(), l.policy.text)
	case l.order == Numerical && r.amount == nil:
		return what + " is not a number, which numerical order needs; pick one out with a group, as in regex:^main-(?P<key>[0-9]+)"
	case (l.order == "" || l.order == Semver) && r.keyed == nil:
		return what + " is not a version"
	}
	return ""
}

// keepsShape is true where the current tag is a version, which a build number or a hash must not replace.
func (l *Ladder) keepsShape() bool {
	v := l.Current.keyed
	return l.order == "" || l.order == Semver ||
		!l.policy.HasKey() && v != nil && v.Parts() > 1 && l.policy.Fits(l.Current.Tag())
}

func (l *Ladder) consider(r Rung) {
	if l.order != "" && !l.policy.Fits(r.Tag()) || l.order != Newest && l.unranked(r) != "" {
		return
	}
	if l.keepsShape() {
		if r.keyed == nil || r.keyed.Compare(l.Current.keyed) < 0 || l.order == "" && r.keyed.Compare(l.Current.keyed) == 0 {
			return
		}
		if reason := l.misfit(r.keyed); reason != "" {
			l.Passed[reason] = append(l.Passed[reason], r.Tag())
			return
		}
	} else if reason := l.unfitBuild(r); reason != "" {
		l.Passed[reason] = append(l.Passed[reason], r.Tag())
		return
	}
	if l.order == Newest || l.Compare(r, l.Current) > 0 {
		l.Rivals = append(l.Rivals, r)
	}
}

// unfitBuild says why a later build must not follow the current tag, or returns "". Old versions are rebuilt too.
func (l *Ladder) unfitBuild(r Rung) string {
	name := l.Current.Tag()
	switch outline := imagetag.Outline(name); {
	case l.order != Newest:
	case r.keyed != nil && l.Current.keyed != nil && r.keyed.IsBelow(l.Current.keyed):
		return "a lower number than " + name
	case l.policy.text == everyTag && outline != name && imagetag.Outline(r.Tag()) != outline:
		return "another shape than " + name
	}
	return ""
}

// misfit says how a version's shape differs from the current one's, or returns "".
func (l *Ladder) misfit(v *imagetag.Version) string {
	current := l.Current.keyed
	name := l.Current.Tag()
	isLoose := l.order != "" && l.policy.text != everyTag
	switch mayLengthen := l.order == "" && l.policy.Range.IsWritten(); {
	case !v.SameVariant(current) && (!isLoose || !v.SimilarVariant(current)):
		return "another variant than " + name
	case v.HasDate() && !current.HasDate():
		return "a date where " + name + " has a number"
	case v.Parts() < current.Parts():
		return "fewer numbers than " + name + ", as an alias or a build number has"
	case v.Parts() > current.Parts() && (!mayLengthen || v.Parts() > 3):
		return "more numbers than " + name + "; only under a range such as ~" + strconv.FormatUint(current.Major(), 10) + " does a short tag become an exact one"
	case l.order != "" && !l.policy.HasKey() && v.IsPreRelease() && !current.IsPreRelease():
		return "a pre-release, which " + name + " is not"
	}
	return ""
}

// dropLeaps passes over what lies beyond a gap in the first number, as 20270109 does after 17 and 18.
// The gap is the catalog's, so it stays where it is while the pin moves.
func (l *Ladder) dropLeaps() {
	if l.Obstacle != "" || !l.keepsShape() {
		return
	}
	slices.SortStableFunc(l.Rivals, func(a, b Rung) int { return cmp.Compare(a.keyed.Major(), b.keyed.Major()) })
	width := func(n uint64) int { return len(strconv.FormatUint(n, 10)) }
	reached := l.Current.keyed.Major()
	for i, r := range l.Rivals {
		if next := r.keyed.Major(); width(next) == width(reached) || next <= 2*reached+10 {
			reached = next
			continue
		}
		reason := fmt.Sprintf("a leap from %d, as a date or a build number would make", reached)
		for _, beyond := range l.Rivals[i:] {
			l.Passed[reason] = append(l.Passed[reason], beyond.Tag())
		}
		l.Rivals = l.Rivals[:i]
		return
	}
}

// Built returns when an image was built. It is zero if that is not known, or is the epoch of a reproducible build.
func (r Rung) Built() time.Time {
	if built := r.Listed.GetCreated().AsTime(); built.Year() >= 2000 {
		return built
	}
	return time.Time{}
}

// Compare orders two tags of the ladder.
func (l *Ladder) Compare(a, b Rung) int {
	switch l.order {
	case Newest:
		return a.Built().Compare(b.Built())
	case Numerical:
		return a.amount.Cmp(b.amount)
	case Alphabetical:
		return cmp.Compare(a.key, b.key)
	default:
		return a.keyed.Compare(b.keyed)
	}
}

// Newer returns the rivals that outrank the current tag, highest first. Of equal rank the
// more exact comes first, and then the first by name.
func (l *Ladder) Newer() []Rung {
	newer := slices.DeleteFunc(slices.Clone(l.Rivals), func(r Rung) bool { return l.Compare(r, l.Current) <= 0 })
	parts := func(r Rung) int {
		if r.keyed == nil {
			return 0
		}
		return r.keyed.Parts()
	}
	slices.SortFunc(newer, func(a, b Rung) int {
		return cmp.Or(l.Compare(b, a), cmp.Compare(parts(b), parts(a)), cmp.Compare(a.Tag(), b.Tag()))
	})
	return newer
}

// Tag returns the rung's text.
func (r Rung) Tag() string { return r.Listed.GetVersion() }
