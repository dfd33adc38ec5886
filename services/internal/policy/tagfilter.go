package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/pawl-dev/pawl/services/internal/imagetag"
)

// classify adds a tag to the candidates or to the rejected tags. It ignores a tag that the policy does not cover, or
// that is plainly not newer than the current tag.
func (o *TagOrder) classify(tag RankedTag) {
	if o.order != rangeOrder && !o.policy.Matches(tag.Tag()) {
		return
	}
	if o.whyUnranked(tag) != "" {
		return
	}
	var reason string
	switch {
	case o.keepsShape():
		if !o.mayBeLaterVersion(tag) {
			return
		}
		reason = o.shapeDifference(tag.keyVersion)
	case o.order == Newest:
		reason = o.whyNotSuccessor(tag)
	}
	if reason != "" {
		o.reject(tag, reason)
		return
	}
	if o.order == Newest || o.Compare(tag, o.Current) > 0 {
		o.Candidates = append(o.Candidates, tag)
	}
}

func (o *TagOrder) reject(tag RankedTag, reason string) {
	o.Rejected[reason] = append(o.Rejected[reason], tag.Tag())
}

// keepsShape reports whether candidates must be versions of the same shape as the current tag. That holds in every
// order if the current tag is a dotted version, so that a build number or a commit hash cannot replace it.
func (o *TagOrder) keepsShape() bool {
	if o.ranksByVersion() {
		return true
	}
	return !o.policy.HasKey() && o.Current.keyParts() > 1 && o.policy.Matches(o.Current.Tag())
}

// mayBeLaterVersion reports whether a tag may be a version above the current tag. Under a pattern an equal version
// counts too, because the pattern's order may still rank it higher.
func (o *TagOrder) mayBeLaterVersion(tag RankedTag) bool {
	if tag.keyVersion == nil {
		return false
	}
	if o.order == rangeOrder {
		return tag.keyVersion.MayBeNewerThan(o.Current.keyVersion)
	}
	return tag.keyVersion.Compare(o.Current.keyVersion) >= 0
}

// whyNotSuccessor says why a tag must not replace the current tag even if it was built later, or returns "".
// A later build time proves little, because projects also rebuild their old versions.
func (o *TagOrder) whyNotSuccessor(tag RankedTag) string {
	current := o.Current
	if tag.keyVersion != nil && current.keyVersion != nil && tag.keyVersion.IsBelow(current.keyVersion) {
		return "a lower number than " + current.Tag()
	}
	if o.policy.text == everyTag {
		outline := imagetag.Outline(current.Tag())
		hasNumberOrHash := outline != current.Tag()
		if hasNumberOrHash && imagetag.Outline(tag.Tag()) != outline {
			return "another shape than " + current.Tag()
		}
	}
	return ""
}

// shapeDifference says how the shape of a version differs from that of the current tag, or returns "".
func (o *TagOrder) shapeDifference(version *imagetag.Version) string {
	current := o.Current.keyVersion
	name := o.Current.Tag()
	isPattern := o.order != rangeOrder
	// An explicit range such as ~1.7 lets the short tag 1.7 become the exact tag 1.7.19.
	mayLengthen := !isPattern && o.policy.Range.IsExplicit() && version.Parts() <= 3
	switch {
	case !o.allowsVariant(version):
		return "another variant than " + name
	case version.HasDate() && !current.HasDate():
		return "a date where " + name + " has a number"
	case version.Parts() < current.Parts():
		return "fewer numbers than " + name + ", as an alias or a build number has"
	case version.Parts() > current.Parts() && !mayLengthen:
		return fmt.Sprintf("more numbers than %s; only under a range such as ~%d does a short tag become an exact one",
			name, current.Major())
	case isPattern && !o.policy.HasKey() && version.IsPreRelease() && !current.IsPreRelease():
		return "a pre-release, which " + name + " is not"
	case !o.isSelectivePattern() && slices.ContainsFunc(current.SecondSteps(version), isStepDown):
		return "a lower second version than " + name
	case !isPattern && version.Compare(current) == 0:
		return "the version of " + name + " with another commit hash, and hashes have no order"
	}
	return ""
}

func isStepDown(step imagetag.Step) bool { return step.To.LessThan(step.From) }

// isSelectivePattern reports whether the policy is a pattern that narrows the tags down.
func (o *TagOrder) isSelectivePattern() bool {
	return o.order != rangeOrder && o.policy.text != everyTag
}

// allowsVariant reports whether a version has the current tag's variant. Under a pattern that narrows the tags down,
// a similar variant will do: -jdk17 may become -jdk21.
func (o *TagOrder) allowsVariant(version *imagetag.Version) bool {
	current := o.Current.keyVersion
	if o.isSelectivePattern() {
		return version.SimilarVariant(current)
	}
	return version.SameVariant(current) && !version.AddsHotfix(current)
}

// rejectLeaps rejects the candidates beyond a large gap in the first number, such as 20270109 after 17 and 18.
// The gap is measured between neighbours in the catalog, so it stays in the same place while the pin moves up.
func (o *TagOrder) rejectLeaps() {
	if o.UnrankedReason != "" || !o.keepsShape() {
		return
	}
	slices.SortStableFunc(o.Candidates, func(a, b RankedTag) int {
		return cmp.Compare(a.keyVersion.Major(), b.keyVersion.Major())
	})
	previous := o.Current.keyVersion.Major()
	for i, tag := range o.Candidates {
		major := tag.keyVersion.Major()
		if isLeap(previous, major) {
			reason := fmt.Sprintf("a leap from %d, as a date or a build number would make", previous)
			for _, beyondGap := range o.Candidates[i:] {
				o.reject(beyondGap, reason)
			}
			o.Candidates = o.Candidates[:i]
			return
		}
		previous = major
	}
}

// isLeap reports whether next has more digits than previous, and is also too large to be its successor.
func isLeap(previous, next uint64) bool {
	return countDigits(next) != countDigits(previous) && next > 2*previous+10
}

func countDigits(n uint64) int { return len(strconv.FormatUint(n, 10)) }
