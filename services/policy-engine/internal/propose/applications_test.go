package propose_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/propose"
)

const (
	everything = "{chart: major, images: major}"
	reviewed   = everything + ", {delivery: pull-request}"
	bundled    = "{bundlePatches: small}"
)

// owning has two applications, each with its own pin of one chart and with an image. Only the image b is a patch.
func owning() *decidetest.Fixture {
	return decidetest.Template().WithForge().
		AddOwning("prod", "books").AddOwnImage("b", "1.0.0", "1.0.0 1.0.1").
		AddOwning("prod", "films").AddOwnImage("f", "2.0.0", "2.0.0 2.1.0")
}

// sharing is owning with one pin for the chart.
func sharing() *decidetest.Fixture {
	return decidetest.Template().WithForge().
		AddSharing("prod", "books").AddOwnImage("b", "1.0.0", "1.0.0 1.0.1").
		AddSharing("prod", "films").AddOwnImage("f", "2.0.0", "2.0.0 2.1.0")
}

// pinsOf lists the ids of some updates' pins.
func pinsOf(updates []*pawlv1.Update) string {
	return strings.Join(lists.Set(lists.Map(updates, (*pawlv1.Update).GetPinId)), " ")
}

// commitsOf lists the pins of each commit.
func commitsOf(result propose.Result) []string {
	batches := map[string][]*pawlv1.Update{}
	for _, update := range result.Change.GetUpdates() {
		batches[update.GetBatch()] = append(batches[update.GetBatch()], update)
	}
	var commits []string
	for _, updates := range batches {
		commits = append(commits, pinsOf(updates))
	}
	return lists.Set(commits)
}

// requestsOf lists the pins of each proposal, with the number of its pull request and of those that it replaces.
func requestsOf(result propose.Result) []string {
	return lists.Set(lists.Map(result.Proposals, func(proposal *pawlv1.Proposal) string {
		summary := pinsOf(proposal.GetChange().GetUpdates())
		if proposal.GetWithdrawal() != "" {
			summary = "withdraw"
		} else if summary == "" {
			summary = "keep"
		}
		if proposal.GetNumber() != 0 {
			summary += fmt.Sprint(" in ", proposal.GetNumber())
		}
		for _, number := range proposal.GetReplaces() {
			summary += fmt.Sprint(" for ", number)
		}
		return summary
	}))
}

func expectList(t *testing.T, got []string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(lists.Set(want), got); diff != "" && len(got)+len(want) > 0 {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func decisionOf(result propose.Result, id string) *pawlv1.Decision {
	i := slices.IndexFunc(result.Decisions, func(decision *pawlv1.Decision) bool { return decision.GetId() == id })
	return result.Decisions[i]
}

func TestEachApplicationAndWaveGetsOneCommitOrPullRequest(t *testing.T) {
	inNamespace := func(name string) func(*decidetest.Fixture) {
		return func(f *decidetest.Fixture) {
			f.LastRelease().Namespace = name
			f.LastRelease().Lineage = name
		}
	}
	books := func() *decidetest.Fixture { return decidetest.Template().WithForge().AddOwning("prod", "books") }
	tenants := func() *decidetest.Fixture {
		f := books().AddOwning("prod", "books").With(inNamespace("other"))
		f.Inventory.Pins[1].Id = "other"
		f.LastRelease().PinId = "other"
		return f
	}
	twoSharedPins := func(cluster string) func() *decidetest.Fixture {
		return func() *decidetest.Fixture {
			f := decidetest.Template().WithForge().AddSharing("prod", "a").AddSharing("prod", "b")
			f.AddOwning(cluster, "c").AddSharing(cluster, "d").LastRelease().PinId = "c/" + cluster
			return f
		}
	}
	cases := map[string]struct {
		fixture func() *decidetest.Fixture
		// rules and waves go in pawl.yaml.
		rules, waves string
		want         []string
	}{
		"a chart pin of its own goes with the images": {
			fixture: owning,
			want:    []string{"b books/prod", "f films/prod"},
		},
		"a shared pin goes without the images": {fixture: sharing, want: []string{"b", "f", "p"}},
		"the clusters of a wave share, whatever the namespace": {
			fixture: func() *decidetest.Fixture { return books().AddOwning("eu", "books").With(inNamespace("eu")) },
			want:    []string{"books/eu books/prod"},
		},
		"waves do not share": {
			fixture: func() *decidetest.Fixture { return books().AddOwning("eu", "books") },
			rules:   "{waves: false}",
			waves:   "{name: first, match: {cluster: eu}}, {name: last}",
			want:    []string{"books/eu", "books/prod"},
		},
		"two tenants with one name do not share":    {fixture: tenants, want: []string{"books/prod", "other"}},
		"two shared pins in a cluster do not share": {fixture: twoSharedPins("prod"), want: []string{"c/prod", "p"}},
		"the shared pins of two clusters share":     {fixture: twoSharedPins("eu"), want: []string{"c/eu p"}},
		"the images of a workload share": {
			fixture: func() *decidetest.Fixture {
				return decidetest.Workload("1.0", "1.0 1.1").AddImage("proxy", "2.0", "2.0 2.1").WithForge()
			},
			want: []string{"api proxy"},
		},
		"a group bundles": {fixture: sharing, rules: "{group: all}", want: []string{"b f p"}},
		"a bundle takes only patches": {
			fixture: owning,
			rules:   bundled,
			want:    []string{"b books/prod films/prod", "f"},
		},
		"a bundle takes only what its rule matches": {
			fixture: owning,
			rules:   bundled + `, {match: {release: films}, bundlePatches: "off"}`,
			want:    []string{"b books/prod", "f films/prod"},
		},
		"a shared pin is bundled only if all its releases ask for that": {
			fixture: sharing,
			rules:   "{match: {release: books}, bundlePatches: small}",
			want:    []string{"b", "f", "p"},
		},
		"a held member does not hold a bundle back": {
			fixture: owning,
			rules:   bundled + ", {match: {release: films}, hold: testing}",
			want:    []string{"b books/prod"},
		},
		"a group stays out of a bundle": {
			fixture: owning,
			rules:   bundled + ", {match: {release: films}, group: media}",
			want:    []string{"b books/prod", "f films/prod"},
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			plan := func(rules string) propose.Result {
				file := fmt.Sprintf("rules: [%s, %s]\nwaves: [%s]", rules, c.rules, c.waves)
				return c.fixture().PolicyFile(file).Plan()
			}
			expectList(t, commitsOf(plan(everything)), c.want...)
			expectList(t, requestsOf(plan(reviewed)), c.want...)
		})
	}
}

// failWhen makes preflight fail each render whose moves, such as "chart b", are among those given.
func failWhen(f *decidetest.Fixture, failing ...string) *decidetest.Fixture {
	f.Preflights = decidetest.Preflights(func(check assess.Check) assess.Answer {
		var moves []string
		if check.To.GetVersion() != "5.0.0" {
			moves = append(moves, "chart")
		}
		for _, image := range check.Images {
			moves = append(moves, image.GetPinId())
		}
		if slices.Contains(failing, strings.Join(moves, " ")) {
			return decidetest.Fails
		}
		return decidetest.Passes
	})
	return f
}

func TestWhatIsWrittenSeparatelyIsPreflightedSeparately(t *testing.T) {
	cases := map[string]struct {
		fixture           func() *decidetest.Fixture
		rules             string
		failing           []string
		commits, requests []string
	}{
		"an image that needs the new shared chart does not go with it": {
			fixture: sharing, failing: []string{"b"},
			commits: []string{"f", "p"}, requests: []string{"f", "p"},
		},
		"a shared chart that needs new images does not go with them": {
			fixture: sharing, failing: []string{"chart"},
			commits: []string{"b", "f"}, requests: []string{"b", "f"},
		},
		"commits that fail only together are not pushed together": {
			fixture: sharing, failing: []string{"chart b"},
			commits: []string{"f", "p"}, requests: []string{"b", "f", "p"},
		},
		"a chart and an image of one application may need each other": {
			fixture: owning, failing: []string{"chart", "b", "f"},
			commits: []string{"b books/prod", "f films/prod"}, requests: []string{"b books/prod", "f films/prod"},
		},
		"a bundled patch must pass without its application's larger step, and holds nothing back": {
			fixture: owning, rules: bundled, failing: []string{"chart"},
			commits: []string{"b books/prod", "f"}, requests: []string{"b books/prod", "f"},
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			f := failWhen(c.fixture(), c.failing...)
			expectList(t, commitsOf(f.Rules(everything+", "+c.rules).Plan()), c.commits...)
			expectList(t, requestsOf(f.Rules(reviewed+", "+c.rules).Plan()), c.requests...)
		})
	}
	t.Run("the reason names the other commit", func(t *testing.T) {
		reason := decisionOf(failWhen(sharing(), "chart b").Plan(), "b").GetReason()
		if !strings.HasPrefix(reason, "together with template 5.0.1, 1.0.1 ") {
			t.Errorf("got %q", reason)
		}
	})
	t.Run("another application's review brings no pull request for a blocked commit", func(t *testing.T) {
		f := failWhen(sharing(), "chart b").Rules(everything + ", {match: {update: minor}, delivery: pull-request}")
		expectList(t, requestsOf(f.Plan()), "f")
	})
}

func TestClosingDeclinesOnlyItsOwnApplication(t *testing.T) {
	f := owning().Rules(reviewed).OpenPullRequests().Close(1)
	// The pin's id changes when it comes to feed another cluster.
	for _, id := range []string{"books/prod", "renamed"} {
		f.Pin.Id = id
		f.Inventory.Releases[0].PinId = id
		result := f.Plan()
		expectList(t, requestsOf(result), "f films/prod in 2")
		decision := decisionOf(result, id)
		isShown := decision.GetState() == pawlv1.State_STATE_DECLINED && decision.GetDeclined().GetNumber() == 1
		if !isShown || !strings.HasPrefix(decision.GetReason(), "5.0.1 is declined in #1") {
			t.Errorf("got %v", decision)
		}
	}

	t.Run("also if the other application has no pull request yet", func(t *testing.T) {
		f := owning().Rules(reviewed + ", {match: {release: films}, hold: later}").OpenPullRequests().Close(1)
		expectList(t, requestsOf(f.Rules(reviewed).Plan()), "f films/prod")
	})
	t.Run("a smaller update mentions the decline", func(t *testing.T) {
		result := decidetest.Shop("chart=*", decidetest.ByPullRequest).WithForge().DeclinePullRequest().Plan()
		if decision := result.Decisions[0]; decision.GetDeclined().GetVersion() != "2.0.0" {
			t.Errorf("got %v", decision)
		}
	})
}

func TestAMemberDoesNotHoldBackAnOpenBundle(t *testing.T) {
	const rules = reviewed + ", " + bundled + ", {match: {image: f}, images: off}"
	t.Run("a source is down", func(t *testing.T) {
		f := owning().Rules(rules).OpenPullRequests()
		scan := f.Scans["b"]
		scan.Error = "502"
		f.Scans["b"] = scan
		expectList(t, requestsOf(f.Plan()), "books/prod films/prod in 1")
	})
	t.Run("a release is frozen", func(t *testing.T) {
		const freeze = "freezes: [{from: 2027-01-01, until: 2027-01-09, match: {release: films}}]"
		result := owning().Rules(rules).OpenPullRequests().PolicyFile("rules: [" + rules + "]\n" + freeze).Plan()
		expectList(t, requestsOf(result), "b books/prod in 1", "films/prod")
		for _, proposal := range result.Proposals {
			if proposal.GetMergeStatus().GetClear() != (proposal.GetNumber() == 1) {
				t.Errorf("pull request %d has the status %v", proposal.GetNumber(), proposal.GetMergeStatus())
			}
		}
	})
}

func TestARollbackLeavesTheOtherApplicationsOfABundle(t *testing.T) {
	f := decidetest.Template().
		AddSharing("prod", "books").AddOwnImage("b", "1.0.1", "1.0.0 1.0.1").
		AddSharing("prod", "films").AddOwnImage("f", "1.0.1", "1.0.0 1.0.1")
	f.History = &pawlv1.History{Answered: &pawlv1.HistoryRequest{}}
	for _, key := range []string{"books b", "films f"} {
		raise := &pawlv1.Move{Cluster: "prod", Commit: "bundle", Time: decidetest.DaysAgo(1)}
		raise.From = decidetest.Pinned("1.0.0")
		raise.To = decidetest.Pinned("1.0.1")
		past := &pawlv1.ReleaseHistory{Id: key, Moves: []*pawlv1.Move{raise}}
		f.History.Answered.Releases = append(f.History.Answered.Releases, past)
	}
	plan := decide.PlanRollback(f.Inputs, &pawlv1.RollbackRequest{Scope: &pawlv1.Scope{Release: "books"}, Image: "b"})
	expectList(t, lists.Map(plan.Reversals, (*pawlv1.Reversal).GetPinId), "b")
}
