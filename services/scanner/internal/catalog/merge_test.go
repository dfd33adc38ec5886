package catalog_test

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog"
)

func day(n int) time.Time { return time.Date(2027, 1, n, 0, 0, 0, 0, time.UTC) }

// scan merges a listing, given as version and digest pairs, whose dates all read today.
func scan(previous *pawlv1.Catalogs, today int, pairs ...string) *pawlv1.Catalogs {
	fresh := &pawlv1.Catalog{Name: "shop"}
	for i := 0; i+1 < len(pairs); i += 2 {
		fresh.Versions = append(fresh.Versions, &pawlv1.Version{Version: pairs[i], Digest: pairs[i+1], Created: timestamppb.New(day(today))})
	}
	listing := &pawlv1.Catalogs{Catalogs: []*pawlv1.Catalog{fresh}, FetchedUrl: "https://charts.example"}
	catalog.Merge(listing, previous, catalog.Names(previous, []string{"shop"}), day(today))
	return listing
}

func TestFirstSeenOutlastsReindexingAndOutages(t *testing.T) {
	known := scan(scan(nil, 1, "1.0.0", "a", "1.0.1", "b"), 2, "1.0.0", "a", "1.0.1", "b", "1.1.0", "c")
	known = scan(known, 3)
	if !known.GetCatalogs()[0].GetMissing() || len(known.GetCatalogs()[0].GetVersions()) != 3 {
		t.Errorf("after an empty listing: %v", known)
	}
	disk := catalog.Disk{Dir: t.TempDir()}
	if err := disk.Save(known); err != nil {
		t.Fatal(err)
	}
	known = scan(disk.Load("https://charts.example"), 7, "1.0.0", "a", "1.0.1", "replaced", "1.1.0", "c")
	for i, want := range []int{1, 7, 2} {
		if got := known.GetCatalogs()[0].GetVersions()[i]; !got.GetFirstSeen().AsTime().Equal(day(want)) || got.GetPredatesFirstScan() != (want == 1) {
			t.Errorf("%v: want it first seen on day %d", got, want)
		}
	}
}

func TestThePublishersFirstDateStays(t *testing.T) {
	got := scan(scan(nil, 1, "1.0.0", "a"), 6, "1.0.0", "a").GetCatalogs()[0].GetVersions()[0]
	if !got.GetCreated().AsTime().Equal(day(1)) {
		t.Errorf("got %v", got)
	}
}
