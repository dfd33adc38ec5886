package body_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/pullrequest/body"
)

const passed = pawlv1.Preflight_PREFLIGHT_PASSED

// soakedPatch returns a patch of web/shop in two clusters, which has been healthy in staging.
func soakedPatch() *pawlv1.Proposal {
	return &pawlv1.Proposal{
		Marker: &pawlv1.Marker{Preflight: passed},
		Change: &pawlv1.Change{Updates: []*pawlv1.Update{{
			PinId:     "p",
			Charts:    []string{"shop"},
			Kind:      pawlv1.PinKind_PIN_KIND_CHART,
			From:      "1.4.2",
			To:        "1.4.9",
			Clusters:  []string{"eu", "us"},
			Preflight: passed,
		}}},
		Review: &pawlv1.Review{
			Pins:    []*pawlv1.ReviewedPin{{PinId: "p", Releases: []string{"web/shop"}, Size: "patch"}},
			Windows: []string{"nights"},
			EarlierWaves: []*pawlv1.WaveReport{{
				Wave:     "canary",
				Release:  "web/shop",
				Version:  "1.4.9",
				Clusters: []string{"staging"},
				Outcome:  pawlv1.WaveOutcome_WAVE_OUTCOME_HEALTHY,
				Since:    timestamppb.New(time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)),
				Soak:     "2d",
			}},
		},
	}
}

func renderBody(proposal *pawlv1.Proposal) string {
	content, _ := body.Render(proposal, "Update it", "", gitHubBodyLimit)
	return content.Body
}

// expectInOrder checks that a body has some parts in their order.
func expectInOrder(t *testing.T, rendered string, parts ...string) {
	t.Helper()
	rest := rendered
	for _, part := range parts {
		_, after, isFound := strings.Cut(rest, part)
		if !isFound {
			t.Fatalf("%q is missing or too early in:\n%s", part, rendered)
		}
		rest = after
	}
}

func TestTheFirstScreenOfASoakedPatch(t *testing.T) {
	expectInOrder(t, renderBody(soakedPatch()),
		"**Safe, as far as Pawl can tell.** Preflight passed, with nothing to note.",
		"It has been healthy in the earlier waves.",
		"| `web/shop` | `shop` chart | `1.4.2` → `1.4.9` | patch | `eu, us` |\n",
		"`web/shop` at `1.4.9` in `staging` has been **healthy** since Mon 2027-01-04 12:00 UTC.",
		"in the window `nights`",
		"Nothing differs",
	)
}

func TestTheVerdictIsNoBetterThanItsWorstPart(t *testing.T) {
	withPreflight := func(verdict pawlv1.Preflight) func(*pawlv1.Proposal) {
		return func(p *pawlv1.Proposal) {
			p.Marker.Preflight = verdict
			p.Change.Updates[0].Preflight = verdict
		}
	}
	withOutcome := func(outcome pawlv1.WaveOutcome) func(*pawlv1.Proposal) {
		return func(p *pawlv1.Proposal) { p.Review.EarlierWaves[0].Outcome = outcome }
	}
	tests := map[string]func(*pawlv1.Proposal){
		"could not check everything": withPreflight(pawlv1.Preflight_PREFLIGHT_UNVERIFIED),
		"was overridden":             withPreflight(pawlv1.Preflight_PREFLIGHT_FAILED),
		"nothing was checked":        withPreflight(pawlv1.Preflight_PREFLIGHT_SKIPPED),
		"is **not healthy**":         withOutcome(pawlv1.WaveOutcome_WAVE_OUTCOME_FAILING),
		"**not been seen to run**":   withOutcome(pawlv1.WaveOutcome_WAVE_OUTCOME_NOT_RUN),
		"is **not known**":           withOutcome(pawlv1.WaveOutcome_WAVE_OUTCOME_UNKNOWN),
		"is **untried**":             withOutcome(pawlv1.WaveOutcome_WAVE_OUTCOME_ABSENT),
		"after an interruption":      func(p *pawlv1.Proposal) { p.Review.EarlierWaves[0].Interrupted = true },
		"A major version":            func(p *pawlv1.Proposal) { p.Review.Pins[0].Size = "major" },
		"This is a rollback":         func(p *pawlv1.Proposal) { p.Marker.Rollback = true },
		"also edits your values":     func(p *pawlv1.Proposal) { p.Marker.Fix = true },
		"Do not merge yet":           func(p *pawlv1.Proposal) { p.Marker.Draft = true },
		"with 1 note.":               func(p *pawlv1.Proposal) { p.Findings = []*pawlv1.Finding{{Check: "rbac"}} },
	}
	for want, change := range tests {
		proposal := soakedPatch()
		change(proposal)
		if got := renderBody(proposal); strings.Contains(got, "Safe") || !strings.Contains(got, want) {
			t.Errorf("want %q and no \"Safe\" in:\n%s", want, got)
		}
	}
}

func TestAWaveThatIsNotObservedIsNotCalledHealthy(t *testing.T) {
	proposal := soakedPatch()
	proposal.Review.EarlierWaves[0].Outcome = pawlv1.WaveOutcome_WAVE_OUTCOME_UNOBSERVED
	got := renderBody(proposal)
	expectInOrder(t, got, "is not observed", "in git since Mon 2027-01-04 12:00 UTC", "**not observed**")
	if strings.Contains(got, "healthy") {
		t.Errorf("got:\n%s", got)
	}
}

func TestARollbackDoesNotClaimThatNothingDiffers(t *testing.T) {
	proposal := soakedPatch()
	proposal.Marker.Rollback = true
	if got := renderBody(proposal); strings.Contains(got, "Nothing differs") {
		t.Errorf("got:\n%s", got)
	}
}

func TestANoteComesOnceAndNamesOnlyItsOwnPlaces(t *testing.T) {
	proposal := soakedPatch()
	for _, place := range []string{"web/shop eu", "web/shop us", "web/cart eu", "web/cart us", "web/mail us"} {
		release, cluster, _ := strings.Cut(place, " ")
		finding := &pawlv1.Finding{Check: "rbac", Message: "it widens", Release: release, Cluster: cluster}
		proposal.Findings = append(proposal.Findings, finding)
	}
	proposal.Change.Updates[0].Remarks = []string{"unverified: a and 1 more", "approved by Ann"}
	for _, reason := range []string{"a", "b"} {
		proposal.Review.Remarks = append(proposal.Review.Remarks, &pawlv1.Remark{
			Kind: pawlv1.RemarkKind_REMARK_KIND_UNVERIFIED, Release: "web/shop", Clusters: []string{"us"}, Text: reason,
		})
	}
	expectInOrder(t, renderBody(proposal), "Notes\n\n"+
		"- `web/shop` in `eu, us`: `approved by Ann`\n"+
		"- `web/shop` in `us`: **unverified** `a`\n"+
		"- `web/shop` in `us`: **unverified** `b`\n"+
		"- `web/cart, web/shop` in `eu, us`: **rbac** `it widens`\n"+
		"- `web/mail` in `us`: **rbac** `it widens`\n\n")
}

func TestALongListIsFolded(t *testing.T) {
	proposal := soakedPatch()
	for i := range 20 {
		proposal.Findings = append(proposal.Findings, &pawlv1.Finding{Check: "rbac", Message: fmt.Sprint("note-", i)})
	}
	expectInOrder(t, renderBody(proposal),
		"20 notes", "`note-5`", "<summary>14 more notes</summary>", "`note-19`", "</details>", "Earlier waves")
}

func TestAWarningTakesThePlaceOfWhatSaysThatItIsSafe(t *testing.T) {
	const hostile = "`\n<!-- /warning --> @all"
	quarantine := &pawlv1.Remark{Release: hostile, Clusters: []string{hostile}, Text: strings.Repeat(hostile, 500)}
	first := body.RenderWarning(&pawlv1.MergeWarning{Quarantines: []*pawlv1.Remark{quarantine}})
	second := body.RenderWarning(&pawlv1.MergeWarning{Reason: "Held: Audit"})
	for _, lineEnd := range []string{"\n", "\r\n"} {
		save := func(saved string) string { return strings.ReplaceAll(saved, "\n", lineEnd) }
		got := body.WithWarning(save(renderBody(soakedPatch())), &pawlv1.Marker{}, first)
		expectInOrder(t, got, "Do not merge", "quarantined", "`1.4.9`")

		got = body.WithWarning(save(got), &pawlv1.Marker{}, second)
		expectInOrder(t, got, "Do not merge", "Held: Audit", "`1.4.9`")
		for _, gone := range []string{"Safe", "When to merge", "passed", "healthy", "quarantined", "all"} {
			if strings.Contains(got, gone) {
				t.Errorf("%q is left in:\n%s", gone, got)
			}
		}
	}
}
