package slack

import (
	"slices"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestAFixKeepsItsIndentationAndStaysText(t *testing.T) {
	fix := &pawlv1.Fix{
		Version: "2.0.0",
		Status:  pawlv1.FixStatus_FIX_STATUS_PROVED,
		Diff:    "-    old: 1\r\n+    new: ``` <!channel> \x1b[31m\n",
	}
	got := withFixes("• shop", []*pawlv1.PinFix{{Fix: fix}})
	want := markup("• shop\nA proved edit makes the values suit 2.0.0.\n" +
		"```\n-    old: 1\n+    new: ''' &lt;!channel&gt; [31m\n```")
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestALineWithAFixFitsInOneSection(t *testing.T) {
	long := strings.Repeat("<", 5000)
	fix := &pawlv1.Fix{
		Reason:      long,
		Diff:        strings.Repeat(long+"\n", 100),
		ManualSteps: slices.Repeat([]string{long}, 100),
	}
	for length := 0; length < 2400; length += 50 {
		got := string(withFixes(markup(strings.Repeat("x", length)), []*pawlv1.PinFix{{Fix: fix}}))
		if len(got) > maxSectionBytes || strings.Count(got, "```")%2 != 0 {
			t.Fatalf("after %d bytes, the line has %d bytes or an open code block:\n%s", length, len(got), got)
		}
	}
}
