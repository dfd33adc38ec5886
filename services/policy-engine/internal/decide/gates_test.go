package decide_test

import (
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/propose"
)

var monday = time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)

func daysAgo(n int) *timestamppb.Timestamp { return timestamppb.New(monday.AddDate(0, 0, -n)) }

// aged has 1.4.8 and 1.4.9, first seen that many days ago. Their publisher says that both are new.
func aged(older, newer int, annotations ...string) *fixture {
	f := newFixture(index, "1.4.2").
		feed("prod", "shop", append(annotations, "chart=*")...).
		publish("shop", "1.4.8 1.4.9")
	for i, days := range []int{older, newer} {
		f.version(i).FirstSeen = daysAgo(days)
		f.version(i).Created = daysAgo(0)
	}
	f.Now = monday
	return f
}

func (f *fixture) version(i int) *pawlv1.Version {
	return f.Scans["s"].Catalogs.GetCatalogs()[0].GetVersions()[i]
}

func TestMinimumAge(t *testing.T) {
	aged(9, 5, "min-age=3d").expect(t, "update 1.4.9", "the newest that policy * allows")
	aged(3, 1, "min-age=3d").expect(t, "update 1.4.8", "1.4.9 waits for the minimum age of 3d")
	aged(2, 1, "min-age=3d").expect(t, "waiting 1.4.8", "until Tue 2027-01-05 12:00 UTC")
	aged(3, 1, "min-age=1d").
		feed("staging", "shop", "chart=*", "min-age=2d").
		expect(t, "update 1.4.8", "minimum age of 2d")
	// Both will be old enough when the window opens.
	aged(2, 1, "min-age=3d", "window=0 2 * * SAT for 4h").expect(t, "waiting 1.4.9", "and for the window")

	f := aged(0, 0, "min-age=3d")
	f.version(0).PredatesFirstScan = true
	f.version(0).Created = daysAgo(30)
	f.version(1).Created = daysAgo(30)
	f.expect(t, "update 1.4.8", "1.4.9 waits")
}

func TestAWindowForLargeStepsDelaysNoSmallOne(t *testing.T) {
	f := shop("chart=*").rules("{match: {update: major}, window: 0 2 * * SAT for 4h}")
	f.Now = monday
	f.expect(t, "update 1.5.0", "2.0.0 waits for the window")
}

func TestADecisionIsKeptOnlyUntilAGateChanges(t *testing.T) {
	f := aged(9, 9, "window=0 13 * * * for 1h")
	f.Cache = decide.NewCache()
	for _, c := range []struct {
		after, lasts time.Duration
		want         string
	}{
		{0, time.Hour, "waiting 1.4.9"},
		{time.Hour, 2 * time.Hour, "update 1.4.9"},
		{2 * time.Hour, 25 * time.Hour, "waiting 1.4.9"},
	} {
		f.Now = monday.Add(c.after)
		result := f.expect(t, c.want, "")
		if !result.ValidUntil.Equal(monday.Add(c.lasts)) {
			t.Errorf("after %s it is valid until %s", c.after, result.ValidUntil)
		}
	}
}

func TestNothingMovesWithoutItsHistory(t *testing.T) {
	f := aged(9, 9)
	f.InGit = true
	wanted := f.expect(t, "waiting 1.4.9", "history has not been read").Histories
	if len(wanted) != 1 || !slices.Equal(wanted[0].GetVersions(), []string{"1.4.8", "1.4.9"}) {
		t.Fatalf("it requests %v", wanted)
	}
	f.History = &pawlv1.History{
		Answered: &pawlv1.HistoryRequest{Releases: []*pawlv1.ReleaseHistory{{Versions: []string{"1.4.8"}}}},
	}
	f.expect(t, "waiting 1.4.9", "history has not been read")
	f.History.Answered.Releases = wanted
	f.expect(t, "update 1.4.9", "")
	f.History.Error = "connection refused"
	f.expect(t, "error", "cannot read git's history, where a revert would show: connection refused")
}

func TestAGroupWaitsForAllItsWindows(t *testing.T) {
	pair := func(window string) propose.Result {
		f := aged(9, 9, "group=g", "window=0 12 * * * for 2h").
			feed("prod", "cart", "chart=*", "group=g", "window="+window).
			publish("cart", "2.0.1")
		f.Inventory.Pins = append(
			f.Inventory.Pins,
			&pawlv1.Pin{Id: "q", Field: f.pin.GetField(), Version: &pawlv1.Span{Value: "2.0.0"}},
		)
		f.Inventory.Releases[1].PinId = "q"
		return propose.Plan(f.Inputs)
	}
	for _, d := range pair("0 13 * * TUE for 5h").Decisions {
		if d.GetState() != pawlv1.State_STATE_WAITING || !d.GetNotBefore().AsTime().Equal(monday.Add(25*time.Hour)) ||
			len(d.GetWaits()) == 0 {
			t.Errorf("got %v", d)
		}
	}
	for _, d := range pair("0 2 * * * for 1h").Decisions {
		if d.GetState() != pawlv1.State_STATE_ERROR {
			t.Errorf("got %v", d)
		}
	}
}
