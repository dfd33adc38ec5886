// Package body writes what people read of a pull request, and reads back what Pawl has recorded in it.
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
	maxTitle = 200
	// spare is kept for the hash in the marker, and for notes that Remark adds.
	spare = 3000
	// maxBody is for the forges that would take more than a browser shows with ease.
	maxBody = 250_000
)

// Write returns a proposal's title and body, of at most limit bytes, and the marker that is in it. subject is that of its commit.
func Write(proposal *pawlv1.Proposal, subject, store string, limit int) (forge.Content, *pawlv1.Marker) {
	marker := proto.CloneOf(proposal.GetMarker())
	footer := footerOf(proposal)
	marker.Store = store
	p := &page{room: min(limit, maxBody) - spare - len(spellMarker(marker)) - len(footer)}
	addVersions(p, proposal)
	addFindings(p, proposal)
	addNotes(p, proposal.GetNotes())
	addDiffs(p, proposal)
	title := titleOf(subject, marker)
	prose := strings.TrimLeft(p.String(), "\n") + footer
	marker.Content = text.HashID(title, prose, spellMarker(marker))
	return forge.Content{Title: title, Body: spellMarker(marker) + prose}, marker
}

func titleOf(subject string, marker *pawlv1.Marker) string {
	waves := slices.DeleteFunc(lists.Set(lists.Map(marker.GetVersions(), (*pawlv1.Proposed).GetWave)), func(wave string) bool { return wave == "" })
	if len(waves) > 0 {
		subject += " in " + sanitize.Line(strings.Join(waves, ", "))
	}
	return text.Cut(strings.NewReplacer("<", "‹", ">", "›").Replace(subject), maxTitle)
}

func footerOf(proposal *pawlv1.Proposal) string {
	merge := "The `pawl` status says whether it may be merged now."
	if proposal.GetAutoMerge() {
		merge = "Pawl merges it once its checks have passed, inside the window."
	}
	return "\n---\n\nPawl keeps this request up to date until someone else commits to its branch. " + merge + " To decline these versions, close it.\n"
}

func codeList(items []string, limit int) string { return Code(text.List(items, limit), 2000) }

func addVersions(p *page, proposal *pawlv1.Proposal) {
	type row struct{ cells, clusters, pins []string }
	var rows []*row
	for _, u := range proposal.GetChange().GetUpdates() {
		to := text.WithDigest(u.GetTo(), u.GetDigest())
		cells := []string{Code(strings.Join(u.GetCharts(), ", "), 200), Code(u.GetFrom(), 130), Code(to, 150), text.Word(u.GetPreflight(), "PREFLIGHT_")}
		i := slices.IndexFunc(rows, func(r *row) bool { return slices.Equal(r.cells, cells) })
		if i < 0 {
			i = len(rows)
			rows = append(rows, &row{cells: cells})
		}
		rows[i].clusters, rows[i].pins = append(rows[i].clusters, u.GetClusters()...), append(rows[i].pins, problem.Where(u.GetLocation()))
	}
	p.addRows("| Chart or image | From | To | Preflight | Clusters | Pins |\n|---|---|---|---|---|---|\n", lists.Map(rows, func(r *row) string {
		return "| " + strings.Join(append(r.cells, codeList(lists.Set(r.clusters), 50), codeList(r.pins, 3)), " | ") + " |\n"
	}), 4)
}

// addFindings says each once, with the clusters that have it.
func addFindings(p *page, proposal *pawlv1.Proposal) {
	var lines []string
	clusters := map[string][]string{}
	add := func(line string, in ...string) {
		if _, isKnown := clusters[line]; !isKnown {
			lines = append(lines, line)
		}
		clusters[line] = append(clusters[line], in...)
	}
	for _, u := range proposal.GetChange().GetUpdates() {
		for _, remark := range u.GetRemarks() {
			add(Code(remark, 600), u.GetClusters()...)
		}
	}
	for _, f := range proposal.GetFindings() {
		add(strings.TrimSpace(fmt.Sprintf("**%s** %s", f.GetCheck(), Code(strings.TrimPrefix(f.GetPath()+": "+f.GetMessage(), ": "), 600))), f.GetCluster())
	}
	p.addRows("\n### Findings\n\n", lists.Map(lines, func(line string) string {
		return fmt.Sprintf("- %s in %s\n", line, codeList(lists.Set(clusters[line]), 5))
	}), 4)
}

func addNotes(p *page, all []*pawlv1.ReleaseNotes) {
	p.addRows("\n### Release notes\n\n", lists.Map(all, func(n *pawlv1.ReleaseNotes) string {
		return fmt.Sprintf("- %s: %s\n", Code(n.GetName()+" "+n.GetVersion(), 300), link(n.GetLink()))
	}), 8)
	for _, n := range all {
		p.addFolded("What the publisher says", Code(n.GetName()+" "+n.GetVersion(), 300), "text", n.GetText(), p.room/5/len(all))
	}
}

func addDiffs(p *page, proposal *pawlv1.Proposal) {
	const ending = 200
	diffs := proposal.GetDiffs()
	omitted := int(proposal.GetOmittedDiffs())
	if len(diffs) == 0 {
		if verdict := proposal.GetMarker().GetPreflight(); verdict == pawlv1.Preflight_PREFLIGHT_PASSED {
			p.add("\nNothing that was rendered differs, apart from version labels and checksums.\n")
		}
		return
	}
	p.add("\n### Rendered difference\n")
	for i, diff := range diffs {
		var content strings.Builder
		for _, each := range diff.GetDiffs() {
			fmt.Fprintf(&content, "@@ %s %s, %s @@\n%s", each.GetKind(), strings.TrimPrefix(each.GetNamespace()+"/"+each.GetName(), "/"),
				text.Word(each.GetChange(), "RESOURCE_CHANGE_"), cmp.Or(each.GetText(), "\n"))
		}
		summary := text.Count(len(diff.GetDiffs()), "resource") + " in " + text.Count(len(diff.GetClusters()), "cluster")
		left := p.room - p.Len() - ending
		if !p.addFolded(summary, Code(diff.GetRelease(), 200)+" in "+codeList(diff.GetClusters(), 20), "diff", content.String(), min(max(left/(len(diffs)-i), 4000), left)) {
			omitted++
		}
	}
	if omitted > 0 {
		p.add(fmt.Sprintf("\n%s did not fit; `pawl diff` shows them.\n", text.Count(omitted, "more difference")))
	}
}
