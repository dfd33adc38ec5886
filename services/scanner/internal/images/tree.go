// Package images finds the container images in releases' values and in workloads, and says which annotations apply
// to each.
//
// A Tree is one place to look, and its images are found from the names of its keys. A Search looks in the tree of
// every release and workload of a fleet.
package images

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// Image is one image in a tree.
type Image struct {
	// Repository includes the registry. It is "" if it is not known.
	Repository string
	// Tag is an empty part of the repository's field if the image has no tag. Digest may be empty too.
	Tag, Digest Part
	// PostRenderer is the post-renderer that the paths are in, counted from 1. It is 0 for paths in the tree's root.
	PostRenderer int
	// IsWholeReference is true if one field has both the repository and the tag.
	IsWholeReference bool

	// repositoryField is the field that has the repository, and repositoryNodes adds any field with the registry.
	repositoryField Field
	repositoryNodes []*yamltree.Node
	// ambiguity says why it is unclear which image this is. It is usually empty.
	ambiguity string
	// mayHaveDefaultRegistry is true if the values name no registry, so that the chart's defaults may.
	mayHaveDefaultRegistry bool
	// alias is what Flux v1 calls the image: the name of its container, or the key above it.
	alias string
	// mappedName is the name that path annotations have given the image, if any.
	mappedName string
	// isAutomatable is true if Flux v1 would have found the image, so that fluxcd.io/automated applies to it.
	isAutomatable bool
}

// Tree is a release's values, or an object, in which images are looked for.
type Tree struct {
	// Root is a release's values, or a whole object if IsObject is true.
	Root     *yamltree.Node
	IsObject bool
	// Inline has the values that are written in the release itself.
	Inline *yamltree.Node
	// PostRenderers has the kustomize field of each of the release's post-renderers.
	PostRenderers []*yamltree.Node
	// AsWritten returns a scalar's text as it is written.
	AsWritten func(*yamltree.Node) string

	// defaults are the chart's default values, or nil.
	defaults *yamltree.Node
	// needsDefaults is set by a search if the chart's defaults may say more about what was found.
	needsDefaults bool
	// includesBareTags makes any key named "tag" count, because the chart's defaults may make an image of it.
	includesBareTags bool

	images []*Image
	// pairedRepositories has the paths of the repository fields that belong to a tag in another field.
	pairedRepositories map[string]bool
}

// Tags returns everything that might be an image's tag, whatever the chart's defaults are.
func (t *Tree) Tags(annotations []*pawlv1.Annotation) []*Image {
	t.includesBareTags = true
	found := lists.Map(t.find(annotations).images, func(image *AnnotatedImage) *Image { return image.Image })
	for _, m := range mappingsByName(annotations) {
		if m[policy.KeyTagPath] == nil {
			continue
		}
		tagField, invalid := t.fieldAt(m[policy.KeyTagPath])
		hasTagField := func(image *Image) bool { return slices.Equal(image.Tag.Path, tagField.Path) }
		if invalid == nil && !slices.ContainsFunc(found, hasTagField) {
			tag, digest := splitDigest(tagField)
			found = append(found, &Image{Tag: tag, Digest: digest})
		}
	}
	return found
}

// FieldID returns an id for the field that holds an image's tag. The repository would not do as an id, because it
// may be a chart's default or a cluster's own mirror. An item of a list goes by its name, if it has one, because
// overlays add to lists.
func (t *Tree) FieldID(image *Image) string {
	parts := []string{strconv.FormatBool(image.PostRenderer > 0)}
	n := t.Root
	if image.PostRenderer > 0 {
		n = t.PostRenderers[image.PostRenderer-1]
	}
	for i, key := range image.Tag.Path.Keys() {
		n = n.At(image.Tag.Path[i : i+1])
		if image.Tag.Path[i].Index >= 0 {
			key = cmp.Or(n.Text("name"), key)
		}
		parts = append(parts, key)
	}
	return text.HashID(parts...)
}
