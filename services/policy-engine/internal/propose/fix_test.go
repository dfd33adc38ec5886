package propose_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/propose"
)

const (
	anyVersion = "chart=major"
	fixWaves   = "waves: [{name: first, match: {cluster: staging}}, {name: last}]"

	inPlace   = pawlv1.Placement_PLACEMENT_IN_PLACE
	beside    = pawlv1.Placement_PLACEMENT_BESIDE
	inOverlay = pawlv1.Placement_PLACEMENT_OVERLAY
)

var (
	noEdit = &pawlv1.FixSearch{Status: pawlv1.FixStatus_FIX_STATUS_NONE, Reason: "nothing reads it"}
	// newSelector is a finding that no value can mend.
	newSelector = []*pawlv1.Finding{{Check: "immutable", Blocking: true, Message: "the selector changes"}}
)

// renaming returns a chart that renames a key in 2.0.0, after some changes to it.
func renaming(changes ...func(*decidetest.Mending)) *decidetest.Mending {
	m := &decidetest.Mending{Since: "2.0.0"}
	for _, change := range changes {
		change(m)
	}
	return m
}

func shared(m *decidetest.Mending)    { m.IsShared = true }
func bothKeys(m *decidetest.Mending)  { m.HasBothKeys = true }
func immutable(m *decidetest.Mending) { m.Remaining = newSelector }
func searching(m *decidetest.Mending) { m.PendingWork = pawlv1.FixWork_FIX_WORK_SEARCH }
func proving(m *decidetest.Mending)   { m.PendingWork = pawlv1.FixWork_FIX_WORK_PROOF }
func unreachable(m *decidetest.Mending) {
	m.ScannerError = "git is down"
}
func unmendable(m *decidetest.Mending) { m.Searches = map[string]*pawlv1.FixSearch{"2.0.0": noEdit} }
func outOfBudget(m *decidetest.Mending) {
	m.Searches = map[string]*pawlv1.FixSearch{"2.0.0": {Status: pawlv1.FixStatus_FIX_STATUS_OUT_OF_BUDGET}}
}

// atLastOld returns a fixture with a forge, whose release has the last version before the rename.
func atLastOld(annotations ...string) *decidetest.Fixture {
	return decidetest.Shop(append(annotations, anyVersion)...).SetVersion("1.5.0").WithForge()
}

// twoWaveFleet returns a fixture with a forge, a pin for prod and a pin for staging.
func twoWaveFleet(staging string) *decidetest.Fixture {
	f := atLastOld().AddPin("staging", "shop", staging, anyVersion)
	return f.PolicyFile(fixWaves).AddHistory("prod", "1.5.0").AddHistory("staging", "1.5.0 "+staging)
}

func withoutForge(f *decidetest.Fixture) { f.PullRequests = &pawlv1.PullRequests{Obstacle: "no forge"} }

func TestFixesTakeTheirOwnRoute(t *testing.T) {
	byRequest := decidetest.ByPullRequest
	cases := map[string]struct {
		fixture *decidetest.Fixture
		// want is a summary, status is that of the first decision's fix, and reason is a part of its reason.
		want, status, reason string
	}{
		"a proved edit goes by pull request although the delivery is a commit": {
			fixture: atLastOld().Mend(renaming()),
			want:    "update, fix 2.0.0", status: "proved", reason: "a pull request is opened",
		},
		"autoMerge does not apply": {
			fixture: atLastOld(byRequest).Rules("{autoMerge: true}").Mend(renaming()).OpenPullRequests(),
			want:    "waiting, fix 2.0.0 in 1", status: "proved", reason: "to be merged",
		},
		"a smaller update is committed meanwhile": {
			fixture: decidetest.Shop(anyVersion).WithForge().Mend(renaming()),
			want:    "update, commit 1.5.0, fix 2.0.0", status: "proved", reason: "2.0.0 goes by pull request",
		},
		"a smaller update gets its own pull request": {
			fixture: decidetest.Shop(anyVersion, byRequest).WithForge().Mend(renaming()),
			want:    "update, review 1.5.0, fix 2.0.0", status: "proved",
		},
		"without a forge the reason names the command": {
			fixture: atLastOld().With(withoutForge).Mend(renaming()),
			want:    "blocked", status: "proved", reason: "pawl fix web/shop takes 2.0.0",
		},
		"a dry run that has not asked a forge": {
			fixture: atLastOld().With(func(f *decidetest.Fixture) { f.PullRequests.Caveat = "none" }).Mend(renaming()),
			want:    "blocked", status: "proved", reason: "pawl fix web/shop",
		},
		"fix is off": {
			fixture: atLastOld("fix=off", byRequest).Mend(renaming()),
			want:    "blocked", status: "proved", reason: "pawl fix web/shop",
		},
		"turning fix off withdraws the request": {
			fixture: atLastOld().Mend(renaming()).OpenPullRequests().Rules("{fix: 'off'}"),
			want:    "blocked, withdraw in 1 failing", status: "proved",
		},
		"an accepted version needs no fix": {
			fixture: atLastOld("accept=2.0.0").Mend(renaming()),
			want:    "update, commit 2.0.0",
		},
		"a preflight that only warns needs no fix": {
			fixture: atLastOld("preflight=warn").Mend(renaming()),
			want:    "update, commit 2.0.0",
		},
		"a version that was not compared gets no fix": {
			fixture: atLastOld(byRequest).Mend(renaming()).Answer(assess.Answer{Verdict: &pawlv1.Verdict{
				NotCompared: "the old chart is gone",
				Findings:    newSelector,
			}}, "prod", "2.0.0"),
			want: "blocked",
		},
		"an unsigned chart gets no draft": {
			fixture: atLastOld(byRequest).Mend(renaming()).Answer(assess.Answer{Verdict: &pawlv1.Verdict{
				Findings: []*pawlv1.Finding{{Check: "signature", Blocking: true}},
			}}, "prod", "2.0.0"),
			want: "blocked",
		},
		"a quarantined version gets no fix": {
			fixture: atLastOld().AddHistory("prod", "1.5.0 2.0.0 1.5.0").Mend(renaming()),
			want:    "blocked", reason: "quarantined",
		},
		"a closed window only gates the merge": {
			fixture: atLastOld("window=0 2 * * * for 1h").Mend(renaming()),
			want:    "update, fix 2.0.0 failing", status: "proved",
		},
		"the minimum age delays the request": {
			fixture: atLastOld("min-age=3d").With(func(f *decidetest.Fixture) {
				f.ChartVersion(4).Created = decidetest.DaysAgo(1)
				f.ChartVersion(4).FirstSeen = decidetest.DaysAgo(1)
			}).Mend(renaming()),
			want: "waiting", status: "proved", reason: "with an edit of the values, waits",
		},
		"a declined fix is not proposed again": {
			fixture: atLastOld().Mend(renaming()).DeclinePullRequest(),
			want:    "blocked", status: "proved", reason: "2.0.0 is declined",
		},
		"a declined fix does not decline the older steps that need none": {
			fixture: decidetest.New(decidetest.HelmIndex, "1.0.0").Feed("prod", "shop", anyVersion, byRequest).
				Publish("shop", "1.0.0 1.1.0 1.2.0").WithForge().
				Mend(&decidetest.Mending{Since: "1.2.0"}).DeclinePullRequest().
				With(func(f *decidetest.Fixture) { f.PullRequests.Requests = f.PullRequests.GetRequests()[1:] }),
			want: "update, review 1.1.0",
		},
		"no draft where the delivery is a commit": {
			fixture: atLastOld().Mend(renaming(immutable)),
			want:    "blocked", status: "proved", reason: "says what is left to do",
		},
		"a draft for remaining findings": {
			fixture: atLastOld(byRequest).Mend(renaming(immutable)),
			want:    "blocked, draft 2.0.0 failing", status: "proved", reason: "as a draft",
		},
		"a draft without an edit": {
			fixture: atLastOld(byRequest).Mend(renaming(unmendable)).OpenPullRequests(),
			want:    "blocked, draft 2.0.0 in 1 failing", status: "none", reason: "for a person to finish",
		},
		"a draft becomes ready in place": {
			fixture: atLastOld(byRequest).Mend(renaming(unmendable)).OpenPullRequests().Mend(renaming()),
			want:    "waiting, fix 2.0.0 in 1", status: "proved",
		},
		"a draft gives way once the version passes": {
			fixture: atLastOld(byRequest).Mend(renaming(unmendable)).OpenPullRequests().
				Mend(&decidetest.Mending{Since: "3.0.0"}),
			want: "update, withdraw in 1 failing, review 2.0.0",
		},
		"a request whose version is blocked later gives way to the fix": {
			fixture: atLastOld(byRequest).Mend(&decidetest.Mending{Since: "3.0.0"}).OpenPullRequests().Mend(renaming()),
			want:    "update, withdraw in 1 failing, fix 2.0.0", status: "proved",
		},
		"a pending search leaves the request as it is": {
			fixture: atLastOld().Mend(renaming()).OpenPullRequests().Mend(renaming(searching)),
			want:    "blocked, keep in 1", status: "pending",
		},
		"a transient error leaves the request as it is": {
			fixture: atLastOld().Mend(renaming()).OpenPullRequests().Mend(renaming(unreachable)),
			want:    "blocked, keep in 1", status: "none",
		},
		"a search that runs out keeps the request open, and fails it": {
			fixture: atLastOld().Mend(renaming()).OpenPullRequests().Mend(renaming(outOfBudget)),
			want:    "blocked, keep in 1 failing", status: "out-of-budget",
		},
		"a hold keeps the request from being merged": {
			fixture: atLastOld().Mend(renaming()).OpenPullRequests().Rules("{hold: not now}"),
			want:    "held, keep in 1 failing",
		},
		"the later wave waits": {
			fixture: twoWaveFleet("1.5.0").Mend(renaming(shared)),
			want:    "waiting, update, fix 2.0.0", status: "proved", reason: "for wave first",
		},
		"the last wave removes the old keys": {
			fixture: twoWaveFleet("2.0.0").Mend(renaming(shared, bothKeys)),
			want:    "update, current, fix 2.0.0", status: "proved",
		},
		"a smaller update is committed before the removal": {
			fixture: decidetest.Shop(anyVersion).WithForge().Mend(renaming(bothKeys)),
			want:    "update, commit 1.5.0, fix 2.0.0", status: "proved",
		},
		"no removal while a reader keeps the old chart": {
			fixture: atLastOld().AddPin("edge", "shop", "1.5.0").Mend(renaming(shared, bothKeys)),
			want:    "update, unmanaged, commit 2.0.0",
		},
		"the last readers remove the old keys together": {
			fixture: atLastOld().AddPin("edge", "shop", "1.5.0", anyVersion).Mend(renaming(shared, bothKeys)),
			want:    "update, update, fix 2.0.0 2.0.0", status: "proved",
		},
		"releases with different names remove the old keys together": {
			fixture: atLastOld().AddPin("edge", "shop", "1.5.0", anyVersion).
				With(func(f *decidetest.Fixture) { f.LastRelease().Name = "outlet" }).Mend(renaming(shared, bothKeys)),
			want: "update, update, fix 2.0.0 2.0.0", status: "proved",
		},
		"no removal without a forge": {
			fixture: atLastOld().With(withoutForge).Mend(renaming(bothKeys)),
			want:    "update, commit 2.0.0",
		},
		"nothing is committed until the removal is known": {
			fixture: atLastOld().Mend(renaming(bothKeys, proving)),
			want:    "waiting", reason: "whether the old keys can be removed",
		},
		"a declined removal is not committed instead": {
			fixture: atLastOld().Mend(renaming(bothKeys)).DeclinePullRequest(),
			want:    "blocked", status: "proved", reason: "declined",
		},
		"the rest of a group moves in the same request": {
			fixture: atLastOld("group=g").AddPin("prod", "cart", "1.0.0", anyVersion, "group=g").
				Publish("cart", "1.0.0 1.1.0").Mend(renaming()),
			want: "update, update, fix 2.0.0 1.1.0", status: "proved",
		},
		"a held member of the group stops the request": {
			fixture: atLastOld("group=g").AddPin("prod", "cart", "1.0.0", anyVersion, "group=g", "hold=no").
				Publish("cart", "1.0.0 1.1.0").Mend(renaming()),
			want: "blocked, held", status: "proved", reason: "it moves with cart",
		},
		"a fix skips no step": {
			fixture: decidetest.New(decidetest.HelmIndex, "1.5.0").Feed("prod", "shop", anyVersion, "step=major").
				Publish("shop", "1.5.0 2.0.0 3.0.0").WithForge().Mend(renaming()),
			want: "update, fix 2.0.0", status: "proved",
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			result := c.fixture.Plan()
			decision := result.Decisions[0]
			got := decidetest.Summarize(result)
			if got != c.want || statusOf(decision.GetFix()) != c.status ||
				!strings.Contains(decision.GetReason(), c.reason) {
				t.Errorf("got  %s (%s): %s\nwant %s (%s): %s",
					got, statusOf(decision.GetFix()), decision.GetReason(), c.want, c.status, c.reason)
			}
			for _, proposal := range result.Proposals {
				if marker := proposal.GetMarker(); proposal.GetAutoMerge() && (marker.GetFix() || marker.GetDraft()) {
					t.Error("a fix is merged automatically")
				}
			}
			if slices.ContainsFunc(result.Change.GetUpdates(), func(u *pawlv1.Update) bool { return u.Fix != nil }) {
				t.Error("a fix is committed directly")
			}
		})
	}
}

func statusOf(fix *pawlv1.Fix) string {
	if fix == nil {
		return ""
	}
	return text.Word(fix.GetStatus(), "FIX_STATUS_")
}

// writtenBy lists the values of a change's edits: the versions, and the name of the placement for an edit of values.
func writtenBy(change *pawlv1.Change) string {
	var values []string
	for _, update := range change.GetUpdates() {
		values = append(values, lists.Map(update.GetEdits(), (*pawlv1.Edit).GetValue)...)
	}
	return strings.Join(values, " ")
}

func TestPlacementsAreTriedInOrder(t *testing.T) {
	strict := func(m *decidetest.Mending) { m.ForbidsBothKeys = true }
	noOverlay := func(m *decidetest.Mending) { m.Obstacles = map[pawlv1.Placement]string{inOverlay: "it has none"} }
	cases := map[string]struct {
		mending *decidetest.Mending
		// written is "" if no placement is proved.
		written, reason string
	}{
		"own values":    {mending: renaming(), written: "2.0.0 " + inPlace.String()},
		"shared values": {mending: renaming(shared), written: "2.0.0 " + beside.String()},
		"strict schema": {mending: renaming(shared, strict), written: "2.0.0 " + inOverlay.String()},
		"no overlay": {
			mending: renaming(shared, strict, noOverlay),
			reason: "the edit cannot be made where the values are, as for web/shop in prod, the render loses a; " +
				"nor beside the old keys, as for web/shop in prod, the schema refuses b; " +
				"nor in an overlay, as it has none",
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			result := twoWaveFleet("1.5.0").Mend(c.mending).Plan()
			written := ""
			for _, proposal := range result.Proposals {
				written += writtenBy(proposal.GetChange())
			}
			if reason := result.Decisions[1].GetFix().GetReason(); written != c.written || reason != c.reason {
				t.Errorf("got  %q: %s\nwant %q: %s", written, reason, c.written, c.reason)
			}
		})
	}
}

func TestAProposalRestsOnTheReleasesThatStay(t *testing.T) {
	f := twoWaveFleet("1.5.0").AddPin("edge", "shop", "1.5.0").Mend(renaming(shared))
	f.LastRelease().Lineage = "another release"
	f.Inventory.Pins[2].DependsOn = []string{"edge/values.yaml"}
	f.Inventory.Pins[2].ObjectNames = []string{"edge-values"}
	preconditions := f.Plan().Proposals[0].GetChange().GetPreconditions()
	files := lists.Map(preconditions.GetFiles(), (*pawlv1.FileState).GetPath)
	if !lists.ContainsAll(files, []string{"base.yaml", "prod.yaml", "edge.yaml", "edge/values.yaml"}) ||
		!slices.Contains(preconditions.GetNames(), "edge-values") {
		t.Errorf("preconditions: %v", preconditions)
	}
}

func TestClustersOfOneWaveAreMendedTogether(t *testing.T) {
	together := atLastOld().AddPin("edge", "shop", "1.5.0", anyVersion).Mend(renaming(shared)).Plan()
	if got := writtenBy(together.Proposals[0].GetChange()); got != "2.0.0 "+inPlace.String()+" 2.0.0" {
		t.Errorf("shared values: %s", got)
	}
	apart := atLastOld().AddPin("edge", "shop", "1.5.0", anyVersion).Mend(renaming()).Plan()
	fix := apart.Decisions[1].GetFix()
	if len(fix.GetEdits()) != 1 || fix.GetEdits()[0].GetLocation().GetFile() != "edge.yaml" ||
		strings.Contains(fix.GetDiff(), "prod.yaml") || !strings.Contains(fix.GetDiff(), "edge.yaml") {
		t.Errorf("the second pin shows %v", fix)
	}
}

func TestADraftHasOnlyAProvedEdit(t *testing.T) {
	suggested := func(m *decidetest.Mending) {
		partial := &pawlv1.FixSearch{
			Status: pawlv1.FixStatus_FIX_STATUS_PARTIAL,
			Edits:  []*pawlv1.ValueEdit{decidetest.Rename},
		}
		m.Searches = map[string]*pawlv1.FixSearch{"2.0.0": partial}
	}
	partial := atLastOld(decidetest.ByPullRequest).Mend(renaming(suggested)).Plan().Proposals[0]
	shown := partial.GetChange().GetUpdates()[0].GetFix().GetEdits()
	if writtenBy(partial.GetChange()) != "2.0.0" || partial.GetMarker().GetFix() || shown[0].GetTo() != "b" {
		t.Errorf("the draft of a suggestion: %v", partial)
	}
	proved := atLastOld(decidetest.ByPullRequest).Mend(renaming(immutable)).Plan().Proposals[0]
	update := proved.GetChange().GetUpdates()[0]
	checks := lists.Map(proved.GetFindings(), (*pawlv1.Finding).GetCheck)
	if len(update.GetEdits()) != 2 || len(update.GetFix().GetManualSteps()) == 0 ||
		update.GetPreflight() != pawlv1.Preflight_PREFLIGHT_FAILED ||
		!slices.Equal(checks, []string{"lost-value", "immutable"}) {
		t.Errorf("the draft of a proved edit: %v", proved)
	}
}

func TestAnOlderVersionIsMendedIfTheNewestCannotBe(t *testing.T) {
	m := renaming()
	m.Searches = map[string]*pawlv1.FixSearch{"4.0.1": noEdit, "3.1.0": noEdit}
	f := decidetest.New(decidetest.HelmIndex, "1.5.0").Feed("prod", "shop", anyVersion).
		Publish("shop", "1.5.0 2.0.0 2.1.0 3.0.0 3.1.0 4.0.0 4.0.1").With(withoutForge).Mend(m)
	f.Expect(t, "blocked", "pawl fix web/shop --to 2.0.0")
	if searched := slices.Compact(m.Searched); !slices.Equal(searched, []string{"4.0.1", "3.1.0", "2.0.0"}) {
		t.Errorf("searched %v", searched)
	}
}

func TestAPendingSearchDelaysNothing(t *testing.T) {
	result := decidetest.Shop(anyVersion).Mend(renaming(searching)).Plan()
	if got := decidetest.Summarize(result); got != "update, commit 1.5.0" || result.Incomplete || !result.AwaitsFixes {
		t.Errorf("got %s, with the needs %+v", got, result.Needs)
	}
}

func TestDraftsLeaveRoomUnderTheLimit(t *testing.T) {
	f := atLastOld(decidetest.ByPullRequest).Mend(renaming(unmendable))
	f.PullRequests.Limit = 1
	addCart := func() propose.Result {
		f.AddPin("prod", "cart", "1.0.0", anyVersion, decidetest.ByPullRequest).Publish("cart", "1.0.0 1.1.0")
		return f.Mend(renaming(unmendable)).Plan()
	}
	f.OpenPullRequests()
	if got := decidetest.Summarize(addCart()); got != "blocked, update, review 1.1.0, draft 2.0.0 in 1 failing" {
		t.Errorf("beside an open draft: %s", got)
	}
	f.PullRequests.Requests = nil
	if got := decidetest.Summarize(f.Plan()); got != "blocked, update, review 1.1.0" {
		t.Errorf("with room for one: %s", got)
	}
}
