package images

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// complete adds what stands beside an image: its registry, its digest and its alias.
func (t *Tree) complete(u *Use, s scope, stem string, repository Field, name string, registry Field) {
	stems := []string{stem}
	if stem == "image" {
		stems = append(stems, "")
	}
	for _, stem := range stems {
		for _, key := range []string{stem + "digest", stem + "sha"} {
			if f := t.field(s, s.node, key); f.Node != nil && u.Digest.Node == nil && (f.Text == "" || digestText.MatchString(strings.TrimPrefix(masked(f.Text), "@"))) {
				u.Digest = f.part(len(f.Text)-len(strings.TrimPrefix(f.Text, "@")), len(f.Text))
			}
		}
	}
	if u.Digest.Value() != "" && !digestText.MatchString(masked(u.Digest.Value())) {
		u.Ambiguity = fmt.Sprintf("what %s has behind its @ is not a digest", u.Digest.Path)
	}
	t.nameAlias(u, s, repository)
	u.naming = repository
	if repository.Node == nil {
		return
	}
	if registry.Node == nil && !s.isContainer() {
		var ambiguity string
		registry, ambiguity = t.registryFor(u, t.scopeAt(repository.Path[:len(repository.Path)-1]), stems, name)
		u.Ambiguity = cmp.Or(u.Ambiguity, ambiguity)
	}
	u.Repository = name
	u.Naming = []*yamltree.Node{repository.Node}
	if registry.Text != "" {
		u.Repository = strings.TrimSuffix(registry.Text, "/") + "/" + name
		u.Naming = append(u.Naming, registry.Node)
	}
}

// registryFor follows most charts: a global registry overrides the default of an image that has one of its own.
func (t *Tree) registryFor(u *Use, s scope, stems []string, name string) (_ Field, ambiguity string) {
	beside := func(in *yamltree.Node) (found Field) {
		for _, stem := range stems {
			if f := t.field(s, in, stem+"registry"); found.Node == nil {
				found = f
			}
		}
		return found
	}
	global := func(in *yamltree.Node) Field {
		for _, at := range []yamltree.Path{yamltree.Path{}.Below("global").Below("imageRegistry"), yamltree.Path{}.Below("global").Below("image").Below("registry")} {
			if n := in.At(at); n != nil && n.Kind == yamltree.String && n.Value != "" && !s.isInList() && !t.IsObject {
				return Field{at, n, n.Value}
			}
		}
		return Field{}
	}
	switch own, shared := beside(s.node), global(t.Root); {
	case own.Text != "" && shared.Text != "" && own.Text != shared.Text:
		return own, fmt.Sprintf("charts differ on whether %s or %s is its registry", own.Path, shared.Path)
	case own.Text != "" || hasHost(name):
		return own, ""
	case shared.Text != "" || own.Node != nil:
		return shared, ""
	}
	u.MayHaveDefaultRegistry = !s.isInList()
	t.WantsDefaults = t.WantsDefaults || u.MayHaveDefaultRegistry
	if byDefault := beside(s.defaults); byDefault.Text != "" {
		return byDefault, ""
	}
	if shared := global(t.Defaults); shared.Text != "" {
		return shared, ""
	}
	if own := t.field(s, s.node, "defaultregistry"); own.Text != "" {
		return own, ""
	}
	return t.field(s, s.defaults, "defaultregistry"), ""
}

const rootAlias = "chart-image"

// nameAlias follows Flux v1, which sees a key named image at the top of the inline values or one level down.
func (t *Tree) nameAlias(u *Use, s scope, repository Field) {
	if s.isContainer() {
		u.alias = s.node.Text("name")
		u.isAutomatable = t.IsObject
		return
	}
	holder := s.path
	if isImageKey(s.key(0)) {
		holder = holder[:len(holder)-1]
	}
	u.alias = rootAlias
	if len(holder) > 0 {
		u.alias = cmp.Or(holder[len(holder)-1].Key, t.Root.At(holder).Text("name"))
	}
	// A sidecarImage is not the image that the alias stands for.
	if rest := u.Tag.Path[len(holder):]; fold(rest[0].Key) != "tag" && !strings.HasPrefix(fold(rest[0].Key), "image") && fold(rest[0].Key) != "repository" {
		u.alias = rest[0].Key
		return
	}
	u.isAutomatable = !t.IsObject && len(holder) <= 1 && len(repository.Path) > len(holder) && repository.Path[len(holder)].Key == "image" &&
		t.Inline.At(repository.Path) != nil && t.Inline.At(u.Tag.Path) != nil
}
