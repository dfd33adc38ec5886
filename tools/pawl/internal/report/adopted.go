package report

import (
	"fmt"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// Adopted is the result of pawl adopt. It has a decision for each floating pin only.
type Adopted struct {
	*Plan
	Edited []string `json:"edited"`
}

// Adopted returns the plan with the files that were edited.
func (p *Plan) Adopted() Adopted { return Adopted{Plan: p, Edited: p.Applied().Edited} }

// Show implements ui.Result.
func (a Adopted) Show(p *ui.Printer) {
	p.TableWithNotes([]string{"STATE", "CHART", "RANGE", "VERSION", "PIN", "REASON"}, lists.Map(a.Decisions, func(d Decision) ui.Row {
		return ui.Row{Style: stateStyles[d.state], Cells: []string{d.State, d.Name, d.Policy, d.Target, a.where(d.Repository, d.Location), d.Reason}}
	}))
	a.showProblems(p)
	p.Gap()
	switch {
	case len(a.Edited) > 0:
		p.Line(ui.Green, fmt.Sprintf("Edited %s, not committed: %s", text.Count(len(a.Edited), "file"), text.List(a.Edited, 5)))
	case len(a.Decisions) > 0:
		p.Line(ui.Yellow, "Nothing was edited.")
	case a.common.Failure() == nil:
		p.Line(ui.Plain, "No version is floating, so there is nothing to adopt.")
	}
}
