package preflight

import (
	"fmt"
	"slices"

	"github.com/distribution/reference"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// imageRef is a parsed image reference. Its repository is fully qualified, as in docker.io/library/app.
type imageRef struct{ repository, tag, digest string }

// parsedImages has the results of parseImage, because several checks parse each image, and parsing is slow.
var parsedImages = cache.NewLRU[*imageRef](1 << 20)

// parseImage returns the zero value for a text that is not a valid reference.
func parseImage(image string) imageRef {
	const overhead = 256
	if ref := parsedImages.Get(image); ref != nil {
		return *ref
	}
	ref := parseReference(image)
	parsedImages.Add(image, &ref, len(image)+overhead)
	return ref
}

func parseReference(image string) imageRef {
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return imageRef{}
	}
	ref := imageRef{repository: named.Name()}
	if tagged, hasTag := named.(reference.Tagged); hasTag {
		ref.tag = tagged.Tag()
	}
	if digested, hasDigest := named.(reference.Digested); hasDigest {
		ref.digest = digested.Digest().String()
	}
	return ref
}

// repositoryOf returns "" for a text that is not a valid reference.
func repositoryOf(image string) string {
	return parseImage(image).repository
}

func isValidImage(image string) bool {
	return repositoryOf(image) != ""
}

// pulls reports whether a rendered reference pulls the intended image. Given a digest, many charts leave the tag out.
func (ref imageRef) pulls(intended imageRef) bool {
	if ref == intended {
		return true
	}
	withoutTag := imageRef{repository: intended.repository, digest: intended.digest}
	return intended.digest != "" && ref == withoutTag
}

// container is one use of an image in a render.
type container struct {
	object manifest.ID
	// name is empty for the spec.image of an operator's object.
	name  string
	image string
}

// isSameContainer reports whether two containers have one name in one object, whatever their images are.
func (c container) isSameContainer(other container) bool {
	return c.object == other.object && c.name == other.name
}

func (c container) String() string {
	if c.name == "" {
		return c.object.String()
	}
	return fmt.Sprintf("the container %s of %s", c.name, c.object)
}

// indexOfPredecessor returns the index in before of the container whose place c takes in after, or -1. A renamed
// container must keep its repository and either its own name or its object's, and neither side may have a rival.
func (c container) indexOfPredecessor(before, after []container) int {
	if i := slices.IndexFunc(before, c.isSameContainer); i >= 0 {
		return i
	}
	vanished := c.counterpartsOnlyIn(before, after)
	if len(vanished) != 1 || len(vanished[0].counterpartsOnlyIn(after, before)) != 1 {
		return -1
	}
	return slices.Index(before, vanished[0])
}

// counterpartsOnlyIn returns the containers that one side has, the other side lacks, and that may be c renamed.
func (c container) counterpartsOnlyIn(side, otherSide []container) []container {
	return slices.DeleteFunc(slices.Clone(side), func(other container) bool {
		sharesName := other.name == c.name || other.object.Name == c.object.Name
		return !sharesName || repositoryOf(other.image) != repositoryOf(c.image) ||
			slices.ContainsFunc(otherSide, other.isSameContainer)
	})
}

func (c container) hasSameImage(other container) bool {
	return c.image == other.image
}

// containersIn returns the containers and init containers of a render, and the spec.image of each operator's object.
func containersIn(objects manifest.Set) []container {
	var found []container
	for _, object := range objects {
		if image := object.Get("spec", "image").AsString(); image != "" {
			found = append(found, container{object: object.ID, image: image})
		}
		if object.ID.Kind != "CustomResourceDefinition" {
			found = appendContainers(found, object.ID, object.Get("spec"))
		}
	}
	return found
}

// appendContainers appends the containers at any depth of nested maps in a part of an object.
func appendContainers(found []container, id manifest.ID, part manifest.Value) []container {
	for _, key := range part.Keys() {
		if key == "containers" || key == "initContainers" {
			for _, item := range part.Items(key) {
				if _, hasImage := item.Map()["image"]; hasImage {
					found = append(found, container{object: id, name: item.Text("name"), image: item.Text("image")})
				}
			}
		}
		found = appendContainers(found, id, part.Get(key))
	}
	return found
}

// imagesIn returns the image of each container of a render.
func imagesIn(objects manifest.Set) []string {
	return lists.Map(containersIn(objects), func(c container) string { return c.image })
}

// imageFinding returns a blocking finding about an image. pinID may be empty.
func (r *run) imageFinding(at path, pinID, message string) *pawlv1.Finding {
	return &pawlv1.Finding{
		Check:    string(Image),
		Blocking: true,
		Path:     at.format(r.candidate.values),
		Keys:     at,
		Message:  sanitize(message),
		PinId:    pinID,
	}
}

// requestImageLookup asks the caller of Run to look an image up in its registry. If the registry does not have the
// image, the caller reports the finding.
func (r *run) requestImageLookup(image imageRef, finding *pawlv1.Finding) {
	requested := r.verdict.GetAssumedImages()
	for _, other := range requested {
		if other.GetRepository() == image.repository && other.GetTag() == image.tag {
			return
		}
	}
	switch {
	case r.isMadeUp(finding.GetKeys()) || containsStandIn(image.repository):
		r.markUnverified("an image was not looked up, as a part of its name is a stand-in")
	case len(requested) == maxFindings:
		r.markNotCompared(fmt.Sprintf("the render has more than %d images to look up", maxFindings))
	default:
		request := &pawlv1.AssumedImage{Repository: image.repository, Tag: image.tag, Finding: finding}
		r.verdict.AssumedImages = append(r.verdict.AssumedImages, request)
	}
}
