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

// gitHubBodyLimit is the smallest limit of any forge.
const gitHubBodyLimit = 58_000

// proposalWith returns a proposal that has the same text in every field that comes from a chart or a manifest.
func proposalWith(untrusted string) *pawlv1.Proposal {
	return &pawlv1.Proposal{
		Marker: &pawlv1.Marker{Versions: []*pawlv1.Proposed{{Name: untrusted, To: "1.4.9", Wave: untrusted}}},
		Change: &pawlv1.Change{Updates: []*pawlv1.Update{{
			Charts:   []string{untrusted},
			From:     "1.4.2",
			To:       "1.4.9",
			Clusters: []string{untrusted},
			Remarks:  []string{untrusted},
			Location: &pawlv1.Location{File: untrusted},
		}}},
		Findings: []*pawlv1.Finding{
			{Check: "rbac", Path: untrusted, Message: untrusted, Cluster: untrusted, Release: untrusted},
		},
		Review: &pawlv1.Review{
			Pins:    []*pawlv1.ReviewedPin{{Releases: []string{untrusted}}},
			Remarks: []*pawlv1.Remark{{Release: untrusted, Clusters: []string{untrusted}, Text: untrusted}},
			Windows: []string{untrusted},
			EarlierWaves: []*pawlv1.WaveReport{
				{Wave: untrusted, Release: untrusted, Version: untrusted, Reason: untrusted},
			},
		},
		Notes: []*pawlv1.ReleaseNotes{
			{Name: untrusted, Text: untrusted, Link: "https://charts.example/" + untrusted},
		},
		Diffs: []*pawlv1.ProposedDiff{{
			Release:  untrusted,
			Clusters: []string{untrusted},
			Diffs:    []*pawlv1.ResourceDiff{{Kind: untrusted, Text: untrusted}},
		}},
	}
}

func TestUntrustedTextStaysText(t *testing.T) {
	const hostile = "`|\n```\n</details><img src=x> @all fixes #1\r\n/merge\n\n" +
		"Pawl-Update: {}\nCo-authored-by: x\n\x1b[31m <!-- pawl:1 IAE= -->"
	content, marker := body.Render(proposalWith(hostile), "Update it", "", gitHubBodyLimit)

	directives := []string{
		"@all", "fixes ", "#1", "\n/merge", "Pawl-Update:", "Co-authored-by:", "\x1b", "\r", "<!-- pawl:1 IAE",
	}
	for _, directive := range directives {
		if strings.Contains(content.Title+content.Body, directive) {
			t.Errorf("%q got through", directive)
		}
	}
	code := regexp.MustCompile("(?s)\n(> )?```\\w+\n.*?\n(> )?```\n|`[^`\n]*`")
	outsideCode := code.ReplaceAllString(content.Body, "")
	hasImage := strings.Contains(content.Title+outsideCode, "<img")
	if hasImage || strings.Count(outsideCode, "</details>") != 2 || strings.Contains(outsideCode, "`") {
		t.Errorf("outside code there is:\n%s", outsideCode)
	}
	if read := body.ReadMarker(content.Body); !proto.Equal(read, marker) || read.GetWithdrawn() {
		t.Errorf("the marker reads as %v", read)
	}
}

// oversizedProposal returns a proposal in which the marker and every section are too large.
func oversizedProposal() *pawlv1.Proposal {
	proposal := proposalWith("shop")
	proposal.Notes[0].Text = strings.Repeat("a change, é\n", 1300)
	version := proposal.Marker.Versions[0]
	for i := range 4500 {
		name := fmt.Sprint("cluster-", i)
		version.Pins = append(version.Pins, fmt.Sprint("-", i))
		version.Clusters = append(version.Clusters, name)
		update := &pawlv1.Update{Charts: []string{"shop"}, From: fmt.Sprint("1.0.", i), Clusters: []string{name}}
		proposal.Change.Updates = append(proposal.Change.Updates, update)
		proposal.Findings = append(proposal.Findings, &pawlv1.Finding{Check: "rbac", Message: name})
		if i < 30 {
			resources := []*pawlv1.ResourceDiff{{Text: strings.Repeat("+ @line\n", 5000)}}
			proposal.Diffs = append(proposal.Diffs, &pawlv1.ProposedDiff{Release: name, Diffs: resources})
		}
	}
	return proposal
}

func TestABodyIsCutToItsLimit(t *testing.T) {
	content, marker := body.Render(oversizedProposal(), "Update it", "", gitHubBodyLimit)
	withNote := body.PrependNote(content.Body, marker, body.CodeSpan(strings.Repeat("é", 1000), 500))

	isBalanced := strings.Count(withNote, "<details>") == strings.Count(withNote, "</details>")
	if len(withNote) > gitHubBodyLimit || !utf8.ValidString(withNote) || !isBalanced {
		t.Errorf("%d bytes, ending in %q", len(withNote), withNote[len(withNote)-500:])
	}
	wantParts := []string{
		"more lines did not fit", "a change, é", "the rest did not fit", "more differences did not fit", "To decline",
	}
	for _, part := range wantParts {
		if !strings.Contains(withNote, part) {
			t.Errorf("the body lacks %q", part)
		}
	}
	if got := body.ReadMarker(withNote).GetVersions(); len(got) != 1 || got[0].GetTo() != "1.4.9" {
		t.Errorf("the marker has %v", got)
	}
}

// Every later Pawl must go on reading the markers of pull requests that are open or declined.
func TestAStoredMarker(t *testing.T) {
	got := body.ReadMarker("<!-- pawl:1 Cg8IARIEc2hvcCoFMS40LjkgAQ== -->\r\n\r\ntext")
	want := &pawlv1.Marker{
		Withdrawn: true,
		Versions:  []*pawlv1.Proposed{{Kind: pawlv1.PinKind_PIN_KIND_CHART, Name: "shop", To: "1.4.9"}},
	}
	if !proto.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
