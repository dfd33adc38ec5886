package catalog

import (
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/source"
)

// Names returns the charts to look for in a source: the charts that are needed now, and the charts of the previous
// scan, whose first-seen times would otherwise be lost.
func Names(previous *pawlv1.Catalogs, needed []string) []string {
	return lists.Set(append(lists.Map(previous.GetCatalogs(), (*pawlv1.Catalog).GetName), needed...))
}

// Merge completes a fresh listing with first-seen times, and with a catalog for every name. A chart that the source no
// longer lists keeps the versions that it had.
func Merge(listing, previous *pawlv1.Catalogs, names []string, now time.Time) {
	listing.Catalogs = lists.Map(names, func(name string) *pawlv1.Catalog {
		return mergeCatalog(name, source.Catalog(listing, name), source.Catalog(previous, name), now)
	})
}

func mergeCatalog(name string, fresh, previous *pawlv1.Catalog, now time.Time) *pawlv1.Catalog {
	if len(fresh.GetVersions()) == 0 {
		return &pawlv1.Catalog{
			Name:           name,
			Versions:       lists.Map(previous.GetVersions(), proto.CloneOf),
			Missing:        true,
			InvalidEntries: fresh.GetInvalidEntries(),
		}
	}
	known := map[string]*pawlv1.Version{}
	for _, version := range previous.GetVersions() {
		known[version.GetVersion()] = version
	}
	for _, version := range fresh.GetVersions() {
		old := known[version.GetVersion()]
		// A listing of tags has no digests, so it cannot show that a tag was replaced.
		isReplaced := version.GetDigest() != "" && version.GetDigest() != old.GetDigest()
		if old == nil || isReplaced {
			version.FirstSeen = timestamppb.New(now)
			version.PredatesFirstScan = previous == nil
			continue
		}
		version.FirstSeen = old.GetFirstSeen()
		version.PredatesFirstScan = old.GetPredatesFirstScan()
		version.Inspected = old.GetInspected()
		version.Contents = old.GetContents()
		version.LastDigest = old.GetLastDigest()
		// Publishers rewrite the dates when they index again, so the first date that was seen stays.
		if old.GetCreated() != nil {
			version.Created = old.GetCreated()
		}
	}
	return fresh
}
