package report

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/matrix"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// Plan is the result of pawl plan.
type Plan struct {
	repositorySet
	Decisions []Decision `json:"decisions"`
	// filter is what Decisions have been selected by.
	filter matrix.Filter

	// These fields record what was written. They are printed only as part of Applied.
	commits      []Commit
	patches      []Commit
	editedFiles  []string
	pullRequests []PullRequest
}

// NewPlan returns an empty plan.
func NewPlan() *Plan { return &Plan{repositorySet: newRepositorySet(), Decisions: []Decision{}} }

// AddRound adds the round's repository, and makes it the current one.
func (p *Plan) AddRound(round *pawlv1.Round) {
	p.AddRepository(round.GetRepository(), round.GetRevision(), round.GetError())
	repository := p.current()
	repository.Root = round.GetRoot().GetName()
	repository.isRefused = round.GetRefused()
	repository.DecidedAt = toTime(round.GetJudgedAt())
	repository.LateSources = int(round.GetLateSources())
	repository.hasChange = round.GetChangeBlob() != ""
}

// AddDecisions adds a page of the current repository's decisions and problems.
func (p *Plan) AddDecisions(page *pawlv1.ListDecisionsResponse) {
	repository := p.current()
	repository.layout = cmp.Or(repository.layout, page.GetLayout())
	repository.decisions = append(repository.decisions, page.GetDecisions()...)
	for _, decision := range page.GetDecisions() {
		p.Decisions = append(p.Decisions, newDecision(decision, repository.fleet()))
	}
	p.addProblems(page.GetProblems()...)
}

func (p *Plan) countInState(state pawlv1.State) int {
	count := 0
	for _, decision := range p.Decisions {
		if decision.state == state {
			count++
		}
	}
	return count
}

// HasUpdates reports whether any update is due.
func (p *Plan) HasUpdates() bool { return p.countInState(pawlv1.State_STATE_UPDATE) > 0 }

// Failure returns an error if a repository could not be read or written, if a problem may have hidden pins, or if a
// pin is in the error state.
func (p *Plan) Failure() error {
	errs := []error{p.repositorySet.Failure()}
	var unusableFiles []string
	for _, problem := range p.Problems {
		if problem.hidesPins && problem.explainsNoReleases {
			errs = append(errs, errors.New("there is a policy, and "+problem.Message))
		} else if problem.hidesPins {
			unusableFiles = append(unusableFiles, problem.fleetPath())
		}
	}
	if len(unusableFiles) > 0 {
		files := text.List(lists.Set(unusableFiles), 3)
		errs = append(errs, fmt.Errorf("%s could not be used, so updates may be missing", files))
	}
	if count := p.countInState(pawlv1.State_STATE_ERROR); count > 0 {
		errs = append(errs, fmt.Errorf("%s in error", text.Count(count, "pin")))
	}
	return errors.Join(errs...)
}

// stateOrder is the order of a plan's rows. The states that need attention come last, so that they stay on the screen.
var stateOrder = []pawlv1.State{
	pawlv1.State_STATE_CURRENT,
	pawlv1.State_STATE_UNMANAGED,
	pawlv1.State_STATE_EXTERNAL,
	pawlv1.State_STATE_FLOATING,
	pawlv1.State_STATE_DECLINED,
	pawlv1.State_STATE_HELD,
	pawlv1.State_STATE_WAITING,
	pawlv1.State_STATE_BLOCKED,
	pawlv1.State_STATE_UPDATE,
	pawlv1.State_STATE_ERROR,
}

var stateStyles = map[pawlv1.State]ui.Style{
	pawlv1.State_STATE_UPDATE:    ui.Green,
	pawlv1.State_STATE_ERROR:     ui.Red,
	pawlv1.State_STATE_BLOCKED:   ui.Yellow,
	pawlv1.State_STATE_WAITING:   ui.Yellow,
	pawlv1.State_STATE_HELD:      ui.Yellow,
	pawlv1.State_STATE_UNMANAGED: ui.Dim,
}

// Show implements ui.Result.
func (p *Plan) Show(printer *ui.Printer) {
	decisions := slices.SortedStableFunc(slices.Values(p.Decisions), func(a, b Decision) int {
		return cmp.Compare(slices.Index(stateOrder, a.state), slices.Index(stateOrder, b.state))
	})
	p.showDecisions(printer, decisions)
	showUnansweredFindings(printer, decisions)
	showFixes(printer, decisions, shortFix)
	p.showTotals(printer)
}

// showDecisions prints a table, which has a RUNNING column only if a cluster is observed.
func (p *Plan) showDecisions(printer *ui.Printer, decisions []Decision) {
	const runningColumn = 3
	header := []string{"STATE", "NAME", "CURRENT", "TARGET", "LATEST", "CLUSTERS", "PIN", "REASON"}
	isObserved := slices.ContainsFunc(decisions, func(d Decision) bool { return d.runningVersions() != "" })
	if isObserved {
		header = slices.Insert(header, runningColumn, "RUNNING")
	}
	rows := lists.Map(decisions, func(d Decision) ui.Row {
		current, target := d.displayVersions()
		pin := p.formatLocation(d.Repository, d.Location)
		row := ui.Row{
			Style: stateStyles[d.state],
			Cells: []string{d.State, d.Name, current, target, d.Latest, compactList(d.clusters()), pin, d.Reason},
		}
		if isObserved {
			row.Cells = slices.Insert(row.Cells, runningColumn, d.runningVersions())
		}
		if d.Failure != "" {
			row.Style = ui.Red
		}
		return row
	})
	printer.TableWithNotes(header, rows)
}

// showTotals prints the problems, the number of pins in each state, and the number of late sources.
func (p *Plan) showTotals(printer *ui.Printer) {
	p.showProblems(printer)
	if len(p.Decisions) == 0 && p.filter != (matrix.Filter{}) {
		printer.Gap()
		printer.Line(ui.Plain, "No pin matches the filter.")
		return
	}
	if len(p.Decisions) == 0 {
		p.showNoReleases(printer)
		return
	}
	printer.Gap()
	printer.Line(ui.Bold, p.totals())
	p.showLateSources(printer)
}

// totals gives the number of pins in each state.
func (p *Plan) totals() string {
	var counts []string
	for _, state := range slices.Backward(stateOrder) {
		if count := p.countInState(state); count > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", count, text.Word(state, "STATE_")))
		}
	}
	return text.Count(len(p.Decisions), "pin") + ": " + strings.Join(counts, ", ")
}

func (p *Plan) showLateSources(printer *ui.Printer) {
	for _, repository := range p.Repositories {
		if repository.LateSources > 0 {
			sources := text.Count(repository.LateSources, "source") + " of " + repository.Name
			printer.Line(ui.Yellow, sources+" did not answer in time, and will join the next round")
		}
	}
}
