package report

import (
	"encoding/json"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

func movedKey(file string) *pawlv1.Fix {
	return &pawlv1.Fix{
		Version: "2.0.0",
		Status:  pawlv1.FixStatus_FIX_STATUS_PROVED,
		Edits: []*pawlv1.FixEdit{{
			Location: &pawlv1.Location{File: file, Line: 20},
			Action:   pawlv1.ValueAction_VALUE_ACTION_MOVE,
			Path:     "ingress.class",
			To:       "ingress.className",
		}},
	}
}

func printed(t *testing.T, format ui.Format, result ui.Result) string {
	t.Helper()
	var out strings.Builder
	if err := ui.NewPrinter(&out, format).Print(result); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestOnlyAProvedEditIsCalledAFixInJSON(t *testing.T) {
	const edits = `"edits":[{"file":"apps/shop.yaml","line":20,"action":"move",` +
		`"path":"ingress.class","to":"ingress.className"}],"remaining":[]}}`
	partial := movedKey("apps/shop.yaml")
	partial.Status = pawlv1.FixStatus_FIX_STATUS_PARTIAL
	partial.Reason = "why"
	for want, fix := range map[string]*pawlv1.Fix{
		`{}`:                                 nil,
		`{"fix":{"version":"2.0.0",` + edits: movedKey("apps/shop.yaml"),
		`{"suggestion":{"version":"2.0.0","status":"partial","reason":"why",` + edits: partial,
	} {
		if got, err := json.Marshal(newFixResult(fix)); err != nil || string(got) != want {
			t.Errorf("got %s, %v\nwant %s", got, err, want)
		}
	}
}

func TestClustersThatAreShownTogetherKeepTheirOwnEdits(t *testing.T) {
	diff := NewDiff()
	for _, cluster := range []string{"prod", "staging"} {
		diff.Add(&pawlv1.Comparison{Release: &pawlv1.ReleaseRef{Cluster: cluster}, Fix: movedKey(cluster + ".yaml")})
	}
	got := printed(t, ui.Table, diff)
	if len(diff.Comparisons) != 1 || strings.Count(got, ".yaml:20: move ingress.class to ingress.className") != 2 {
		t.Errorf("want one comparison with two edits, got:\n%s", got)
	}
}

func TestMergedStepsKeepTheirOrder(t *testing.T) {
	got := mergeSteps([]string{"back up a", "delete a", "accept"}, []string{"back up b", "delete b", "accept"})
	if want := "back up a, delete a, back up b, delete b, accept"; strings.Join(got, ", ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}

func TestTheTextOfAFixStaysText(t *testing.T) {
	const hostile = "<b>@all\x1b[31m"
	fix := movedKey(hostile)
	fix.Diff = " ```\n+\x1b[31m\n"
	fix.Notes = []string{hostile}
	fix.ManualSteps = []string{hostile}
	fix.Remaining = []*pawlv1.Finding{{Blocking: true, Message: hostile}}
	result := NewFixed([]*pawlv1.Decision{{Fix: fix}}, "fleet")
	if got := printed(t, ui.Table, result); strings.Contains(got, "\x1b") {
		t.Errorf("the table has an escape: %q", got)
	}
	got := printed(t, ui.Markdown, result)
	if strings.Contains(got, "<b>") || strings.Contains(got, "@all") || !strings.Contains(got, "\n\n````diff\n") {
		t.Errorf("the Markdown is not escaped:\n%s", got)
	}
}

func TestWhenPawlFixFails(t *testing.T) {
	pin := func(state pawlv1.State) *pawlv1.Decision { return &pawlv1.Decision{State: state} }
	moved := pin(pawlv1.State_STATE_UPDATE)
	unmanaged := pin(pawlv1.State_STATE_UNMANAGED)
	unfinished := pin(pawlv1.State_STATE_UPDATE)
	unfinished.Fix = movedKey("apps/shop.yaml")
	unfinished.Fix.Remaining = []*pawlv1.Finding{{Check: "immutable"}}
	for _, test := range []struct {
		name      string
		pins      []*pawlv1.Decision
		wantError bool
	}{
		{"moved or current", []*pawlv1.Decision{moved, pin(pawlv1.State_STATE_CURRENT)}, false},
		{"another cluster has no policy", []*pawlv1.Decision{moved, unmanaged}, false},
		{"no cluster has a policy", []*pawlv1.Decision{unmanaged}, true},
		{"blocked", []*pawlv1.Decision{pin(pawlv1.State_STATE_BLOCKED)}, true},
		{"held", []*pawlv1.Decision{moved, pin(pawlv1.State_STATE_HELD)}, true},
		{"a finding remains", []*pawlv1.Decision{unfinished}, true},
	} {
		if err := NewFixed(test.pins, "fleet").Failure(); (err != nil) != test.wantError {
			t.Errorf("%s: got the error %v", test.name, err)
		}
	}
}
