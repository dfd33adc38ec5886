package propose_test

import (
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
)

// shopMoves returns the comparison for a branch that takes the shop in a cluster from 1.4.2 to another version.
func shopMoves(cluster, to string) *pawlv1.Comparison {
	return &pawlv1.Comparison{
		Release: &pawlv1.ReleaseRef{Cluster: cluster, Namespace: "web", Name: "shop"},
		From:    "1.4.2",
		To:      to,
		Diffs:   []*pawlv1.ResourceDiff{{}},
	}
}

func resultOf(comparisons ...*pawlv1.Comparison) *pawlv1.HeadCheckResult {
	return &pawlv1.HeadCheckResult{Comparisons: comparisons}
}

func describeStatus(status *pawlv1.MergeStatus) string {
	switch {
	case status.GetClear():
		return "passes: " + status.GetReason()
	case status.GetPending():
		return "pending: " + status.GetReason()
	}
	return "fails: " + status.GetReason()
}

func TestTheStatusOfAPersonsCommit(t *testing.T) {
	passes := resultOf(shopMoves("prod", "1.4.9"))
	lost := shopMoves("prod", "1.4.9")
	lost.Refused = true
	lost.Findings = []*pawlv1.Finding{
		{Check: "note", Message: "it does not block"},
		{Check: "lost-value", Blocking: true, Path: "a.b", Message: "it is lost"},
	}
	notCompared := shopMoves("prod", "1.4.9")
	notCompared.Refused = true
	notCompared.Unverified = []string{"not compared"}
	notDownloaded := shopMoves("prod", "1.4.9")
	notDownloaded.Error = "503"
	brokenFile := &pawlv1.HeadCheckResult{Problems: []*pawlv1.Problem{problem.Error(problem.At("a.yaml", 3), "bad")}}
	// withOther adds a pin in another cluster after the pull request has been edited, so the pin is not in it.
	withOther := func(annotations ...string) *decidetest.Fixture {
		return patches().EditPullRequest().AddPin("other", "shop", "1.4.2", annotations...)
	}
	movesOther := resultOf(shopMoves("prod", "1.4.9"), shopMoves("other", "1.4.9"))
	requestRollback := func(f *decidetest.Fixture) { f.RequestRollback(f.Pin.GetId(), "1.4.2", "1.4.1") }
	expireControls := func(f *decidetest.Fixture) { f.Controls = nil }

	cases := map[string]struct {
		fixture *decidetest.Fixture
		result  *pawlv1.HeadCheckResult
		// want starts the status, and reason is a part of the first decision's reason.
		want, reason string
	}{
		"not checked yet": {patches().EditPullRequest(), nil, "pending: Waits for the preflight", "yet to preflight"},
		"passes":          {patches().EditPullRequest(), passes, "passes", "a person must merge it"},
		"a finding": {
			patches().EditPullRequest(), resultOf(lost),
			"fails: shop in prod fails preflight: lost-value at a.b: it is lost", "lost-value at a.b",
		},
		"not compared":     {patches().EditPullRequest(), resultOf(notCompared), "fails: shop in prod is unverif", ""},
		"a source is down": {patches().EditPullRequest(), resultOf(notDownloaded), "fails: shop in prod is not", "503"},
		"a broken file":    {patches().EditPullRequest(), brokenFile, "fails: a.yaml:3: bad", ""},
		"a conflict": {
			patches().EditPullRequest(), &pawlv1.HeadCheckResult{Error: "rebase"}, "fails: Not preflighted: rebase", "",
		},
		"a closed window":      {patches(saturday).EditPullRequest(), passes, "fails: Waits for the window", ""},
		"closed and unchecked": {patches(saturday).EditPullRequest(), nil, "fails: Waits for the window", ""},
		"a hold":               {patches().EditPullRequest().Rules("{hold: Audit}"), passes, "fails: Held", ""},
		"an outage":            {patches().EditPullRequest().FailScan("down"), passes, "pending: Passes", ""},
		"down and failing":     {patches().EditPullRequest().FailScan("down"), resultOf(lost), "fails: shop", ""},
		"no longer needed":     {patches().EditPullRequest().SetVersion("1.4.9"), passes, "fails: No longer", ""},
		"only a lower version is due": {
			patches().EditPullRequest().Rules("{skip: 1.4.9}"), passes, "fails: 1.4.9 is no longer due", "",
		},
		"a higher version is due": {
			patches().Rules("{skip: 1.4.9}").EditPullRequest().Rules(""), resultOf(), "passes", "",
		},
		"a version beyond the range": {
			patches().EditPullRequest(), resultOf(shopMoves("prod", "2.0.0")),
			"fails: The branch moves shop in prod to 2.0.0, which is not due there", "not due there",
		},
		"another pin that is due":  {withOther("chart=~1.4"), movesOther, "passes", ""},
		"another pin that is held": {withOther("chart=~1.4", "hold=Audit"), movesOther, "fails: The branch moves", ""},
		"another pin with a closed window": {
			withOther("chart=~1.4", decidetest.ByPullRequest, saturday).
				Rules("{match: {cluster: other}, autoMerge: true}"),
			movesOther, "fails: Waits for the window", "",
		},
		"another pin with no policy": {withOther(), movesOther, "passes", ""},
		"a rollback that has outlived its control": {
			patches(saturday).With(requestRollback).EditPullRequest().With(expireControls).Rules("{skip: '>1.4.2'}"),
			resultOf(shopMoves("prod", "1.4.1")), "passes", "",
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			c.fixture.HeadChecks = map[string]*pawlv1.HeadCheckResult{"another commit": passes}
			if c.result != nil {
				c.fixture.HeadChecks[decidetest.PersonsCommit] = c.result
			}
			round := c.fixture.Plan()
			proposal := proposalFor(t, round.Proposals, 1)
			if got := describeStatus(proposal.GetMergeStatus()); !strings.HasPrefix(got, c.want) {
				t.Errorf("got the status %q, want %q", got, c.want)
			}
			if got := round.Decisions[0].GetReason(); !strings.Contains(got, c.reason) {
				t.Errorf("got the reason %q, want %q in it", got, c.reason)
			}
			if proposal.GetHeadCommit() != decidetest.PersonsCommit {
				t.Errorf("the status is for the commit %q", proposal.GetHeadCommit())
			}
			if round.Incomplete {
				t.Error("the round waits, and so would delay the updates of other pins")
			}
		})
	}
	if len(passes.GetComparisons()[0].GetDiffs()) == 0 {
		t.Error("a round has changed the stored result")
	}
}

func proposalFor(t *testing.T, proposals []*pawlv1.Proposal, number int32) *pawlv1.Proposal {
	t.Helper()
	for _, proposal := range proposals {
		if proposal.GetNumber() == number {
			return proposal
		}
	}
	t.Fatalf("pull request %d has no proposal", number)
	return nil
}
