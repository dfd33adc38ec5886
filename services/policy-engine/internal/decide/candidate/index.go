package candidate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/imagetag"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/source"
)

// Index is a catalog that is prepared for choosing from. All the pins that use the catalog share the index.
type Index struct {
	Catalog *pawlv1.Catalog
	// IsRegistry is true if the versions are a registry's tags.
	IsRegistry bool
	// spelling is how the registry's tags differ from those in Catalog. See AsValuesSpell.
	spelling spelling

	// versions has a chart's versions, newest first. It is empty for an image, whose tags only a policy can rank.
	versions []*Version          `fingerprint:"derived"`
	byText   map[string]*Version `fingerprint:"derived"`
	// newer remembers the results of newerThan, by the current version's text.
	newer map[string][]*Version `fingerprint:"derived"`
	// tagOrders remembers the results of rankTags.
	tagOrders map[tagOrderKey]*tagOrder `fingerprint:"derived"`
	// respelled remembers the results of respell.
	respelled map[spelling]*Index `fingerprint:"derived"`
}

func newChartIndex(catalog *pawlv1.Catalog, isRegistry bool) *Index {
	index := &Index{
		Catalog:    catalog,
		IsRegistry: isRegistry,
		byText:     map[string]*Version{},
		newer:      map[string][]*Version{},
	}
	for _, listed := range catalog.GetVersions() {
		if number, err := policy.ParseVersion(listed.GetVersion()); err == nil {
			version := &Version{Listed: listed, Number: number, Text: number.Original()}
			index.versions = append(index.versions, version)
			index.byText[version.Text] = version
		}
	}
	slices.SortFunc(index.versions, func(a, b *Version) int {
		if order := b.Number.Compare(a.Number); order != 0 {
			return order
		}
		return cmp.Or(
			cmp.Compare(countParts(b.Text), countParts(a.Text)),
			imagetag.CompareBuilds(b.Number.Metadata(), a.Number.Metadata()),
			cmp.Compare(b.Text, a.Text),
		)
	})
	return index
}

func newImageIndex(catalog *pawlv1.Catalog) *Index {
	index := &Index{
		Catalog:    catalog,
		IsRegistry: true,
		byText:     map[string]*Version{},
		tagOrders:  map[tagOrderKey]*tagOrder{},
	}
	for _, listed := range catalog.GetVersions() {
		index.byText[listed.GetVersion()] = &Version{Listed: listed, Text: listed.GetVersion()}
	}
	return index
}

// Find returns the version that is written exactly as text, or nil. The index may be nil.
func (x *Index) Find(text string) *Version {
	if x == nil {
		return nil
	}
	return x.byText[text]
}

// FindComplete returns a chart's version that has three numbers and the same rank as text, or nil.
func (x *Index) FindComplete(text string) *Version {
	for _, version := range x.versions {
		if countParts(version.Text) == fullParts && IsSameVersion(version.Text, text) {
			return version
		}
	}
	return nil
}

// IsEmpty reports whether no version is known. The index may be nil.
func (x *Index) IsEmpty() bool { return x == nil || len(x.byText) == 0 }

// canReplace reports whether a version could replace a version with that many numbers. In a registry, 1.5 beside
// 1.5.2 is a moving alias, and 20270109 is a build.
func (x *Index) canReplace(version *Version, currentParts int) bool {
	return !x.IsRegistry || countParts(version.Text) == currentParts
}

// newerThan returns a chart's newer versions, newest first. Among versions of equal rank, a version that has or lacks
// a "v" as the current version does comes first.
func (x *Index) newerThan(current *semver.Version) []*Version {
	currentText := current.Original()
	newer, isKnown := x.newer[currentText]
	if isKnown {
		return newer
	}
	for _, version := range x.versions {
		if !version.Number.GreaterThan(current) {
			break
		}
		if x.canReplace(version, countParts(currentText)) {
			newer = append(newer, version)
		}
	}
	spellingRank := func(version *Version) int {
		if strings.HasPrefix(version.Text, "v") == strings.HasPrefix(currentText, "v") {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(newer, func(a, b *Version) int {
		return cmp.Or(b.Number.Compare(a.Number), cmp.Compare(spellingRank(a), spellingRank(b)))
	})
	x.newer[currentText] = newer
	return newer
}

// latest returns a chart's newest stable version, or else its newest pre-release, or else nil.
func (x *Index) latest(currentParts int) *Version {
	var newest *Version
	for _, version := range x.versions {
		if !x.canReplace(version, currentParts) {
			continue
		}
		if version.Number.Prerelease() == "" {
			return version
		}
		newest = cmp.Or(newest, version)
	}
	return newest
}

// Indexes builds the indexes of one round, each only once.
type Indexes struct {
	built map[indexKey]*Index
	// previous has the indexes of the round before. An index is used again while its catalog is unchanged.
	previous map[indexKey]*Index
}

type indexKey struct {
	sourceID, catalogName string
	isImage               bool
}

// NewIndexes starts a round. The previous round's indexes may be nil.
func NewIndexes(previous *Indexes) *Indexes {
	indexes := &Indexes{built: map[indexKey]*Index{}}
	if previous != nil {
		indexes.previous = previous.built
	}
	return indexes
}

// Chart returns the index of a chart among the catalogs of its source, or nil if the chart has no catalog.
func (s *Indexes) Chart(from *pawlv1.Source, chart string, catalogs *pawlv1.Catalogs) *Index {
	key := indexKey{sourceID: from.GetId(), catalogName: source.CatalogName(from, chart)}
	if index, isBuilt := s.built[key]; isBuilt {
		return index
	}
	var index *Index
	isRegistry := from.GetKind() == pawlv1.SourceKind_SOURCE_KIND_OCI
	if catalog := source.Catalog(catalogs, key.catalogName); catalog != nil {
		index = s.reuse(key, catalog)
		if index == nil || index.IsRegistry != isRegistry {
			index = newChartIndex(catalog, isRegistry)
		}
	}
	s.built[key] = index
	return index
}

// Image returns the index of an image's tags, or nil if the image has no catalog.
func (s *Indexes) Image(from *pawlv1.Source, catalogs *pawlv1.Catalogs) *Index {
	key := indexKey{sourceID: from.GetId(), isImage: true}
	if catalog := source.Catalog(catalogs, ""); catalog != nil && s.built[key] == nil {
		s.built[key] = s.reuse(key, catalog)
		if s.built[key] == nil {
			s.built[key] = newImageIndex(catalog)
		}
	}
	return s.built[key]
}

// reuse returns the previous round's index if its catalog is equal, and otherwise nil. All the catalogs of a source are
// new messages when one of them changes.
func (s *Indexes) reuse(key indexKey, catalog *pawlv1.Catalog) *Index {
	index := s.previous[key]
	if index == nil || (index.Catalog != catalog && !proto.Equal(index.Catalog, catalog)) {
		return nil
	}
	index.Catalog = catalog // which makes the next comparison quick
	return index
}
