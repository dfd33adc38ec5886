package body

import (
	"fmt"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func refusedIn(cluster string, findings ...*pawlv1.Finding) *pawlv1.Comparison {
	release := &pawlv1.ReleaseRef{Cluster: cluster, Namespace: "web", Name: "shop"}
	return &pawlv1.Comparison{Release: release, To: "2.0.0", Refused: true, Findings: findings}
}

func TestAHeadCheckListsEachFindingOnce(t *testing.T) {
	lost := &pawlv1.Finding{Check: "lost-value", Blocking: true, Path: "a", Message: "it is\nlost"}
	note := &pawlv1.Finding{Check: "crd", Message: "it changes"}
	result := &pawlv1.HeadCheckResult{Comparisons: []*pawlv1.Comparison{
		refusedIn("staging", lost), refusedIn("prod", lost, note),
	}}
	want := strings.ReplaceAll(`<!-- pawl:check -->
> **Commit '01234567' does not pass preflight.**
>
> Still to mend:
> - 'web/shop': **lost-value** 'a: it is lost' in 'prod, staging'
>
> These do not block:
> - 'web/shop': **crd** 'it changes' in 'prod'

`, "'", "`")
	if got := RenderHeadCheck("0123456789", result); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestAHeadCheckReplacesOnlyTheLastHeadCheck(t *testing.T) {
	var findings []*pawlv1.Finding
	for i := range 500 {
		message := fmt.Sprint(i, "\n\n<!-- pawl:check -->\n`")
		findings = append(findings, &pawlv1.Finding{Check: "render", Blocking: true, Message: message})
	}
	comparisons := []*pawlv1.Comparison{refusedIn("prod", findings...)}
	long := RenderHeadCheck("a", &pawlv1.HeadCheckResult{Comparisons: comparisons})
	if len(long) > maxHeadCheckSize {
		t.Errorf("the section has %d bytes", len(long))
	}
	short := RenderHeadCheck("b", &pawlv1.HeadCheckResult{})
	marker := &pawlv1.Marker{Edited: true}
	const rest = "> A note.\n\nA person's text.\n"

	for name, lineEnd := range map[string]string{"as written": "\n", "saved by a browser": "\r\n"} {
		saved := strings.ReplaceAll(WithHeadCheck(formatMarker(marker)+rest, marker, long), "\n", lineEnd)
		want := formatMarker(marker) + short + strings.ReplaceAll(rest, "\n", lineEnd)
		if got := WithHeadCheck(saved, marker, short); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}
