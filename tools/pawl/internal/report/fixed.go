package report

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// Fixed is the result of pawl fix.
type Fixed struct {
	// Decisions has the release's pins, and the pins that move with them.
	Decisions []Decision `json:"decisions"`
	// Edited lists the files that were changed or created.
	Edited []string `json:"edited"`
	// WouldEdit lists the files that a dry run has left as they were.
	WouldEdit []string `json:"wouldEdit,omitempty"`
}

// NewFixed returns a result in which no file has been edited yet.
func NewFixed(decisions []*pawlv1.Decision, repository string) *Fixed {
	return &Fixed{
		Decisions: lists.Map(decisions, func(d *pawlv1.Decision) Decision { return newDecision(d, repository) }),
		Edited:    []string{},
	}
}

func (f *Fixed) hasChange() bool { return len(f.Edited) > 0 || len(f.WouldEdit) > 0 }

func (f *Fixed) inState(states ...pawlv1.State) []Decision {
	return slices.DeleteFunc(slices.Clone(f.Decisions), func(d Decision) bool {
		return !slices.Contains(states, d.state)
	})
}

// stuck returns the pins that should have moved and cannot. A pin that Pawl does not manage counts only if the release
// has no other pin.
func (f *Fixed) stuck() []Decision {
	notManaged := f.inState(pawlv1.State_STATE_UNMANAGED, pawlv1.State_STATE_EXTERNAL, pawlv1.State_STATE_FLOATING)
	if len(notManaged) == len(f.Decisions) {
		return notManaged
	}
	return f.inState(
		pawlv1.State_STATE_BLOCKED, pawlv1.State_STATE_ERROR, pawlv1.State_STATE_HELD, pawlv1.State_STATE_WAITING)
}

// Failure returns an error if a pin cannot move, or if findings remain that need a person.
func (f *Fixed) Failure() error {
	var errs []error
	byReason := map[string][]Decision{}
	for _, d := range f.stuck() {
		byReason[d.Reason] = append(byReason[d.Reason], d)
	}
	for _, reason := range slices.Sorted(maps.Keys(byReason)) {
		pins := byReason[reason]
		names := text.List(lists.Set(lists.Map(pins, func(d Decision) string { return d.Name })), 5)
		errs = append(errs, fmt.Errorf("did not move %s in %s: %s", names, text.List(clustersOf(pins), 5), reason))
	}
	var remaining []string
	for _, d := range f.inState(pawlv1.State_STATE_UPDATE) {
		if d.Fix != nil {
			remaining = append(remaining, lists.Map(d.Fix.Remaining, func(r Finding) string { return r.Check })...)
		}
	}
	if len(remaining) > 0 {
		checks := text.List(lists.Set(remaining), 5)
		errs = append(errs, fmt.Errorf("findings remain that no value can mend (%s); resolve them first", checks))
	}
	return errors.Join(errs...)
}

// Show implements ui.Result.
func (f *Fixed) Show(p *ui.Printer) {
	p.TableWithNotes([]string{"STATE", "NAME", "CURRENT", "TARGET", "CLUSTERS", "PIN", "REASON"},
		lists.Map(f.Decisions, func(d Decision) ui.Row {
			clusters := compactList(d.clusters())
			cells := []string{d.State, d.Name, d.Current, d.Target, clusters, d.fileAndLine(), d.Reason}
			return ui.Row{Style: stateStyles[d.state], Cells: cells}
		}))
	showUnansweredFindings(p, f.Decisions)
	showFixes(p, f.Decisions, wholeFix)
	p.Gap()
	moving := f.inState(pawlv1.State_STATE_UPDATE)
	switch {
	case len(f.Edited) > 0:
		showMoves(p, "Moved", moving)
		showEditedFiles(p, f.Edited)
	case len(f.WouldEdit) > 0:
		showMoves(p, "Would move", moving)
		p.Line(ui.Yellow, "Nothing was edited: this is a dry run. It would edit "+text.List(f.WouldEdit, 5))
	case len(f.stuck()) == 0:
		p.Line(ui.Plain, "There is no newer version to move to, so nothing was edited.")
	default:
		p.Line(ui.Yellow, "Nothing was edited.")
	}
	if !f.hasChange() && len(moving) > 0 {
		p.Line(ui.Plain, "Use --cluster to move only "+text.List(clustersOf(moving), 8)+".")
	}
}

// showMoves says which clusters get which version, and warns if that skips the order of the waves.
func showMoves(p *ui.Printer, verb string, moving []Decision) {
	byMove := map[string][]Decision{}
	var moves, waves []string
	for _, d := range moving {
		move := fmt.Sprintf("%s from %s to %s", d.Name, d.Current, d.Target)
		byMove[move] = append(byMove[move], d)
		moves = append(moves, move)
		if d.Wave != "" {
			waves = append(waves, d.Wave)
		}
	}
	for _, move := range lists.Set(moves) {
		p.Line(ui.Green, fmt.Sprintf("%s %s in %s.", verb, move, text.List(clustersOf(byMove[move]), 8)))
	}
	waves = lists.Set(waves)
	if len(waves) > 1 {
		p.Line(ui.Yellow, "This moves several waves at once ("+text.List(waves, 5)+"). "+
			"To keep their order, fix the first wave's clusters with --cluster.")
	}
}

func clustersOf(decisions []Decision) []string {
	return lists.Set(slices.Concat(lists.Map(decisions, Decision.clusters)...))
}
