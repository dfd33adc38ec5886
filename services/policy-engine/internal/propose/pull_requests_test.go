package propose_test

import (
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
)

const (
	// saturday is a window that is closed at the time of the round.
	saturday = "window=0 2 * * SAT for 4h"
	// noEffect is an annotation that changes no decision.
	noEffect = "skip=9"
)

// patches returns a shop at 1.4.2 that takes 1.4.9 by pull request.
func patches(annotations ...string) *decidetest.Fixture {
	return decidetest.Shop(append(annotations, "chart=~1.4", decidetest.ByPullRequest)...).WithForge()
}

// twoClusters is patches with a second pin in staging. Each cluster gets one more annotation.
func twoClusters(prod, staging string) *decidetest.Fixture {
	return patches(prod).AddPin("staging", "shop", "1.4.2", "chart=~1.4", decidetest.ByPullRequest, staging)
}

// roundCases is a table of fixtures, by the name of the subtest, with the round that each must get.
type roundCases map[string]struct {
	fixture *decidetest.Fixture
	// want is written as by decidetest.Summarize, and reason is a part of the first decision's reason.
	want   string
	reason string
}

func runRoundCases(t *testing.T, cases roundCases) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			c.fixture.Cache = decide.NewCache()
			for _, round := range []string{"first", "cached"} {
				result := c.fixture.Plan()
				got := decidetest.Summarize(result)
				hasReason := c.reason == "" || strings.Contains(result.Decisions[0].GetReason(), c.reason)
				if got != c.want || !hasReason {
					t.Fatalf("%s round: got %s\nwant %s: %s\n%v", round, got, c.want, c.reason, result.Decisions)
				}
			}
		})
	}
}

func TestProposingPullRequests(t *testing.T) {
	const majorsByPullRequest = "{match: {update: major}, delivery: pull-request}"
	removeForge := func(f *decidetest.Fixture) { f.PullRequests.Obstacle = "there is none" }
	failForge := func(f *decidetest.Fixture) { f.PullRequests.Error = "502" }
	limitToOne := func(f *decidetest.Fixture) { f.PullRequests.Limit = 1 }
	// mesh groups the shop with a viewer, which does not itself ask for pull requests.
	mesh := func(viewerAnnotations ...string) *decidetest.Fixture {
		return patches("group=mesh").
			Publish("viewer", "2.0.0 2.1.0").
			AddPin("prod", "viewer", "2.0.0", append(viewerAnnotations, "chart=minor", "group=mesh")...)
	}

	runRoundCases(t, roundCases{
		"due": {
			fixture: patches(),
			want:    "update, review 1.4.9",
			reason:  "a pull request is opened",
		},
		"open": {
			fixture: patches().OpenPullRequests(),
			want:    "waiting, review 1.4.9 in 1",
			reason:  "waits for pull request 1",
		},
		"a newer version": {
			fixture: patches().Rules("{skip: 1.4.9}").OpenPullRequests().Rules(""),
			want:    "update, review 1.4.9 in 1",
			reason:  "is updated",
		},
		"the pull requests have not been read yet": {
			fixture: decidetest.Shop("chart=~1.4", decidetest.ByPullRequest),
			want:    "waiting",
			reason:  "have not been read yet",
		},
		"no forge": {
			fixture: patches().With(removeForge),
			want:    "blocked",
			reason:  "goes by pull request, and there is none",
		},
		"the forge is down": {
			fixture: patches().OpenPullRequests().With(failForge),
			want:    "error",
			reason:  "cannot read the pull requests: 502",
		},
		"a window does not delay the opening": {
			fixture: patches(saturday),
			want:    "update, review 1.4.9 failing",
			reason:  "is opened",
		},
		"a window delays the merge": {
			fixture: patches(saturday).OpenPullRequests(),
			want:    "waiting, review 1.4.9 in 1 failing",
			reason:  "and for the window",
		},
		"a large step by pull request does not delay a commit": {
			fixture: decidetest.Shop("chart=*").Rules(majorsByPullRequest).WithForge(),
			want:    "update, commit 1.5.0, review 2.0.0",
			reason:  "2.0.0 goes by pull request",
		},
		"an unread forge does not delay a commit": {
			fixture: decidetest.Shop("chart=*").Rules(majorsByPullRequest),
			want:    "update, commit 1.5.0",
		},
		"a review does not delay an automatic merge": {
			fixture: decidetest.Shop("chart=*", decidetest.ByPullRequest).
				Rules("{autoMerge: true}, {match: {update: major}, autoMerge: false}").
				WithForge(),
			want: "update, auto 1.5.0, review 2.0.0",
		},
		"a commit of a higher version makes a pull request needless": {
			fixture: decidetest.Shop("chart=*").
				Rules("{match: {update: patch}, delivery: pull-request}").
				WithForge(),
			want: "update, commit 2.0.0",
		},
		"the strictest release wins": {
			fixture: decidetest.Shop("chart=~1.4").
				Feed("staging", "shop", "chart=~1.4", decidetest.ByPullRequest).
				WithForge(),
			want: "update, review 1.4.9",
		},
		"clusters share a pull request": {
			fixture: twoClusters(noEffect, "skip=1.4.9"),
			want:    "update, update, review 1.4.9 1.4.8",
		},
		"clusters whose windows never meet get a pull request each": {
			fixture: twoClusters(saturday, "window=0 2 * * SUN for 4h"),
			want:    "update, update, review 1.4.9 failing, review 1.4.9 failing",
		},
		"a group shares a pull request": {
			fixture: mesh(),
			want:    "update, update, review 1.4.9 2.1.0",
		},
		"a held member blocks the group": {
			fixture: mesh("hold=Audit"),
			want:    "blocked, held",
			reason:  "moves with viewer",
		},
		"the limit on open pull requests": {
			fixture: patches().
				Publish("cart", "1.0.0 1.0.1").
				AddPin("prod", "cart", "1.0.0", "chart=*", decidetest.ByPullRequest).
				With(limitToOne),
			want:   "waiting, update, review 1.0.1",
			reason: "as only 1 may be open",
		},
		"reviews do not count against the limit for an automatic merge": {
			fixture: decidetest.Shop("chart=*", decidetest.ByPullRequest).
				WithForge().
				With(limitToOne).
				OpenPullRequests().
				Rules("{match: {update: minor}, autoMerge: true}"),
			want: "update, auto 1.5.0, review 2.0.0 in 1",
		},
	})
}

func TestTheMergeStatusFollowsTheWindow(t *testing.T) {
	f := patches("window=0 13 * * * for 1h").OpenPullRequests()
	f.Cache = decide.NewCache()
	// Each round is made at the time until which the round before it was valid.
	rounds := []struct {
		name    string
		isClear bool
		reason  string
	}{
		{name: "before the window", reason: "Waits for the window"},
		{name: "in the window", isClear: true, reason: "May be merged until Mon 2027-01-04 14:00 UTC"},
		{name: "after the window", reason: "to open on Tue 2027-01-05 13:00 UTC"},
	}
	for _, round := range rounds {
		t.Run(round.name, func(t *testing.T) {
			result := f.Plan()
			status := result.Proposals[0].GetMergeStatus()
			if status.GetClear() != round.isClear || !strings.Contains(status.GetReason(), round.reason) {
				t.Errorf("merge status at %s = %v, want %q", f.Now, status, round.reason)
			}
			if isInWindow := f.Now.Hour() == 13; isInWindow != round.isClear {
				t.Errorf("the round is made at %s", f.Now)
			}
			f.Now = result.ValidUntil
		})
	}
}

func TestAPullRequestShowsNoTextFromACluster(t *testing.T) {
	cases := map[string]struct{ hasPrivateText bool }{
		"values from git are shown":        {hasPrivateText: false},
		"values from a cluster are hidden": {hasPrivateText: true},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			diff := &pawlv1.ResourceDiff{Kind: "Deployment", Name: "shop", Text: "+account: 4711\n"}
			answer := assess.Answer{Verdict: &pawlv1.Verdict{Diffs: []*pawlv1.ResourceDiff{diff}}}
			f := patches().Answer(answer, "prod", "*")
			f.LastRelease().HasPrivateText = c.hasPrivateText

			shown := f.Plan().Proposals[0].GetDiffs()[0].GetDiffs()[0]
			showsText := strings.Contains(shown.GetText(), "4711")
			if shown.GetKind() != "Deployment" || showsText == c.hasPrivateText {
				t.Errorf("the pull request shows %v", shown)
			}
		})
	}
}
