package preflight

import (
	"fmt"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manual"
)

// checkUpgradeNotes notes the upgrade instructions that the candidate adds to the chart's own documentation. It points
// to the instructions and does not repeat them.
func (r *run) checkUpgradeNotes() {
	const (
		maxFiles  = 4
		maxPlaces = 3
	)
	if r.current == nil || r.isSameChart() {
		return
	}
	found := manual.NewInstructions(editionOf(r.input.CurrentChart), editionOf(r.input.CandidateChart))
	for _, instructions := range found[:min(len(found), maxFiles)] {
		r.note(UpgradeNotes, fmt.Sprintf("the chart's %s has new upgrade instructions: see %s",
			shortenChartText(instructions.File), text.List(lists.Map(instructions.Places, quoteChartText), maxPlaces)))
	}
}

func editionOf(chart *helm.Chart) manual.Edition {
	return manual.Edition{Version: chart.Subject().Version(), Files: chart.Subject().Manuals()}
}

// shortenChartText makes one short line of a text that a chart's author wrote.
func shortenChartText(written string) string {
	const maxLength = 80
	return text.Cut(text.Line(written), maxLength)
}

// quoteChartText quotes a text that a chart's author wrote, so that it cannot pass for Pawl's own words.
func quoteChartText(written string) string {
	return `"` + strings.ReplaceAll(shortenChartText(written), `"`, "'") + `"`
}
