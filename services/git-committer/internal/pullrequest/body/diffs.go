package body

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func addDiffs(p *page, proposal *pawlv1.Proposal) {
	const (
		heading = "\n#### Rendered difference\n"
		// closingLineSize is kept free for the line that counts the omitted diffs.
		closingLineSize = 200
		// minDiffSize is the space that a diff may use even if its equal share of the page is smaller.
		minDiffSize = 4000
	)
	diffs := proposal.GetDiffs()
	if len(diffs) == 0 {
		if hasComparedCharts(proposal) {
			p.add(heading + "\nNothing differs, apart from version labels and checksums.\n")
		}
		return
	}
	p.add(heading)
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

// hasComparedCharts reports whether a proposal would have diffs if any render differed. A rollback has no diffs, and a
// workload's image is not rendered.
func hasComparedCharts(proposal *pawlv1.Proposal) bool {
	isChart := func(update *pawlv1.Update) bool { return update.GetKind() == pawlv1.PinKind_PIN_KIND_CHART }
	marker := proposal.GetMarker()
	hasPassed := marker.GetPreflight() == pawlv1.Preflight_PREFLIGHT_PASSED
	return hasPassed && !marker.GetRollback() && slices.ContainsFunc(proposal.GetChange().GetUpdates(), isChart)
}

func diffDetails(diff *pawlv1.ProposedDiff) details {
	var content strings.Builder
	for _, resource := range diff.GetDiffs() {
		name := strings.TrimPrefix(resource.GetNamespace()+"/"+resource.GetName(), "/")
		change := text.Word(resource.GetChange(), "RESOURCE_CHANGE_")
		fmt.Fprintf(&content, "@@ %s %s, %s @@\n%s", resource.GetKind(), name, change, cmp.Or(resource.GetText(), "\n"))
	}
	clusters := htmlCode(text.List(diff.GetClusters(), maxListedClusters), maxMessageLength)
	return details{
		summary:  htmlCode(diff.GetRelease(), maxNameLength) + " in " + clusters + ": " + summarizeDiff(diff),
		language: "diff",
		content:  content.String(),
	}
}

// summarizeDiff names the resources by what happens to them, so that a reviewer need not unfold a small difference.
func summarizeDiff(diff *pawlv1.ProposedDiff) string {
	const maxNamed = 3
	names := map[string][]string{}
	var changes []string
	for _, resource := range diff.GetDiffs() {
		change := text.Word(resource.GetChange(), "RESOURCE_CHANGE_")
		changes = appendOnce(changes, change)
		names[change] = append(names[change], resource.GetKind()+" "+resource.GetName())
	}
	var parts []string
	for _, change := range changes {
		parts = append(parts, htmlCode(text.List(names[change], maxNamed), maxMessageLength)+" "+change)
	}
	return strings.Join(parts, ", ")
}
