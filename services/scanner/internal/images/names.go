package images

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/source"
)

// imagesNamed returns the images that the name in an annotation's key stands for. A name from a mapping comes first.
// After that, Flux v1's annotations prefer the alias, and Pawl's prefer the repository.
func (t *Tree) imagesNamed(meaning policy.Meaning) []*Image {
	byMapping := func(image *Image) bool { return image.mappedName == meaning.Image }
	byRepository := func(image *Image) bool { return image.repositoryEndsWith(meaning.Image) }
	byAlias := func(image *Image) bool { return image.alias == meaning.Image }
	matchers := []func(*Image) bool{byMapping, byRepository, byAlias}
	if meaning.IsFluxV1 {
		matchers = []func(*Image) bool{byMapping, byAlias, byRepository}
	}
	for _, matches := range matchers {
		if found := t.imagesWhere(matches); len(found) > 0 {
			return found
		}
	}
	return nil
}

func (t *Tree) imagesWhere(matches func(*Image) bool) []*Image {
	var found []*Image
	for _, image := range t.images {
		if matches(image) {
			found = append(found, image)
		}
	}
	return found
}

// repositoryEndsWith reports whether a name is the last segments of the image's repository. Dots in the name stand
// for slashes, which an annotation's key cannot have.
func (image *Image) repositoryEndsWith(name string) bool {
	for rest := image.fullRepository(); rest != ""; _, rest, _ = strings.Cut(rest, "/") {
		if strings.ReplaceAll(rest, "/", ".") == name {
			return true
		}
	}
	return false
}

// fullRepository returns the image's repository as its source's URL has it.
func (image *Image) fullRepository() string {
	if from, err := source.ForImage(image.Repository); err == nil {
		return strings.TrimPrefix(from.GetUrl(), "oci://")
	}
	return image.Repository
}

// preferredName returns what Pawl's own annotations would call the image that a Flux v1 annotation names.
func (t *Tree) preferredName(meaning policy.Meaning) string {
	named := t.imagesNamed(meaning)
	if len(named) != 1 || named[0].Repository == "" || named[0].mappedName == meaning.Image {
		return meaning.Image
	}
	name := path.Base(named[0].Repository)
	if !slices.Equal(t.imagesNamed(policy.Meaning{Image: name}), named) {
		return meaning.Image
	}
	return name
}

// checkUnambiguous returns a problem if the images that an annotation names have different repositories.
func checkUnambiguous(annotation *pawlv1.Annotation, meaning policy.Meaning, named []*Image) *pawlv1.Problem {
	repositories := lists.Set(lists.Map(named, (*Image).fullRepository))
	if len(repositories) < 2 {
		return nil
	}
	segments := strings.Split(repositories[0], "/")
	lastTwo := segments[max(len(segments)-2, 0):]
	example := policy.Meaning{Key: meaning.Key, Image: strings.Join(lastTwo, ".")}.FormatKey()
	message := fmt.Sprintf("%s is ambiguous: it fits %s; give more of the name, with dots for slashes, as in %s",
		annotation.GetKey(), text.List(repositories, 4), example)
	return problem.Error(annotation.GetLocation(), message)
}

// describeUnmatched says that an annotation names no image, and suggests a fix.
func (t *Tree) describeUnmatched(annotation *pawlv1.Annotation, meaning policy.Meaning) string {
	message := annotation.GetKey() + " matches no image"
	var names, aliases []string
	for _, image := range t.images {
		names = append(names, cmp.Or(image.mappedName, path.Base(image.Repository)))
		aliases = append(aliases, image.alias)
	}
	if closest := text.Closest(meaning.Image, slices.Concat(names, aliases)); closest != "" {
		suggestion := strings.TrimSuffix(annotation.GetKey(), meaning.Image) + closest
		return fmt.Sprintf("%s; did you mean %q?", message, suggestion)
	}
	if len(names) > 0 {
		return message + "; there is " + text.List(lists.Set(names), 8)
	}
	if t.IsObject {
		return message + ", as this object has no images"
	}
	tagPathKey := policy.Meaning{Key: policy.KeyTagPath, Image: meaning.Image}.FormatKey()
	return fmt.Sprintf("%s, as the values set no images; set the image's tag there, or give its path in %s",
		message, tagPathKey)
}
