package images

import (
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// scope is a map in a tree, with the chart's defaults for that map.
type scope struct {
	path           yamltree.Path
	node, defaults *yamltree.Node
}

func (t *Tree) scopeAt(at yamltree.Path) scope {
	s := scope{path: at, node: t.Root.At(at)}
	if !s.isInList() {
		s.defaults = t.defaults.At(at)
	}
	return s
}

// scopeOf returns the scope that a field is in.
func (t *Tree) scopeOf(f Field) scope { return t.scopeAt(f.Path[:len(f.Path)-1]) }

// isInList reports whether the map is inside a list. No default applies there, because a list replaces the chart's.
func (s scope) isInList() bool {
	return slices.ContainsFunc(s.path, func(step yamltree.Step) bool { return step.Index >= 0 })
}

// key returns the map's own key if up is 0, its parent's if up is 1, and so on. An item of a list has the key "".
func (s scope) key(up int) string {
	if i := len(s.path) - 1 - up; i >= 0 {
		return s.path[i].Key
	}
	return ""
}

// describesImage reports whether the map describes an image, going by its key or its parent's.
func (s scope) describesImage() bool { return isImageKey(s.key(0)) || foldKey(s.key(1)) == "images" }

// isContainer reports whether the map is an item of a list such as containers or initContainers.
func (s scope) isContainer() bool {
	return s.key(0) == "" && strings.HasSuffix(foldKey(s.key(1)), "containers")
}

func lastKey(at yamltree.Path) string { return scope{path: at}.key(0) }

// foldKey makes imageTag, image_tag and image-tag the same key.
func foldKey(key string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' {
			return -1
		}
		return r
	}, strings.ToLower(key))
}

// pictureStems start the keys that name a picture rather than a container image, such as backgroundImage.
var pictureStems = []string{"background", "banner", "cover", "logo", "icon", "avatar", "profile", "preview"}

func isImageKey(key string) bool {
	stem, isImage := strings.CutSuffix(foldKey(key), "image")
	return isImage && !slices.Contains(pictureStems, stem)
}

func isScalar(n *yamltree.Node) bool {
	return n != nil && (n.Kind == yamltree.String || n.Kind == yamltree.Number)
}

// field returns the scalar that a map has under a folded key, or the zero Field. at is the map's path.
func (t *Tree) field(at yamltree.Path, in *yamltree.Node, folded string) Field {
	for _, key := range in.Keys() {
		if n := in.Fields[key]; isScalar(n) && foldKey(key) == folded {
			return Field{at.Below(key), n, t.AsWritten(n)}
		}
	}
	return Field{}
}
