package decide

import (
	"cmp"
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/source"
)

type shelfKey struct {
	sourceID, chart string
	isImage         bool
}

// shelf is a catalog made ready for choosing from. All the pins that use it share it.
type shelf struct {
	catalog *pawlv1.Catalog
	hash    [sha256.Size]byte
	isTags  bool
	// versions is newest first.
	versions []*published
	byText   map[string]*published
	// newer is by the current version's text.
	newer map[string][]*published
}

type published struct {
	*pawlv1.Version
	// number is nil for an image's tag that is no version.
	number *semver.Version
	// text is an image's tag. For a chart it has "+" where a tag has "_".
	text string
	// inRange is by the range's text.
	inRange map[string]bool
}

func (j *judge) shelf(release *pawlv1.Release) *shelf {
	from := release.GetSource()
	key := shelfKey{from.GetId(), source.CatalogName(from, release.GetChart()), false}
	if known, seen := j.shelves[key]; seen {
		return known
	}
	var s *shelf
	if catalog := source.Catalog(j.Scans[key.sourceID].Catalogs, key.chart); catalog != nil {
		s = j.Last.shelves[key]
		if s == nil || s.catalog != catalog {
			s = newShelf(catalog, from.GetKind() == pawlv1.SourceKind_SOURCE_KIND_OCI)
		}
	}
	j.shelves[key] = s
	return s
}

// tagShelf has an image's tags. They have no order but a policy's, so versions stays empty.
func (j *judge) tagShelf(from *pawlv1.Source) *shelf {
	key := shelfKey{sourceID: from.GetId(), isImage: true}
	if catalog := source.Catalog(j.Scans[key.sourceID].Catalogs, ""); catalog != nil && j.shelves[key] == nil {
		j.shelves[key] = emptyShelf(catalog, true)
		for _, version := range catalog.GetVersions() {
			j.shelves[key].byText[version.GetVersion()] = &published{Version: version, text: version.GetVersion()}
		}
	}
	return j.shelves[key]
}

func emptyShelf(catalog *pawlv1.Catalog, isTags bool) *shelf {
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(catalog) // it came off the bus
	return &shelf{catalog: catalog, isTags: isTags, byText: map[string]*published{}, newer: map[string][]*published{}, hash: sha256.Sum256(encoded)}
}

func newShelf(catalog *pawlv1.Catalog, isTags bool) *shelf {
	s := emptyShelf(catalog, isTags)
	for _, version := range catalog.GetVersions() {
		if number, err := policy.ParseVersion(version.GetVersion()); err == nil {
			p := &published{Version: version, number: number, text: number.Original()}
			s.versions = append(s.versions, p)
			s.byText[p.text] = p
		}
	}
	slices.SortFunc(s.versions, func(a, b *published) int {
		return cmp.Or(b.number.Compare(a.number), cmp.Compare(parts(b.text), parts(a.text)), cmp.Compare(b.text, a.text))
	})
	return s
}

// parts counts the numbers in a version: 3 for 1.2.3-rc.1.
func parts(version string) int {
	if end := strings.IndexAny(version, "-+"); end >= 0 {
		version = version[:end]
	}
	return strings.Count(version, ".") + 1
}

// offers reports whether a version could stand where one of that many parts does. In
// a registry, 1.5 beside 1.5.2 is a moving alias, and 20270109 is a build.
func (s *shelf) offers(version *published, currentParts int) bool {
	return !s.isTags || parts(version.text) == currentParts
}

// newerThan puts first, of equal rank, one that has or lacks a "v" as the current one does.
func (s *shelf) newerThan(current *semver.Version, currentParts int) []*published {
	candidates, isKnown := s.newer[current.Original()]
	if isKnown {
		return candidates
	}
	for _, version := range s.versions {
		if !version.number.GreaterThan(current) {
			break
		}
		if s.offers(version, currentParts) {
			candidates = append(candidates, version)
		}
	}
	unlike := func(p *published) int {
		if strings.HasPrefix(p.text, "v") == strings.HasPrefix(current.Original(), "v") {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(candidates, func(a, b *published) int {
		return cmp.Or(b.number.Compare(a.number), cmp.Compare(unlike(a), unlike(b)))
	})
	s.newer[current.Original()] = candidates
	return candidates
}

// latest returns the newest stable version, or failing that the newest.
func (s *shelf) latest(currentParts int) *published {
	var newest *published
	for _, version := range s.versions {
		if !s.offers(version, currentParts) {
			continue
		}
		if version.number.Prerelease() == "" {
			return version
		}
		newest = cmp.Or(newest, version)
	}
	return newest
}

func (s *shelf) lists(version *semver.Version) bool {
	_, found := slices.BinarySearchFunc(s.versions, version, func(p *published, v *semver.Version) int { return v.Compare(p.number) })
	return found
}
