package images

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/fluxv1"
)

// complete fills in an image's repository, and what stands beside its tag: the digest, the registry and the alias.
// registry is absent unless an annotation has named that field.
func (t *Tree) complete(image *Image, s scope, stem string, repository, registry Field) {
	stems := []string{stem}
	if stem == "image" {
		stems = append(stems, "")
	}
	if image.Digest.Node == nil {
		image.Digest = t.digestBeside(s, stems)
	}
	if digest := image.Digest.Value(); digest != "" && !isDigest(digest) {
		image.ambiguity = fmt.Sprintf("the text after the @ in %s is not a digest", image.Digest.Path)
	}
	t.setAlias(image, s, repository)
	image.repositoryField = repository
	if repository.Node == nil {
		return
	}
	image.Repository, _, _ = splitReference(repository)
	image.repositoryNodes = []*yamltree.Node{repository.Node}
	if registry.Node == nil && !s.isContainer() {
		registry = t.findRegistry(image, t.scopeOf(repository), stems)
	}
	if registry.Text != "" {
		image.Repository = strings.TrimSuffix(registry.Text, "/") + "/" + image.Repository
		image.repositoryNodes = append(image.repositoryNodes, registry.Node)
	}
}

// digestBeside returns the digest in a field of its own, without any leading "@". The field may be empty.
func (t *Tree) digestBeside(s scope, stems []string) Part {
	for _, stem := range stems {
		for _, key := range []string{stem + "digest", stem + "sha"} {
			f := t.field(s.path, s.node, key)
			if f.Node == nil {
				continue
			}
			digest := strings.TrimPrefix(f.Text, "@")
			if f.Text == "" || isDigest(digest) {
				return f.part(len(f.Text)-len(digest), len(f.Text))
			}
		}
	}
	return Part{}
}

// findRegistry returns the field that gives an image its registry, if there is one. It follows most charts, in which
// the user's global registry overrides the default registry of a single image.
func (t *Tree) findRegistry(image *Image, s scope, stems []string) Field {
	local := t.registryBeside(s, s.node, stems)
	global := t.globalRegistry(s, t.Root)
	switch {
	case local.Text != "" && global.Text != "" && local.Text != global.Text:
		conflict := fmt.Sprintf("charts differ on whether %s or %s is its registry", local.Path, global.Path)
		image.ambiguity = cmp.Or(image.ambiguity, conflict)
		return local
	case local.Text != "" || hasHost(image.Repository):
		return local
	case global.Text != "" || local.Node != nil:
		return global
	}
	image.mayHaveDefaultRegistry = !s.isInList()
	t.needsDefaults = t.needsDefaults || image.mayHaveDefaultRegistry
	if f := t.registryBeside(s, s.defaults, stems); f.Text != "" {
		return f
	}
	if f := t.globalRegistry(s, t.defaults); f.Text != "" {
		return f
	}
	if f := t.field(s.path, s.node, "defaultregistry"); f.Text != "" {
		return f
	}
	return t.field(s.path, s.defaults, "defaultregistry")
}

// registryBeside returns the registry field of a map, which is the scope's node or its defaults.
func (t *Tree) registryBeside(s scope, in *yamltree.Node, stems []string) Field {
	for _, stem := range stems {
		if f := t.field(s.path, in, stem+"registry"); f.Node != nil {
			return f
		}
	}
	return Field{}
}

var globalRegistryPaths = []yamltree.Path{
	yamltree.Path{}.Below("global").Below("imageRegistry"),
	yamltree.Path{}.Below("global").Below("image").Below("registry"),
}

// globalRegistry returns the field of root that sets the registry for all of a chart's images, if it applies in s.
func (t *Tree) globalRegistry(s scope, root *yamltree.Node) Field {
	if s.isInList() || t.IsObject {
		return Field{}
	}
	for _, at := range globalRegistryPaths {
		if n := root.At(at); n != nil && n.Kind == yamltree.String && n.Value != "" {
			return Field{at, n, n.Value}
		}
	}
	return Field{}
}

// setAlias gives an image the name that Flux v1 would call it, and notes whether Flux v1 would find it at all.
func (t *Tree) setAlias(image *Image, s scope, repository Field) {
	if s.isContainer() {
		image.alias = s.node.Text("name")
		image.isAutomatable = t.IsObject
		return
	}
	parent := s.path
	if isImageKey(s.key(0)) {
		parent = parent[:len(parent)-1]
	}
	// A key such as sidecarImage is not the image that its parent's alias stands for, so it is its own alias.
	key := image.Tag.Path[len(parent)].Key
	if folded := foldKey(key); folded != "tag" && folded != "repository" && !strings.HasPrefix(folded, "image") {
		image.alias = key
		return
	}
	image.alias = fluxv1.ImageAlias(t.Root, parent)
	image.isAutomatable = !t.IsObject && fluxv1.SeesImage(t.Inline, parent, repository.Path, image.Tag.Path)
}
