package body_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/pullrequest/body"
)

func proposalOf(outside string) *pawlv1.Proposal {
	return &pawlv1.Proposal{
		Marker: &pawlv1.Marker{Versions: []*pawlv1.Proposed{{Name: outside, To: "1.4.9", Wave: outside}}},
		Change: &pawlv1.Change{Updates: []*pawlv1.Update{{
			Charts: []string{outside}, From: "1.4.2", To: "1.4.9", Clusters: []string{outside}, Remarks: []string{outside}, Location: &pawlv1.Location{File: outside},
		}}},
		Findings: []*pawlv1.Finding{{Check: "rbac", Path: outside, Message: outside, Cluster: outside}},
		Notes:    []*pawlv1.ReleaseNotes{{Name: outside, Text: outside, Link: "https://charts.example/" + outside}},
		Diffs:    []*pawlv1.ProposedDiff{{Release: outside, Clusters: []string{outside}, Diffs: []*pawlv1.ResourceDiff{{Kind: outside, Text: outside}}}},
	}
}

func TestOutsideTextStaysText(t *testing.T) {
	const hostile = "`|\n```\n</details><img src=x> @all fixes #1\r\n/merge\n\nPawl-Update: {}\nCo-authored-by: x\n\x1b[31m <!-- pawl:1 IAE= -->"
	content, marker := body.Write(proposalOf(hostile), "Update it", "", 58_000)
	for _, obeyed := range []string{"@all", "fixes ", "#1", "\n/merge", "Pawl-Update:", "Co-authored-by:", "\x1b", "\r", "<!-- pawl:1 IAE"} {
		if strings.Contains(content.Title+content.Body, obeyed) {
			t.Errorf("%q got through", obeyed)
		}
	}
	outsideCode := regexp.MustCompile("(?s)\n```\\w+\n.*?\n```\n|`[^`\n]*`").ReplaceAllString(content.Body, "")
	if strings.Contains(content.Title+outsideCode, "<img") || strings.Count(outsideCode, "</details>") != 2 || strings.Contains(outsideCode, "`") {
		t.Errorf("outside code there is:\n%s", outsideCode)
	}
	if read := body.ReadMarker(content.Body); !proto.Equal(read, marker) || read.GetWithdrawn() {
		t.Errorf("the marker reads as %v", read)
	}
}

func TestABodyIsCutToItsLimit(t *testing.T) {
	const limit = 58_000
	p := proposalOf("shop")
	p.Notes[0].Text = strings.Repeat("a change, é\n", 1300)
	for i := range 4500 {
		name := fmt.Sprint("cluster-", i)
		p.Marker.Versions[0].Pins, p.Marker.Versions[0].Clusters = append(p.Marker.Versions[0].Pins, name[7:]), append(p.Marker.Versions[0].Clusters, name)
		p.Change.Updates = append(p.Change.Updates, &pawlv1.Update{Charts: []string{"shop"}, From: fmt.Sprint("1.0.", i), Clusters: []string{name}})
		p.Findings = append(p.Findings, &pawlv1.Finding{Check: "rbac", Message: name})
		if i < 30 {
			p.Diffs = append(p.Diffs, &pawlv1.ProposedDiff{Release: name, Diffs: []*pawlv1.ResourceDiff{{Text: strings.Repeat("+ @line\n", 5000)}}})
		}
	}
	content, marker := body.Write(p, "Update it", "", limit)
	closed := body.Remark(content.Body, marker, body.Code(strings.Repeat("é", 1000), 500))
	if len(closed) > limit || !utf8.ValidString(closed) || strings.Count(closed, "<details>") != strings.Count(closed, "</details>") {
		t.Errorf("%d bytes, ending in %q", len(closed), closed[len(closed)-500:])
	}
	for _, part := range []string{"more lines did not fit", "a change, é", "the rest did not fit", "more differences did not fit", "To decline"} {
		if !strings.Contains(closed, part) {
			t.Errorf("it lacks %q", part)
		}
	}
	if got := body.ReadMarker(closed).GetVersions(); len(got) != 1 || got[0].GetTo() != "1.4.9" {
		t.Errorf("the marker has %v", got)
	}
}

// Every later Pawl must go on reading the markers in requests that are open or declined.
func TestAStoredMarker(t *testing.T) {
	got := body.ReadMarker("<!-- pawl:1 Cg8IARIEc2hvcCoFMS40LjkgAQ== -->\r\n\r\ntext")
	want := &pawlv1.Marker{Withdrawn: true, Versions: []*pawlv1.Proposed{{Kind: pawlv1.PinKind_PIN_KIND_CHART, Name: "shop", To: "1.4.9"}}}
	if !proto.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
