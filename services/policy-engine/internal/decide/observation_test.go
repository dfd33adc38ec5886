package decide_test

import (
	"testing"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// observed returns a fixture in which prod, whose pin is first, is at 1.4.2 and follows staging after a soak of two
// days. Staging was given 1.4.9 thirty days ago, and reports the given health.
func observed(health *pawlv1.ReleaseHealth) *decidetest.Fixture {
	f := decidetest.New(decidetest.HelmIndex, "1.4.2").
		Feed("prod", "shop", "chart=*").
		AddPin("staging", "shop", "1.4.9", "chart=*").
		Publish("shop", "1.4.2 1.4.9").
		PolicyFile("waves: [{name: staging, match: {cluster: staging}, soak: 2d}, {name: prod}]")
	f.Inventory.Releases[0].Version = "1.4.2"
	f.Inventory.Releases[1].Version = "1.4.9"
	past := &pawlv1.ReleaseHistory{Moves: []*pawlv1.Move{stagingUpgrade(30)}}
	f.History = &pawlv1.History{Answered: &pawlv1.HistoryRequest{Releases: []*pawlv1.ReleaseHistory{past}}}
	reportHealth(f, f.Inventory.GetClusters()[1], health)
	return f
}

// reportHealth makes a cluster observed, and has it report the health of web/shop.
func reportHealth(f *decidetest.Fixture, cluster *pawlv1.Cluster, health *pawlv1.ReleaseHealth) {
	cluster.Watch = pawlv1.Watch_WATCH_DIRECT
	health.Status.Namespace = "web"
	health.Status.Name = "shop"
	f.Clusters = map[string]fleet.ClusterReport{
		cluster.GetName(): {Health: &pawlv1.HealthHistory{Releases: []*pawlv1.ReleaseHealth{health}}},
	}
}

func healthyFor(version string, days int) *pawlv1.ReleaseHealth {
	return &pawlv1.ReleaseHealth{
		Status:         &pawlv1.ReleaseStatus{Health: pawlv1.Health_HEALTH_HEALTHY, Version: version},
		HealthyPeriods: []*pawlv1.HealthyPeriod{{Version: decidetest.Pinned(version), Start: decidetest.DaysAgo(days)}},
	}
}

// failedUpgrade returns the health of a release whose upgrade to a version failed that many days ago. The good version
// is nil if nothing is known of the release before the failure.
func failedUpgrade(version string, good *pawlv1.Pinned, days int) *pawlv1.ReleaseHealth {
	return &pawlv1.ReleaseHealth{
		Status: &pawlv1.ReleaseStatus{Health: pawlv1.Health_HEALTH_FAILED},
		Failures: []*pawlv1.UpgradeFailure{{
			Version: decidetest.Pinned(version),
			Good:    good,
			Time:    decidetest.DaysAgo(days),
			Reason:  "UpgradeFailed",
		}},
	}
}

func TestOnlyHealthyTimeCountsAsSoak(t *testing.T) {
	interrupted := healthyFor("1.4.9", 9)
	interrupted.HealthyPeriods[0].End = decidetest.DaysAgo(8)

	failing := healthyFor("1.4.9", 9)
	failing.Status.Health = pawlv1.Health_HEALTH_NOT_READY
	failing.Status.Reason = "ValuesError"

	recovering := proto.CloneOf(failing)
	recovering.Status.Health = pawlv1.Health_HEALTH_PROGRESSING
	recovering.Settled = pawlv1.Health_HEALTH_FAILED

	runCases(t, decisionCases{
		"healthy for part of the soak": {
			fixture: observed(healthyFor("1.4.9", 1)),
			want:    "waiting 1.4.9",
			reason:  "to end on Tue 2027-01-05 12:00 UTC",
		},
		"healthy at another version": {
			fixture: observed(healthyFor("1.4.2", 9)),
			want:    "waiting 1.4.9",
			reason:  "healthy for 2d in staging; staging runs 1.4.2",
		},
		"a healthy period that ended too soon": {
			fixture: observed(interrupted),
			want:    "waiting 1.4.9",
			reason:  "until it has been healthy for 2d",
		},
		"failing after the soak": {
			fixture: observed(failing),
			want:    "waiting 1.4.9",
			reason:  "web/shop is failing in staging (ValuesError)",
		},
		"recovering from a failure": {
			fixture: observed(recovering),
			want:    "waiting 1.4.9",
			reason:  "is not healthy again yet",
		},
	})
}

func TestAnUpdateAfterASoakDependsOnTheObservedHealth(t *testing.T) {
	result := observed(healthyFor("1.4.9", 2)).Expect(t, "update 1.4.9", "")
	clusters := result.Change.GetPreconditions().GetClusters()
	if len(clusters) != 1 || !clusters[0].GetFresh() || clusters[0].GetReleaseHealth()["web/shop"] == "" {
		t.Errorf("cluster preconditions = %v, want the fresh health of web/shop", clusters)
	}
}

func TestACachedDecisionDoesNotOutliveItsObservation(t *testing.T) {
	f := observed(healthyFor("1.4.9", 9))
	f.Cache = decide.NewCache()
	f.Expect(t, "update 1.4.9", "")

	report := f.Clusters["staging"]
	report.StaleReason = "has a stale observation"
	f.Clusters["staging"] = report
	f.Expect(t, "waiting 1.4.9", "for wave staging, as cluster staging has a stale observation")
}

func TestOnlyAFailedUpgradeIsQuarantined(t *testing.T) {
	runCases(t, decisionCases{
		"a failure after a lower version": {
			fixture: observed(failedUpgrade("1.4.9", decidetest.Pinned("1.4.2"), 0)),
			want:    "blocked",
			reason:  "1.4.9 is quarantined: the upgrade to it failed in staging",
		},
		"a failure after a higher version": {
			fixture: observed(failedUpgrade("1.4.9", decidetest.Pinned("1.5.0"), 0)),
			want:    "waiting 1.4.9",
			reason:  "is failing in staging",
		},
		"no earlier report, and a failure right after the commit": {
			fixture: observed(failedUpgrade("1.4.9", nil, 30)),
			want:    "blocked",
			reason:  "1.4.9 is quarantined",
		},
		"no earlier report, and a failure long after the commit": {
			fixture: observed(failedUpgrade("1.4.9", nil, 0)),
			want:    "waiting 1.4.9",
			reason:  "is failing in staging",
		},
	})
}

func TestNoUpdateFollowsARollbackUntilTheRollbackHasEnded(t *testing.T) {
	// Git has gone back to 1.4.2 after the upgrade to 1.4.8 failed.
	rolledBack := func(health pawlv1.Health, attempted string) *decidetest.Fixture {
		f := aged(9, 9).SetVersion("1.4.2")
		failure := &pawlv1.UpgradeFailure{Version: decidetest.Pinned("1.4.8"), Good: decidetest.Pinned("1.4.2")}
		reportHealth(f, f.Inventory.GetClusters()[0], &pawlv1.ReleaseHealth{
			Status:   &pawlv1.ReleaseStatus{Health: health, Attempted: attempted},
			Settled:  pawlv1.Health_HEALTH_FAILED,
			Failures: []*pawlv1.UpgradeFailure{failure},
		})
		return f
	}
	runCases(t, decisionCases{
		"the rollback has not begun": {
			fixture: rolledBack(pawlv1.Health_HEALTH_FAILED, "1.4.8"),
			want:    "waiting",
		},
		"the rollback is under way": {
			fixture: rolledBack(pawlv1.Health_HEALTH_PROGRESSING, "1.4.2"),
			want:    "waiting",
		},
		"the rollback has failed too": {
			fixture: rolledBack(pawlv1.Health_HEALTH_FAILED, "1.4.2"),
			want:    "update 1.4.9",
		},
	})
}
