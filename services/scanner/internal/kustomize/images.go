package kustomize

import (
	"cmp"
	"slices"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// imagesOf lays a Flux Kustomization's images over a kustomization's, whose marks are in nodes. In
// the traced copy names stay as they are, since later steps pick images by them.
func imagesOf(written []types.Image, nodes, overrides []*yamltree.Node) (images, traced []types.Image) {
	images = written
	traced = slices.Clone(written)
	for i, node := range nodes[:min(len(nodes), len(traced))] {
		traced[i].NewTag, traced[i].Digest = markedText(node, "newTag", traced[i].NewTag), markedText(node, "digest", traced[i].Digest)
	}
	for _, override := range overrides {
		i := slices.IndexFunc(images, func(image types.Image) bool { return image.Name == override.Text("name") })
		if i < 0 {
			added := types.Image{Name: override.Text("name")}
			i = len(images)
			images = append(images, added)
			traced = append(traced, added)
		}
		images[i].NewName = cmp.Or(override.Text("newName"), images[i].NewName)
		images[i].NewTag, images[i].Digest = cmp.Or(override.Text("newTag"), images[i].NewTag), cmp.Or(override.Text("digest"), images[i].Digest)
		traced[i].NewName, traced[i].NewTag, traced[i].Digest = images[i].NewName, markedText(override, "newTag", traced[i].NewTag), markedText(override, "digest", traced[i].Digest)
	}
	return images, traced
}

func markedText(image *yamltree.Node, key, otherwise string) string {
	if image.Text(key) == "" {
		return otherwise
	}
	return cmp.Or(image.Get(key).Marked, image.Text(key))
}

// withMarkedImage returns an ImageTagTransformer's configuration as the traced build gets it.
func withMarkedImage(configuration *yamltree.Node) *yamltree.Node {
	for _, key := range []string{"newTag", "digest"} {
		if marked := markedText(configuration.Get("imageTag"), key, ""); marked != "" {
			configuration = configuration.With(yamltree.Path{}.Below("imageTag").Below(key), yamltree.NewString(marked))
		}
	}
	return configuration
}
