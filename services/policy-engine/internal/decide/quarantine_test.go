package decide_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/propose"
)

// had gives a cluster a history of versions, a day apart, that ends the day before monday.
// "-" is a commit without the release, and "none" one without a version.
func (f *fixture) had(cluster, versions string) *fixture {
	if f.History == nil {
		f.History = &pawlv1.History{Answered: &pawlv1.HistoryRequest{Releases: []*pawlv1.ReleaseHistory{{}}}}
	}
	for _, release := range f.Inventory.GetReleases() {
		i := slices.IndexFunc(
			f.Inventory.GetPins(),
			func(p *pawlv1.Pin) bool { return p.GetId() == release.GetPinId() },
		)
		release.Version = f.Inventory.GetPins()[i].GetVersion().GetValue()
	}
	past := f.History.GetAnswered().GetReleases()[0]
	words := strings.Fields(versions)
	var from *pawlv1.Pinned
	for i, word := range words {
		version, digest, _ := strings.Cut(strings.TrimPrefix(word, "none"), "@")
		to := &pawlv1.Pinned{Version: version, Digest: digest}
		if word == "-" {
			to = nil
		}
		move := &pawlv1.Move{Cluster: cluster, From: from, To: to, Commit: "c", Time: daysAgo(len(words) - i)}
		past.Moves = append(past.Moves, move)
		from = to
	}
	f.Now = monday
	return f
}

const shopVersions = "1.3.0 1.3.7 1.4.0 1.4.2 1.4.5 1.4.8 1.4.9"

func shopAt(version string, annotations ...string) *fixture {
	return newFixture(index, version).
		feed("prod", "shop", append(annotations, "chart=*")...).
		publish("shop", shopVersions)
}

func TestGoingBackBarsEveryVersionBetween(t *testing.T) {
	const bars = "which bars every version above 1.4.2 up to 1.4.9"
	for name, c := range map[string]struct{ current, cluster, history, want, reason string }{
		"a revert":                     {"1.4.2", "prod", "1.4.2 1.4.9 1.4.2", "blocked", bars},
		"to a version that it skipped": {"1.4.2", "prod", "1.4.0 1.4.9 1.4.2", "blocked", bars},
		"an uncommitted edit":          {"1.4.2", "prod", "1.4.2 1.4.9", "blocked", "not committed yet, " + bars},
		"in several steps":             {"1.4.2", "prod", "1.4.9 1.4.5 1.4.2", "blocked", "1.4.9 is quarantined"},
		"by way of a range":            {"1.4.2", "prod", "1.4.9 ~1.4 1.4.2", "blocked", bars},
		"by way of a short range":      {"1.4.2", "prod", "1.4.9 1.4 1.4.2", "blocked", bars},
		"by way of no version":         {"1.4.2", "prod", "1.4.9 none 1.4.2", "blocked", bars},
		"by way of no release":         {"1.4.2", "prod", "1.4.9 - 1.4.2", "blocked", bars},
		"in another cluster":           {"1.4.5", "staging", "1.4.9 1.4.2", "blocked", "staging went back"},
		"from a version that is gone":  {"1.4.2", "prod", "1.4.11 1.4.2", "blocked", "went back from 1.4.11 to 1.4.2"},
		"a raise by hand frees none":   {"1.4.5", "prod", "1.4.9 1.4.2 1.4.5", "blocked", bars},
		"the good version stays free":  {"1.4.0", "staging", "1.4.9 1.4.2", "update 1.4.2", bars},
		"and so does a higher one":     {"1.4.2", "prod", "1.4.2 1.4.8 1.4.2", "update 1.4.9", ""},
		"a gap between two bars":       {"1.3.0", "staging", "1.4.2 1.3.0 1.4.9 1.4.5", "update 1.4.5", ""},
		"into a lower range":           {"1.3.0", "staging", "1.4.9 ~1.3", "update 1.3.7", "above 1.3.7 up to 1.4.9"},
		"not into its own range":       {"1.4.2", "staging", "1.4.8 1.4 1.4.8 ~1.4", "update 1.4.9", ""},
		"nor into a higher one":        {"1.3.0", "staging", "1.3.7 ~1.4", "update 1.4.9", ""},
	} {
		t.Run(name, func(t *testing.T) { shopAt(c.current).had(c.cluster, c.history).expect(t, c.want, c.reason) })
	}
}

func TestALiftFreesOneVersion(t *testing.T) {
	const history = "1.4.2 1.4.9 1.4.2"
	shopAt("1.4.2", "accept=1.4.5").had("prod", history).expect(t, "update 1.4.5", "1.4.9 is quarantined")

	overruled := shopAt("1.4.2", "accept=1.4.5").had("prod", "1.4.9 - 1.4.2")
	overruled.History.GetAnswered().GetReleases()[0].GetMoves()[1].Accepted = []string{"1.4.5"}
	overruled.expect(t, "blocked", "1.4.9 is quarantined")

	approved := func(days int) *fixture {
		f := shopAt("1.4.2").had("prod", history)
		f.Controls = []*pawlv1.Control{{
			Action: pawlv1.Action_ACTION_APPROVE, Version: "1.4.8", Time: daysAgo(days),
			Gates: []pawlv1.Gate{pawlv1.Gate_GATE_QUARANTINE},
		}}
		return f
	}
	approved(0).expect(t, "update 1.4.8", "approved past quarantine")
	approved(2).expect(t, "blocked", "1.4.9 is quarantined")
}

func TestALoweringThatWasNoRollback(t *testing.T) {
	const slip = "1.4.2 14.5.0 1.4.2"
	shopAt("1.4.2").had("prod", slip).expect(t, "blocked", "went back from 14.5.0")
	shopAt("1.4.2", "ignore-rollback=14.5.0").had("prod", slip).expect(t, "update 1.4.9", "")
	shopAt("1.4.2", "ignore-rollback=14.5.0").had("prod", slip+" 1.4.9 1.4.2").expect(t, "blocked", "went back from it")
	shopAt("1.4.2", "ignore-rollback=1.4.9").
		had("prod", "1.4.9 1.4.2").
		expect(t, "update 1.4.8", "1.4.9 is quarantined")
	workload("1.0.0", "1.0.0 1.0.1", "image.api=patch", "ignore-rollback.api=7.2.0").
		had("prod", "7.2.0 1.0.0").
		expect(t, "update 1.0.1", "")
}

func TestGoingBackAmongTags(t *testing.T) {
	const numbered = "1.4.2 1.4.5 1.4.9"
	for name, c := range map[string]struct{ current, policy, order, tags, history, want string }{
		"versions":             {"1.4.2", "patch", "", numbered, "1.4.9 1.4.2", "blocked"},
		"a higher one is free": {"1.4.2", "patch", "", numbered, "1.4.5 1.4.2", "update 1.4.9"},
		"by way of latest":     {"1.4.2", "patch", "", numbered, "1.4.9 latest 1.4.2", "blocked"},
		"from another variant": {"1.4.2", "patch", "", numbered, "1.4.2 1.4.9-alpine 1.4.2", "blocked"},
		"rebuilds": {
			"1.0.0-r1", "patch", "", "1.0.0-r1 1.0.0-r2 1.0.0-r4", "1.0.0-r3 1.0.0-r1", "update 1.0.0-r4",
		},
		"from outside a pattern":  {"1.4.2", "glob:1.4.*", "semver", numbered, "1.5.0 1.4.2", "blocked"},
		"a change of numbering":   {"1.4.2", "patch", "", numbered, "2026.12.1 1.4.2", "update 1.4.9"},
		"numerical order":         {"7", "regex:^[0-9]+$", "numerical", "7 9 10", "10 7", "blocked"},
		"alphabetical order":      {"r-a", "glob:r-*", "alphabetical", "r-c r-b r-a", "r-c r-a", "blocked"},
		"build times":             {"m-z", "glob:m-*", "", "m-z m-y m-x", "m-x m-z", "blocked"},
		"a later build is free":   {"m-z", "glob:m-*", "", "m-z m-y m-x", "m-z m-y m-z", "update m-x"},
		"the bad build is purged": {"m-z", "glob:m-*", "", "m-z m-y", "m-z m-x m-z", "blocked"},
	} {
		t.Run(name, func(t *testing.T) {
			f := workload(c.current, c.tags, "image.api="+c.policy)
			if c.order != "" {
				f = workload(c.current, c.tags, "image.api="+c.policy, "image-order.api="+c.order)
			}
			f.had("prod", c.history).expect(t, c.want, "")
		})
	}
	rebuilt := workload("m-z", "m-z m-y m-w", "image.api=glob:m-*").had("prod", "m-z m-x m-z")
	rebuilt.tags()[2].Created = timestamppb.New(monday.Add(-36 * time.Hour))
	rebuilt.expect(t, "update m-w", "")
}

func TestGoingBackAmongDigests(t *testing.T) {
	following := func(digest string) *fixture {
		f := workload("main", "main", "image.api=digest").
			had("prod", "main@sha256:a main@sha256:b main@sha256:c main@sha256:a")
		f.Inventory.Images[0].Digest = "sha256:a"
		f.Inventory.Pins[0].Digest = &pawlv1.Span{Value: "sha256:a"}
		f.tags()[0].Digest = digest
		return f
	}
	following("sha256:b").expect(t, "blocked", "is quarantined")
	following("sha256:c").expect(t, "blocked", "is quarantined")
	following("sha256:d").expect(t, "update main", "")
}

func TestAFailedUpgradeBarsWhatItSkipped(t *testing.T) {
	f := observed(&pawlv1.ReleaseHealth{
		Status: &pawlv1.ReleaseStatus{Health: pawlv1.Health_HEALTH_FAILED},
		Failures: []*pawlv1.UpgradeFailure{
			{Version: at("1.4.11"), Good: at("1.4.2"), Time: daysAgo(0), Reason: "UpgradeFailed"},
		},
	}, "")
	f.expect(t, "blocked", "1.4.9 is quarantined: the upgrade to 1.4.11 failed in staging")
}

func TestABarredVersionDoesNotSoak(t *testing.T) {
	soaking := func() *fixture {
		f := shopAt("1.4.5").another("last", "shop", "1.4.2", "chart=*").had("prod", "1.4.2 1.4.5")
		f.Inventory.PolicyFile = []byte("waves: [{name: first, match: {cluster: prod}, soak: 9d}, {name: last}]")
		return f
	}
	soaking().expect(t, "waiting 1.4.9", "for 1.4.5 to finish its soak")
	soaking().had("last", "1.4.8 1.4.2").expect(t, "update 1.4.9", "")
}

func TestARollbackHoldsWhileItsPullRequestIsOpen(t *testing.T) {
	f := shopAt("1.4.2").
		another("staging", "shop", "1.4.9", "chart=*", byRequest).
		onForge().
		had("staging", "1.4.2 1.4.9")
	f.expect(t, "update 1.4.9", "")
	f.Controls = []*pawlv1.Control{{Action: pawlv1.Action_ACTION_ROLLBACK, Reversals: []*pawlv1.Reversal{
		{PinId: f.last().GetPinId(), From: at("1.4.9"), To: at("1.4.2")},
	}}}
	f.expect(t, "blocked", "not committed yet")
	f.carryOut().Controls = nil
	f.expect(t, "blocked", "staging is going back from it to 1.4.2 by pull request 1")
}

func TestAnEditedPullRequestForABarredVersionFails(t *testing.T) {
	f := shopAt("1.4.0", byRequest).onForge().edit()
	if got := formatRound(propose.Plan(f.Inputs)); got != "waiting, review 1.4.9 in 1" {
		t.Fatalf("before the rollback: %s", got)
	}
	proposal := propose.Plan(f.had("staging", "1.4.11 1.4.2").Inputs).Proposals[0]
	if clearance := proposal.GetMergeStatus(); clearance.GetClear() ||
		!strings.Contains(clearance.GetReason(), "1.4.9 is quarantined") {
		t.Errorf("after the rollback: %v", clearance)
	}
}

func TestARollbackAvoidsQuarantinedVersions(t *testing.T) {
	plan := func(history string, force bool) decide.RollbackPlan {
		f := shopAt("1.4.9").had("prod", history).had("staging", "1.4.9 1.4.2")
		return decide.PlanRollback(
			f.Inputs,
			&pawlv1.RollbackRequest{Scope: &pawlv1.Scope{Release: "shop"}, Force: force},
		)
	}
	if got := plan("1.4.2 1.4.5 1.4.9", false); got.Err != nil || got.Reversals[0].GetTo().GetVersion() != "1.4.2" {
		t.Errorf("a cluster that had 1.4.2: %+v", got)
	}
	if got := plan("1.4.0 1.4.5 1.4.9", false); got.Err == nil ||
		!strings.Contains(got.Err.Error(), "1.4.5, is quarantined too") {
		t.Errorf("one that never had: %+v", got)
	}
	if got := plan("1.4.0 1.4.5 1.4.9", true); got.Err != nil || got.Reversals[0].GetTo().GetVersion() != "1.4.5" {
		t.Errorf("by force: %+v", got)
	}
}
