package preflight

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// checkImages looks at each image that is new in the candidate's render. It blocks a reference that is invalid, or in
// which the chart has put a prefix before the user's repository. It notes the other changes.
func (r *run) checkImages() {
	before := containersIn(r.currentObjects())
	after := containersIn(r.candidate.objects)
	var addedImages []string
	for _, c := range after {
		if slices.ContainsFunc(before, c.hasSameImage) {
			continue
		}
		var previous *container
		if i := slices.IndexFunc(before, c.isSameContainer); i >= 0 {
			previous = &before[i]
		} else {
			addedImages = append(addedImages, c.image)
		}

		if !isValidImage(c.image) {
			r.reportInvalidImage(c, previous)
			continue
		}
		if at, previousImage := r.findPrefixedRepository(c.image, before, after); at != nil {
			r.block(Image, at, fmt.Sprintf(
				"the image's repository has gained a prefix: %s has %s, where it had %s",
				c.object, c.image, previousImage))
			continue
		}
		if previous != nil {
			r.note(ImageChanged, fmt.Sprintf("%s becomes %s", previous.image, c.image))
			r.lookUpTagInNewRepository(parseImage(previous.image), parseImage(c.image))
		}
	}
	if r.currentObjects() != nil && len(addedImages) > 0 {
		r.note(ImageChanged, "it also runs "+text.List(lists.Set(addedImages), 5))
	}
}

// reportInvalidImage takes a container whose image is not a valid reference. previous is the same container in the
// current render, or nil.
func (r *run) reportInvalidImage(c container, previous *container) {
	wasValid := previous != nil && isValidImage(previous.image)
	if c.name == "" && !wasValid {
		return // The spec.image of an operator's object need not be a reference.
	}
	if strings.Contains(c.image, unknownPrefix) {
		return // The unknown input has been reported already.
	}
	message := fmt.Sprintf("%s has the image %q, which is not a valid reference", c.object, c.image)
	if previous != nil && !wasValid {
		r.markUnverified(message + ", nor is the current version's")
		return
	}
	r.block(Image, longestValueIn(c.image, r.candidate.values), message)
}

// longestValueIn returns the path of the longest string value that is a part of an image's reference, or nil. A value
// of one character does not count.
func longestValueIn(image string, values manifest.Value) path {
	var longest path
	longestLength := 1
	for _, at := range leafPaths(values) {
		value := values.Get(at...).AsString()
		if len(value) > longestLength && strings.Contains(image, value) {
			longest = at
			longestLength = len(value)
		}
	}
	return longest
}

// lookUpTagInNewRepository handles a chart that keeps the user's tag but changes the repository, since the new
// repository may not have that tag.
func (r *run) lookUpTagInNewRepository(before, after imageRef) {
	if before.tag != after.tag || before.repository == after.repository || r.current.chart == r.candidate.chart {
		return
	}
	for _, at := range leafPaths(r.candidate.values) {
		isTagKey := strings.HasSuffix(strings.ToLower(at.lastKey()), "tag")
		if isTagKey && r.candidate.values.Text(at...) == after.tag {
			message := fmt.Sprintf("the chart now takes the tag %s from %s, which does not have it",
				after.tag, after.repository)
			r.requestImageLookup(after, r.imageFinding(at, "", message))
			return
		}
	}
}

// findPrefixedRepository looks for a repository that the user has set, and that image has behind another prefix than
// the current render had. It returns the path of that value and the current render's image, or nil and "".
func (r *run) findPrefixedRepository(image string, before, after []container) (path, string) {
	rendered := repositoryOf(image)
	for _, at := range leafPaths(r.candidate.values) {
		value := r.candidate.values.Get(at...).AsString()
		configured := withoutTagAndDigest(value)
		prefix, hasPrefix := strings.CutSuffix(rendered, "/"+configured)
		if !hasPrefix || repositoryOf(configured) == rendered {
			continue
		}
		isChartDefault := value == r.candidate.defaults().Text(at...)
		if isChartDefault || !isImageKey(at) || r.valuesChangeAddsPrefix(prefix) {
			continue
		}
		for _, c := range before {
			previous := repositoryOf(c.image)
			usedValue := previous == repositoryOf(configured) || strings.HasSuffix(previous, "/"+configured)
			if usedValue && previous != rendered && !keepsRepository(c, after) {
				return at, c.image
			}
		}
	}
	return nil, ""
}

func withoutTagAndDigest(image string) string {
	image, _, _ = strings.Cut(image, "@")
	// A colon before the last slash belongs to the registry's port.
	if colon := strings.LastIndex(image, ":"); colon > strings.LastIndex(image, "/") {
		return image[:colon]
	}
	return image
}

// isImageKey reports whether the keys of a path suggest that it holds an image or a repository.
func isImageKey(at path) bool {
	keys := strings.ToLower(strings.Join(at, "."))
	return strings.Contains(keys, "image") || strings.Contains(keys, "repo")
}

// keepsRepository reports whether a container of the current render has the same repository after the upgrade.
func keepsRepository(c container, after []container) bool {
	repository := repositoryOf(c.image)
	return slices.ContainsFunc(after, func(other container) bool {
		return c.isSameContainer(other) && repositoryOf(other.image) == repository
	})
}

// valuesChangeAddsPrefix reports whether the change under test sets a value to the prefix, so that the user wants it.
func (r *run) valuesChangeAddsPrefix(prefix string) bool {
	if r.current == nil {
		return false
	}
	return slices.ContainsFunc(leafPaths(r.candidate.values), func(at path) bool {
		value := r.candidate.values.Text(at...)
		return strings.TrimSuffix(value, "/") == prefix && r.current.values.Text(at...) != value
	})
}
