package controller

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/retry"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/headcheck"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/dispatch"
)

const cleanupInterval = 10 * time.Minute

// RunCleanup deletes the records that nothing needs, on one replica at a time, until ctx ends.
func (c *Controller) RunCleanup(ctx context.Context) error {
	if c.options.hasLastingStore {
		c.bus.RunAsLeader(ctx, "collect", c.cleanPeriodically)
	}
	return nil
}

func (c *Controller) cleanPeriodically(ctx context.Context) error {
	// Queries take real time, even if the service runs on a simulated clock.
	clock := clockwork.NewRealClock()
	var oldQueries []string
	for retry.Wait(ctx, clock, cleanupInterval) == nil {
		// A query that has had fetch requests for a whole interval belongs to a replica that died.
		if err := c.deleteFetchRequests(ctx, oldQueries); err != nil {
			return err
		}
		oldQueries = c.queryIDs()
		if err := c.deleteRemovedRepositories(ctx); err != nil {
			return err
		}
	}
	return nil
}

// queryIDs returns the ids of the API queries that have fetch requests on the bus.
func (c *Controller) queryIDs() []string {
	return slices.DeleteFunc(bus.FetchRequests.IDs(c.view), func(id string) bool {
		return !strings.HasPrefix(id, dispatch.QueryPrefix)
	})
}

func (c *Controller) deleteFetchRequests(ctx context.Context, ids []string) error {
	for _, id := range ids {
		if bus.FetchRequests.FromView(c.view, id) == nil {
			continue
		}
		if err := bus.FetchRequests.Delete(ctx, c.bus, id, 0); err != nil {
			return err
		}
	}
	return nil
}

// deleteRemovedRepositories deletes the policy-engine's records of the repositories that have no inventory.
func (c *Controller) deleteRemovedRepositories(ctx context.Context) error {
	for _, id := range bus.Rounds.IDs(c.view) {
		if bus.Inventories.FromView(c.view, id) != nil {
			continue
		}
		err := errors.Join(
			bus.FetchRequests.Delete(ctx, c.bus, id, 0),
			bus.Announced.Delete(ctx, c.bus, id, 0),
			headcheck.Forget(ctx, c.bus, c.view, id),
			bus.Rounds.Delete(ctx, c.bus, id, 0),
		)
		if err != nil {
			return err
		}
	}
	return nil
}
