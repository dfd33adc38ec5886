package decide_test

import (
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
)

// aged returns a shop at 1.4.2 whose source lists 1.4.8 and 1.4.9, which Pawl first saw that many days ago.
// Their publisher says that both versions are new.
func aged(olderDays, newerDays int, annotations ...string) *decidetest.Fixture {
	f := decidetest.New(decidetest.HelmIndex, "1.4.2").
		Feed("prod", "shop", append(annotations, "chart=*")...).
		Publish("shop", "1.4.8 1.4.9")
	for i, days := range []int{olderDays, newerDays} {
		f.ChartVersion(i).FirstSeen = decidetest.DaysAgo(days)
		f.ChartVersion(i).Created = decidetest.DaysAgo(0)
	}
	return f
}

func TestMinimumAge(t *testing.T) {
	publishedLongAgo := aged(0, 0, "min-age=3d")
	publishedLongAgo.ChartVersion(0).PredatesFirstScan = true
	publishedLongAgo.ChartVersion(0).Created = decidetest.DaysAgo(30)
	publishedLongAgo.ChartVersion(1).Created = decidetest.DaysAgo(30)

	runCases(t, decisionCases{
		"both versions are old enough": {
			fixture: aged(9, 5, "min-age=3d"),
			want:    "update 1.4.9",
			reason:  "the newest that policy * allows",
		},
		"only the older version is old enough": {
			fixture: aged(3, 1, "min-age=3d"),
			want:    "update 1.4.8",
			reason:  "1.4.9 waits for the minimum age of 3d",
		},
		"neither version is old enough": {
			fixture: aged(2, 1, "min-age=3d"),
			want:    "waiting 1.4.8",
			reason:  "until Tue 2027-01-05 12:00 UTC",
		},
		"the longest minimum age of the pin counts": {
			fixture: aged(3, 1, "min-age=1d").Feed("staging", "shop", "chart=*", "min-age=2d"),
			want:    "update 1.4.8",
			reason:  "minimum age of 2d",
		},
		"both versions will be old enough when the window opens": {
			fixture: aged(2, 1, "min-age=3d", "window=0 2 * * SAT for 4h"),
			want:    "waiting 1.4.9",
			reason:  "and for the window",
		},
		"the publisher's date counts only for a version from before the first scan": {
			fixture: publishedLongAgo,
			want:    "update 1.4.8",
			reason:  "1.4.9 waits",
		},
	})
}

func TestAWindowForLargeStepsDelaysNoSmallStep(t *testing.T) {
	decidetest.Shop("chart=*").
		Rules("{match: {update: major}, window: 0 2 * * SAT for 4h}").
		Expect(t, "update 1.5.0", "2.0.0 waits for the window")
}

func TestADecisionIsCachedOnlyUntilAGateChanges(t *testing.T) {
	f := aged(9, 9, "window=0 13 * * * for 1h")
	f.Cache = decide.NewCache()
	// The rounds share the cache, and their times count from noon.
	rounds := []struct {
		name       string
		now        time.Duration
		validUntil time.Duration
		want       string
	}{
		{name: "before the window", now: 0, validUntil: time.Hour, want: "waiting 1.4.9"},
		{name: "in the window", now: time.Hour, validUntil: 2 * time.Hour, want: "update 1.4.9"},
		{name: "after the window", now: 2 * time.Hour, validUntil: 25 * time.Hour, want: "waiting 1.4.9"},
	}
	for _, round := range rounds {
		t.Run(round.name, func(t *testing.T) {
			f.Now = decidetest.Monday.Add(round.now)
			result := f.Expect(t, round.want, "")
			if want := decidetest.Monday.Add(round.validUntil); !result.ValidUntil.Equal(want) {
				t.Errorf("valid until %s, want %s", result.ValidUntil, want)
			}
		})
	}
}

func TestNothingMovesWithoutItsHistory(t *testing.T) {
	f := aged(9, 9)
	f.InGit = true
	requested := f.Expect(t, "waiting 1.4.9", "history has not been read").Histories
	if len(requested) != 1 || !slices.Equal(requested[0].GetVersions(), []string{"1.4.8", "1.4.9"}) {
		t.Fatalf("history requests = %v, want one request for both candidates", requested)
	}

	partialAnswer := []*pawlv1.ReleaseHistory{{Versions: []string{"1.4.8"}}}
	f.History = &pawlv1.History{Answered: &pawlv1.HistoryRequest{Releases: partialAnswer}}
	f.Expect(t, "waiting 1.4.9", "history has not been read")

	f.History.Answered.Releases = requested
	f.Expect(t, "update 1.4.9", "")

	f.History.Error = "connection refused"
	f.Expect(t, "error", "cannot read git's history, where a revert would show: connection refused")
}

func TestAGroupWaitsForAllItsWindows(t *testing.T) {
	// The window of the group's other release is open now, and every day from 12:00 to 14:00.
	decideWithWindow := func(window string) []*pawlv1.Decision {
		f := aged(9, 9, "group=g", "window=0 12 * * * for 2h").
			AddPin("prod", "cart", "2.0.0", "chart=*", "group=g", "window="+window).
			Publish("cart", "2.0.1")
		return f.Plan().Decisions
	}

	t.Run("windows that overlap tomorrow", func(t *testing.T) {
		opening := decidetest.Monday.Add(25 * time.Hour)
		for _, decision := range decideWithWindow("0 13 * * TUE for 5h") {
			isWaiting := decision.GetState() == pawlv1.State_STATE_WAITING && len(decision.GetWaits()) > 0
			if !isWaiting || !decision.GetNotBefore().AsTime().Equal(opening) {
				t.Errorf("decision = %v, want a wait until %s", decision, opening)
			}
		}
	})
	t.Run("windows that never overlap", func(t *testing.T) {
		for _, decision := range decideWithWindow("0 2 * * * for 1h") {
			if decision.GetState() != pawlv1.State_STATE_ERROR {
				t.Errorf("decision = %v, want an error", decision)
			}
		}
	})
}

func TestAFastForwardSoaksFromItsMerge(t *testing.T) {
	twoClusters := func(stagingAnnotations ...string) *decidetest.Fixture {
		return decidetest.New(decidetest.HelmIndex, "1.4.2").
			Feed("prod", "shop", "chart=*").
			Publish("shop", "1.4.2 1.4.9").
			AddPin("staging", "shop", "1.4.2", append(stagingAnnotations, "chart=*")...)
	}
	t.Run("the earlier wave asks for pull requests", func(t *testing.T) {
		expectSoakFromMerge(t, twoClusters(decidetest.ByPullRequest))
	})
	t.Run("a release whose values change with the earlier wave asks for pull requests", func(t *testing.T) {
		f := twoClusters().AddPin("staging", "job", "1.0.0", decidetest.ByPullRequest)
		f.LastRelease().Lineage = "job"
		f.Inventory.Pins[1].AffectedPins = []string{f.LastRelease().GetPinId()}
		expectSoakFromMerge(t, f)
	})
}

// expectSoakFromMerge takes a fixture whose first pin is prod's, and whose second pin is staging's and goes from 1.4.2
// to 1.4.9 by pull request. It merges that pull request, whose commit is five days old, by a fast-forward.
func expectSoakFromMerge(t *testing.T, f *decidetest.Fixture) {
	t.Helper()
	f.PolicyFile("waves: [{name: staging, match: {cluster: staging}, soak: 24h}, {name: prod}]")
	f.WithForge().OpenPullRequests()
	pullRequests := f.PullRequests.GetRequests()
	if len(pullRequests) != 1 {
		t.Fatalf("pull requests = %v, want one for staging", pullRequests)
	}
	pullRequest := pullRequests[0]
	pullRequest.Commit = "c"

	f.Inventory.Pins[1].Version.Value = "1.4.9"
	f.Inventory.Releases[0].Version = "1.4.2"
	f.Inventory.Releases[1].Version = "1.4.9"
	past := &pawlv1.ReleaseHistory{
		Versions: []string{"1.4.2", "1.4.9"},
		Moves:    []*pawlv1.Move{stagingUpgrade(5)},
	}
	f.InGit = true
	f.History = &pawlv1.History{Answered: &pawlv1.HistoryRequest{Releases: []*pawlv1.ReleaseHistory{past}}}

	// The forge still lists the pull request as open, so the merge has only just happened.
	f.Expect(t, "waiting 1.4.9", "to end on Tue 2027-01-05 12:00")

	pullRequest.State = pawlv1.PullRequestState_PULL_REQUEST_STATE_MERGED
	pullRequest.MergedAt = timestamppb.New(decidetest.Monday.Add(-time.Hour))
	f.Expect(t, "waiting 1.4.9", "to end on Tue 2027-01-05 11:00")

	pullRequest.MergedAt = decidetest.DaysAgo(1)
	f.Expect(t, "update 1.4.9", "")

	f.PullRequests = &pawlv1.PullRequests{Error: "502"}
	f.Expect(t, "error", "cannot read the pull requests")
}

// stagingUpgrade returns staging's move from 1.4.2 to 1.4.9, by a commit that is that many days old.
func stagingUpgrade(days int) *pawlv1.Move {
	return &pawlv1.Move{
		Cluster: "staging",
		From:    decidetest.Pinned("1.4.2"),
		To:      decidetest.Pinned("1.4.9"),
		Commit:  "c",
		Time:    decidetest.DaysAgo(days),
	}
}
