package repository

import (
	"context"
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
	"github.com/pawl-dev/pawl/services/scanner/internal/jobs"
)

// HistoryQueue turns history requests into jobs for HistoryJob. It is not safe for concurrent use.
type HistoryQueue struct {
	bus  *bus.Bus
	view *bus.View
	// queued has the state in which each requester's job was last queued.
	queued jobs.Queued[string, historyAttempt]
}

// historyAttempt is the state of an unanswered request. Its job is queued again when any part of the state changes.
type historyAttempt struct {
	requestBlob         string
	answeredRequestBlob string
	generation          uint64
}

// NewHistoryQueue returns a queue that has queued nothing yet.
func NewHistoryQueue(b *bus.Bus, view *bus.View) *HistoryQueue {
	return &HistoryQueue{bus: b, view: view, queued: jobs.Queued[string, historyAttempt]{}}
}

// Reset makes the next Update queue every unanswered request again.
func (q *HistoryQueue) Reset() { clear(q.queued) }

// Update queues a job for each unanswered request, once in each scan generation. It also deletes the answers whose
// requester is gone.
func (q *HistoryQueue) Update(ctx context.Context) error {
	requesters := slices.DeleteFunc(bus.FetchRequests.IDs(q.view), func(id string) bool {
		return bus.FetchRequests.FromView(q.view, id).GetHistoryBlob() == ""
	})
	maps.DeleteFunc(q.queued, func(id string, _ historyAttempt) bool { return !slices.Contains(requesters, id) })
	for _, requester := range requesters {
		if err := q.queueIfUnanswered(ctx, requester); err != nil {
			return err
		}
	}
	return q.pruneAnswers(ctx)
}

func (q *HistoryQueue) queueIfUnanswered(ctx context.Context, requester string) error {
	requests := bus.FetchRequests.FromView(q.view, requester)
	head := bus.Histories.FromView(q.view, requester)
	latest := bus.Inventories.FromView(q.view, head.GetRepositoryId())
	if isAnswered(requests.GetHistoryBlob(), head, latest) {
		delete(q.queued, requester)
		return nil
	}
	attempt := historyAttempt{
		requestBlob:         requests.GetHistoryBlob(),
		answeredRequestBlob: head.GetRequestBlob(),
		generation:          latest.GetSweep(),
	}
	return q.queued.Once(requester, attempt, func() error {
		return q.bus.Enqueue(telemetry.Resume(ctx, requests.GetTrace()), bus.ReadHistory, requester)
	})
}

func (q *HistoryQueue) pruneAnswers(ctx context.Context) error {
	for _, requester := range bus.Histories.IDs(q.view) {
		if bus.FetchRequests.FromView(q.view, requester) != nil {
			continue
		}
		if err := jobs.DeleteAnswer(ctx, q.bus, bus.Histories, requester); err != nil {
			return err
		}
	}
	return nil
}
