package controller

import (
	"context"
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
)

// suspendAfterDamage suspends every repository, once for each repair of the store. It needs nothing from git, which
// may hold no sign of the earlier store. It returns when the view shows the suspension, so that no round misses it.
func (e *engine) suspendAfterDamage(ctx context.Context) error {
	isDue, err := e.Bus.AwaitsSuspension(ctx)
	if err != nil || !isDue {
		return err
	}
	suspension, err := e.newControl(ctx, pawlv1.Action_ACTION_SUSPEND, nil, &pawlv1.Author{
		Name: "Pawl",
		Reason: fmt.Sprintf("the store was damaged (%s), so suspensions may be lost; "+
			"make again those that you need, then run pawl resume", e.Bus.Damage),
	})
	if err != nil {
		return err
	}
	suspension.Id = text.HashID(e.Bus.StoreID, "damage")
	suspension.LostStore = true
	if err := e.announceControl(ctx, suspension); err != nil {
		return err
	}
	revision, err := e.amend(ctx, func(record *pawlv1.Controls) error {
		if !slices.Contains(lists.Map(record.GetControls(), (*pawlv1.Control).GetId), suspension.GetId()) {
			record.Controls = append(record.Controls, suspension)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return e.view.Await(ctx, func() bool { return bus.Controls.In(e.view, bus.ControlsKey).GetRevision() >= revision })
}
