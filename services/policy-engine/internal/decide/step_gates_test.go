package decide_test

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// steppedAgo returns a shop that went from 1.4.9 to 1.5.0 some time ago. Its source lists nothing else of 1.5.
func steppedAgo(ago time.Duration, annotations ...string) *decidetest.Fixture {
	f := steppingThrough("1.4.9 1.5.0 1.7.1", "1.5.0", annotations...).AddHistory("prod", "1.4.9 1.5.0")
	past := f.History.GetAnswered().GetReleases()[0]
	past.Moves[1].Time = timestamppb.New(decidetest.Monday.Add(-ago))
	past.Versions = []string{"1.4.9", "1.5.0", "1.7.1"}
	f.InGit = true
	return f
}

func TestAStepIsGivenTimeToBeApplied(t *testing.T) {
	changeMoves := func(change func([]*pawlv1.Move) []*pawlv1.Move) *decidetest.Fixture {
		f := steppedAgo(time.Minute)
		past := f.History.GetAnswered().GetReleases()[0]
		past.Moves = change(past.GetMoves())
		return f
	}
	approved := steppedAgo(time.Minute)
	approved.Controls = []*pawlv1.Control{{
		Action:  pawlv1.Action_ACTION_APPROVE,
		Scope:   &pawlv1.Scope{Release: "shop"},
		Version: "1.7.1",
		Gates:   []pawlv1.Gate{pawlv1.Gate_GATE_STEP},
	}}
	onATag := steppedAgo(48 * time.Hour)
	onATag.LastRelease().OtherRevision = "tag live"
	unanswered := steppedAgo(48 * time.Hour)
	unanswered.History.GetAnswered().GetReleases()[0].Versions = []string{"1.7.1"}

	runCases(t, decisionCases{
		"during the pause": {
			fixture: steppedAgo(59 * time.Minute),
			want:    "waiting 1.7.1",
			reason:  "for the step to 1.5.0 to be applied in prod, until Mon 2027-01-04 12:01 UTC (a step pause of 1h)",
		},
		"after the pause":   {fixture: steppedAgo(time.Hour), want: "update 1.7.1"},
		"a longer pause":    {fixture: steppedAgo(time.Hour, "step-pause=1d"), want: "waiting 1.7.1"},
		"no pause":          {fixture: steppedAgo(0, "step-pause=0s"), want: "update 1.7.1"},
		"an approval":       {fixture: approved, want: "update 1.7.1", reason: "approved past step"},
		"following a tag":   {fixture: onATag, want: "waiting 1.7.1", reason: "prod follows tag live"},
		"an unread history": {fixture: unanswered, want: "waiting 1.7.1", reason: "history has not been read"},
		"a step that is not committed": {
			fixture: changeMoves(func(moves []*pawlv1.Move) []*pawlv1.Move { return moves[:1] }),
			want:    "waiting 1.7.1",
			reason:  "for the step to 1.5.0 to be committed",
		},
		"a new release": {
			fixture: changeMoves(func(moves []*pawlv1.Move) []*pawlv1.Move {
				moves[1].From = nil
				return moves[1:]
			}),
			want: "update 1.7.1",
		},
		"a step that is taken for the second time": {
			fixture: changeMoves(func(moves []*pawlv1.Move) []*pawlv1.Move {
				first := &pawlv1.Move{Cluster: "prod", To: moves[1].GetTo(), Time: decidetest.DaysAgo(30)}
				moves[0].From = first.GetTo()
				return append([]*pawlv1.Move{first}, moves...)
			}),
			want: "waiting 1.7.1",
		},
	})
	t.Run("a cached wait ends", func(t *testing.T) {
		f := steppedAgo(0)
		f.Cache = decide.NewCache()
		f.Expect(t, "waiting 1.7.1", "")
		f.Now = f.Now.Add(time.Hour)
		f.Expect(t, "update 1.7.1", "")
	})
}

func TestAnObservedStepMustBeHealthy(t *testing.T) {
	reporting := func(f *decidetest.Fixture, health pawlv1.Health, version string) *decidetest.Fixture {
		status := &pawlv1.ReleaseStatus{Health: health, Version: version, Reason: "Reason"}
		reportHealth(f, f.Inventory.GetClusters()[0], &pawlv1.ReleaseHealth{Status: status})
		return f
	}
	const longAgo = 24 * time.Hour
	stale := reporting(steppedAgo(longAgo), pawlv1.Health_HEALTH_HEALTHY, "1.5.0")
	stale.Clusters["prod"] = fleet.ClusterReport{StaleReason: "is stale", Health: stale.Clusters["prod"].Health}

	runCases(t, decisionCases{
		"healthy, with no pause": {
			fixture: reporting(steppedAgo(0), pawlv1.Health_HEALTH_HEALTHY, "1.5.0"),
			want:    "update 1.7.1",
		},
		"healthy at the step before": {
			fixture: reporting(steppedAgo(longAgo), pawlv1.Health_HEALTH_HEALTHY, "1.4.9"),
			want:    "waiting 1.7.1",
			reason:  "for the step to 1.5.0 to be healthy, as prod runs 1.4.9",
		},
		"progressing": {
			fixture: reporting(steppedAgo(longAgo), pawlv1.Health_HEALTH_PROGRESSING, "1.5.0"),
			want:    "waiting 1.7.1",
			reason:  "prod is not ready yet",
		},
		"failing": {
			fixture: reporting(steppedAgo(longAgo), pawlv1.Health_HEALTH_FAILED, "1.5.0"),
			want:    "waiting 1.7.1",
			reason:  "is failing in prod",
		},
		"failing, with a fix in the same series": {
			fixture: reporting(stepping("1.5.0"), pawlv1.Health_HEALTH_FAILED, "1.5.0"),
			want:    "update 1.5.3",
		},
		"stale": {fixture: stale, want: "waiting 1.7.1", reason: "cluster prod is stale"},
	})
}

func TestALaterWavePassesThroughEachStep(t *testing.T) {
	// behind puts prod at a version, and gives staging a history in which each version has lasted a day.
	behind := func(current, stagingPast, soak string) *decidetest.Fixture {
		past := strings.Fields(stagingPast)
		return stepping(current).
			AddPin("staging", "shop", past[len(past)-1], "chart=*", "step=minor").
			PolicyFile("waves: [{name: staging, match: {cluster: staging}, soak: "+soak+"}, {name: prod}]").
			AddHistory("staging", stagingPast)
	}
	t.Run("although staging has moved on", func(t *testing.T) {
		got := walk("1.4.2", func(current string) *decidetest.Fixture {
			return behind(current, "1.4.2 1.4.9 1.5.3 1.7.1 2.0.0", "1d")
		})
		if want := "1.4.9 1.5.3 1.7.1 2.0.0"; got != want {
			t.Errorf("prod takes %q, want %q", got, want)
		}
	})
	t.Run("without the patches that staging never had", func(t *testing.T) {
		got := walk("1.4.2", func(current string) *decidetest.Fixture {
			return behind(current, "1.4.2 1.5.0 1.7.1", "1d")
		})
		if want := "1.5.0 1.7.1"; got != want {
			t.Errorf("prod takes %q, want %q", got, want)
		}
	})
	runCases(t, decisionCases{
		"a step that is still soaking": {
			fixture: behind("1.4.9", "1.4.9 1.5.3", "2d"),
			want:    "waiting 1.5.3",
			reason:  "for its soak in wave staging to end",
		},
		"a series that staging has skipped": {
			fixture: behind("1.4.9", "1.4.9 3.1.0", "1d"),
			want:    "waiting 1.5.3",
			reason:  "staging has gone past it to 3.1.0",
		},
	})
	t.Run("staging stays at a step for its soak", func(t *testing.T) {
		staging := behind("1.4.9", "1.4.9 1.5.3", "2d").Plan().Decisions[1]
		if !strings.Contains(staging.GetReason(), "1.7.1 waits for 1.5.3 to finish its soak") {
			t.Errorf("staging is %s: %s", decidetest.StateAndTarget(staging), staging.GetReason())
		}
	})
}

func TestWhichGatesKeepAPinInItsSeries(t *testing.T) {
	youngPatch := steppingThrough("1.4.9 1.5.0", "1.4.2", "min-age=3d")
	youngPatch.ChartVersion(0).FirstSeen = decidetest.DaysAgo(1)
	youngPatch.ChartVersion(1).FirstSeen = decidetest.DaysAgo(9)
	youngSeries := steppingThrough("1.5.0 1.6.0", "1.4.2", "min-age=3d")
	youngSeries.ChartVersion(0).FirstSeen = decidetest.DaysAgo(1)
	youngSeries.ChartVersion(1).FirstSeen = decidetest.DaysAgo(9)

	runCases(t, decisionCases{
		"a patch that is too young":  {fixture: youngPatch, want: "update 1.5.0"},
		"a series that is too young": {fixture: youngSeries, want: "waiting 1.5.0", reason: "minimum age"},
		"a patch that waits for a window": {
			fixture: stepping("1.4.2").Rules("{match: {update: patch}, window: " + saturday + "}"),
			want:    "waiting 1.4.9",
		},
	})
}

func TestStepsByPullRequest(t *testing.T) {
	const largeByReview = "{match: {update: [minor, major]}, delivery: pull-request}"
	edited := stepping("1.4.9", "step=off", decidetest.ByPullRequest).WithForge().EditPullRequest()
	edited.LastRelease().Annotations[2].Value = "minor"
	cases := map[string]struct {
		fixture *decidetest.Fixture
		want    string
	}{
		"one step at a time": {
			fixture: stepping("1.4.9", decidetest.ByPullRequest).WithForge(),
			want:    "update, review 1.5.3",
		},
		"the next series waits for a commit in the current series": {
			fixture: stepping("1.4.2").Rules(largeByReview).WithForge(),
			want:    "update, commit 1.4.9",
		},
		"the next series, once the current series is finished": {
			fixture: stepping("1.4.9").Rules(largeByReview).WithForge(),
			want:    "update, review 1.5.3",
		},
		"a commit waits for a pull request in the current series": {
			fixture: stepping("1.4.2").Rules("{match: {update: patch}, delivery: pull-request}").WithForge(),
			want:    "update, review 1.4.9",
		},
		"a declined series": {
			fixture: stepping("1.4.9", decidetest.ByPullRequest).WithForge().DeclinePullRequest(),
			want:    "blocked",
		},
		"an edited pull request that would skip a series": {
			fixture: edited,
			want:    "waiting, review 1.5.3 in 1 failing",
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			result := c.fixture.Plan()
			if got := decidetest.Summarize(result); got != c.want {
				t.Errorf("got %q, want %q: %s", got, c.want, result.Decisions[0].GetReason())
			}
		})
	}
}
