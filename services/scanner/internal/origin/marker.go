package origin

import (
	"crypto/rand"
	"regexp"
	"slices"
	"strconv"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// opening starts every marker. It is random so that no file can hold one, and needs no
// escape in YAML, JSON, a variable's value or an image's tag.
var opening = "_p" + rand.Text()[:7] + "_"

func marker(file uint64, site int) string {
	return opening + strconv.FormatUint(file, 36) + "_" + strconv.FormatInt(int64(site), 36) + "_"
}

func (f *File) newSite(site *Site) *Site {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	site.marker, f.sites = marker(f.ID, len(f.sites)), append(f.sites, site)
	return site
}

// Flag is a fact about a text that travels with its markers.
type Flag int

// The flags.
const (
	// FromSecret says that a stand-in has taken the place of some of it.
	FromSecret Flag = iota
	// Unknown says that some of it is not in git.
	Unknown
	// Doubtful says that something which is not in git may override it.
	Doubtful

	noFlag = iota
)

// Marker returns the text to add to a node's Marked.
func (f Flag) Marker() string { return marker(0, int(f)) }

// On reports whether a node has the flag.
func (f Flag) On(n *yamltree.Node) bool { return n != nil && strings.Contains(n.Marked, f.Marker()) }

// Piece is some text and the site whose marker follows it.
type Piece struct {
	// Text is empty where one marker follows another: a variable's, then that of the field that uses it.
	Text string
	// Site is nil for text at the end, and before a flag.
	Site *Site
}

// Pieces splits marked text at its markers.
func (c *Cache) Pieces(marked string) []Piece {
	var pieces []Piece
	for marked != "" {
		var piece Piece
		var file, site string
		piece.Text, marked, _ = strings.Cut(marked, opening)
		file, marked, _ = strings.Cut(marked, "_")
		site, marked, _ = strings.Cut(marked, "_")
		piece.Site = c.site(file, site)
		pieces = append(pieces, piece)
	}
	return pieces
}

func (c *Cache) site(fileID, number string) *Site {
	id, _ := strconv.ParseUint(fileID, 36, 64)
	index, err := strconv.ParseUint(number, 36, 32)
	c.mutex.RLock()
	file := c.byID[id]
	c.mutex.RUnlock()
	if file == nil || err != nil {
		return nil
	}
	file.mutex.RLock()
	defer file.mutex.RUnlock()
	if int(index) >= len(file.sites) {
		return nil
	}
	return file.sites[index]
}

// HasMarker reports whether there is a marker in text.
func HasMarker(text string) bool { return strings.Contains(text, opening) }

var anyMarker = regexp.MustCompile(opening + `[0-9a-z]+_[0-9a-z]+_`)

// Unmarked returns text without its markers.
func Unmarked(text string) string { return anyMarker.ReplaceAllString(text, "") }

// Markers returns just the markers in text.
func Markers(text string) string { return strings.Join(anyMarker.FindAllString(text, -1), "") }

var (
	mayFixVersion = regexp.MustCompile(`\d\.[\dx*]|\$\{|^sha\d+:|^\*$`)
	tellingKey    = regexp.MustCompile(`^kind$|([Ii]mage|[Tt]ag)$`)
)

// Narrow keeps only the markers that may lead to a pin, for a build that the others have upset.
func (c *Cache) Narrow(traced string) string {
	return anyMarker.ReplaceAllStringFunc(traced, func(found string) string {
		if site := c.Pieces(found)[0].Site; site == nil || mayFixVersion.MatchString(site.Value) || site.key != nil && tellingKey.MatchString(site.key.Value) {
			return found
		}
		return ""
	})
}

// Written returns the site that stands where a node does, which for a variable is its use.
// For a map or a list it is the first of its leaves. It is nil if that is not known.
func (c *Cache) Written(n *yamltree.Node) *Site {
	var first *Site
	for _, leaf := range n.Leaves() {
		for _, piece := range slices.Backward(c.Pieces(leaf.Marked)) {
			if site := piece.Site; site != nil {
				if first == nil || site.File() == first.File() && site.Location().GetLine() < first.Location().GetLine() {
					first = site
				}
				break
			}
		}
	}
	return first
}

// Locate returns where the first of the nodes with a known place was written, or nil.
func (c *Cache) Locate(nodes ...*yamltree.Node) *pawlv1.Location {
	for _, n := range nodes {
		if site := c.Written(n); site != nil {
			return site.Location()
		}
	}
	return nil
}

// Origin returns the site that supplied a leaf: a variable's value if that is all of
// it, and otherwise the field itself. It is nil if that is not known.
func (c *Cache) Origin(leaf *yamltree.Node) *Site {
	pieces := c.Pieces(leaf.Marked)
	if len(pieces) > 0 && pieces[0].Site != nil && pieces[0].Text == pieces[0].Site.Value &&
		!slices.ContainsFunc(pieces[1:], func(p Piece) bool { return p.Text != "" }) {
		return pieces[0].Site
	}
	return c.Written(leaf)
}

// Sources returns the paths of the files that supplied anything in a node, in no order.
func (c *Cache) Sources(n *yamltree.Node) []string {
	var paths []string
	n.Any(func(leaf *yamltree.Node) bool {
		for _, piece := range c.Pieces(leaf.Marked) {
			if piece.Site != nil && !slices.Contains(paths, piece.Site.File().Path) {
				paths = append(paths, piece.Site.File().Path)
			}
		}
		return false
	})
	return paths
}

// LineIn returns where a line of a text stands in its file, or nil.
func (c *Cache) LineIn(text *yamltree.Node, line int) *pawlv1.Location {
	site := c.Written(text)
	if site == nil {
		return nil
	}
	at := site.Location()
	switch {
	case site.node == nil && site.layer.holder == nil:
		at.Line += int32(line) - 1
	case (&layer{holder: site}).isVerbatim():
		at.Line += int32(line)
	}
	return at
}
