package inventory

import (
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// shareEqualParts makes an inventory's releases, images and pins share their equal sources, locations and texts. Most
// of those repeat from cluster to cluster.
func shareEqualParts(inventory *pawlv1.Inventory) {
	s := sharer{
		texts:     map[string]string{},
		sources:   map[sourceKey]*pawlv1.Source{},
		locations: map[locationKey]*pawlv1.Location{},
	}
	for _, r := range inventory.GetReleases() {
		r.Source = s.source(r.GetSource())
		s.shareLocations(&r.Location, &r.Pin)
		s.shareTexts(&r.Namespace, &r.Name, &r.Chart, &r.Version, &r.Lineage, &r.HelmName, &r.TargetNamespace)
	}
	for _, image := range inventory.GetImages() {
		image.Source = s.source(image.GetSource())
		s.shareLocations(&image.Location, &image.Pin)
		s.shareTexts(&image.Namespace, &image.Name, &image.Path, &image.Field, &image.Repository, &image.Lineage)
		if image.GetUnresolved() != nil {
			s.shareTexts(&image.Unresolved.Message)
		}
	}
	for _, pin := range inventory.GetPins() {
		s.shareLocations(&pin.Location)
		if pin.GetVersion() != nil {
			s.shareLocations(&pin.Version.Location)
		}
		s.shareTexts(&pin.External, &pin.Unsafe)
	}
}

type sharer struct {
	texts     map[string]string
	sources   map[sourceKey]*pawlv1.Source
	locations map[locationKey]*pawlv1.Location
}

type sourceKey struct {
	kind                    pawlv1.SourceKind
	id, url, address, query string
}

type locationKey struct {
	file string
	line int32
}

func (s sharer) source(source *pawlv1.Source) *pawlv1.Source {
	if source == nil {
		return nil
	}
	key := sourceKey{source.GetKind(), source.GetId(), source.GetUrl(), source.GetAddress(), source.GetQuery()}
	if s.sources[key] == nil {
		s.sources[key] = source
	}
	return s.sources[key]
}

func (s sharer) shareLocations(fields ...**pawlv1.Location) {
	for _, field := range fields {
		if *field == nil {
			continue
		}
		key := locationKey{file: (*field).GetFile(), line: (*field).GetLine()}
		if s.locations[key] == nil {
			s.locations[key] = *field
		}
		*field = s.locations[key]
	}
}

func (s sharer) shareTexts(fields ...*string) {
	for _, field := range fields {
		if _, isKnown := s.texts[*field]; !isKnown {
			s.texts[*field] = *field
		}
		*field = s.texts[*field]
	}
}
