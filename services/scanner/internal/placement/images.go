package placement

import (
	"fmt"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
)

// checkImages checks that each image which Pawl updates in a changed release is still updated, under the same policy,
// wherever the edits have put its tag.
func (j *job) checkImages(after *pawlv1.Inventory, changed []*release.Release) error {
	for _, image := range j.Inventory.GetImages() {
		if !image.GetWatched() || image.Release == nil {
			continue
		}
		owner := j.Inventory.GetReleases()[image.GetRelease()]
		i := slices.IndexFunc(changed, func(r *release.Release) bool { return isSameRelease(r.Message, owner) })
		if i < 0 {
			continue
		}
		for _, keys := range j.placesOfTag(changed[i], image) {
			if err := checkImage(after, image, keys); err != nil {
				return err
			}
		}
	}
	if added := firstNewProblem(j.Inventory.GetAnnotationProblems(), after.GetAnnotationProblems()); added != nil {
		return fmt.Errorf("the edit would break an annotation: %s", problem.String(added))
	}
	return nil
}

func isSameRelease(a, b *pawlv1.Release) bool {
	isInSameCluster := a.GetCluster() == b.GetCluster() && a.GetHub() == b.GetHub()
	return isInSameCluster && a.GetNamespace() == b.GetNamespace() && a.GetName() == b.GetName()
}

// placesOfTag returns the paths at which an image must keep its policy. That includes each copy of the tag, because a
// copy that Pawl did not update would take an old image to the next wave.
func (j *job) placesOfTag(r *release.Release, image *pawlv1.Image) [][]string {
	tag := keyPath(image.GetKeys()...)
	var edits []*pawlv1.ValueEdit
	isRemoved := false
	if g := j.goalOf(r); g != nil {
		edits = g.edits
		isRemoved = isWithinAny(tag, removedPaths(edits))
	} else {
		for _, l := range j.layersWith(r, tag) {
			edits = append(edits, l.edits...)
			isRemoved = isRemoved || (!j.keepsSources(l) && isWithinAny(tag, removedPaths(l.edits)))
		}
	}
	var places [][]string
	if !isRemoved {
		places = append(places, image.GetKeys())
	}
	for _, edit := range edits {
		isRegistry := edit.GetConversion() == pawlv1.Conversion_CONVERSION_REGISTRY
		if !isSet(edit) && !isDeletion(edit) && !isRegistry && isWithin(tag, sourceOf(edit)) {
			places = append(places, targetOf(edit).Join(tag[len(sourceOf(edit)):]...).Keys())
		}
	}
	return places
}

// checkImage checks that an edited inventory updates an image at a path of its release's values.
func checkImage(after *pawlv1.Inventory, image *pawlv1.Image, keys []string) error {
	isSameAnnotation := func(a, b *pawlv1.Annotation) bool {
		return a.GetKey() == b.GetKey() && a.GetValue() == b.GetValue()
	}
	for _, other := range after.GetImages() {
		isSameOwner := other.Release != nil && other.GetRelease() == image.GetRelease()
		isAtPath := slices.Equal(other.GetKeys(), keys) && (len(keys) > 0 || other.GetPath() == image.GetPath())
		hasSamePolicy := slices.EqualFunc(other.GetAnnotations(), image.GetAnnotations(), isSameAnnotation)
		if isSameOwner && isAtPath && other.GetWatched() && hasSamePolicy {
			return nil
		}
	}
	if after.GetProvisional() {
		return fmt.Errorf("%w: the chart's defaults, which name an image, are not downloaded yet", errUnreadable)
	}
	return fmt.Errorf("the image at %s of %s/%s would lose its policy at %s; make the edit by hand, and change the "+
		"annotation or the rule that names the image along with it",
		image.GetPath(), image.GetNamespace(), image.GetName(), keyPath(keys...))
}
