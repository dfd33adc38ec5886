// Package images finds container images in values and workloads, and says which annotations apply to each.
package images

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// Use is one image in a tree.
type Use struct {
	// Repository includes the registry. It is "" if it is not known.
	Repository string
	// Naming has the nodes that it is made of.
	Naming []*yamltree.Node
	// Tag is empty, in the repository's field, if there is none. Digest may be empty too.
	Tag, Digest Part
	// PostRenderer counts from 1. It is 0 unless the paths are within one.
	PostRenderer int
	// IsWhole is true if one field has both the repository and the tag.
	IsWhole bool
	// Ambiguity says why it cannot be told which image this is.
	Ambiguity string

	// MayHaveDefaultRegistry is true if the values name no registry, so that the chart's defaults may.
	MayHaveDefaultRegistry bool

	// naming is the field of its repository.
	naming Field
	// alias is what Flux v1 calls it: its container, or the key above it. mapped is the name that annotations have given it.
	alias, mapped string
	// isAutomatable is true if Flux v1 would have seen it.
	isAutomatable bool
}

// Tree is where images are looked for.
type Tree struct {
	// Root is a release's values, or a whole object if IsObject is true.
	Root     *yamltree.Node
	IsObject bool
	// Inline has the values that stand in the release itself.
	Inline *yamltree.Node
	// PostRenderers has the kustomize field of each.
	PostRenderers []*yamltree.Node
	// Defaults is the chart's, or nil.
	Defaults *yamltree.Node
	// Spell returns a scalar's text as it is written.
	Spell func(*yamltree.Node) string

	// WantsDefaults is set if the chart's defaults may say more about what was found.
	WantsDefaults bool

	// takesBareTags has any key named tag count, as the chart's defaults may make an image of it.
	takesBareTags bool

	uses []*Use
	// claimed has the paths of the repositories that a tag beside them has taken.
	claimed map[string]bool
}

func (t *Tree) find() {
	t.uses = nil
	t.claimed = map[string]bool{}
	t.WantsDefaults = false
	if t.IsObject {
		t.visit(yamltree.Path{}.Below("spec"), t.Root.Get("spec"))
	} else {
		t.visit(nil, t.Root)
	}
	for i, renderer := range t.PostRenderers {
		for j, override := range renderer.List("images") {
			t.add(t.fromOverride(i+1, append(yamltree.Path{}.Below("images"), yamltree.Step{Index: j}), override))
		}
	}
}

// fromOverride takes an entry of a post-renderer's images.
func (t *Tree) fromOverride(postRenderer int, at yamltree.Path, override *yamltree.Node) *Use {
	s := scope{path: at}
	name := cmp.Or(override.Get("newName"), override.Get("name"))
	tagged := t.field(s, override, "newtag")
	digest := t.field(s, override, "digest")
	if tagged.Text == "" || name == nil {
		return nil
	}
	end, behindTag := splitDigest(tagged)
	u := &Use{Repository: name.Value, Naming: []*yamltree.Node{name}, Tag: tagged.part(0, end), Digest: behindTag, PostRenderer: postRenderer}
	if digest.Node != nil {
		u.Digest = digest.part(0, len(digest.Text))
	}
	return u
}

func (t *Tree) visit(path yamltree.Path, n *yamltree.Node) {
	if n == nil {
		return
	}
	for i, item := range n.Items {
		at := append(slices.Clip(path), yamltree.Step{Index: i})
		if item.Kind == yamltree.String && len(path) > 0 && fold(path[len(path)-1].Key) == "images" {
			t.add(t.fromReference(t.scopeAt(path), Field{at, item, item.Value}, false, Field{}))
		} else if !item.IsLeaf() {
			t.visit(at, item)
		}
	}
	keys := n.Keys()
	for _, key := range keys {
		if folded := fold(key); isScalar(n.Fields[key]) && (strings.HasSuffix(folded, "tag") || strings.HasSuffix(folded, "version")) {
			t.considerTag(t.scopeAt(path), key)
		}
	}
	for _, key := range keys {
		if child := n.Fields[key]; !child.IsLeaf() {
			t.visit(path.Below(key), child)
		} else if child.Kind == yamltree.String {
			t.considerReference(path, key, child)
		}
	}
}

func (t *Tree) add(u *Use) {
	if u != nil {
		t.uses = append(t.uses, u)
	}
}

// notImages are keys whose repository and tag are git's or a chart's.
var notImages = []string{"git", "chart", "source", "ref", "helm", "gitsync"}

// considerTag takes a key that may hold a tag by itself.
func (t *Tree) considerTag(s scope, key string) {
	folded := fold(key)
	stem := strings.TrimSuffix(strings.TrimSuffix(folded, "tag"), "version")
	tagged := t.field(s, s.node, folded)
	end, _ := splitDigest(tagged)
	switch isVersion := strings.HasSuffix(folded, "version"); {
	case stem != "" && !isImageKey(stem), !isTag(tagged.Text[:end]), slices.Contains(notImages, fold(s.key(0))), t.IsObject && s.isContainer():
		return
	case isVersion && (stem == "" && !s.isImages() || t.field(s, s.node, stem+"tag").Node != nil || t.field(s, s.defaults, stem+"tag").Node != nil):
		return
	}
	repository, ambiguity := t.repositoryBeside(s, stem)
	isMeant := stem != "" || s.isImages() || t.field(s, s.node, "registry").Text != "" || t.takesBareTags && !t.IsObject
	if repository.Node == nil && !isMeant || t.IsObject && (repository.Node == nil || !isMeant && !isImageKey(repository.Path[len(repository.Path)-1].Key)) {
		return
	}
	u := t.fromTag(s, stem, tagged, repository, Field{})
	u.Ambiguity = cmp.Or(ambiguity, u.Ambiguity)
	for _, other := range t.uses {
		if repository.Node != nil && slices.Equal(other.naming.Path, repository.Path) {
			u.Ambiguity = fmt.Sprintf("both %s and %s may be the tag of %s", other.Tag.Path, tagged.Path, repository.Path)
			other.Ambiguity = u.Ambiguity
		}
	}
	t.add(u)
}

// repositoryBeside returns what the user has set, or else the chart's default.
func (t *Tree) repositoryBeside(s scope, stem string) (_ Field, ambiguity string) {
	keys := []string{stem + "repository", stem + "repo", stem, stem + "name"}
	if stem == "" {
		keys = []string{"repository", "repo", "image", "imagerepository", "imagename"}
		if s.isImages() {
			keys = append(keys, "name")
		}
	}
	inner := t.scopeAt(s.path.Below("image"))
	for _, layer := range [][2]*yamltree.Node{{s.node, inner.node}, {s.defaults, inner.defaults}} {
		var found []Field
		for _, key := range keys {
			found = append(found, t.field(s, layer[0], key))
		}
		if stem == "image" || stem == "" && t.field(inner, layer[1], "tag").Node == nil {
			found = append(found, t.field(inner, layer[1], "repository"))
		}
		found = slices.DeleteFunc(found, func(f Field) bool {
			name, _, _ := splitReference(f)
			return f.Node == nil || f.Node.Kind != yamltree.String || !isRepository(name)
		})
		// A name beside a repository is mostly the container's.
		if len(found) > 1 && found[0].Text != found[1].Text && fold(found[1].Path[len(found[1].Path)-1].Key) != "name" {
			ambiguity = fmt.Sprintf("both %s and %s may be its repository, or each a part of it", found[0].Path, found[1].Path)
			t.claimed[found[1].Path.String()] = true
		}
		if len(found) > 0 {
			return found[0], ambiguity
		}
		t.WantsDefaults = t.WantsDefaults || !s.isInList()
	}
	return Field{}, ""
}

// fromTag makes a use of a tag that has a field of its own. repository and registry may be none.
func (t *Tree) fromTag(s scope, stem string, tagged, repository, registry Field) *Use {
	end, digest := splitDigest(tagged)
	u := &Use{Tag: tagged.part(0, end), Digest: digest}
	name, own, _ := splitReference(repository)
	if repository.Node != nil {
		t.claimed[repository.Path.String()] = true
	}
	t.complete(u, s, stem, repository, name, registry)
	if own.Value() != "" {
		u.Ambiguity = fmt.Sprintf("%s has the tag %s, and %s has another; remove one, as a chart that joins them makes %s:%s",
			repository.Path, own.Value(), tagged.Path, repository.Text, u.Tag.Value())
	}
	return u
}

// considerReference takes a string that may be a whole reference.
func (t *Tree) considerReference(path yamltree.Path, key string, n *yamltree.Node) {
	s := scope{path: path}
	folded := fold(key)
	isRepositoryKey := s.isImages() && (folded == "repository" || folded == "repo") || folded == "imagerepository"
	if !isImageKey(key) && folded != "imagename" && !isRepositoryKey && fold(s.key(0)) != "images" && (!s.isImages() || folded != "name") || t.claimed[path.Below(key).String()] {
		return
	}
	mayBeUntagged := s.isContainer() && folded == "image" || !t.IsObject && (folded == "image" || isRepositoryKey)
	t.add(t.fromReference(t.scopeAt(path), Field{path.Below(key), n, n.Value}, mayBeUntagged, Field{}))
}

func (t *Tree) fromReference(s scope, f Field, mayBeUntagged bool, registry Field) *Use {
	name, tagged, digest := splitReference(f)
	isUntagged := tagged.To == len(name)
	if !isRepository(name) || isUntagged && digest.Node == nil && !mayBeUntagged || !isUntagged && !isTag(tagged.Value()) {
		return nil
	}
	u := &Use{Tag: tagged, Digest: digest, IsWhole: true}
	stem := strings.TrimSuffix(fold(f.Path[len(f.Path)-1].Key), "repository")
	if !isImageKey(stem) {
		stem = ""
	}
	t.complete(u, s, stem, f, name, registry)
	return u
}

// Tags returns all that might be an image's tag, whatever the chart's defaults are.
func (t *Tree) Tags(annotations []*pawlv1.Annotation) []*Use {
	t.takesBareTags = true
	uses := lists.Map(t.Find(annotations).Images, func(b *Bound) *Use { return b.Use })
	for _, m := range mappingsOf(annotations) {
		if m[policy.KeyTagPath] == nil {
			continue
		}
		tagged, fault := (&binding{Tree: t}).follow(m[policy.KeyTagPath], false)
		if fault == nil && !slices.ContainsFunc(uses, func(u *Use) bool { return slices.Equal(u.Tag.Path, tagged.Path) }) {
			end, digest := splitDigest(tagged)
			uses = append(uses, &Use{Tag: tagged.part(0, end), Digest: digest})
		}
	}
	return uses
}

// FieldOf names an image by its field, as its repository may be a chart's default or a cluster's own mirror.
// An item of a list goes by its name, if it has one, since overlays add to lists.
func (t *Tree) FieldOf(u *Use) string {
	parts := []string{strconv.FormatBool(u.PostRenderer > 0)}
	n := t.Root
	if u.PostRenderer > 0 {
		n = t.PostRenderers[u.PostRenderer-1]
	}
	for i, key := range u.Tag.Path.Keys() {
		n = n.At(u.Tag.Path[i : i+1])
		if u.Tag.Path[i].Index >= 0 {
			key = cmp.Or(n.Text("name"), key)
		}
		parts = append(parts, key)
	}
	return text.HashID(parts...)
}
