package tracking

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

const gitHubLimit = 58_000

func decision(app string, state pawlv1.State) *pawlv1.Decision {
	release := &pawlv1.ReleaseRef{Cluster: "prod", Namespace: "apps", Name: app}
	return &pawlv1.Decision{Id: app + "-id", Name: app, State: state, Releases: []*pawlv1.ReleaseRef{release}}
}

func blocked(app, message string) *pawlv1.Decision {
	d := decision(app, pawlv1.State_STATE_BLOCKED)
	d.Withheld = "2.0.0"
	d.Findings = []*pawlv1.Finding{{Version: "2.0.0", Check: "lost-value", Blocking: true, Message: message}}
	return d
}

func waiting(app, reason string) *pawlv1.Decision {
	d := decision(app, pawlv1.State_STATE_WAITING)
	d.Target = "1.1.0"
	d.Waits = []*pawlv1.Wait{{Gate: pawlv1.Gate_GATE_MIN_AGE, Reason: reason}}
	return d
}

func show(decisions ...*pawlv1.Decision) string {
	return newListing(decisions, nil, true).render(gitHubLimit)
}

func expectParts(t *testing.T, page string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(page, part) {
			t.Errorf("the issue lacks %q:\n%.3000s", part, page)
		}
	}
}

func TestABlockedVersionHasItsFindingAndItsDraft(t *testing.T) {
	d := blocked("shop", "ingress.class is lost")
	d.Fix = &pawlv1.Fix{
		Version: "2.0.0",
		Status:  pawlv1.FixStatus_FIX_STATUS_PROVED,
		Edits:   []*pawlv1.FixEdit{{Path: "auth.mode", Value: `"private"`}},
	}
	draft := &pawlv1.PullRequest{
		Number: 12,
		Url:    "https://git.example/12",
		State:  pawlv1.PullRequestState_PULL_REQUEST_STATE_OPEN,
		Marker: &pawlv1.Marker{Draft: true, Versions: []*pawlv1.Proposed{{To: "2.0.0", Pins: []string{"shop-"}}}},
	}
	page := newListing([]*pawlv1.Decision{d}, []*pawlv1.PullRequest{draft}, false).render(gitHubLimit)
	expectParts(t, page, "- **`shop 2.0.0`** for `apps/shop` in `prod`\n  - **lost-value** `ingress.class is lost`\n",
		"`set auth.mode`", "the draft [#12](https://git.example/12)")
	if strings.Contains(page, "private") || strings.Contains(page, "### Waiting") {
		t.Errorf("the issue shows a value, or lists the draft as waiting:\n%s", page)
	}
}

func TestAPinIsListedForEachVersionThatItDoesNotTake(t *testing.T) {
	d := waiting("shop", "for the window to open on Monday")
	d.Findings = blocked("shop", "lost").GetFindings()
	d.Quarantined = &pawlv1.BarredVersion{Version: "2.1.0", Reason: "2.1.0 is quarantined: prod went back"}
	d.Declined = &pawlv1.PullRequestRef{Number: 3, Url: "https://git.example/3", Version: "3.0.0"}
	expectParts(t, show(d), "**1** blocked, **1** quarantined, **1** waiting, **1** declined",
		"`shop 2.0.0`", "`shop 2.1.0`", "`prod went back`", "`shop 3.0.0`", "Declined in [#3]",
		"- `for the window to open on Monday`\n  - **`shop 1.1.0`**")
}

func TestUntrustedTextStaysText(t *testing.T) {
	const hostile = "`\n/close\n@everyone fixes #1 <!-- https://ann:hunter2@charts.example"
	page := show(blocked(hostile, hostile), waiting("cart", hostile))
	for _, active := range []string{"\n/close", "@everyone", "fixes #", "#1", "<!--"} {
		if strings.Contains(page, active) {
			t.Errorf("the issue has %q:\n%s", active, page)
		}
	}
	if page := show(blocked("shop", hostile)); strings.Contains(page, "hunter2") {
		t.Errorf("the issue has a password:\n%s", page)
	}
}

func TestTheClockAloneChangesNothing(t *testing.T) {
	at := func(day string) string {
		failed := decision("cart", pawlv1.State_STATE_ERROR)
		failed.Reason = "timed out on " + day
		return show(waiting("shop", "until "+day+" (it counts from the first scan)"), failed)
	}
	if at("Monday") != at("Tuesday") {
		t.Errorf("the issue changes from\n%s\nto\n%s", at("Monday"), at("Tuesday"))
	}
}

func TestALargeFleetFitsAndKeepsEverySection(t *testing.T) {
	for pins, want := range map[int]string{250: "`blocked-0249 2.0.0`", 2000: "more did not fit"} {
		var decisions []*pawlv1.Decision
		for i := range pins {
			decisions = append(decisions,
				blocked(fmt.Sprintf("blocked-%04d", i), strings.Repeat("é", 400)),
				waiting(fmt.Sprintf("waiting-%04d", i), "for the freeze"))
		}
		page := show(decisions...)
		expectParts(t, page, want, "<details>", "`waiting-0249 1.1.0`", "`issue.enabled`")
		if len(page) > gitHubLimit-200 || strings.Count(page, "for the freeze") != 1 {
			t.Errorf("with %d pins of each kind the issue has %d bytes, or repeats a reason", pins, len(page))
		}
		slices.Reverse(decisions)
		if show(decisions...) != page {
			t.Error("the order of the decisions changes the issue")
		}
	}
}

func TestAChartsMessageAboutAClustersTextIsNotShown(t *testing.T) {
	const message = "bad host private.example"
	failed := blocked("shop", message)
	failed.Fix = &pawlv1.Fix{Version: "2.0.0", Reason: "it still fails: " + message}
	failed.Quarantined = &pawlv1.BarredVersion{Version: "2.1.0", Reason: message}
	notCompared := decision("cart", pawlv1.State_STATE_BLOCKED)
	notCompared.Reason = "it was not compared: " + message
	page := show(publicDecisions(&pawlv1.RoundDecisions{
		Decisions:   []*pawlv1.Decision{failed, notCompared, waiting("mail", message), blocked("web", "from git")},
		PrivateText: &pawlv1.PrivateText{Messages: []string{message}},
	})...)
	expectParts(t, page, "it was not compared: the chart's message is not shown", "`from git`")
	if strings.Contains(page, "private.example") {
		t.Errorf("the issue has a cluster's text:\n%s", page)
	}
}
