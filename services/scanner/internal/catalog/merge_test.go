package catalog_test

import (
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog"
)

func day(n int) time.Time { return time.Date(2027, 1, n, 0, 0, 0, 0, time.UTC) }

// scan merges a listing into the previous catalogs. The listing is given as pairs of a version and its digest, and it
// dates every version to the day of the scan.
func scan(previous *pawlv1.Catalogs, today int, pairs ...string) *pawlv1.Catalogs {
	fresh := &pawlv1.Catalog{Name: "shop"}
	for pair := range slices.Chunk(pairs, 2) {
		version := &pawlv1.Version{Version: pair[0], Digest: pair[1], Created: timestamppb.New(day(today))}
		fresh.Versions = append(fresh.Versions, version)
	}
	listing := &pawlv1.Catalogs{Catalogs: []*pawlv1.Catalog{fresh}, FetchedUrl: "https://charts.example"}
	catalog.Merge(listing, previous, catalog.Names(previous, []string{"shop"}), day(today))
	return listing
}

func TestFirstSeenOutlastsReindexingAndOutages(t *testing.T) {
	known := scan(nil, 1, "1.0.0", "a", "1.0.1", "b")
	known = scan(known, 2, "1.0.0", "a", "1.0.1", "b", "1.1.0", "c")
	known = scan(known, 3)
	if !known.GetCatalogs()[0].GetMissing() || len(known.GetCatalogs()[0].GetVersions()) != 3 {
		t.Errorf("after an empty listing: %v", known)
	}
	disk := catalog.Disk{Dir: t.TempDir()}
	if err := disk.Save(known); err != nil {
		t.Fatal(err)
	}
	known = scan(disk.Load("https://charts.example"), 7, "1.0.0", "a", "1.0.1", "replaced", "1.1.0", "c")
	for i, wantDay := range []int{1, 7, 2} {
		got := known.GetCatalogs()[0].GetVersions()[i]
		if !got.GetFirstSeen().AsTime().Equal(day(wantDay)) || got.GetPredatesFirstScan() != (wantDay == 1) {
			t.Errorf("%v: want it first seen on day %d", got, wantDay)
		}
	}
}

func TestThePublishersFirstDateStays(t *testing.T) {
	known := scan(nil, 1, "1.0.0", "a")
	known = scan(known, 6, "1.0.0", "a")
	if got := known.GetCatalogs()[0].GetVersions()[0]; !got.GetCreated().AsTime().Equal(day(1)) {
		t.Errorf("got %v", got)
	}
}
