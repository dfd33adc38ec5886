package candidate

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/imagetag"
)

// spelling is what a chart's template does to the tag in the values.
type spelling int

const (
	asWritten spelling = iota
	templateAddsV
	templateDropsV
)

// spellingFor returns the only spelling besides asWritten that a tag in the values can have.
func spellingFor(written string) spelling {
	switch {
	case startsWithDigit(written):
		return templateAddsV
	case strings.HasPrefix(written, "v") && startsWithDigit(written[1:]):
		return templateDropsV
	}
	return asWritten
}

func startsWithDigit(text string) bool { return text != "" && text[0] >= '0' && text[0] <= '9' }

// publish returns the registry's tag for a tag in the values.
func (s spelling) publish(written string) string {
	switch s {
	case templateAddsV:
		return "v" + written
	case templateDropsV:
		return strings.TrimPrefix(written, "v")
	default:
		return written
	}
}

// Published returns the registry's tag for a tag of the index. The index may be nil.
func (x *Index) Published(tag string) string {
	if x == nil {
		return tag
	}
	return x.spelling.publish(tag)
}

// Published returns the version exactly as its source lists it.
func (v *Version) Published() string { return v.spelling.publish(v.Listed.GetVersion()) }

// AsValuesSpell returns an image's index with the tags as a release's values write them. The index may be nil.
//
// If the values hold 1.0.0, and the registry has v1.0.0 instead, the chart's template must be adding the "v". The
// result then has 1.0.1 for v1.0.1, so that git's history and a cluster's reports need no translation. The same goes
// for a template that drops a "v".
//
// A registry may have deleted the current tag. If isVerified says that preflight will check the render, it is then
// enough that the registry has no tag of the current tag's shape.
func (x *Index) AsValuesSpell(current string, isVerified bool) *Index {
	other := spellingFor(current)
	if x == nil || other == asWritten || x.Find(current) != nil {
		return x
	}
	published := other.publish(current)
	if x.Find(published) != nil || (isVerified && !x.hasShapeOf(current) && x.hasShapeOf(published)) {
		return x.respell(other)
	}
	return x
}

func (x *Index) hasShapeOf(tag string) bool {
	wanted := imagetag.Parse(tag)
	return wanted != nil && slices.ContainsFunc(x.Catalog.GetVersions(), func(listed *pawlv1.Version) bool {
		if spellingFor(listed.GetVersion()) != spellingFor(tag) {
			return false
		}
		version := imagetag.Parse(listed.GetVersion())
		return version != nil && version.Parts() == wanted.Parts() && version.SameVariant(wanted)
	})
}

// respell returns an index of the tags that a template with some spelling can produce.
func (x *Index) respell(s spelling) *Index {
	if known := x.respelled[s]; known != nil {
		return known
	}
	catalog := &pawlv1.Catalog{Missing: x.Catalog.GetMissing()}
	for _, listed := range x.Catalog.GetVersions() {
		written := spellingFor(listed.GetVersion()).publish(listed.GetVersion())
		if spellingFor(written) == s {
			version := proto.CloneOf(listed)
			version.Version = written
			catalog.Versions = append(catalog.Versions, version)
		}
	}
	index := newImageIndex(catalog)
	index.spelling = s
	for _, version := range index.byText {
		version.spelling = s
	}
	if x.respelled == nil {
		x.respelled = map[spelling]*Index{}
	}
	x.respelled[s] = index
	return index
}
