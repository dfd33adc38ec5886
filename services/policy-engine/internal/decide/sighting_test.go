package decide_test

import (
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
)

// watched has prod's pin first. Staging was given 1.4.9 long ago, and its cluster says the rest.
func watched(course *pawlv1.ReleaseHealth, doubt string) *fleet {
	f := newFleet(index, "1.4.2").feed("prod", "shop", "chart=*").feed("staging", "shop", "chart=*").publish("shop", "1.4.2 1.4.9")
	f.Inventory.Pins = append(f.Inventory.Pins, &pawlv1.Pin{Id: "q", Field: f.pin.GetField(), Version: &pawlv1.Span{Value: "1.4.9"}})
	f.Inventory.Releases[0].Version, f.Inventory.Releases[1].Version, f.Inventory.Releases[1].PinId = "1.4.2", "1.4.9", "q"
	f.Inventory.Clusters = []*pawlv1.Cluster{{Name: "prod"}, {Name: "staging", Watch: pawlv1.Watch_WATCH_DIRECT}}
	f.Inventory.PolicyFile = []byte("waves: [{name: staging, match: {cluster: staging}, soak: 2d}, {name: prod}]")
	f.History = &pawlv1.History{Answered: &pawlv1.HistoryRequest{Releases: []*pawlv1.ReleaseHistory{{Moves: []*pawlv1.Move{
		{Cluster: "staging", From: at("1.4.2"), To: at("1.4.9"), Commit: "c", Time: daysAgo(30)},
	}}}}}
	course.Status.Namespace = "web"
	course.Status.Name = "shop"
	f.Now = monday
	f.Clusters = map[string]decide.Observed{"staging": {Doubt: doubt, Ledger: &pawlv1.HealthHistory{Releases: []*pawlv1.ReleaseHealth{course}}}}
	return f
}

func at(version string) *pawlv1.Pinned { return &pawlv1.Pinned{Version: version} }

func healthyFor(version string, days int) *pawlv1.ReleaseHealth {
	return &pawlv1.ReleaseHealth{Status: &pawlv1.ReleaseStatus{Health: pawlv1.Health_HEALTH_HEALTHY, Version: version}, HealthyPeriods: []*pawlv1.HealthyPeriod{{Version: at(version), Start: daysAgo(days)}}}
}

func TestOnlyHealthSoaks(t *testing.T) {
	result := watched(healthyFor("1.4.9", 2), "").expect(t, "update 1.4.9", "")
	if grounds := result.Change.GetPreconditions().GetClusters(); len(grounds) != 1 || !grounds[0].GetFresh() || grounds[0].GetReleaseHealth()["web/shop"] == "" {
		t.Errorf("it rests on %v", grounds)
	}
	watched(healthyFor("1.4.9", 1), "").expect(t, "waiting 1.4.9", "to end on Tue 2027-01-05 12:00 UTC")
	watched(healthyFor("1.4.2", 9), "").expect(t, "waiting 1.4.9", "healthy for 2d in staging; staging runs 1.4.2")

	broken := healthyFor("1.4.9", 9)
	broken.HealthyPeriods[0].End = daysAgo(8)
	watched(broken, "").expect(t, "waiting 1.4.9", "until it has been healthy for 2d")

	failing := healthyFor("1.4.9", 9)
	failing.Status.Health = pawlv1.Health_HEALTH_NOT_READY
	failing.Status.Reason = "ValuesError"
	watched(failing, "").expect(t, "waiting 1.4.9", "web/shop is failing in staging (ValuesError)")
	failing.Status.Health = pawlv1.Health_HEALTH_PROGRESSING
	failing.Settled = pawlv1.Health_HEALTH_FAILED
	watched(failing, "").expect(t, "waiting 1.4.9", "is not healthy again yet")
}

func TestAVerdictDoesNotOutliveItsObservation(t *testing.T) {
	f := watched(healthyFor("1.4.9", 9), "has a stale observation")
	f.Last = watched(healthyFor("1.4.9", 9), "").expect(t, "update 1.4.9", "").Memory
	f.expect(t, "waiting 1.4.9", "for wave staging, as cluster staging has a stale observation")
}

func TestOnlyAnUpgradeIsBlamed(t *testing.T) {
	failed := func(good *pawlv1.Pinned, days int) *fleet {
		return watched(&pawlv1.ReleaseHealth{
			Status:   &pawlv1.ReleaseStatus{Health: pawlv1.Health_HEALTH_FAILED},
			Failures: []*pawlv1.UpgradeFailure{{Version: at("1.4.9"), Good: good, Time: daysAgo(days), Reason: "UpgradeFailed"}},
		}, "")
	}
	failed(at("1.4.2"), 0).expect(t, "blocked", "1.4.9 is quarantined: the upgrade to it failed in staging")
	failed(at("1.5.0"), 0).expect(t, "waiting 1.4.9", "is failing in staging")
	// With nothing known of the release before, it goes by how soon after the commit that was.
	failed(nil, 30).expect(t, "blocked", "1.4.9 is quarantined")
	failed(nil, 0).expect(t, "waiting 1.4.9", "is failing in staging")
}

func TestNothingFollowsARollbackUntilThatHasEnded(t *testing.T) {
	for _, c := range []struct {
		health             pawlv1.Health
		attempted, outcome string
	}{
		{pawlv1.Health_HEALTH_FAILED, "1.4.8", "waiting"}, {pawlv1.Health_HEALTH_PROGRESSING, "1.4.2", "waiting"}, {pawlv1.Health_HEALTH_FAILED, "1.4.2", "update 1.4.9"},
	} {
		f := aged(9, 9)
		f.Inventory.Releases[0].Version = "1.4.2"
		f.Inventory.Clusters = []*pawlv1.Cluster{{Name: "prod", Watch: pawlv1.Watch_WATCH_DIRECT}}
		f.Clusters = map[string]decide.Observed{"prod": {Ledger: &pawlv1.HealthHistory{Releases: []*pawlv1.ReleaseHealth{{
			Status: &pawlv1.ReleaseStatus{Namespace: "web", Name: "shop", Health: c.health, Attempted: c.attempted}, Settled: pawlv1.Health_HEALTH_FAILED,
			Failures: []*pawlv1.UpgradeFailure{{Version: at("1.4.8"), Good: at("1.4.2")}},
		}}}}}
		f.expect(t, c.outcome, "")
	}
}
