package controller

import (
	"context"
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/controls"
)

// SuspendAfterDamage suspends every repository, once for each repair of the store. It does not consult git, which may
// hold no sign of the earlier store. It returns when the view shows the suspension, so that no round misses it.
func (c *Controller) SuspendAfterDamage(ctx context.Context) error {
	isDue, err := c.bus.AwaitsSuspension(ctx)
	if err != nil || !isDue {
		return err
	}
	reason := fmt.Sprintf("the store was damaged (%s), so suspensions may be lost; "+
		"recreate the suspensions that you need, then run pawl resume", c.bus.Damage)
	suspension, err := announceLostStore(ctx, c.controls, text.HashID(c.bus.StoreID, "damage"), nil, reason)
	if err != nil {
		return err
	}
	revision, err := c.controls.Update(ctx, func(record *pawlv1.Controls) error {
		if !slices.Contains(controls.IDs(record), suspension.GetId()) {
			record.Controls = append(record.Controls, suspension)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return c.view.Await(ctx, func() bool {
		return bus.Controls.FromView(c.view, bus.ControlsKey).GetRevision() >= revision
	})
}

// announceLostStore announces and returns a suspension that Pawl makes because its store may lack the suspensions
// that people made. The caller stores the suspension, and only a person's resume ends it. The id must be the same if
// the call is repeated after a crash, so that the suspension is announced once.
func announceLostStore(
	ctx context.Context, store *controls.Store, id string, scope *pawlv1.Scope, reason string,
) (*pawlv1.Control, error) {
	suspension, err := store.New(ctx, pawlv1.Action_ACTION_SUSPEND, scope, &pawlv1.Author{Name: "Pawl", Reason: reason})
	if err != nil {
		return nil, err
	}
	suspension.Id = id
	suspension.LostStore = true
	return suspension, store.Announce(ctx, suspension)
}
