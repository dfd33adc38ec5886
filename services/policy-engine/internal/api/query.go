package api

import (
	"context"
	"crypto/rand"

	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/inputs"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/dispatch"
)

// queryRequest is a request that is answered from one repository's inputs.
type queryRequest interface {
	GetRepositoryId() string
	// GetSweep returns the oldest scan generation that the caller accepts.
	GetSweep() uint64
}

// awaitInputs waits for the inventory that a request asks for, and loads the inputs of the repository's fleet. A single
// command also waits for the scans of that inventory's sources.
func (s *Server) awaitInputs(ctx context.Context, request queryRequest) (inputs.Snapshot, decide.Inputs, error) {
	if err := s.checkRepository(ctx, request.GetRepositoryId()); err != nil {
		return inputs.Snapshot{}, decide.Inputs{}, err
	}
	var snapshot inputs.Snapshot
	err := s.await(ctx, func() bool {
		snapshot = s.inputs.FleetSnapshot(request.GetRepositoryId())
		hasInventory := snapshot.Head != nil && snapshot.Head.GetSweep() >= request.GetSweep()
		lacksScans := s.awaitsScans && len(snapshot.PendingSources) > 0
		return hasInventory && !lacksScans
	})
	if err != nil {
		return inputs.Snapshot{}, decide.Inputs{}, err
	}
	if snapshot.Head.GetError() != "" {
		return inputs.Snapshot{}, decide.Inputs{}, errUnreadableRepository(snapshot.Head)
	}
	loaded, err := s.inputs.Load(ctx, snapshot)
	return snapshot, loaded, err
}

// runQuery calls pass, fetches what pass needs, and repeats that until pass reports that it is complete. Every pass
// gets the snapshot's inventory, with the digests, history and verdicts that have arrived so far.
func (s *Server) runQuery(ctx context.Context, snapshot inputs.Snapshot, pass func(decide.Inputs) decide.Needs) error {
	id := dispatch.QueryPrefix + rand.Text()
	// If this deletion fails, the controller's cleanup deletes the record later.
	defer func() { _ = bus.FetchRequests.Delete(context.WithoutCancel(ctx), s.bus, id, 0) }()

	head := snapshot.Head
	scheduler := s.runner.NewScheduler(id)
	for {
		loaded, err := s.inputs.Load(ctx, snapshot)
		if err != nil {
			return err
		}
		scheduler.Begin(head)
		loaded.Preflights = scheduler
		loaded.Files = scheduler
		needs := pass(loaded)
		if !needs.Incomplete {
			return nil
		}
		if err := scheduler.Dispatch(ctx, head, dispatch.Needs{Needs: needs}); err != nil {
			return err
		}
		isOutdated := func() bool { return s.inputs.SnapshotAt(head, id).ID != snapshot.ID }
		if err := scheduler.Await(ctx, isOutdated); err != nil {
			return err
		}
		snapshot = s.inputs.SnapshotAt(head, id)
	}
}
