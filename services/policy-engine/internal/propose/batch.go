package propose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// batch is due pins that go in one commit, each with its update.
type batch struct {
	pins    []*fleet.Pin
	updates []*pawlv1.Update
	// unit is the unit that the batch is named after, unless its pins are in a group.
	unit fleet.Unit
	wave policy.Wave
}

// routeDecisions has the decisions of pins on one route.
type routeDecisions map[*fleet.Pin]*decide.RouteDecision

func (d routeDecisions) unitOf(pin *fleet.Pin) fleet.Unit { return pin.UnitOf(d[pin].Planned) }

// commitUpdates returns the updates that are due on the base branch.
func commitUpdates(round *decide.Round) []*pawlv1.Update {
	decisions := routeDecisions{}
	for _, decided := range round.ActivePins() {
		if decided.Commit.IsDue() {
			decisions[decided.Pin] = &decided.Commit
		}
	}
	var updates []*pawlv1.Update
	for _, b := range batchesOf(round, decisions) {
		updates = append(updates, b.updates...)
	}
	return updates
}

// batchesOf returns the batches of the decisions that are due. A rollback is preflighted as a whole, so it is not
// divided between a shared pin and the images of its releases.
func batchesOf(round *decide.Round, decisions routeDecisions) []batch {
	var upgrades, rollbacks []*fleet.Pin
	for _, decided := range round.ActivePins() {
		switch decision := decisions[decided.Pin]; {
		case decision == nil || !decision.IsDue():
		case decision.Decision.GetRollback():
			rollbacks = append(rollbacks, decided.Pin)
		default:
			upgrades = append(upgrades, decided.Pin)
		}
	}
	sets := slices.Concat(fleet.Inseparable(rollbacks), fleet.Batches(upgrades, decisions.unitOf))
	return lists.Map(sets, func(pins []*fleet.Pin) batch { return newBatch(pins, decisions, round.IsAdoption) })
}

// newBatch returns the batch of some pins. The rollbacks of one application in several clusters and waves are separate
// batches with the same id, and so share a commit.
func newBatch(pins []*fleet.Pin, decisions routeDecisions, isAdoption bool) batch {
	b := batch{
		pins: pins,
		unit: slices.MinFunc(lists.Map(pins, decisions.unitOf), compareUnits),
		wave: fleet.LastWave(pins...),
	}
	for _, pin := range pins {
		update := newUpdate(pin, decisions[pin], isAdoption)
		if b.unit.Kind == fleet.Bundle {
			update.Bundle = b.unit.Name
		}
		b.updates = append(b.updates, update)
	}
	name := fmt.Sprintf("%q %q", b.unit, b.wave.Name)
	if b.updates[0].GetRollback() {
		name = fmt.Sprintf("rollback %q %q", b.unit.Name, b.unit.Qualifier)
	}
	joinInBatch(pins, b.updates, name)
	return b
}

// compareUnits puts a shared pin before the applications that move with it.
func compareUnits(a, b fleet.Unit) int {
	return cmp.Or(
		cmp.Compare(b.Kind, a.Kind),
		cmp.Compare(a.Name, b.Name),
		cmp.Compare(a.Qualifier, b.Qualifier),
		cmp.Compare(a.Wave, b.Wave),
	)
}

// joinInBatch gives the updates of some pins one batch id, which follows from name, and the name of their group.
func joinInBatch(pins []*fleet.Pin, updates []*pawlv1.Update, name string) {
	group := strings.Join(fleet.GroupNames(pins), ", ")
	id := text.HashID(name, group)
	for _, update := range updates {
		update.Group = group
		update.Batch = id
	}
}
