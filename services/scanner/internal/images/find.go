package images

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// scan finds the tree's images from the names of its keys alone, without regard to annotations.
func (t *Tree) scan() {
	t.images = nil
	t.pairedRepositories = map[string]bool{}
	t.needsDefaults = false
	if t.IsObject {
		t.visit(yamltree.Path{}.Below("spec"), t.Root.Get("spec"))
	} else {
		t.visit(nil, t.Root)
	}
	for i, renderer := range t.PostRenderers {
		for j, override := range renderer.List("images") {
			at := append(yamltree.Path{}.Below("images"), yamltree.Step{Index: j})
			t.add(t.imageFromOverride(i+1, at, override))
		}
	}
}

func (t *Tree) add(image *Image) {
	if image != nil {
		t.images = append(t.images, image)
	}
}

// imageFromOverride reads an entry of a post-renderer's images. It returns nil for an entry that sets no tag.
func (t *Tree) imageFromOverride(postRenderer int, at yamltree.Path, override *yamltree.Node) *Image {
	name := cmp.Or(override.Get("newName"), override.Get("name"))
	tagField := t.field(at, override, "newtag")
	digestField := t.field(at, override, "digest")
	if tagField.Text == "" || name == nil {
		return nil
	}
	image := &Image{Repository: name.Value, repositoryNodes: []*yamltree.Node{name}, PostRenderer: postRenderer}
	image.Tag, image.Digest = splitDigest(tagField)
	if digestField.Node != nil {
		image.Digest = digestField.part(0, len(digestField.Text))
	}
	return image
}

func (t *Tree) visit(at yamltree.Path, n *yamltree.Node) {
	if n == nil {
		return
	}
	for i, item := range n.Items {
		itemPath := append(slices.Clip(at), yamltree.Step{Index: i})
		if item.Kind == yamltree.String && foldKey(lastKey(at)) == "images" {
			t.add(t.imageFromReference(t.scopeAt(at), Field{itemPath, item, item.Value}, Field{}, tagRequired))
		} else if !item.IsLeaf() {
			t.visit(itemPath, item)
		}
	}
	// Tags come first, so that a repository which has a tag beside it is not also taken for a whole reference.
	keys := n.Keys()
	for _, key := range keys {
		folded := foldKey(key)
		mayHoldTag := strings.HasSuffix(folded, "tag") || strings.HasSuffix(folded, "version")
		if mayHoldTag && isScalar(n.Fields[key]) {
			t.considerTag(t.scopeAt(at), folded)
		}
	}
	for _, key := range keys {
		if child := n.Fields[key]; !child.IsLeaf() {
			t.visit(at.Below(key), child)
		} else if child.Kind == yamltree.String {
			t.considerReference(at, key, child)
		}
	}
}

// considerTag adds an image if a key, given in folded form, holds an image's tag by itself. The key's stem is what
// comes before "tag" or "version", such as "sidecarimage". The image's other keys share the stem.
func (t *Tree) considerTag(s scope, key string) {
	stem := strings.TrimSuffix(strings.TrimSuffix(key, "tag"), "version")
	tagField := t.field(s.path, s.node, key)
	if !t.mayBeImageTag(s, key, stem, tagField) {
		return
	}
	repository, ambiguity := t.repositoryBeside(s, stem)
	if !t.hasImageContext(s, stem, repository) {
		return
	}
	image := t.imageFromTag(s, stem, tagField, repository, Field{})
	image.ambiguity = cmp.Or(ambiguity, image.ambiguity)
	for _, other := range t.images {
		if repository.Node != nil && slices.Equal(other.repositoryField.Path, repository.Path) {
			image.ambiguity = fmt.Sprintf("both %s and %s may be the tag of %s",
				other.Tag.Path, tagField.Path, repository.Path)
			other.ambiguity = image.ambiguity
		}
	}
	t.add(image)
}

// nonImageKeys are the keys under which a repository and a tag belong to git or to a chart.
var nonImageKeys = []string{"git", "chart", "source", "ref", "helm", "gitsync"}

// mayBeImageTag rules out the fields that cannot be an image's tag, whatever stands beside them.
func (t *Tree) mayBeImageTag(s scope, key, stem string, tagField Field) bool {
	tag, _ := splitDigest(tagField)
	switch {
	case stem != "" && !isImageKey(stem), !isTag(tag.Value()):
		return false
	case slices.Contains(nonImageKeys, foldKey(s.key(0))), t.IsObject && s.isContainer():
		return false
	case !strings.HasSuffix(key, "version"):
		return true
	case stem == "" && !s.describesImage():
		return false
	}
	// A version is the tag only if there is no key for the tag itself.
	return t.field(s.path, s.node, stem+"tag").Node == nil && t.field(s.path, s.defaults, stem+"tag").Node == nil
}

// hasImageContext reports whether the keys around a tag show that it is an image's. In values either a repository or
// a telling key is enough. An object needs both.
func (t *Tree) hasImageContext(s scope, stem string, repository Field) bool {
	hasRepository := repository.Node != nil
	keysSuggestImage := stem != "" || s.describesImage() || t.field(s.path, s.node, "registry").Text != ""
	if !t.IsObject {
		return hasRepository || keysSuggestImage || t.includesBareTags
	}
	return hasRepository && (keysSuggestImage || isImageKey(lastKey(repository.Path)))
}

// repositoryBeside returns the repository field that belongs to a tag: the user's, or else the chart's default.
func (t *Tree) repositoryBeside(s scope, stem string) (repository Field, ambiguity string) {
	inner := t.scopeAt(s.path.Below("image"))
	layers := []struct{ outer, inner *yamltree.Node }{{s.node, inner.node}, {s.defaults, inner.defaults}}
	for _, layer := range layers {
		var found []Field
		for _, key := range repositoryKeys(s, stem) {
			found = append(found, t.field(s.path, layer.outer, key))
		}
		// The tag may stand beside a map named "image" that has the repository but no tag of its own.
		innerLacksTag := stem == "" && t.field(inner.path, layer.inner, "tag").Node == nil
		if stem == "image" || innerLacksTag {
			found = append(found, t.field(inner.path, layer.inner, "repository"))
		}
		found = slices.DeleteFunc(found, func(f Field) bool { return !holdsRepository(f) })
		if len(found) == 0 {
			t.needsDefaults = t.needsDefaults || !s.isInList()
			continue
		}
		// A "name" beside a repository is usually the container's, so it does not compete.
		if len(found) > 1 && found[0].Text != found[1].Text && foldKey(lastKey(found[1].Path)) != "name" {
			ambiguity = fmt.Sprintf("both %s and %s may be its repository, or each a part of it",
				found[0].Path, found[1].Path)
			t.pairedRepositories[found[1].Path.String()] = true
		}
		return found[0], ambiguity
	}
	return Field{}, ""
}

// repositoryKeys returns the folded keys that may hold the repository for a tag, likeliest first.
func repositoryKeys(s scope, stem string) []string {
	if stem != "" {
		return []string{stem + "repository", stem + "repo", stem, stem + "name"}
	}
	keys := []string{"repository", "repo", "image", "imagerepository", "imagename"}
	if s.describesImage() {
		keys = append(keys, "name")
	}
	return keys
}

func holdsRepository(f Field) bool {
	name, _, _ := splitReference(f)
	return f.Node != nil && f.Node.Kind == yamltree.String && isRepository(name)
}

// imageFromTag returns the image for a tag that has a field of its own. repository and registry may be absent.
func (t *Tree) imageFromTag(s scope, stem string, tagField, repository, registry Field) *Image {
	image := &Image{}
	image.Tag, image.Digest = splitDigest(tagField)
	if repository.Node != nil {
		t.pairedRepositories[repository.Path.String()] = true
	}
	t.complete(image, s, stem, repository, registry)
	if _, otherTag, _ := splitReference(repository); otherTag.Value() != "" {
		image.ambiguity = fmt.Sprintf(
			"%s has the tag %s, and %s has another; remove one, as a chart that joins them makes %s:%s",
			repository.Path, otherTag.Value(), tagField.Path, repository.Text, image.Tag.Value())
	}
	return image
}

// tagRule says whether a reference with neither a tag nor a digest counts as an image.
type tagRule int

const (
	tagRequired tagRule = iota
	tagOptional
)

// considerReference adds an image if a string holds a whole reference, such as "redis:7".
func (t *Tree) considerReference(at yamltree.Path, key string, n *yamltree.Node) {
	s := scope{path: at}
	folded := foldKey(key)
	isRepositoryKey := folded == "imagerepository"
	isNameKey := folded == "imagename"
	if s.describesImage() {
		isRepositoryKey = isRepositoryKey || folded == "repository" || folded == "repo"
		isNameKey = isNameKey || folded == "name"
	}
	mayHoldReference := isImageKey(key) || isRepositoryKey || isNameKey || foldKey(s.key(0)) == "images"
	if !mayHoldReference || t.pairedRepositories[at.Below(key).String()] {
		return
	}
	isContainerImage := s.isContainer() && folded == "image"
	namesImage := folded == "image" || isRepositoryKey
	isValuesImage := namesImage && !t.IsObject
	rule := tagRequired
	if isContainerImage || isValuesImage {
		rule = tagOptional
	}
	t.add(t.imageFromReference(t.scopeAt(at), Field{at.Below(key), n, n.Value}, Field{}, rule))
}

// imageFromReference returns the image for a field that holds a whole reference, or nil if it does not hold one.
func (t *Tree) imageFromReference(s scope, f, registry Field, rule tagRule) *Image {
	name, tag, digest := splitReference(f)
	hasTag := tag.To != len(name)
	switch {
	case !isRepository(name):
		return nil
	case hasTag && !isTag(tag.Value()):
		return nil
	case !hasTag && digest.Node == nil && rule == tagRequired:
		return nil
	}
	image := &Image{Tag: tag, Digest: digest, IsWholeReference: true}
	t.complete(image, s, imageStem(f, "repository"), f, registry)
	return image
}

// imageStem returns a field's folded key without a suffix, or "" if the rest does not name an image.
func imageStem(f Field, suffix string) string {
	stem := strings.TrimSuffix(foldKey(lastKey(f.Path)), suffix)
	if !isImageKey(stem) {
		return ""
	}
	return stem
}
