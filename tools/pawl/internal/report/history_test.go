package report

import (
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

func TestHistoryMarksAnUnverifiedCommitAndNamesItsReleases(t *testing.T) {
	commit := &pawlv1.Commit{
		Preflight: pawlv1.Preflight_PREFLIGHT_UNVERIFIED,
		Reaches:   []*pawlv1.Reach{{Releases: []*pawlv1.ReleaseRef{{Namespace: "web", Name: "shop"}}}},
	}
	row := NewEvent(&pawlv1.Event{Commits: []*pawlv1.Commit{commit}}).historyRows()[0]
	if row.reason != "unverified" || row.style != ui.Yellow || compactList(row.releases) != "web/shop" {
		t.Errorf("got %+v", row)
	}
}
