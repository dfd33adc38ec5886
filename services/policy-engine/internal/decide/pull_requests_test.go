package decide_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/propose"
)

const byRequest = "delivery=pull-request"

// onForge gives the fleet a forge with no pull requests.
func (f *fixture) onForge() *fixture {
	f.PullRequests = &pawlv1.PullRequests{Limit: 10}
	f.Now = monday
	return f
}

// carryOut opens what a round proposes, as git-committer would.
func (f *fixture) carryOut() *fixture {
	for _, p := range propose.Plan(f.Inputs).Proposals {
		if p.GetNumber() == 0 {
			f.PullRequests.Requests = append(f.PullRequests.Requests, &pawlv1.PullRequest{
				Number: int32(
					len(f.PullRequests.GetRequests()) + 1,
				), Key: p.GetKey(), Marker: p.GetMarker(), State: pawlv1.PullRequestState_PULL_REQUEST_STATE_OPEN,
			})
		}
	}
	return f
}

func (f *fixture) decline() *fixture {
	all := f.carryOut().PullRequests.GetRequests()
	all[len(all)-1].State = pawlv1.PullRequestState_PULL_REQUEST_STATE_DECLINED
	return f
}

func (f *fixture) edit() *fixture {
	f.carryOut().PullRequests.GetRequests()[0].Marker.Edited = true
	return f
}

func (f *fixture) at(version string) *fixture {
	f.pin.Version = &pawlv1.Span{Text: version, Value: version}
	f.Inventory.Releases[0].Version = version
	return f
}

func (f *fixture) with(change func(*fixture)) *fixture {
	change(f)
	return f
}

// formatRound gives the states, then what is committed and what the forge is to do.
func formatRound(result propose.Result) string {
	parts := lists.Map(result.Decisions, func(d *pawlv1.Decision) string { return text.Word(d.GetState(), "STATE_") })
	for _, u := range result.Change.GetUpdates() {
		parts = append(parts, "commit "+u.GetTo())
	}
	for _, p := range result.Proposals {
		words := []string{"keep"}
		if p.GetWithdrawal() != "" {
			words[0] = "withdraw"
		} else if p.GetChange() != nil {
			words[0] = "review"
			if p.GetAutoMerge() {
				words[0] = "auto"
			}
			words = append(words, lists.Map(p.GetChange().GetUpdates(), (*pawlv1.Update).GetTo)...)
		}
		if p.GetNumber() != 0 {
			words = append(words, fmt.Sprint("in ", p.GetNumber()))
		}
		if p.GetMergeStatus() != nil && !p.GetMergeStatus().GetClear() {
			words = append(words, "failing")
		}
		parts = append(parts, strings.Join(words, " "))
	}
	return strings.Join(parts, ", ")
}

func TestPullRequests(t *testing.T) {
	const (
		saturday = "window=0 2 * * SAT for 4h"
		majors   = "{match: {update: major}, delivery: pull-request}"
	)
	patches := func(more ...string) *fixture { return shop(append(more, "chart=~1.4", byRequest)...).onForge() }
	outage := func(f *fixture) { f.Scans["s"] = fleet.Scan{Catalogs: f.Scans["s"].Catalogs, Error: "down"} }
	rollback := func(f *fixture) {
		f.Controls = []*pawlv1.Control{{Action: pawlv1.Action_ACTION_ROLLBACK, Reversals: []*pawlv1.Reversal{
			{PinId: "p", From: &pawlv1.Pinned{Version: "1.4.2"}, To: &pawlv1.Pinned{Version: "1.4.1"}},
		}}}
	}
	lapse := func(f *fixture) { f.Controls = nil }
	two := func(first, second string) *fixture {
		return patches(first).another("staging", "shop", "1.4.2", "chart=~1.4", byRequest, second)
	}
	mesh := func(annotations ...string) *fixture {
		return patches("group=mesh").
			publish("viewer", "2.0.0 2.1.0").
			another("prod", "viewer", "2.0.0", append(annotations, "chart=minor", "group=mesh")...)
	}
	for name, c := range map[string]struct {
		fixture      *fixture
		want, reason string
	}{
		"due":  {patches(), "update, review 1.4.9", "a pull request is opened"},
		"open": {patches().carryOut(), "waiting, review 1.4.9 in 1", "waits for pull request 1"},
		"a newer version": {
			patches().rules("{skip: 1.4.9}").carryOut().rules(""), "update, review 1.4.9 in 1", "is updated",
		},
		"not read yet": {shop("chart=~1.4", byRequest), "waiting", "have not been read yet"},
		"no forge": {
			patches().with(func(f *fixture) { f.PullRequests.Obstacle = "there is none" }),
			"blocked", "goes by pull request, and there is none",
		},
		"the forge is down": {
			patches().carryOut().with(func(f *fixture) { f.PullRequests.Error = "502" }),
			"error", "cannot read the pull requests: 502",
		},
		"a window gates no opening": {patches(saturday), "update, review 1.4.9 failing", "is opened"},
		"a window gates the merge": {
			patches(saturday).carryOut(), "waiting, review 1.4.9 in 1 failing", "and for the window",
		},
		"a large step delays nothing": {
			shop("chart=*").rules(majors).onForge(), "update, commit 1.5.0, review 2.0.0", "2.0.0 goes by pull request",
		},
		"nor does its forge": {shop("chart=*").rules(majors), "update, commit 1.5.0", ""},
		"nor one to be merged by Pawl": {
			shop("chart=*", byRequest).rules("{autoMerge: true}, {match: {update: major}, autoMerge: false}").onForge(),
			"update, auto 1.5.0, review 2.0.0", "",
		},
		"a commit makes one needless": {
			shop("chart=*").rules("{match: {update: patch}, delivery: pull-request}").onForge(),
			"update, commit 2.0.0", "",
		},
		"the strictest release wins": {
			shop("chart=~1.4").feed("staging", "shop", "chart=~1.4", byRequest).onForge(), "update, review 1.4.9", "",
		},
		"clusters share one": {two("skip=9", "skip=1.4.9"), "update, update, review 1.4.9 1.4.8", ""},
		"unless their windows never meet": {
			two(saturday, "window=0 2 * * SUN for 4h"),
			"update, update, review 1.4.9 failing, review 1.4.9 failing", "",
		},
		"a group goes as one": {mesh(), "update, update, review 1.4.9 2.1.0", ""},
		"or not at all":       {mesh("hold=Audit"), "blocked, held", "moves with viewer"},
		"the cap": {
			patches().publish("cart", "1.0.0 1.0.1").another("prod", "cart", "1.0.0", "chart=*", byRequest).
				with(func(f *fixture) { f.PullRequests.Limit = 1 }),
			"waiting, update, review 1.0.1", "of which 1 may be open",
		},
		"reviews keep no place from autoMerge": {
			shop("chart=*", byRequest).onForge().with(func(f *fixture) { f.PullRequests.Limit = 1 }).carryOut().
				rules("{match: {update: minor}, autoMerge: true}"),
			"update, auto 1.5.0, review 2.0.0 in 1", "",
		},
		"an edited one with a pin that is held since": {
			two("skip=9", "skip=9").edit().rules("{match: {cluster: staging}, hold: Audit}"),
			"waiting, held, review 1.4.9 in 1 failing", "left to them",
		},
		"one in doubt with a pin that is held since": {
			two("skip=9", "skip=9").another("test", "shop", "1.4.2", "chart=~1.4", byRequest).carryOut().
				rules("{match: {cluster: staging}, hold: Audit}").
				with(func(f *fixture) { f.last().Unresolved = &pawlv1.Problem{} }),
			"waiting, held, error, keep in 1 failing", "",
		},
		"one reopened beside its successor": {
			patches(saturday).edit().with(func(f *fixture) {
				first := f.PullRequests.GetRequests()[0]
				first.State = pawlv1.PullRequestState_PULL_REQUEST_STATE_OPEN
				second := &pawlv1.PullRequest{Number: 2, Key: first.GetKey(), State: first.GetState()}
				f.PullRequests.Requests = append(f.PullRequests.Requests, second)
			}), "update, withdraw in 1 failing, review 1.4.9 in 2 failing", "",
		},
		"declined, with the older patches": {patches().decline(), "current", "1.4.9 is declined: pull request 1"},
		"declined, but not a smaller step": {
			shop("chart=*", byRequest).onForge().decline(), "update, review 1.5.0", "2.0.0 is declined",
		},
		"declined, but not a newer one": {
			patches().rules("{skip: 1.4.9}").decline().rules(""), "update, review 1.4.9", "",
		},
		"merged by hand": {patches().carryOut().at("1.4.9"), "current, withdraw in 1 failing", ""},
		"no longer allowed": {
			patches().carryOut().rules("{skip: '>1.4.2'}"), "current, withdraw in 1 failing", "",
		},
		"no longer by request": {
			shop("chart=~1.4").rules("{delivery: pull-request}").onForge().carryOut().rules(""),
			"update, commit 1.4.9, withdraw in 1 failing", "",
		},
		"held": {
			patches().carryOut().rules("{hold: Audit}"), "held, keep in 1 failing", "",
		},
		"an outage":                      {patches().carryOut().with(outage), "error, keep in 1", ""},
		"an outage as the window closes": {patches(saturday).carryOut().with(outage), "error, keep in 1 failing", ""},
		"a broken pawl.yaml":             {patches().carryOut().rules("{chrat: 1}"), "error, keep in 1 failing", ""},
		"a guard that matches nothing": {
			patches().carryOut().rules("{match: {cluster: Prod}, hold: Audit}"),
			"error, keep in 1 failing", "no cluster",
		},
		"a misspelt annotation": {
			patches().carryOut().with(func(f *fixture) {
				misspelt := &pawlv1.Annotation{Key: "pawl.dev/hodl", Value: "Audit"}
				f.last().Annotations = append(f.last().Annotations, misspelt)
			}), "error, keep in 1 failing", "hodl",
		},
		"one of its pins in doubt": {
			two("skip=9", "skip=9").carryOut().with(func(f *fixture) { f.last().Unresolved = &pawlv1.Problem{} }),
			"waiting, error, keep in 1", "stays as it is",
		},
		"a file that hides its pins": {patches().carryOut().with(func(f *fixture) {
			f.Inventory = &pawlv1.Inventory{Problems: []*pawlv1.Problem{{HidesPins: true}}}
		}), "keep in 1", ""},
		"its releases are gone": {
			patches().carryOut().with(func(f *fixture) { f.Inventory = &pawlv1.Inventory{} }),
			"withdraw in 1 failing", "",
		},
		"a rollback": {patches(saturday).with(rollback), "update, review 1.4.1", "rolled back"},
		"one that outlives its control": {
			patches(saturday).with(rollback).carryOut().with(lapse).rules("{skip: '>1.4.2'}"), "current, keep in 1", "",
		},
		"and is then held": {
			patches().with(rollback).carryOut().with(lapse).rules("{hold: Audit}"), "held, keep in 1 failing", "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			// The second round comes from the cache.
			c.fixture.Cache = decide.NewCache()
			for range 2 {
				result := propose.Plan(c.fixture.Inputs)
				hasReason := c.reason == "" || strings.Contains(result.Decisions[0].GetReason(), c.reason)
				if formatRound(result) != c.want || !hasReason {
					t.Fatalf("got %s\nwant %s: %s\n%v", formatRound(result), c.want, c.reason, result.Decisions)
				}
			}
		})
	}
}

func TestAFastForwardSoaksFromItsMerge(t *testing.T) {
	f := newFixture(index, "1.4.2").
		feed("prod", "shop", "chart=*").
		publish("shop", "1.4.2 1.4.9").
		another("staging", "shop", "1.4.2", "chart=*", byRequest).
		onForge()
	f.Inventory.PolicyFile = []byte("waves: [{name: staging, match: {cluster: staging}, soak: 24h}, {name: prod}]")
	f.carryOut()
	f.Inventory.Releases[0].Version = "1.4.2"
	f.last().Version = "1.4.9"
	f.Inventory.Pins[1].Version.Value = "1.4.9"
	f.InGit = true
	f.History = &pawlv1.History{
		Answered: &pawlv1.HistoryRequest{
			Releases: []*pawlv1.ReleaseHistory{{Versions: []string{"1.4.2", "1.4.9"}, Moves: []*pawlv1.Move{
				{
					Cluster: "staging",
					From:    &pawlv1.Pinned{Version: "1.4.2"},
					To:      &pawlv1.Pinned{Version: "1.4.9"},
					Commit:  "c",
					Time:    daysAgo(5),
				},
			}}},
		},
	}
	request := f.PullRequests.GetRequests()[0]
	request.Commit = "c"
	f.expect(t, "waiting 1.4.9", "to end on Tue 2027-01-05 12:00")
	request.State = pawlv1.PullRequestState_PULL_REQUEST_STATE_MERGED
	request.MergedAt = timestamppb.New(monday.Add(-time.Hour))
	f.expect(t, "waiting 1.4.9", "to end on Tue 2027-01-05 11:00")
	request.MergedAt = daysAgo(1)
	f.expect(t, "update 1.4.9", "")
	f.PullRequests = &pawlv1.PullRequests{Error: "502"}
	f.expect(t, "error", "cannot read the pull requests")
}

func TestTheStatusFollowsTheWindow(t *testing.T) {
	f := shop("chart=~1.4", byRequest, "window=0 13 * * * for 1h").onForge().carryOut()
	f.Cache = decide.NewCache()
	statuses := []string{
		"Waits for the window",
		"May be merged until Mon 2027-01-04 14:00 UTC",
		"to open on Tue 2027-01-05 13:00 UTC",
	}
	for _, want := range statuses {
		result := propose.Plan(f.Inputs)
		if got := result.Proposals[0].GetMergeStatus(); !strings.Contains(got.GetReason(), want) ||
			got.GetClear() != (f.Now.Hour() == 13) {
			t.Errorf("at %s: %v", f.Now, got)
		}
		f.Now = result.ValidUntil
	}
}
