package kustomize

import (
	"cmp"
	"slices"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// mergeImages applies a Flux Kustomization's image overrides to a kustomization's images, and may modify written.
// nodes are the written images with their markers. In the traced result only tags and digests have markers, because
// later steps select images by name.
func mergeImages(written []types.Image, nodes, overrides []*yamltree.Node) (images, traced []types.Image) {
	images = written
	traced = slices.Clone(written)
	for i := range min(len(nodes), len(traced)) {
		setMarkedVersion(&traced[i], nodes[i])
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
		image.NewTag = cmp.Or(override.Text("newTag"), image.NewTag)
		image.Digest = cmp.Or(override.Text("digest"), image.Digest)

		traced[i].NewName = image.NewName
		setMarkedVersion(&traced[i], override)
	}
	return images, traced
}

// setMarkedVersion copies the tag and the digest that a node sets, with their markers, to an image.
func setMarkedVersion(image *types.Image, node *yamltree.Node) {
	image.NewTag = cmp.Or(markedText(node, "newTag"), image.NewTag)
	image.Digest = cmp.Or(markedText(node, "digest"), image.Digest)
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
