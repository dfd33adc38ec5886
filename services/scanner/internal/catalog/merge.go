// Package catalog keeps what is known of a source from one scan to the next.
package catalog

import (
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/source"
)

// Names returns the charts to look for: those needed now, and those known before,
// whose first-seen times would otherwise be lost.
func Names(previous *pawlv1.Catalogs, needed []string) []string {
	return lists.Set(append(lists.Map(previous.GetCatalogs(), (*pawlv1.Catalog).GetName), needed...))
}

// Merge completes a fresh listing with first-seen times, and with a catalog for every
// name. A chart that the source no longer lists keeps the versions that it had.
func Merge(listing, previous *pawlv1.Catalogs, names []string, now time.Time) {
	listing.Catalogs = lists.Map(names, func(name string) *pawlv1.Catalog {
		fresh := source.Catalog(listing, name)
		before := source.Catalog(previous, name)
		if len(fresh.GetVersions()) == 0 {
			kept := lists.Map(before.GetVersions(), proto.CloneOf)
			return &pawlv1.Catalog{Name: name, Versions: kept, Missing: true, InvalidEntries: fresh.GetInvalidEntries()}
		}
		known := map[string]*pawlv1.Version{}
		for _, version := range before.GetVersions() {
			known[version.GetVersion()] = version
		}
		for _, version := range fresh.GetVersions() {
			old := known[version.GetVersion()]
			// A listing of tags has no digests, so it cannot tell that one was replaced.
			if old != nil && (version.GetDigest() == "" || version.GetDigest() == old.GetDigest()) {
				version.FirstSeen = old.GetFirstSeen()
				version.PredatesFirstScan = old.GetPredatesFirstScan()
				version.Inspected = old.GetInspected()
				version.LastDigest = old.GetLastDigest()
				// Indexing again rewrites the dates.
				if old.GetCreated() != nil {
					version.Created = old.GetCreated()
				}
			} else {
				version.FirstSeen = timestamppb.New(now)
				version.PredatesFirstScan = before == nil
			}
		}
		return fresh
	})
}

// SetDigest records a tag's digest. One that has been replaced makes it a new version.
func SetDigest(version *pawlv1.Version, digest string, now time.Time) {
	if last := version.GetLastDigest(); last != "" && last != digest {
		version.FirstSeen = timestamppb.New(now)
		version.PredatesFirstScan = false
		version.Inspected = false
		version.Created = nil
	}
	version.Digest = digest
	version.LastDigest = digest
}
