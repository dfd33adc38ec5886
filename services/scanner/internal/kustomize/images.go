package kustomize

import (
	"cmp"
	"slices"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// ClearsVersionKey is true in an override of an image that drops the tag and the digest of the kustomization's entry.
const ClearsVersionKey = "pawl.dev/clearsVersion"

// mergeImages applies a Flux Kustomization's image overrides to a kustomization's images.
// nodes are the written images with their markers. In the traced result only tags and digests have markers, because
// later steps select images by name.
func mergeImages(written []types.Image, nodes, overrides []*yamltree.Node) (images, traced []types.Image) {
	images = slices.Clone(written)
	traced = slices.Clone(written)
	for i := range min(len(nodes), len(traced)) {
		setMarkedVersion(&traced[i], nodes[i])
		// Kustomize reads keys in any case, and a key such as "newtag" has no marker here.
		traced[i].NewTag = cmp.Or(traced[i].NewTag, written[i].NewTag)
		traced[i].Digest = cmp.Or(traced[i].Digest, written[i].Digest)
	}
	for _, override := range overrides {
		name := override.Text("name")
		i := slices.IndexFunc(images, func(image types.Image) bool { return image.Name == name })
		if i < 0 {
			i = len(images)
			images = append(images, types.Image{Name: name})
			traced = append(traced, types.Image{Name: name})
		}
		image := &images[i]
		image.NewName = cmp.Or(override.Text("newName"), image.NewName)
		traced[i].NewName = image.NewName
		// Flux replaces the tag and the digest together, so an override of either clears the other.
		if override.Text("newTag")+override.Text("digest") != "" || override.IsTrue(ClearsVersionKey) {
			image.NewTag = override.Text("newTag")
			image.Digest = override.Text("digest")
			setMarkedVersion(&traced[i], override)
		}
	}
	return images, traced
}

// setMarkedVersion gives an image the tag and the digest of a node, with their markers.
func setMarkedVersion(image *types.Image, node *yamltree.Node) {
	image.NewTag = markedText(node, "newTag")
	image.Digest = markedText(node, "digest")
}

// markedText returns a field's text with any markers that it has, or "" if the field is absent or empty.
func markedText(image *yamltree.Node, key string) string {
	if image.Text(key) == "" {
		return ""
	}
	return cmp.Or(image.Get(key).Marked, image.Text(key))
}

// withMarkedImage returns an ImageTagTransformer's configuration as the traced build gets it. The configuration of
// any other plugin has no imageTag, and is returned unchanged.
func withMarkedImage(config *yamltree.Node) *yamltree.Node {
	for _, key := range []string{"newTag", "digest"} {
		if marked := markedText(config.Get("imageTag"), key); marked != "" {
			config = config.With(yamltree.Path{}.Below("imageTag").Below(key), yamltree.NewString(marked))
		}
	}
	return config
}
