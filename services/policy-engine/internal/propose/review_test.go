package propose_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/sanitize"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

const stagingThenProd = "waves: [{name: staging, match: {cluster: staging}, soak: 12h}, {name: prod}]\n"

// afterStaging returns a shop whose prod takes patches by pull request, and whose staging has had some versions.
func afterStaging(versions string) *decidetest.Fixture {
	return patches().
		AddPin("staging", "shop", versions[strings.LastIndex(versions, " ")+1:]).
		PolicyFile(stagingThenProd).
		AddHistory("staging", versions)
}

// observeStaging makes staging report a health, and the periods for which it was healthy at 1.4.9.
func observeStaging(health pawlv1.Health, periods ...*pawlv1.HealthyPeriod) func(*decidetest.Fixture) {
	return func(f *decidetest.Fixture) {
		f.Inventory.GetClusters()[1].Watch = pawlv1.Watch_WATCH_DIRECT
		for _, period := range periods {
			period.Version = decidetest.Pinned("1.4.9")
		}
		release := &pawlv1.ReleaseHealth{
			Status:         &pawlv1.ReleaseStatus{Namespace: "web", Name: "shop", Health: health, Reason: "Why"},
			HealthyPeriods: periods,
		}
		report := fleet.ClusterReport{Health: &pawlv1.HealthHistory{Releases: []*pawlv1.ReleaseHealth{release}}}
		f.Clusters = map[string]fleet.ClusterReport{"staging": report}
	}
}

func onlyProposal(t *testing.T, f *decidetest.Fixture) *pawlv1.Proposal {
	t.Helper()
	result := f.Plan()
	if len(result.Proposals) != 1 {
		t.Fatalf("got %s, want one proposal\n%v", decidetest.Summarize(result), result.Decisions)
	}
	return result.Proposals[0]
}

// describeWaveReport writes times as the number of days before the round.
func describeWaveReport(report *pawlv1.WaveReport) string {
	words := []string{text.Word(report.GetOutcome(), "WAVE_OUTCOME_"), strings.Join(report.GetClusters(), "+")}
	for _, at := range []*timestamppb.Timestamp{report.GetSince(), report.GetUntil()} {
		if at != nil {
			words = append(words, fmt.Sprint(decidetest.Monday.Sub(at.AsTime()).Hours()/24))
		}
	}
	if report.GetInterrupted() {
		words = append(words, "interrupted")
	}
	return strings.TrimSpace(strings.Join(words, " "))
}

func TestTheReviewSaysWhatEarlierWavesSaw(t *testing.T) {
	const (
		healthy  = pawlv1.Health_HEALTH_HEALTHY
		ignoring = stagingThenProd + "rules: [{waves: false}]"
	)
	days := decidetest.DaysAgo
	tests := map[string]struct {
		fixture *decidetest.Fixture
		want    string
	}{
		"no waves":               {patches(), ""},
		"not observed":           {afterStaging("1.4.2 1.4.9"), "unobserved staging 1"},
		"not observed, moved on": {afterStaging("1.4.2 1.4.9 1.5.0"), "unobserved staging 2 1"},
		"not waited for":         {afterStaging("1.4.2").PolicyFile(ignoring), "not-run staging"},
		"no earlier wave has shop": {
			patches().
				AddPin("staging", "mail", "1.0.0").
				With(func(f *decidetest.Fixture) { f.LastRelease().Lineage = "mail" }).
				PolicyFile(stagingThenProd),
			"absent",
		},
		"healthy": {
			afterStaging("1.4.2 1.4.9").With(observeStaging(healthy, &pawlv1.HealthyPeriod{Start: days(3)})),
			"healthy staging 3",
		},
		"healthy, and being reconciled": {
			afterStaging("1.4.2 1.4.9").With(observeStaging(pawlv1.Health_HEALTH_PROGRESSING,
				&pawlv1.HealthyPeriod{Start: days(3), End: days(0), Paused: true})),
			"healthy staging 3",
		},
		"healthy again": {
			afterStaging("1.4.2 1.4.9").With(observeStaging(healthy,
				&pawlv1.HealthyPeriod{Start: days(5), End: days(4)}, &pawlv1.HealthyPeriod{Start: days(2)})),
			"healthy staging 2 interrupted",
		},
		"failing, and not waited for": {
			afterStaging("1.4.2 1.4.9").PolicyFile(ignoring).With(observeStaging(pawlv1.Health_HEALTH_NOT_READY)),
			"failing staging",
		},
		"two clusters count from the later one": {
			afterStaging("1.4.2 1.4.9").
				AddPin("test", "shop", "1.4.9").
				AddHistory("test", "1.4.2 1.4.9 1.4.9").
				PolicyFile("waves: [{name: early, match: {cluster: [staging, test]}}, {name: prod}]"),
			"unobserved staging+test 1",
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			review := onlyProposal(t, test.fixture).GetReview()
			var got []string
			for _, report := range review.GetEarlierWaves() {
				got = append(got, describeWaveReport(report))
			}
			if strings.Join(got, ", ") != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestTheClockAloneChangesNeitherTheReviewNorTheWarning(t *testing.T) {
	f := afterStaging("1.4.2 1.4.9").PolicyFile(stagingThenProd + "rules: [{window: '0 2 * * SAT for 4h'}]")
	closed := onlyProposal(t, f.OpenPullRequests())
	f.Now = f.Now.Add(4*24*time.Hour + 15*time.Hour)
	open := onlyProposal(t, f)

	if closed.GetMergeStatus().GetClear() || !open.GetMergeStatus().GetClear() {
		t.Fatalf("the statuses are %v and %v", closed.GetMergeStatus(), open.GetMergeStatus())
	}
	if !proto.Equal(closed.GetReview(), open.GetReview()) || len(open.GetReview().GetWindows()) != 1 {
		t.Errorf("the reviews are %v and %v", closed.GetReview(), open.GetReview())
	}
	if !proto.Equal(closed.GetWarning(), open.GetWarning()) {
		t.Errorf("the warnings are %v and %v", closed.GetWarning(), open.GetWarning())
	}
}

func TestWhatIsUnverifiedNamesOnlyItsOwnCluster(t *testing.T) {
	answer := assess.Answer{Verdict: &pawlv1.Verdict{Unverified: []string{"it uses lookup"}}}
	f := patches().Feed("staging", "shop", "chart=~1.4", decidetest.ByPullRequest).Answer(answer, "staging", "*")

	remarks := onlyProposal(t, f).GetReview().GetRemarks()

	want := &pawlv1.Remark{
		Kind:     pawlv1.RemarkKind_REMARK_KIND_UNVERIFIED,
		Release:  "web/shop",
		Clusters: []string{"staging"},
		Text:     "it uses lookup",
	}
	if len(remarks) != 1 || !proto.Equal(remarks[0], want) {
		t.Errorf("got %v", remarks)
	}
}

// revertStaging takes staging from 1.4.9 back to a version.
func revertStaging(to string) func(*decidetest.Fixture) {
	return func(f *decidetest.Fixture) {
		f.Inventory.GetPins()[1].Version = &pawlv1.Span{Text: to, Value: to}
		f.History = nil
		f.AddHistory("staging", to+" 1.4.9 "+to)
	}
}

func TestTheWarningOfAnOpenPullRequest(t *testing.T) {
	const (
		quarantined = "quarantined"
		unknown     = "unknown"
		accepting   = stagingThenProd + "rules: [{accept: 1.4.9}]"
	)
	soaked := func() *decidetest.Fixture { return afterStaging("1.4.2 1.4.9") }
	revert := revertStaging("1.4.2")
	tests := map[string]struct {
		fixture *decidetest.Fixture
		// want is quarantined, unknown, a part of the reason, or "" for an empty warning.
		want string
	}{
		"due":                    {soaked().OpenPullRequests(), ""},
		"reverted":               {soaked().OpenPullRequests().With(revert), quarantined},
		"reverted and edited":    {soaked().EditPullRequest().With(revert), quarantined},
		"reverted in an outage":  {soaked().OpenPullRequests().With(revert).FailScan("down"), quarantined},
		"reverted and accepted":  {soaked().OpenPullRequests().With(revert).PolicyFile(accepting), ""},
		"edited and accepted":    {soaked().EditPullRequest().With(revert).PolicyFile(accepting), ""},
		"held":                   {patches().OpenPullRequests().Rules("{hold: Audit}"), "Audit"},
		"blocked":                {patches().OpenPullRequests().Answer(decidetest.Fails, "prod", "*"), "lost-value"},
		"an outage":              {patches().OpenPullRequests().FailScan("down"), unknown},
		"an outage, no window":   {patches(saturday).OpenPullRequests().FailScan("down"), unknown},
		"edited, no window":      {patches(saturday).EditPullRequest(), ""},
		"edited, merged by hand": {patches().EditPullRequest().SetVersion("1.4.9"), "has these versions"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			warning := onlyProposal(t, test.fixture).GetWarning()
			got := warning.GetReason()
			if warning == nil {
				got = unknown
			} else if len(warning.GetQuarantines()) > 0 {
				got = quarantined
			}
			if !strings.Contains(got, test.want) || (test.want == "" && got != "") {
				t.Errorf("got %v, want %q", warning, test.want)
			}
		})
	}
}

func TestAPullRequestThatFallsBackNamesTheQuarantine(t *testing.T) {
	proposal := onlyProposal(t, afterStaging("1.4.8 1.4.9").OpenPullRequests().With(revertStaging("1.4.8")))

	if to := proposal.GetMarker().GetVersions()[0].GetTo(); to != "1.4.8" {
		t.Fatalf("it proposes %s", to)
	}
	inBody := proposal.GetReview().GetRemarks()
	for _, remarks := range [][]*pawlv1.Remark{inBody, proposal.GetWarning().GetQuarantines()} {
		if len(remarks) != 1 || !strings.HasPrefix(remarks[0].GetText(), "1.4.9 is quarantined: staging went back") {
			t.Errorf("got %v", remarks)
		}
	}
}

func TestAChartsMessageAboutAClustersTextReachesNoProposal(t *testing.T) {
	const message = "bad host\n  private.example"
	fails := &pawlv1.Verdict{Findings: []*pawlv1.Finding{{Check: "render", Blocking: true, Message: message}}}
	for _, answer := range []assess.Answer{{Verdict: fails}, assess.NotCompared(message)} {
		for _, hasPrivateText := range []bool{false, true} {
			fixtures := map[string]*decidetest.Fixture{
				"a skipped version": patches().Answer(answer, "prod", "1.4.9"),
				"a kept request":    patches().OpenPullRequests().Answer(answer, "prod", "*"),
				"only a warning":    patches("preflight=warn").Answer(answer, "prod", "*"),
			}
			for name, f := range fixtures {
				f.LastRelease().HasPrivateText = hasPrivateText
				proposal := onlyProposal(t, f)
				if strings.Contains(proposal.String(), "private.example") == hasPrivateText {
					t.Errorf("%s, with text from the cluster %t: got %v", name, hasPrivateText, proposal)
				}
			}
		}
	}
}

func TestARoundListsTheMessagesThatMayHaveAClustersText(t *testing.T) {
	const message = "bad host\n  private.example"
	fails := &pawlv1.Verdict{Findings: []*pawlv1.Finding{{Check: "render", Blocking: true, Message: message}}}
	for _, answer := range []assess.Answer{{Verdict: fails}, assess.NotCompared(message)} {
		for _, hasPrivateText := range []bool{false, true} {
			for _, f := range []*decidetest.Fixture{decidetest.Shop("chart=~1.4"), patches()} {
				f.Answer(answer, "prod", "*").LastRelease().HasPrivateText = hasPrivateText
				result := f.Plan()
				shown := sanitize.Withhold(result.PrivateText.GetMessages())(result.Decisions[0].GetReason())
				if strings.Contains(shown, "private.example") == hasPrivateText {
					t.Errorf("with text from the cluster %t: got %q", hasPrivateText, shown)
				}
			}
		}
	}
}
