package report

import (
	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// Adopted is the result of pawl adopt. Its plan has decisions only for floating pins.
type Adopted struct {
	*Plan
	Edited []string `json:"edited"`
}

// Adopted returns the plan together with the files that were edited.
func (p *Plan) Adopted() Adopted { return Adopted{Plan: p, Edited: p.Applied().Edited} }

// Show implements ui.Result.
func (a Adopted) Show(p *ui.Printer) {
	rows := lists.Map(a.Decisions, func(d Decision) ui.Row {
		pin := a.formatLocation(d.Repository, d.Location)
		return ui.Row{Style: stateStyles[d.state], Cells: []string{d.State, d.Name, d.Policy, d.Target, pin, d.Reason}}
	})
	p.TableWithNotes([]string{"STATE", "CHART", "RANGE", "VERSION", "PIN", "REASON"}, rows)
	a.showProblems(p)
	p.Gap()
	switch {
	case len(a.Edited) > 0:
		showEditedFiles(p, a.Edited)
	case len(a.Decisions) > 0:
		p.Line(ui.Yellow, "Nothing was edited.")
	case a.repositorySet.Failure() == nil:
		p.Line(ui.Plain, "No version is floating, so there is nothing to adopt.")
	}
}
