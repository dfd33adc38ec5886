package decide_test

import (
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
)

// shopAt returns a shop in prod that is at a version and may take any newer version, up to 1.4.9.
func shopAt(version string, annotations ...string) *decidetest.Fixture {
	return decidetest.New(decidetest.HelmIndex, version).
		Feed("prod", "shop", append(annotations, "chart=*")...).
		Publish("shop", "1.3.0 1.3.7 1.4.0 1.4.2 1.4.5 1.4.8 1.4.9")
}

func TestGoingBackBarsEveryVersionBetween(t *testing.T) {
	const bars = "which bars every version above 1.4.2 up to 1.4.9"
	cases := map[string]struct {
		// current is prod's version, and history has the versions that the cluster has had.
		current string
		cluster string
		history string
		want    string
		reason  string
	}{
		"a revert": {
			current: "1.4.2",
			cluster: "prod",
			history: "1.4.2 1.4.9 1.4.2",
			want:    "blocked",
			reason:  bars,
		},
		"to a version that it skipped": {
			current: "1.4.2",
			cluster: "prod",
			history: "1.4.0 1.4.9 1.4.2",
			want:    "blocked",
			reason:  bars,
		},
		"an uncommitted edit": {
			current: "1.4.2",
			cluster: "prod",
			history: "1.4.2 1.4.9",
			want:    "blocked",
			reason:  "not committed yet, " + bars,
		},
		"in several steps": {
			current: "1.4.2",
			cluster: "prod",
			history: "1.4.9 1.4.5 1.4.2",
			want:    "blocked",
			reason:  "1.4.9 is quarantined",
		},
		"by way of a range": {
			current: "1.4.2",
			cluster: "prod",
			history: "1.4.9 ~1.4 1.4.2",
			want:    "blocked",
			reason:  bars,
		},
		"by way of a short range": {
			current: "1.4.2",
			cluster: "prod",
			history: "1.4.9 1.4 1.4.2",
			want:    "blocked",
			reason:  bars,
		},
		"by way of no version": {
			current: "1.4.2",
			cluster: "prod",
			history: "1.4.9 none 1.4.2",
			want:    "blocked",
			reason:  bars,
		},
		"by way of no release": {
			current: "1.4.2",
			cluster: "prod",
			history: "1.4.9 - 1.4.2",
			want:    "blocked",
			reason:  bars,
		},
		"in another cluster": {
			current: "1.4.5",
			cluster: "staging",
			history: "1.4.9 1.4.2",
			want:    "blocked",
			reason:  "staging went back",
		},
		"from a version that is gone": {
			current: "1.4.2",
			cluster: "prod",
			history: "1.4.11 1.4.2",
			want:    "blocked",
			reason:  "went back from 1.4.11 to 1.4.2",
		},
		"a raise by hand frees no version": {
			current: "1.4.5",
			cluster: "prod",
			history: "1.4.9 1.4.2 1.4.5",
			want:    "blocked",
			reason:  bars,
		},
		"the good version stays free": {
			current: "1.4.0",
			cluster: "staging",
			history: "1.4.9 1.4.2",
			want:    "update 1.4.2",
			reason:  bars,
		},
		"a version above the bad version stays free": {
			current: "1.4.2",
			cluster: "prod",
			history: "1.4.2 1.4.8 1.4.2",
			want:    "update 1.4.9",
		},
		"a gap between two quarantines": {
			current: "1.3.0",
			cluster: "staging",
			history: "1.4.2 1.3.0 1.4.9 1.4.5",
			want:    "update 1.4.5",
		},
		"into a lower range": {
			current: "1.3.0",
			cluster: "staging",
			history: "1.4.9 ~1.3",
			want:    "update 1.3.7",
			reason:  "above 1.3.7 up to 1.4.9",
		},
		"a range that has the version is no step back": {
			current: "1.4.2",
			cluster: "staging",
			history: "1.4.8 1.4 1.4.8 ~1.4",
			want:    "update 1.4.9",
		},
		"a higher range is no step back": {
			current: "1.3.0",
			cluster: "staging",
			history: "1.3.7 ~1.4",
			want:    "update 1.4.9",
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			shopAt(c.current).AddHistory(c.cluster, c.history).Expect(t, c.want, c.reason)
		})
	}
}

func TestLiftingAQuarantineFreesOneVersion(t *testing.T) {
	// The revert was made one day ago.
	const reverted = "1.4.2 1.4.9 1.4.2"

	acceptedBefore := shopAt("1.4.2", "accept=1.4.5").AddHistory("prod", "1.4.9 - 1.4.2")
	moves := acceptedBefore.History.GetAnswered().GetReleases()[0].GetMoves()
	moves[1].Accepted = []string{"1.4.5"}

	approvedDaysAgo := func(days int) *decidetest.Fixture {
		f := shopAt("1.4.2").AddHistory("prod", reverted)
		f.Controls = []*pawlv1.Control{{
			Action:  pawlv1.Action_ACTION_APPROVE,
			Version: "1.4.8",
			Time:    decidetest.DaysAgo(days),
			Gates:   []pawlv1.Gate{pawlv1.Gate_GATE_QUARANTINE},
		}}
		return f
	}

	runCases(t, decisionCases{
		"accepted after the revert": {
			fixture: shopAt("1.4.2", "accept=1.4.5").AddHistory("prod", reverted),
			want:    "update 1.4.5",
			reason:  "1.4.9 is quarantined",
		},
		"accepted before the revert": {
			fixture: acceptedBefore,
			want:    "blocked",
			reason:  "1.4.9 is quarantined",
		},
		"approved after the revert": {
			fixture: approvedDaysAgo(0),
			want:    "update 1.4.8",
			reason:  "approved past quarantine",
		},
		"approved before the revert": {
			fixture: approvedDaysAgo(2),
			want:    "blocked",
			reason:  "1.4.9 is quarantined",
		},
	})
}

func TestIgnoringALoweringThatWasNoRollback(t *testing.T) {
	const typo = "1.4.2 14.5.0 1.4.2"
	runCases(t, decisionCases{
		"a typing error bars every version below it": {
			fixture: shopAt("1.4.2").AddHistory("prod", typo),
			want:    "blocked",
			reason:  "went back from 14.5.0",
		},
		"the typing error is ignored": {
			fixture: shopAt("1.4.2", "ignore-rollback=14.5.0").AddHistory("prod", typo),
			want:    "update 1.4.9",
		},
		"a later rollback still counts": {
			fixture: shopAt("1.4.2", "ignore-rollback=14.5.0").AddHistory("prod", typo+" 1.4.9 1.4.2"),
			want:    "blocked",
			reason:  "went back from it",
		},
		"the ignored version itself stays barred": {
			fixture: shopAt("1.4.2", "ignore-rollback=1.4.9").AddHistory("prod", "1.4.9 1.4.2"),
			want:    "update 1.4.8",
			reason:  "1.4.9 is quarantined",
		},
		"a tag is ignored": {
			fixture: decidetest.Workload("1.0.0", "1.0.0 1.0.1", "image.api=patch", "ignore-rollback.api=7.2.0").
				AddHistory("prod", "7.2.0 1.0.0"),
			want: "update 1.0.1",
		},
	})
}

func TestAFailedUpgradeBarsTheVersionsThatItSkipped(t *testing.T) {
	f := observed(failedUpgrade("1.4.11", decidetest.Pinned("1.4.2"), 0))
	f.Expect(t, "blocked", "1.4.9 is quarantined: the upgrade to 1.4.11 failed in staging")
}

func TestABarredVersionDoesNotSoak(t *testing.T) {
	soaking := func() *decidetest.Fixture {
		return shopAt("1.4.5").
			AddPin("last", "shop", "1.4.2", "chart=*").
			AddHistory("prod", "1.4.2 1.4.5").
			PolicyFile("waves: [{name: first, match: {cluster: prod}, soak: 9d}, {name: last}]")
	}
	runCases(t, decisionCases{
		"a good version finishes its soak": {
			fixture: soaking(),
			want:    "waiting 1.4.9",
			reason:  "for 1.4.5 to finish its soak",
		},
		"a barred version is left at once": {
			fixture: soaking().AddHistory("last", "1.4.8 1.4.2"),
			want:    "update 1.4.9",
		},
	})
}

func TestARollbackBarsVersionsWhileItsPullRequestIsOpen(t *testing.T) {
	f := shopAt("1.4.2").
		AddPin("staging", "shop", "1.4.9", "chart=*", decidetest.ByPullRequest).
		WithForge().
		AddHistory("staging", "1.4.2 1.4.9")
	f.Expect(t, "update 1.4.9", "")

	f.RequestRollback(f.LastRelease().GetPinId(), "1.4.9", "1.4.2")
	f.Expect(t, "blocked", "not committed yet")

	f.OpenPullRequests()
	f.Controls = nil
	f.Expect(t, "blocked", "staging is going back from it to 1.4.2 by pull request 1")
}

func TestAnEditedPullRequestForABarredVersionMustNotBeMerged(t *testing.T) {
	f := shopAt("1.4.0", decidetest.ByPullRequest).WithForge().EditPullRequest()
	const want = "waiting, review 1.4.9 in 1"
	if got := decidetest.Summarize(f.Plan()); got != want {
		t.Fatalf("before the rollback: got %s, want %s", got, want)
	}

	f.AddHistory("staging", "1.4.11 1.4.2")
	status := f.Plan().Proposals[0].GetMergeStatus()
	if status.GetClear() || !strings.Contains(status.GetReason(), "1.4.9 is quarantined") {
		t.Errorf("merge status after the rollback = %v, want the quarantine", status)
	}
}

func TestARollbackAvoidsQuarantinedVersions(t *testing.T) {
	// Staging has gone back to 1.4.2, which bars 1.4.5, the version that prod had before.
	planRollback := func(prodHistory string, force bool) decide.RollbackPlan {
		f := shopAt("1.4.9").
			AddHistory("prod", prodHistory).
			AddHistory("staging", "1.4.9 1.4.2")
		request := &pawlv1.RollbackRequest{Scope: &pawlv1.Scope{Release: "shop"}, Force: force}
		return decide.PlanRollback(f.Inputs, request)
	}

	t.Run("a cluster that had the good version goes back to it", func(t *testing.T) {
		plan := planRollback("1.4.2 1.4.5 1.4.9", false)
		if plan.Err != nil || plan.Reversals[0].GetTo().GetVersion() != "1.4.2" {
			t.Errorf("plan = %+v, want a rollback to 1.4.2", plan)
		}
	})
	t.Run("a cluster that never had the good version is refused", func(t *testing.T) {
		plan := planRollback("1.4.0 1.4.5 1.4.9", false)
		if plan.Err == nil || !strings.Contains(plan.Err.Error(), "1.4.5, is quarantined too") {
			t.Errorf("plan = %+v, want a refusal", plan)
		}
	})
	t.Run("a forced rollback takes the quarantined version", func(t *testing.T) {
		plan := planRollback("1.4.0 1.4.5 1.4.9", true)
		if plan.Err != nil || plan.Reversals[0].GetTo().GetVersion() != "1.4.5" {
			t.Errorf("plan = %+v, want a rollback to 1.4.5", plan)
		}
	})
}
