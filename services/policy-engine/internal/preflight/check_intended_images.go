package preflight

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

var (
	// referenceWordPattern matches a run of the characters that an image reference may have.
	referenceWordPattern = regexp.MustCompile(`[\w][\w./:@-]*`)
	labelValuePattern    = regexp.MustCompile(`^([A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?)?$`)
)

// checkIntendedImages blocks an update of an image unless the candidate's render has the image that the update intends.
func (r *run) checkIntendedImages() {
	for _, image := range r.input.Case.GetImages() {
		if r.isForAnotherChart(image) {
			continue
		}
		if problem := r.verifyIntendedImage(image); problem != "" {
			// Each pin needs its own finding, so these findings are neither limited nor deduplicated.
			finding := r.imageFinding(image.GetKeys(), image.GetPinId(), problem)
			r.verdict.Findings = append(r.verdict.Findings, finding)
		}
	}
}

// isForAnotherChart reports whether an image comes from an entry of a kustomization's images that does not concern
// this chart. A kustomization applies each entry to all its charts.
func (r *run) isForAnotherChart(image *pawlv1.IntendedImage) bool {
	isEntry := len(r.candidate.input.GetPostRendererFiles()) > 0 && path(image.GetKeys()).isWithin(path{"images"})
	repository := parseImage(image.GetReference()).repository
	isUsed := func(rendered string) bool { return parseImage(rendered).repository == repository }
	if !isEntry || r.currentObjects() == nil || r.candidate.knownValues.Get(image.GetKeys()...).Raw != nil {
		return false
	}
	return !slices.ContainsFunc(imagesIn(r.currentObjects()), isUsed)
}

// verifyIntendedImage says what is wrong with an intended image in the render, or returns "". If the chart gives the
// new tag to other repositories too, it requests a lookup of those images.
func (r *run) verifyIntendedImage(image *pawlv1.IntendedImage) string {
	wanted := image.GetReference()
	intended := parseImage(wanted)
	if intended.repository == "" {
		return wanted + " is not a valid reference"
	}
	if problem := describeInvalidTagLabel(r.candidate.objects, intended.tag); problem != "" {
		return problem
	}

	rendered := imagesIn(r.candidate.objects)
	unintended := r.unintendedNewImages(rendered)
	isRendered := slices.ContainsFunc(rendered, func(other string) bool { return parseImage(other).pulls(intended) })
	if isRendered {
		for _, other := range unintended {
			if ref := parseImage(other); ref.tag == intended.tag {
				message := fmt.Sprintf("the chart also gives the new tag to %s, which does not have it", ref.repository)
				r.requestImageLookup(ref, r.imageFinding(image.GetKeys(), image.GetPinId(), message))
			}
		}
		return ""
	}

	// A template may add or drop a "v". The registry must then have the tag as it is rendered.
	respelled := intended
	respelled.tag = withOtherV(intended.tag)
	if slices.ContainsFunc(unintended, func(other string) bool { return parseImage(other) == respelled }) {
		message := fmt.Sprintf("the chart writes the new tag as %s, which %s does not have",
			respelled.tag, respelled.repository)
		r.requestImageLookup(respelled, r.imageFinding(image.GetKeys(), image.GetPinId(), message))
		return ""
	}

	withTag := slices.DeleteFunc(unintended, func(other string) bool { return !strings.Contains(other, intended.tag) })
	if len(withTag) > 0 {
		return describeWrongImage(withTag, wanted)
	}
	if r.appearsOutsideContainers(intended) {
		return ""
	}
	return describeMissingImage(rendered, wanted)
}

// withOtherV drops the "v" in front of a tag, or adds one if there is none.
func withOtherV(tag string) string {
	if rest, hasV := strings.CutPrefix(tag, "v"); hasV {
		return rest
	}
	return "v" + tag
}

// unintendedNewImages returns those of the rendered images that the current render lacks and that no update intends.
func (r *run) unintendedNewImages(rendered []string) []string {
	before := imagesIn(r.currentObjects())
	var unintended []string
	for _, image := range rendered {
		ref := parseImage(image)
		isIntended := slices.ContainsFunc(r.input.Case.GetImages(), func(intended *pawlv1.IntendedImage) bool {
			return ref.pulls(parseImage(intended.GetReference()))
		})
		if !isIntended && !slices.Contains(before, image) {
			unintended = append(unintended, image)
		}
	}
	return unintended
}

// describeWrongImage explains how the rendered images that have the new tag differ from the wanted image.
func describeWrongImage(withTag []string, wanted string) string {
	intended := parseImage(wanted)
	found := parseImage(cmp.Or(withTag...))
	onlyDigestDiffers := found.repository == intended.repository && found.tag == intended.tag
	start := "the render has " + withTag[0]
	switch {
	case onlyDigestDiffers && found.digest == "":
		return start + " without its digest; the chart does not read that field, so clear it or write TAG@DIGEST"
	case onlyDigestDiffers:
		return start + ", whose digest would keep another image running; set the digest beside the tag, or clear it"
	case found.repository != "" && found.repository != intended.repository:
		return start + ", not " + wanted + ", so the tag was looked up in the wrong repository; " +
			"see pawl.dev/image-repository.NAME and image-registry.NAME"
	default:
		return start + ", not " + wanted
	}
}

// describeMissingImage explains a render in which no new image has the wanted tag.
func describeMissingImage(rendered []string, wanted string) string {
	repository := repositoryOf(wanted)
	var sameRepository []string
	for _, image := range rendered {
		if repositoryOf(image) == repository {
			sameRepository = append(sameRepository, image)
		}
	}
	if len(sameRepository) > 0 {
		return fmt.Sprintf(
			"the render still has %s, not %s; the chart does not read this tag, or something overrides it",
			text.List(lists.Set(sameRepository), 3), wanted)
	}
	return fmt.Sprintf(
		"the render does not have %s; the chart does not use this value, or that part of it is switched off", wanted)
}

// appearsOutsideContainers looks for an image that is not a container's. The whole reference may be in an argument or
// a file. A custom resource or a ConfigMap that has changed may also have the repository and the tag apart.
func (r *run) appearsOutsideContainers(intended imageRef) bool {
	isReference := func(word string) bool { return strings.Contains(word, ":") && parseImage(word).pulls(intended) }
	isRepository := func(word string) bool { return strings.HasSuffix("/"+intended.repository, "/"+word) }
	before := r.currentObjects().ByID()
	for _, object := range r.candidate.objects {
		words := referenceWordPattern.FindAllString(strings.ReplaceAll(object.Text(), `\n`, " "), -1)
		if slices.ContainsFunc(words, isReference) {
			return true
		}
		mayHaveParts := object.ID.Group != "" || object.ID.Kind == "ConfigMap"
		hasChanged := before[object.ID] != object
		hasTag := slices.Contains(words, intended.tag)
		if mayHaveParts && hasChanged && hasTag && slices.ContainsFunc(words, isRepository) {
			return true
		}
	}
	return false
}

// describeInvalidTagLabel finds a chart that copies the tag into a label, which cannot hold all that a tag can. It
// returns "" if there is no such label that the API server would refuse.
func describeInvalidTagLabel(objects manifest.Set, tag string) string {
	for _, object := range objects {
		objectLabels := object.Get("metadata", "labels")
		podLabels := object.Get("spec", "template", "metadata", "labels")
		for _, labels := range []manifest.Value{objectLabels, podLabels} {
			for _, key := range labels.Keys() {
				if isInvalidTagLabel(labels.Get(key), tag) {
					return fmt.Sprintf(
						"the chart puts the tag in the label %s of %s, and the API server would refuse %s there",
						key, object.ID, text.Cut(labels.Text(key), 80))
				}
			}
		}
	}
	return ""
}

func isInvalidTagLabel(label manifest.Value, tag string) bool {
	value := label.Text()
	if _, isNumber := label.Raw.(float64); isNumber && value == tag {
		return true // A label must be a string.
	}
	return strings.HasPrefix(value, tag) && !labelValuePattern.MatchString(value)
}
