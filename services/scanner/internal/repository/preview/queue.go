package preview

import (
	"context"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/scanner/internal/jobs"
)

// Queue turns head checks into jobs for Job. It is not safe for concurrent use.
type Queue struct {
	bus  *bus.Bus
	view *bus.View
	// queued has the state in which each repository's job was last queued, by repository id.
	queued jobs.Queued[string, attempt]
}

// attempt is the state of a repository whose previews do not match its head checks. The view replaces a record when
// the record changes, so the pointers can be compared.
type attempt struct {
	checks     *pawlv1.HeadChecks
	generation uint64
}

// NewQueue returns a queue that has queued nothing yet.
func NewQueue(b *bus.Bus, view *bus.View) *Queue {
	return &Queue{bus: b, view: view, queued: jobs.Queued[string, attempt]{}}
}

// Update queues a job for each repository that lacks a preview, or has a preview that nothing needs. It also deletes
// the previews of repositories that have no inventory.
func (q *Queue) Update(ctx context.Context) error {
	for _, id := range bus.HeadChecks.IDs(q.view) {
		current := attempt{
			checks:     bus.HeadChecks.FromView(q.view, id),
			generation: bus.Inventories.FromView(q.view, id).GetSweep(),
		}
		stored := bus.MergePreviews.FromView(q.view, id)
		needed, unanswered := match(current.checks, stored, current.generation)
		isUpToDate := len(unanswered) == 0 && len(needed) == len(stored.GetPreviews())
		if isUpToDate {
			continue
		}
		enqueue := func() error { return q.bus.Enqueue(ctx, bus.PreviewMerges, id) }
		if err := q.queued.Once(id, current, enqueue); err != nil {
			return err
		}
	}
	return q.pruneRemovedRepositories(ctx)
}

func (q *Queue) pruneRemovedRepositories(ctx context.Context) error {
	for _, id := range bus.MergePreviews.IDs(q.view) {
		if bus.Inventories.FromView(q.view, id) != nil {
			continue
		}
		if err := jobs.DeleteAnswer(ctx, q.bus, bus.MergePreviews, id); err != nil {
			return err
		}
	}
	return nil
}
