package propose_test

import (
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
)

// Only the first window and the first freeze are in use.
const scheduledPolicy = `
clusters: [{name: "*", timezone: Europe/Berlin}]
windows:
  weekend: {cron: "0 2 * * SAT", duration: 4h, margin: 15m}
  unused: {cron: "0 2 * * *", duration: 1h}
freezes:
  - {from: 2027-01-04, until: 2027-01-05, reason: Stocktaking}
  - {from: 2020-01-01, until: 2020-01-02}
waves: [{name: only, soak: 1h}]`

func TestLayout(t *testing.T) {
	f := decidetest.Shop("chart=~1.4", "window=weekend").PolicyFile(scheduledPolicy)
	result := f.Expect(t, "waiting 1.4.9", "Stocktaking")
	layout := result.Layout
	waits := result.Decisions[0].GetWaits()
	release := result.Decisions[0].GetReleases()[0]
	if len(layout.GetWindows()) != 1 || len(layout.GetFreezes()) != 1 || len(waits) != 2 {
		t.Fatalf("want one freeze and one window, and a wait for each\nlayout: %v\nwaits: %v", layout, waits)
	}

	t.Run("the release names its wave", func(t *testing.T) {
		if release.GetWave() != "only" {
			t.Errorf("wave = %q, want only", release.GetWave())
		}
	})
	t.Run("the first wait names the freeze", func(t *testing.T) {
		want := []string{layout.GetFreezes()[0].GetName()}
		if got := waits[0].GetNames(); !slices.Equal(got, want) {
			t.Errorf("names = %q, want %q", got, want)
		}
	})
	t.Run("the second wait names the window", func(t *testing.T) {
		want := &pawlv1.WindowLayout{
			Name:     waits[1].GetNames()[0],
			Cron:     "0 2 * * SAT",
			Duration: "4h",
			Margin:   "15m",
			Zone:     "Europe/Berlin",
			Clusters: []string{release.GetCluster()},
		}
		if got := layout.GetWindows()[0]; !proto.Equal(got, want) {
			t.Errorf("window = %v, want %v", got, want)
		}
	})
	t.Run("the clock does not change the layout", func(t *testing.T) {
		f.Now = f.Now.Add(time.Hour)
		if later := f.Plan().Layout; !proto.Equal(later, layout) {
			t.Errorf("layout an hour later = %v, want %v", later, layout)
		}
	})
}
