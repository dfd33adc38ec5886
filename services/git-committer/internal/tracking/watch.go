package tracking

import (
	"context"

	"golang.org/x/sync/errgroup"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
)

// concurrentIssues is how many repositories' issues are written at a time.
const concurrentIssues = 2

// Run keeps an installation's issues up to date until ctx ends. A single command calls Update instead.
func (k *Keeper) Run(ctx context.Context) error {
	if k.mode.Once || !k.isEnabled() {
		k.forgetIssues(ctx)
		<-ctx.Done()
		return nil
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return k.watch(ctx) })
	group.Go(func() error { return k.bus.Serve(ctx, bus.UpdateIssue, concurrentIssues, k.Update) })
	return group.Wait()
}

// forgetIssues keeps the status from showing the issues and failures of a time when issues were turned on.
func (k *Keeper) forgetIssues(ctx context.Context) {
	if k.mode.Once {
		return
	}
	for _, target := range k.targets {
		id := target.Repository.GetId()
		bus.OptionalWrites.Record(ctx, k.bus, id, failureSubject, nil)
		// After an error, the status shows an old address until the next start.
		_, _ = bus.Issues.Update(ctx, k.bus, id, func(record *pawlv1.TrackingIssue) {
			record.Url = ""
			record.Content = ""
			record.Failures = 0
		})
	}
}

// watch queues a job for each round whose commits and pull requests have been dealt with, until ctx ends.
func (k *Keeper) watch(ctx context.Context) error {
	view, err := k.bus.Watch(ctx)
	if err != nil {
		return err
	}
	queued := map[string]string{}
	for {
		changed := view.Changed()
		for _, target := range k.targets {
			id := target.Repository.GetId()
			round := settledRound(view, id)
			if round == nil || queued[id] == round.GetId() {
				continue
			}
			// After an error, the next change on the bus leads to another attempt.
			if k.bus.Enqueue(ctx, bus.UpdateIssue, id) == nil {
				queued[id] = round.GetId()
			}
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		}
	}
}

// settledRound returns a repository's latest round if nothing is left to write for it. A round whose change has been
// written does not count, because a round that knows of the change follows at once.
func settledRound(view *bus.View, repositoryID string) *pawlv1.Round {
	round := bus.Rounds.FromView(view, repositoryID)
	if round.GetChangeBlob() != "" {
		outcome := bus.Outcomes.FromView(view, repositoryID)
		if outcome.GetRound().GetId() != round.GetId() || outcome.GetRetryAt() == nil {
			return nil
		}
	}
	reconciled := bus.PullRequests.FromView(view, repositoryID).GetReconciliation().GetRound()
	if round.GetProposalsBlob() != "" && reconciled.GetId() != round.GetId() {
		return nil
	}
	return round
}
