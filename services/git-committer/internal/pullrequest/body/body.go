// Package body renders the title and the Markdown body of a pull request, and reads back the marker that Pawl hides in
// the body.
//
// The rendered text is hashed into the marker. Any change to the wording makes Pawl edit every open pull request.
package body

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/forge"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/sanitize"
)

const (
	maxTitleLength = 200
	// maxBodySize applies on forges that accept more than a browser can show comfortably.
	maxBodySize = 250_000
	// reservedSize is kept free for the hash in the marker, and for the notes that PrependNote adds.
	reservedSize = 3000
)

// A section may fill at most the page's capacity divided by its divisor. The diffs come last, and get what is left.
const (
	versionsDivisor  = 4
	findingsDivisor  = 4
	fixesDivisor     = 8
	noteLinksDivisor = 8
	noteTextsDivisor = 5
)

// Render returns a proposal's title and body, and the marker that is in the body. subject is the subject of the
// proposal's commit, and store is the store id for the marker. The body has at most limit bytes.
func Render(proposal *pawlv1.Proposal, subject, store string, limit int) (forge.Content, *pawlv1.Marker) {
	marker := proto.CloneOf(proposal.GetMarker())
	marker.Store = store
	footer := renderFooter(proposal)

	p := &page{capacity: min(limit, maxBodySize) - reservedSize - len(formatMarker(marker)) - len(footer)}
	addVersions(p, proposal)
	addFindings(p, proposal)
	addFixes(p, proposal)
	addReleaseNotes(p, proposal.GetNotes())
	addDiffs(p, proposal)

	title := renderTitle(subject, marker)
	visible := strings.TrimLeft(p.String(), "\n") + footer
	marker.Content = text.HashID(title, visible, formatMarker(marker))
	return forge.Content{Title: title, Body: formatMarker(marker) + visible, IsDraft: marker.GetDraft()}, marker
}

var angleBracketReplacer = strings.NewReplacer("<", "‹", ">", "›")

func renderTitle(subject string, marker *pawlv1.Marker) string {
	var waves []string
	for _, version := range marker.GetVersions() {
		if version.GetWave() != "" {
			waves = append(waves, version.GetWave())
		}
	}
	title := subject
	if len(waves) > 0 {
		title += " in " + sanitize.Line(strings.Join(lists.Set(waves), ", "))
	}
	return text.Cut(angleBracketReplacer.Replace(title), maxTitleLength)
}

func renderFooter(proposal *pawlv1.Proposal) string {
	howToMerge := "The `pawl` status says whether it may be merged now."
	switch {
	case proposal.GetMarker().GetDraft():
		howToMerge = howToFinish
	case proposal.GetMarker().GetFix():
		howToMerge += " It edits values, so only a person merges it."
	case proposal.GetAutoMerge():
		howToMerge = "Pawl merges it once its checks have passed, inside the window."
	}
	return "\n---\n\nPawl keeps this request up to date until someone else commits to its branch. " +
		howToMerge + " To decline these versions, close it.\n"
}

// codeList formats up to maxItems items as one code span.
func codeList(items []string, maxItems int) string { return CodeSpan(text.List(items, maxItems), 2000) }

// versionRow is a row of the table of versions. Updates with equal cells share a row.
type versionRow struct {
	// cells has the columns up to Preflight.
	cells          []string
	clusters, pins []string
}

func (r *versionRow) render() string {
	cells := slices.Concat(r.cells, []string{codeList(lists.Set(r.clusters), 50), codeList(r.pins, 3)})
	return "| " + strings.Join(cells, " | ") + " |\n"
}

func addVersions(p *page, proposal *pawlv1.Proposal) {
	const header = "| Chart or image | From | To | Preflight | Clusters | Pins |\n|---|---|---|---|---|---|\n"
	var rows []*versionRow
	for _, update := range proposal.GetChange().GetUpdates() {
		cells := []string{
			CodeSpan(strings.Join(update.GetCharts(), ", "), 200),
			CodeSpan(update.GetFrom(), 130),
			CodeSpan(text.WithDigest(update.GetTo(), update.GetDigest()), 150),
			text.Word(update.GetPreflight(), "PREFLIGHT_"),
		}
		i := slices.IndexFunc(rows, func(row *versionRow) bool { return slices.Equal(row.cells, cells) })
		if i < 0 {
			i = len(rows)
			rows = append(rows, &versionRow{cells: cells})
		}
		rows[i].clusters = append(rows[i].clusters, update.GetClusters()...)
		rows[i].pins = append(rows[i].pins, problem.Where(update.GetLocation()))
	}
	p.addRows(header, lists.Map(rows, (*versionRow).render), versionsDivisor)
}

// addFindings lists each remark and each finding once, with the clusters that have it.
func addFindings(p *page, proposal *pawlv1.Proposal) {
	const maxMessageLength = 600
	var lines []string
	clustersByLine := map[string][]string{}
	add := func(line string, clusters ...string) {
		if _, exists := clustersByLine[line]; !exists {
			lines = append(lines, line)
		}
		clustersByLine[line] = append(clustersByLine[line], clusters...)
	}
	for _, update := range proposal.GetChange().GetUpdates() {
		for _, remark := range update.GetRemarks() {
			add(CodeSpan(remark, maxMessageLength), update.GetClusters()...)
		}
	}
	fixes := fixesOf(proposal)
	// The findings that still block come first, so that a cut body keeps them.
	for _, finding := range slices.Concat(remainingFindings(fixes), proposal.GetFindings()) {
		message := strings.TrimPrefix(finding.GetPath()+": "+finding.GetMessage(), ": ")
		outcome := outcomeOf(finding, fixes)
		line := fmt.Sprintf("**%s**%s %s", finding.GetCheck(), outcome, CodeSpan(message, maxMessageLength))
		add(strings.TrimSpace(line), finding.GetCluster())
	}
	rows := lists.Map(lines, func(line string) string {
		return fmt.Sprintf("- %s in %s\n", line, codeList(lists.Set(clustersByLine[line]), 5))
	})
	p.addRows("\n### Findings\n\n", rows, findingsDivisor)
}

func addReleaseNotes(p *page, allNotes []*pawlv1.ReleaseNotes) {
	caption := func(notes *pawlv1.ReleaseNotes) string {
		return CodeSpan(notes.GetName()+" "+notes.GetVersion(), 300)
	}
	links := lists.Map(allNotes, func(notes *pawlv1.ReleaseNotes) string {
		return fmt.Sprintf("- %s: %s\n", caption(notes), link(notes.GetLink()))
	})
	p.addRows("\n### Release notes\n\n", links, noteLinksDivisor)
	for _, notes := range allNotes {
		section := details{
			summary:  "What the publisher says",
			caption:  caption(notes),
			language: "text",
			content:  notes.GetText(),
		}
		p.addDetails(section, p.capacity/noteTextsDivisor/len(allNotes))
	}
}

func addDiffs(p *page, proposal *pawlv1.Proposal) {
	const (
		// closingLineSize is kept free for the line that counts the omitted diffs.
		closingLineSize = 200
		// minDiffSize is the space that a diff may use even if its equal share of the page is smaller.
		minDiffSize = 4000
	)
	diffs := proposal.GetDiffs()
	if len(diffs) == 0 {
		if proposal.GetMarker().GetPreflight() == pawlv1.Preflight_PREFLIGHT_PASSED {
			p.add("\nNothing that was rendered differs, apart from version labels and checksums.\n")
		}
		return
	}
	p.add("\n### Rendered difference\n")
	omitted := int(proposal.GetOmittedDiffs())
	for i, diff := range diffs {
		available := p.remaining() - closingLineSize
		equalShare := available / (len(diffs) - i)
		limit := min(max(equalShare, minDiffSize), available)
		if !p.addDetails(diffDetails(diff), limit) {
			omitted++
		}
	}
	if omitted > 0 {
		p.add(fmt.Sprintf("\n%s did not fit; `pawl diff` shows them.\n", text.Count(omitted, "more difference")))
	}
}

func diffDetails(diff *pawlv1.ProposedDiff) details {
	var content strings.Builder
	for _, resource := range diff.GetDiffs() {
		name := strings.TrimPrefix(resource.GetNamespace()+"/"+resource.GetName(), "/")
		change := text.Word(resource.GetChange(), "RESOURCE_CHANGE_")
		fmt.Fprintf(&content, "@@ %s %s, %s @@\n%s", resource.GetKind(), name, change, cmp.Or(resource.GetText(), "\n"))
	}
	resourceCount := text.Count(len(diff.GetDiffs()), "resource")
	clusterCount := text.Count(len(diff.GetClusters()), "cluster")
	return details{
		summary:  resourceCount + " in " + clusterCount,
		caption:  CodeSpan(diff.GetRelease(), 200) + " in " + codeList(diff.GetClusters(), 20),
		language: "diff",
		content:  content.String(),
	}
}
