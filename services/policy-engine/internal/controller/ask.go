package controller

import (
	"context"
	"crypto/rand"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/dispatch"
)

// askPrefix starts the id under which one request keeps its wants.
const askPrefix = "ask-"

// fresh waits for a repository's inventory, and for the scans that were asked for with it.
func (a *api) fresh(ctx context.Context, id string, sweep uint64) (in inputs, _ decide.Inputs, err error) {
	if err := a.checkKnown(ctx, id); err != nil {
		return in, decide.Inputs{}, err
	}
	err = a.view.Await(ctx, func() bool {
		in = a.inputs(id)
		return in.head != nil && in.head.GetSweep() >= sweep && (len(in.pending) == 0 || !a.Mode.Once)
	})
	if err != nil {
		return in, decide.Inputs{}, status.FromContextError(err).Err()
	}
	if in.head.GetError() != "" {
		return in, decide.Inputs{}, status.Errorf(codes.FailedPrecondition, "cannot read %s: %s", in.head.GetRepository().GetUrl(), in.head.GetError())
	}
	loaded, err := a.load(ctx, in)
	return in, loaded, err
}

// askUntilAnswered keeps to one inventory, and takes in digests and history as they come.
func (a *api) askUntilAnswered(ctx context.Context, in inputs, ask func(decide.Inputs) decide.Needs) error {
	id := askPrefix + rand.Text()
	defer func() { _ = bus.FetchRequests.Delete(context.WithoutCancel(ctx), a.Bus, id, 0) }() // or else it is collected
	for tower := a.field.NewTower(id); ; in = a.inputsAt(in.head, id) {
		inputs, err := a.load(ctx, in)
		if err != nil {
			return err
		}
		tower.Begin(in.head)
		inputs.Preflights = tower
		needs := ask(inputs)
		if !needs.Incomplete {
			return nil
		}
		if err := a.dispatch(ctx, tower, in.head, needs, false); err != nil {
			return err
		}
		if err := tower.Await(ctx, func() bool { return a.inputsAt(in.head, id).id != in.id }); err != nil {
			return err
		}
	}
}

// dispatch asks for what decisions need. With needsStore it asks for history even if they need none.
func (e *engine) dispatch(ctx context.Context, tower *dispatch.Tower, head *pawlv1.InventoryHead, needs decide.Needs, needsStore bool) (err error) {
	history := ""
	if (len(needs.Lineages) > 0 || needsStore) && head.GetError() == "" {
		history, err = e.Bus.PutBlob(ctx, &pawlv1.HistoryRequest{
			RepositoryId: head.GetRepository().GetId(), Revision: head.GetRevision(), InventoryBlob: head.GetInventoryBlob(), Releases: needs.Lineages,
			BranchLogBlob: head.GetBranchLogBlob(),
		})
	}
	id := head.GetRepository().GetId()
	if known := bus.PullRequests.In(e.view, id); err == nil && (needs.Requests || known.GetAnyOpen()) && known.GetSweep() < head.GetSweep() {
		err = e.Bus.Enqueue(ctx, bus.ReconcilePullRequests, id)
	}
	if err != nil {
		return err
	}
	return tower.Dispatch(ctx, needs.Digests, history)
}
