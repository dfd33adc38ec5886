package fluxv1

import (
	"cmp"
	"fmt"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// ImageAlias returns the name by which Flux v1's annotations refer to an image in a release's values. parent is the
// path of the map that has the key "image", and the alias is that map's own key.
func ImageAlias(values *yamltree.Node, parent yamltree.Path) string {
	if len(parent) == 0 {
		return "chart-image"
	}
	return cmp.Or(parent[len(parent)-1].Key, values.At(parent).Text("name"))
}

// SeesImage reports whether Flux v1 would find an image in a release's values. It looks only in the inline values,
// for a key named "image" at the top or one level down. parent is as for ImageAlias.
func SeesImage(inline *yamltree.Node, parent, repository, tag yamltree.Path) bool {
	isUnderImageKey := len(repository) > len(parent) && repository[len(parent)].Key == "image"
	isInline := inline.At(repository) != nil && inline.At(tag) != nil
	return len(parent) <= 1 && isUnderImageKey && isInline
}

// NotAutomated returns the problem with a tag filter on an object that lacks fluxcd.io/automated. image is what
// Pawl's own annotations would call the filter's image.
func NotAutomated(filter *pawlv1.Annotation, image string) *pawlv1.Problem {
	message := fmt.Sprintf(`%s has no effect without fluxcd.io/automated: "true"; add that, or %s`,
		filter.GetKey(), policy.FluxV1Replacement(filter, image))
	return problem.Error(filter.GetLocation(), message)
}

// ConflictingFilters returns a problem if the tag filters of one image differ, or nil. A filter can be written with
// several keys, among which Flux v1 chose at random.
func ConflictingFilters(filters []*pawlv1.Annotation) *pawlv1.Problem {
	for _, other := range filters {
		if policy.FluxV1Filter(other.GetValue()) != policy.FluxV1Filter(filters[0].GetValue()) {
			message := fmt.Sprintf("%s and %s give one image different filters; remove one",
				filters[0].GetKey(), other.GetKey())
			return problem.Error(other.GetLocation(), message)
		}
	}
	return nil
}

// MissingRepositoryPath returns the problem with a path annotation that has no repository path beside it, which
// Flux v1 ignored in silence. foundAt is where Pawl has found the image's repository by itself, or nil.
func MissingRepositoryPath(annotation *pawlv1.Annotation, image string, foundAt yamltree.Path) *pawlv1.Problem {
	missing := policy.Meaning{Key: policy.KeyRepositoryPath, Image: image, IsFluxV1: true}.FormatKey()
	message := annotation.GetKey() + " needs " + missing + " beside it, "
	if foundAt == nil {
		message += "with the values path of the image's name; without that Flux v1 ignores it"
	} else {
		message += fmt.Sprintf("or Flux v1 ignores it; add %s: %s, or remove it, as Pawl finds this image by itself",
			missing, foundAt)
	}
	return problem.Error(annotation.GetLocation(), message)
}

// MigrationAdvice says what to write in place of one of Flux v1's annotations. image is as for NotAutomated.
// coversNoImage is true for a fluxcd.io/automated that applies to no image of its object.
func MigrationAdvice(annotation *pawlv1.Annotation, image string, coversNoImage bool) *pawlv1.Problem {
	key := annotation.GetKey()
	message := key + " is Flux v1's spelling"
	if newer := strings.Replace(key, "flux.weave.works/", "fluxcd.io/", 1); newer != key {
		message = fmt.Sprintf("%s is Flux v1's older spelling of %s", key, newer)
	}
	if coversNoImage {
		message += "; it covers no image here, as Flux v1 saw only a name and a tag under the key image"
	} else {
		message += "; it works"
	}
	message += ", and in its place you can " + policy.FluxV1Replacement(annotation, image)
	return problem.Warning(annotation.GetLocation(), message)
}
