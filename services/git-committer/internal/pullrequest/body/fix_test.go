package body_test

import (
	"regexp"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/pullrequest/body"
)

// draftWith returns a draft in which two pins share a fix that has the same text in every field.
func draftWith(status pawlv1.FixStatus, untrusted string) *pawlv1.Proposal {
	immutable := &pawlv1.Finding{Check: "immutable", Message: untrusted, Blocking: true, Cluster: "prod"}
	lost := &pawlv1.Finding{Check: "lost-value", Message: untrusted, Blocking: true, Cluster: "prod"}
	fix := &pawlv1.Fix{
		Version: "2.0.0",
		Status:  status,
		Edits: []*pawlv1.FixEdit{{
			Location: &pawlv1.Location{File: untrusted, Line: 7},
			Action:   pawlv1.ValueAction_VALUE_ACTION_DELETE,
			Path:     untrusted,
		}},
		Remaining:   []*pawlv1.Finding{immutable},
		Diff:        "-" + untrusted,
		Reason:      untrusted,
		Notes:       []string{untrusted},
		ManualSteps: []string{untrusted},
	}
	return &pawlv1.Proposal{
		Marker:   &pawlv1.Marker{Draft: true},
		Change:   &pawlv1.Change{Updates: []*pawlv1.Update{{Fix: fix}, {Fix: fix}}},
		Findings: []*pawlv1.Finding{lost, immutable},
	}
}

func TestTheBodyOfADraft(t *testing.T) {
	shared := []string{"**immutable** (blocks)", "`delete x` at `x:7`", "```diff\n-x\n", "1. `x`", "`pawl fix RELEASE`"}
	tests := map[pawlv1.FixStatus][]string{
		pawlv1.FixStatus_FIX_STATUS_PROVED:  {"**lost-value** (mended below)", "keeps its value", "- `x`\n"},
		pawlv1.FixStatus_FIX_STATUS_PARTIAL: {"**lost-value** (blocks)", "has none of the edits", "a suggestion: x"},
	}
	for status, parts := range tests {
		content, _ := body.Render(draftWith(status, "x"), "Update it", "", gitHubBodyLimit)
		if !content.IsDraft || !body.ReadMarker(content.Body).GetDraft() {
			t.Errorf("%v: it is not a draft", status)
		}
		for _, part := range append(parts, shared...) {
			if count := strings.Count(content.Body, part); count != 1 {
				t.Errorf("%v: %q appears %d times in:\n%s", status, part, count, content.Body)
			}
		}
	}
}

func TestTheTextOfAFixStaysTextAndFits(t *testing.T) {
	hostile := strings.Repeat("`\n```\n</details><img src=x> @all fixes #1\n/merge\n", 2000)
	for _, status := range []pawlv1.FixStatus{pawlv1.FixStatus_FIX_STATUS_PROVED, pawlv1.FixStatus_FIX_STATUS_NONE} {
		content, _ := body.Render(draftWith(status, hostile), "Update it", "", gitHubBodyLimit)
		outsideCode := regexp.MustCompile("(?s)\n```\\w+\n.*?\n```\n|`[^`\n]*`").ReplaceAllString(content.Body, "")
		isActive := regexp.MustCompile("@all|#1|\n/merge").MatchString(content.Body)
		if isActive || strings.Contains(outsideCode, "<img") || len(content.Body) > gitHubBodyLimit {
			t.Errorf("%v: the body has %d bytes, and outside code:\n%s", status, len(content.Body), outsideCode)
		}
	}
}
