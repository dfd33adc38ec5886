package origin

import (
	"crypto/rand"
	"regexp"
	"strconv"
	"strings"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// A marker is markerPrefix, a file's ID, "_", the number of a site in that file, and "_".

// markerBase is the base of the two numbers in a marker.
const markerBase = 36

var (
	// markerPrefix is random, so that no file can contain a marker. It needs no escaping in YAML, JSON, a variable's
	// value or an image's tag.
	markerPrefix = "_p" + rand.Text()[:7] + "_"
	anyMarker    = regexp.MustCompile(markerPrefix + `[0-9a-z]+_[0-9a-z]+_`)
)

func formatMarker(fileID uint64, siteNumber int) string {
	file := strconv.FormatUint(fileID, markerBase)
	site := strconv.FormatInt(int64(siteNumber), markerBase)
	return markerPrefix + file + "_" + site + "_"
}

// registerSite gives a site of the file its marker, and returns the site.
func (f *File) registerSite(site *Site) *Site {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	site.marker = formatMarker(f.ID, len(f.sites))
	f.sites = append(f.sites, site)
	return site
}

// HasMarker reports whether text contains a marker.
func HasMarker(text string) bool { return strings.Contains(text, markerPrefix) }

// Unmarked returns text without its markers.
func Unmarked(text string) string { return anyMarker.ReplaceAllString(text, "") }

// Markers returns the markers in text, without the text between them.
func Markers(text string) string { return strings.Join(anyMarker.FindAllString(text, -1), "") }

// lastSiteMarkers matches the marker of a site and any flags, at the end of a text.
var lastSiteMarkers = regexp.MustCompile(markerPrefix + `[1-9a-z][0-9a-z]*_[0-9a-z]+_(` + markerPrefix + `0_[0-9]_)*$`)

// LastSiteMarkers returns the marker at the end of a marked text, with any flags after it. There may be none.
func LastSiteMarkers(marked string) string { return lastSiteMarkers.FindString(marked) }

// Flag is a fact about a value. It is written as a marker that names no site, so it travels with the value through a
// traced build.
type Flag int

const (
	// FromSecret means that part of the value came from a Secret, and has been or must be replaced by a stand-in.
	FromSecret Flag = iota
	// Unknown means that part of the value is not in git.
	Unknown
	// MayBeOverridden means that an input which is not in git may override the value.
	MayBeOverridden
	// ParsedAgain means that a template has written the value into YAML, which may have lost the value's quotes.
	ParsedAgain
	// SetInCluster means that the text before it is on a cluster's Secret that git does not apply.
	SetInCluster
	// placeholder means nothing. Its marker is used where a marker is required and no site exists.
	placeholder
)

// flagFileID is the file ID in the marker of a flag. No registered file has that ID.
const flagFileID = 0

// Marker returns the text that sets the flag when it is appended to a node's Marked text.
func (f Flag) Marker() string { return formatMarker(flagFileID, int(f)) }

// IsSetOn reports whether a node has the flag.
func (f Flag) IsSetOn(node *yamltree.Node) bool {
	return node != nil && strings.Contains(node.Marked, f.Marker())
}

// Piece is a part of a marked text, with the site whose marker follows that part.
type Piece struct {
	// Text is empty if the marker directly follows another marker, as when a field's whole value is a variable.
	Text string
	// Site is nil if Text is followed by a flag or by no marker.
	Site *Site
}

// Pieces splits marked text at its markers.
func (c *Cache) Pieces(marked string) []Piece {
	var pieces []Piece
	for marked != "" {
		text, rest, _ := strings.Cut(marked, markerPrefix)
		fileID, rest, _ := strings.Cut(rest, "_")
		siteNumber, rest, _ := strings.Cut(rest, "_")
		pieces = append(pieces, Piece{Text: text, Site: c.lookUpSite(fileID, siteNumber)})
		marked = rest
	}
	return pieces
}

// lookUpSite returns the site that the two numbers of a marker name, or nil.
func (c *Cache) lookUpSite(fileID, siteNumber string) *Site {
	id, _ := strconv.ParseUint(fileID, markerBase, 64)
	index, err := strconv.ParseUint(siteNumber, markerBase, 32)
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

var (
	// versionLike matches a value that may be a version, a range, a digest or a variable.
	versionLike = regexp.MustCompile(`\d\.[\dx*]|\$\{|^sha\d+:|^\*$`)
	// pinKey matches the keys whose values need a marker whatever they look like: images, tags, and the kind, which
	// shows where an object is defined.
	pinKey = regexp.MustCompile(`^kind$|([Ii]mage|[Tt]ag)$`)
)

// KeepPinMarkers removes the markers that cannot lead to a pin from a traced text. It is the fallback for a traced
// build that fails with all its markers. Flags are kept.
func (c *Cache) KeepPinMarkers(traced string) string {
	return anyMarker.ReplaceAllStringFunc(traced, func(marker string) string {
		site := c.Pieces(marker)[0].Site
		if site == nil || site.mayLeadToPin() {
			return marker
		}
		return ""
	})
}

func (s *Site) mayLeadToPin() bool {
	if versionLike.MatchString(s.Value) {
		return true
	}
	return s.key != nil && pinKey.MatchString(s.key.Value)
}
