package decide_test

import (
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// observed has prod's pin first. Staging was given 1.4.9 long ago, and reports the given health.
func observed(health *pawlv1.ReleaseHealth, staleReason string) *fixture {
	f := newFixture(index, "1.4.2").
		feed("prod", "shop", "chart=*").
		feed("staging", "shop", "chart=*").
		publish("shop", "1.4.2 1.4.9")
	f.Inventory.Pins = append(
		f.Inventory.Pins,
		&pawlv1.Pin{Id: "q", Field: f.pin.GetField(), Version: &pawlv1.Span{Value: "1.4.9"}},
	)
	f.Inventory.Releases[0].Version = "1.4.2"
	f.Inventory.Releases[1].Version = "1.4.9"
	f.Inventory.Releases[1].PinId = "q"
	f.Inventory.Clusters = []*pawlv1.Cluster{{Name: "prod"}, {Name: "staging", Watch: pawlv1.Watch_WATCH_DIRECT}}
	f.Inventory.PolicyFile = []byte("waves: [{name: staging, match: {cluster: staging}, soak: 2d}, {name: prod}]")
	f.History = &pawlv1.History{
		Answered: &pawlv1.HistoryRequest{Releases: []*pawlv1.ReleaseHistory{{Moves: []*pawlv1.Move{
			{Cluster: "staging", From: at("1.4.2"), To: at("1.4.9"), Commit: "c", Time: daysAgo(30)},
		}}}},
	}
	health.Status.Namespace = "web"
	health.Status.Name = "shop"
	f.Now = monday
	f.Clusters = map[string]fleet.ClusterReport{
		"staging": {StaleReason: staleReason, Health: &pawlv1.HealthHistory{Releases: []*pawlv1.ReleaseHealth{health}}},
	}
	return f
}

func at(version string) *pawlv1.Pinned { return &pawlv1.Pinned{Version: version} }

func healthyFor(version string, days int) *pawlv1.ReleaseHealth {
	return &pawlv1.ReleaseHealth{
		Status:         &pawlv1.ReleaseStatus{Health: pawlv1.Health_HEALTH_HEALTHY, Version: version},
		HealthyPeriods: []*pawlv1.HealthyPeriod{{Version: at(version), Start: daysAgo(days)}},
	}
}

func TestOnlyHealthSoaks(t *testing.T) {
	result := observed(healthyFor("1.4.9", 2), "").expect(t, "update 1.4.9", "")
	clusters := result.Change.GetPreconditions().GetClusters()
	if len(clusters) != 1 || !clusters[0].GetFresh() || clusters[0].GetReleaseHealth()["web/shop"] == "" {
		t.Errorf("its preconditions are %v", clusters)
	}
	observed(healthyFor("1.4.9", 1), "").expect(t, "waiting 1.4.9", "to end on Tue 2027-01-05 12:00 UTC")
	observed(healthyFor("1.4.2", 9), "").expect(t, "waiting 1.4.9", "healthy for 2d in staging; staging runs 1.4.2")

	broken := healthyFor("1.4.9", 9)
	broken.HealthyPeriods[0].End = daysAgo(8)
	observed(broken, "").expect(t, "waiting 1.4.9", "until it has been healthy for 2d")

	failing := healthyFor("1.4.9", 9)
	failing.Status.Health = pawlv1.Health_HEALTH_NOT_READY
	failing.Status.Reason = "ValuesError"
	observed(failing, "").expect(t, "waiting 1.4.9", "web/shop is failing in staging (ValuesError)")
	failing.Status.Health = pawlv1.Health_HEALTH_PROGRESSING
	failing.Settled = pawlv1.Health_HEALTH_FAILED
	observed(failing, "").expect(t, "waiting 1.4.9", "is not healthy again yet")
}

func TestADecisionDoesNotOutliveItsObservation(t *testing.T) {
	f := observed(healthyFor("1.4.9", 9), "has a stale observation")
	fresh := observed(healthyFor("1.4.9", 9), "")
	fresh.Cache = decide.NewCache()
	fresh.expect(t, "update 1.4.9", "")
	f.Cache = fresh.Cache
	f.expect(t, "waiting 1.4.9", "for wave staging, as cluster staging has a stale observation")
}

func TestOnlyAnUpgradeIsBlamed(t *testing.T) {
	failed := func(good *pawlv1.Pinned, days int) *fixture {
		return observed(&pawlv1.ReleaseHealth{
			Status: &pawlv1.ReleaseStatus{Health: pawlv1.Health_HEALTH_FAILED},
			Failures: []*pawlv1.UpgradeFailure{
				{Version: at("1.4.9"), Good: good, Time: daysAgo(days), Reason: "UpgradeFailed"},
			},
		}, "")
	}
	failed(at("1.4.2"), 0).expect(t, "blocked", "1.4.9 is quarantined: the upgrade to it failed in staging")
	failed(at("1.5.0"), 0).expect(t, "waiting 1.4.9", "is failing in staging")
	// With nothing known of the release before, what counts is how soon after the commit the failure came.
	failed(nil, 30).expect(t, "blocked", "1.4.9 is quarantined")
	failed(nil, 0).expect(t, "waiting 1.4.9", "is failing in staging")
}

func TestNothingFollowsARollbackUntilThatHasEnded(t *testing.T) {
	for _, c := range []struct {
		health          pawlv1.Health
		attempted, want string
	}{
		{pawlv1.Health_HEALTH_FAILED, "1.4.8", "waiting"},
		{pawlv1.Health_HEALTH_PROGRESSING, "1.4.2", "waiting"},
		{pawlv1.Health_HEALTH_FAILED, "1.4.2", "update 1.4.9"},
	} {
		f := aged(9, 9)
		f.Inventory.Releases[0].Version = "1.4.2"
		f.Inventory.Clusters = []*pawlv1.Cluster{{Name: "prod", Watch: pawlv1.Watch_WATCH_DIRECT}}
		f.Clusters = map[string]fleet.ClusterReport{
			"prod": {Health: &pawlv1.HealthHistory{Releases: []*pawlv1.ReleaseHealth{{
				Status: &pawlv1.ReleaseStatus{
					Namespace: "web",
					Name:      "shop",
					Health:    c.health,
					Attempted: c.attempted,
				},
				Settled:  pawlv1.Health_HEALTH_FAILED,
				Failures: []*pawlv1.UpgradeFailure{{Version: at("1.4.8"), Good: at("1.4.2")}},
			}}}},
		}
		f.expect(t, c.want, "")
	}
}
