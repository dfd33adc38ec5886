package origin

import (
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// WrittenAt returns the site where a node's own field is written, or nil if that is not known. If the value came from a
// variable, this is where the variable is used, not where it is set. For a map or a list it is the site of the
// topmost leaf, among the leaves in the same file as the first leaf.
func (c *Cache) WrittenAt(node *yamltree.Node) *Site {
	var topmost *Site
	for _, leaf := range node.Leaves() {
		site := c.lastSite(leaf.Marked)
		if site == nil {
			continue
		}
		if topmost == nil || site.isAbove(topmost) {
			topmost = site
		}
	}
	return topmost
}

// lastSite returns the last site that a marked text names, or nil.
func (c *Cache) lastSite(marked string) *Site {
	for _, piece := range slices.Backward(c.Pieces(marked)) {
		if piece.Site != nil {
			return piece.Site
		}
	}
	return nil
}

// isAbove reports whether the site is on an earlier line of the same file as other.
func (s *Site) isAbove(other *Site) bool {
	return s.File() == other.File() && s.Location().GetLine() < other.Location().GetLine()
}

// Locate returns where the first node that has a known site is written, or nil. Nodes may be nil.
func (c *Cache) Locate(nodes ...*yamltree.Node) *pawlv1.Location {
	for _, node := range nodes {
		if site := c.WrittenAt(node); site != nil {
			return site.Location()
		}
	}
	return nil
}

// Origin returns the site that supplied a leaf's value, or nil if that is not known. If the whole value came from one
// variable, this is where the variable is set. Otherwise it is where the field is written.
func (c *Cache) Origin(leaf *yamltree.Node) *Site {
	pieces := c.Pieces(leaf.Marked)
	if len(pieces) == 0 {
		return c.WrittenAt(leaf)
	}
	first := pieces[0]
	startsWithWholeSite := first.Site != nil && first.Text == first.Site.Value
	hasMoreText := slices.ContainsFunc(pieces[1:], func(piece Piece) bool { return piece.Text != "" })
	if startsWithWholeSite && !hasMoreText {
		return first.Site
	}
	return c.WrittenAt(leaf)
}

// KeySite returns the site where a leaf's own field is written, even if a variable gives it its value. It returns nil
// if that is not known.
func (c *Cache) KeySite(leaf *yamltree.Node) *Site { return c.lastSite(leaf.Marked) }

// SourceFiles returns the paths of the files that supplied any part of a node, in no particular order.
func (c *Cache) SourceFiles(node *yamltree.Node) []string {
	var paths []string
	// Any visits every leaf if nothing matches. Unlike Leaves, it does not sort keys.
	node.Any(func(leaf *yamltree.Node) bool {
		for _, piece := range c.Pieces(leaf.Marked) {
			if piece.Site != nil && !slices.Contains(paths, piece.Site.File().Path) {
				paths = append(paths, piece.Site.File().Path)
			}
		}
		return false
	})
	return paths
}

// LineIn converts a line number within a string node to a location in the string's file. If the string's lines are
// not the file's lines, it returns where the string starts. It returns nil if the string's site is not known.
func (c *Cache) LineIn(text *yamltree.Node, line int) *pawlv1.Location {
	site := c.WrittenAt(text)
	if site == nil {
		return nil
	}
	at := site.Location()
	isPlainFileText := site.node == nil && site.layer.parent == nil
	switch {
	case isPlainFileText:
		at.Line += int32(line) - 1
	case site.isVerbatimBlock():
		// The text starts on the line after the "|".
		at.Line += int32(line)
	}
	return at
}
