package decide_test

import (
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/propose"
)

func TestTheLayoutNamesWhatPinsWaitForAndIgnoresTheClock(t *testing.T) {
	f := aged(9, 9, "window=weekend")
	f.Inventory.PolicyFile = []byte(`
clusters: [{name: "*", timezone: Europe/Berlin}]
windows: {weekend: {cron: "0 2 * * SAT", duration: 4h, margin: 15m}, unused: {cron: "0 2 * * *", duration: 1h}}
freezes: [{from: 2027-01-04, until: 2027-01-05, reason: Stocktaking}, {from: 2020-01-01, until: 2020-01-02}]
waves: [{name: only, soak: 1h}]`)
	result := f.expect(t, "waiting 1.4.9", "Stocktaking")
	layout := result.Layout
	d := result.Decisions[0]
	if len(layout.GetWindows()) != 1 || len(layout.GetFreezes()) != 1 || len(d.GetWaits()) != 2 ||
		d.GetReleases()[0].GetWave() != "only" {
		t.Fatalf("layout: %v\ndecision: %v", layout, d)
	}
	window := layout.GetWindows()[0]
	want := &pawlv1.WindowLayout{
		Name: d.GetWaits()[1].GetNames()[0],
		Cron: "0 2 * * SAT", Duration: "4h", Margin: "15m", Zone: "Europe/Berlin",
		Clusters: []string{d.GetReleases()[0].GetCluster()},
	}
	if !proto.Equal(window, want) ||
		!slices.Equal(d.GetWaits()[0].GetNames(), []string{layout.GetFreezes()[0].GetName()}) {
		t.Errorf("layout: %v\nwaits: %v", layout, d.GetWaits())
	}
	f.Now = f.Now.Add(time.Hour)
	if later := propose.Plan(f.Inputs).Layout; !proto.Equal(layout, later) {
		t.Errorf("an hour later it is %v", later)
	}
}
