package propose_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/propose"
)

// wayBack plays the renderers for a rollback from 2.0.0, which has renamed a key.
type wayBack struct {
	// ordinary is the verdict with the values as they are. By default the older chart does not read the new key.
	ordinary *pawlv1.Verdict
	// search is proved by default.
	search *pawlv1.FixSearch
	// remaining are the findings with the edit.
	remaining []*pawlv1.Finding
	// isSearching keeps the search from ending.
	isSearching bool
}

func blockedBy(check string) *pawlv1.Verdict {
	return &pawlv1.Verdict{Findings: []*pawlv1.Finding{{Check: check, Blocking: true, Path: "b", Message: "it is bad"}}}
}

func (w wayBack) Ask(check assess.Check) assess.Answer {
	switch {
	case check.FixWork == pawlv1.FixWork_FIX_WORK_PROOF:
		return assess.Answer{Verdict: &pawlv1.Verdict{FixProof: &pawlv1.FixProof{}, Findings: w.remaining}}
	case check.FixWork == pawlv1.FixWork_FIX_WORK_UNSPECIFIED:
		return assess.Answer{Verdict: cmp.Or(w.ordinary, blockedBy("lost-value"))}
	case w.isSearching:
		return assess.Answer{}
	}
	proved := &pawlv1.FixSearch{Status: pawlv1.FixStatus_FIX_STATUS_PROVED}
	proved.Edits = []*pawlv1.ValueEdit{decidetest.Rename}
	return assess.Answer{Verdict: &pawlv1.Verdict{FixSearch: cmp.Or(w.search, proved)}}
}

// upgraded returns a fleet with a forge, whose two waves share their values and have both gone to 2.0.0.
func upgraded(renderers wayBack) *decidetest.Fixture {
	f := decidetest.Shop(anyVersion).SetVersion("2.0.0").WithForge().AddPin("staging", "shop", "2.0.0", anyVersion)
	f.PolicyFile(fixWaves).AddHistory("prod", "1.5.0 2.0.0").AddHistory("staging", "1.5.0 2.0.0")
	f.Mend(renaming(shared)).Preflights = renderers
	return f
}

func rollBackAll(f *decidetest.Fixture) {
	control := &pawlv1.Control{Id: "r", Action: pawlv1.Action_ACTION_ROLLBACK}
	for _, pin := range f.Inventory.GetPins() {
		control.Reversals = append(control.Reversals, &pawlv1.Reversal{
			PinId: pin.GetId(),
			From:  decidetest.Pinned("2.0.0"),
			To:    decidetest.Pinned("1.5.0"),
		})
	}
	f.Controls = []*pawlv1.Control{control}
}

func force(f *decidetest.Fixture) { f.Controls[0].Forced = true }

func mergedFix(f *decidetest.Fixture) {
	version := &pawlv1.Proposed{Kind: f.Pin.GetKind(), Name: "shop", Wave: "first", To: "2.0.0"}
	f.PullRequests.Requests = []*pawlv1.PullRequest{{
		Number: 1,
		State:  pawlv1.PullRequestState_PULL_REQUEST_STATE_MERGED,
		Marker: &pawlv1.Marker{Fix: true, Versions: []*pawlv1.Proposed{version}},
	}}
}

// outcomeOfRollback says how a round rolls back both pins, and whether it does so with an edit in the same commit.
func outcomeOfRollback(result propose.Result) string {
	change := result.Change
	route := "commit"
	if len(result.Proposals) == 1 && change == nil && !result.Proposals[0].GetAutoMerge() {
		change = result.Proposals[0].GetChange()
		route = "review"
	}
	updates := change.GetUpdates()
	if len(updates) != 2 || updates[0].GetBatch() != updates[1].GetBatch() {
		return decidetest.Summarize(result) + ": " + result.Decisions[0].GetReason()
	}
	edits := slices.Concat(updates[0].GetEdits(), updates[1].GetEdits())
	for _, edit := range edits {
		if edit.GetSpan().GetLocation().GetFile() == "base.yaml" {
			route += " with " + edit.GetValue()
		}
	}
	return route + "."
}

func TestARollbackTakesBackTheValues(t *testing.T) {
	const (
		edited  = " with PLACEMENT_IN_PLACE."
		refused = "blocked, blocked: the rollback is refused: the older chart needs other values"
	)
	ambiguous := &pawlv1.FixSearch{Status: pawlv1.FixStatus_FIX_STATUS_AMBIGUOUS, Reason: "two keys would do"}
	superseded := &pawlv1.Verdict{SupersededValues: []*pawlv1.ValuePath{decidetest.Rename.GetTarget()}}
	notCompared := &pawlv1.Verdict{NotCompared: "the current chart is gone"}
	registry := blockedBy("lost-value")
	registry.Findings[0].Path = "image.registry"
	unread := func(f *decidetest.Fixture) { f.PullRequests = nil }
	fixOff := func(f *decidetest.Fixture) { f.Rules("{fix: off}") }
	type changes = []func(*decidetest.Fixture)
	cases := map[string]struct {
		renderers wayBack
		changes   changes
		want      string
	}{
		"all waves share one pull request":  {wayBack{}, nil, "review" + edited},
		"without a forge it is committed":   {wayBack{}, changes{withoutForge}, "commit" + edited},
		"the older schema refuses the key":  {wayBack{ordinary: blockedBy("schema")}, nil, "review" + edited},
		"nothing is lost":                   {wayBack{ordinary: &pawlv1.Verdict{}}, changes{mergedFix}, "commit."},
		"the key is for a new feature":      {wayBack{search: noEdit}, nil, "commit."},
		"Pawl's edit cannot be taken back":  {wayBack{search: noEdit}, changes{mergedFix}, refused},
		"the charts cannot be compared":     {wayBack{ordinary: notCompared}, changes{mergedFix}, refused},
		"the older name is ambiguous":       {wayBack{search: ambiguous}, nil, refused},
		"an image would lose its registry":  {wayBack{ordinary: registry, search: noEdit}, nil, refused},
		"a finding remains":                 {wayBack{remaining: newSelector}, nil, "the selector changes"},
		"the search has not ended":          {wayBack{isSearching: true}, nil, "waiting, waiting: "},
		"the pull requests are not known":   {wayBack{}, changes{unread}, "waiting, waiting: "},
		"Pawl's added key is removed":       {wayBack{ordinary: superseded}, changes{mergedFix}, "review" + edited},
		"a person's second key stays":       {wayBack{ordinary: superseded}, nil, "commit."},
		"fix is off":                        {wayBack{}, changes{fixOff}, "commit."},
		"force keeps Pawl's values":         {wayBack{remaining: newSelector}, changes{mergedFix, force}, edited},
		"force goes back without the proof": {wayBack{search: noEdit}, changes{mergedFix, force}, "commit."},
		"force awaits no other search":      {wayBack{isSearching: true}, changes{force}, "commit."},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			f := upgraded(c.renderers).With(rollBackAll)
			for _, change := range c.changes {
				change(f)
			}
			if got := outcomeOfRollback(propose.Plan(f.Inputs)); !strings.Contains(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestARequestForARollbackNeedsAProvedWayBack(t *testing.T) {
	request := &pawlv1.RollbackRequest{Scope: &pawlv1.Scope{Release: "shop"}}
	plan := decide.PlanRollback(upgraded(wayBack{ordinary: blockedBy("schema")}).Inputs, request)
	if plan.Err != nil || plan.Incomplete || len(plan.Reversals) != 2 {
		t.Errorf("with a proved edit, the plan is %+v", plan)
	}
	plan = decide.PlanRollback(upgraded(wayBack{ordinary: blockedBy("schema"), isSearching: true}).Inputs, request)
	if plan.Err != nil || !plan.Incomplete {
		t.Errorf("during the search, the plan is %+v", plan)
	}
	plan = decide.PlanRollback(upgraded(wayBack{search: noEdit}).With(mergedFix).Inputs, request)
	if plan.Err == nil || !strings.Contains(plan.Err.Error(), "commit instead (nothing reads it)") {
		t.Errorf("without a proved edit, the error is %v", plan.Err)
	}
}

func TestAnAutomaticRollbackTakesBackTheValues(t *testing.T) {
	failInStaging := func(f *decidetest.Fixture) {
		f.PolicyFile(fixWaves + "\nrules: [{autoRollback: true}]")
		f.Inventory.GetClusters()[1].Watch = pawlv1.Watch_WATCH_DIRECT
		health := &pawlv1.ReleaseHealth{
			Status: &pawlv1.ReleaseStatus{Namespace: "web", Name: "shop", Health: pawlv1.Health_HEALTH_FAILED},
			Failures: []*pawlv1.UpgradeFailure{{
				Version: decidetest.Pinned("2.0.0"),
				Good:    decidetest.Pinned("1.5.0"),
				Time:    decidetest.DaysAgo(0),
			}},
		}
		report := fleet.ClusterReport{Health: &pawlv1.HealthHistory{Releases: []*pawlv1.ReleaseHealth{health}}}
		f.Clusters = map[string]fleet.ClusterReport{"staging": report}
	}
	result := upgraded(wayBack{ordinary: blockedBy("schema")}).With(failInStaging).Plan()
	if len(result.Proposals) != 1 || result.Change != nil {
		t.Fatalf("got %s: %s", decidetest.Summarize(result), result.Decisions[1].GetReason())
	}
	if marker := result.Proposals[0].GetMarker(); !marker.GetFix() || !marker.GetRollback() {
		t.Errorf("the marker is %v", marker)
	}

	result = upgraded(wayBack{search: noEdit}).With(mergedFix).With(failInStaging).Plan()
	staging := result.Decisions[1]
	isWritten := len(result.Proposals) > 0 || result.Change != nil
	if isWritten || !staging.GetRollbackRefused() || !strings.Contains(staging.GetReason(), "revert the upgrade's") {
		t.Errorf("got %s: %s", decidetest.Summarize(result), staging.GetReason())
	}
}

func TestARoundSaysWhenItAwaitsOnlyEdits(t *testing.T) {
	unanswered := atLastOld().Mend(renaming()).Answer(assess.Answer{}, "prod", "2.0.0")
	cases := map[string]struct {
		fixture *decidetest.Fixture
		want    bool
	}{
		"a rollback's search":   {upgraded(wayBack{isSearching: true}).With(rollBackAll), true},
		"a removal's proof":     {atLastOld().Mend(renaming(bothKeys, proving)), true},
		"an ordinary preflight": {unanswered, false},
	}
	for name, c := range cases {
		if needs := propose.Plan(c.fixture.Inputs).Needs; !needs.Incomplete || needs.AwaitsOnlyEdits != c.want {
			t.Errorf("%s: the needs are %+v", name, needs)
		}
	}
}
