package images

import (
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// scope is a map, with the chart's defaults for it.
type scope struct {
	path           yamltree.Path
	node, defaults *yamltree.Node
}

func (t *Tree) scopeAt(path yamltree.Path) scope {
	s := scope{path: path, node: t.Root.At(path)}
	if !s.isInList() {
		s.defaults = t.Defaults.At(path)
	}
	return s
}

// isInList is true where no default can reach, as a list replaces the chart's.
func (s scope) isInList() bool {
	return slices.ContainsFunc(s.path, func(step yamltree.Step) bool { return step.Index >= 0 })
}

// key returns the nearest key that is up steps above the map.
func (s scope) key(up int) string {
	if i := len(s.path) - 1 - up; i >= 0 {
		return s.path[i].Key
	}
	return ""
}

// isImages reports whether the map is one that describes an image, by its name or its parent's.
func (s scope) isImages() bool { return isImageKey(s.key(0)) || fold(s.key(1)) == "images" }

func (s scope) isContainer() bool {
	return s.key(0) == "" && strings.HasSuffix(fold(s.key(1)), "containers")
}

// fold makes imageTag, image_tag and image-tag one key.
func fold(key string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' {
			return -1
		}
		return r
	}, strings.ToLower(key))
}

var pictures = []string{"background", "banner", "cover", "logo", "icon", "avatar", "profile", "preview"}

func isImageKey(key string) bool {
	stem, isImage := strings.CutSuffix(fold(key), "image")
	return isImage && !slices.Contains(pictures, stem)
}

func isScalar(n *yamltree.Node) bool {
	return n != nil && (n.Kind == yamltree.String || n.Kind == yamltree.Number)
}

// field returns a scalar of the map by its folded key.
func (t *Tree) field(s scope, in *yamltree.Node, folded string) Field {
	for _, key := range in.Keys() {
		if n := in.Fields[key]; isScalar(n) && fold(key) == folded {
			return Field{s.path.Below(key), n, t.Spell(n)}
		}
	}
	return Field{}
}
