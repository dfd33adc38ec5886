package preflight

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/imagetag"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

const (
	// smallestYear tells the versions that start with a year from those that do not.
	smallestYear = 1000
	// smallestShortYear does the same for a year in two digits.
	smallestShortYear = 10
)

// bareMajorPattern matches a tag such as 16 or 16-alpine. Any other tag with one number may be a hash or a counter.
var bareMajorPattern = regexp.MustCompile(`^v?\d{1,3}(-[a-z]+)?$`)

// hashSuffixPattern matches a tag that ends in a commit hash that happens to have no digit.
var hashSuffixPattern = regexp.MustCompile(`-g?[a-f]{4,}$`)

// shortDatePattern matches a tag that may start with a year in two digits and a month, such as 24.04.1 or 24.3.
var shortDatePattern = regexp.MustCompile(`^v?(1\d\.(0[1-9]|10)|[2-9]\d\.(0?[1-9]|1[0-2]))\b`)

// checkImageOrder blocks a newer chart that gives a container an older version of its image.
func (r *run) checkImageOrder() {
	if r.isSameChart() || r.input.CandidateChart.Subject().IsOlderThan(r.input.CurrentChart.Subject()) {
		return // Going back is what was asked for.
	}
	before := containersIn(r.currentObjects())
	after := containersIn(r.candidate.objects)
	applied := slices.DeleteFunc(slices.Clone(r.candidate.objects), func(object *manifest.Object) bool {
		return r.applicationOf(r.candidate, object) == notApplied
	})
	for _, c := range containersIn(applied) {
		i := c.indexOfPredecessor(before, after)
		if i < 0 || slices.ContainsFunc(before, c.hasSameImage) {
			continue
		}
		from := parseImage(before[i].image)
		to := parseImage(c.image)
		if from.repository == to.repository && isOlderTag(to.tag, from.tag) && !r.valuesChangeSets(to.tag) {
			r.block(Image, r.valueNaming(from.tag), fmt.Sprintf(
				"the image of %s goes backwards, from %s to %s; set the tag in the values, or accept this version",
				c, before[i].image, to.tag))
		}
	}
}

// isOlderTag reports whether a tag is certainly an older version than another tag.
func isOlderTag(tag, otherTag string) bool {
	version := imagetag.Parse(tag)
	other := imagetag.Parse(otherTag)
	// A tag with fewer numbers, such as 6.10 beside 6.10.5, follows the newest version that starts with them.
	if version == nil || other == nil || version.Parts() != other.Parts() {
		return false
	}
	if version.Parts() == 1 && (!isBareMajor(tag) || !isBareMajor(otherTag)) {
		return false
	}
	if shortDatePattern.MatchString(otherTag) && version.Major() < smallestShortYear {
		return false // The project has given up dates, and counts from the start again.
	}
	hasSameScheme := (version.Major() >= smallestYear) == (other.Major() >= smallestYear)
	// The number of a rebuild starts again with each base image, so only the version's own numbers count.
	return hasSameScheme && version.IsBelow(other) && version.Number.LessThan(other.Number)
}

func isBareMajor(tag string) bool {
	return bareMajorPattern.MatchString(tag) && !hashSuffixPattern.MatchString(tag)
}

// valuesChangeSets reports whether the change under test writes a tag in the values, so that the user wants that tag.
func (r *run) valuesChangeSets(tag string) bool {
	return slices.ContainsFunc(leafPaths(r.candidate.values), func(at path) bool {
		value := r.candidate.values.Text(at...)
		return strings.Contains(value, strings.TrimPrefix(tag, "v")) && r.current.values.Text(at...) != value
	})
}

// lookUpChangedImages asks the caller of Run to look up each image that only the candidate's render has.
func (r *run) lookUpChangedImages() {
	before := imagesIn(r.currentObjects())
	for _, c := range containersIn(r.candidate.objects) {
		if slices.Contains(before, c.image) || !r.needsLookUp(c) {
			continue
		}
		if len(r.verdict.GetAssumedImages()) == maxFindings {
			r.note(Image, fmt.Sprintf("only the first %d of the new images were looked up", maxFindings))
			return
		}
		ref := parseImage(c.image)
		message := fmt.Sprintf("%s has the image %s, which its registry does not have; "+
			"the update waits until the image is published", c.object, c.image)
		r.verdict.AssumedImages = append(r.verdict.AssumedImages, &pawlv1.AssumedImage{
			Repository: ref.repository,
			Tag:        cmp.Or(ref.digest, ref.tag),
			Finding:    &pawlv1.Finding{Check: string(Image), Blocking: true, Message: sanitize(message)},
			IsDefault:  true,
		})
	}
}

// needsLookUp is false for an image that is not certain to be pulled as it is written, or that is looked up already.
func (r *run) needsLookUp(c container) bool {
	ref := parseImage(c.image)
	pulled := cmp.Or(ref.digest, ref.tag)
	// An operator may add a tag to an image that has none.
	if pulled == "" || containsStandIn(c.image) || sanitize(c.image) != c.image {
		return false
	}
	isNeverPulled := slices.ContainsFunc(podContainersIn(r.candidate.objects), func(other podContainer) bool {
		return other.Text("image") == c.image && other.Text("imagePullPolicy") == "Never"
	})
	isIntended := slices.ContainsFunc(r.input.Case.GetImages(), func(image *pawlv1.IntendedImage) bool {
		return ref.pulls(parseImage(image.GetReference()))
	})
	isRequested := slices.ContainsFunc(r.verdict.GetAssumedImages(), func(image *pawlv1.AssumedImage) bool {
		return image.GetRepository() == ref.repository && image.GetTag() == pulled
	})
	return !isNeverPulled && !isIntended && !isRequested
}
