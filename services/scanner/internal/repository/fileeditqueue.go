package repository

import (
	"context"
	"maps"

	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
	"github.com/pawl-dev/pawl/services/scanner/internal/jobs"
)

// FileEditQueue turns requests for edits of files into jobs for FileEditJob. It is not safe for concurrent use.
type FileEditQueue struct {
	bus  *bus.Bus
	view *bus.View
	// queued has the state in which each unanswered request was last queued, by the id of its blob.
	queued jobs.Queued[string, fileEditAttempt]
}

// fileEditAttempt is the state of an unanswered request. Its job is queued again when any part of the state changes.
type fileEditAttempt struct {
	failedGeneration, generation uint64
}

// NewFileEditQueue returns a queue that has queued nothing yet.
func NewFileEditQueue(b *bus.Bus, view *bus.View) *FileEditQueue {
	return &FileEditQueue{bus: b, view: view, queued: jobs.Queued[string, fileEditAttempt]{}}
}

// Update queues a job for each unanswered request.
func (q *FileEditQueue) Update(ctx context.Context) error {
	traces := q.requests()
	maps.DeleteFunc(traces, func(blob, _ string) bool { return bus.FileEditAnswerBlob(q.view, blob) != "" })
	maps.DeleteFunc(q.queued, func(blob string, _ fileEditAttempt) bool {
		_, isWaiting := traces[blob]
		return !isWaiting
	})
	for blob, trace := range traces {
		head := bus.FileEdits.FromView(q.view, blob)
		attempt := fileEditAttempt{
			failedGeneration: head.GetSweep(),
			generation:       bus.Inventories.FromView(q.view, head.GetRepositoryId()).GetSweep(),
		}
		enqueue := func() error { return q.bus.Enqueue(telemetry.Resume(ctx, trace), bus.EditFiles, blob) }
		if err := q.queued.Once(blob, attempt, enqueue); err != nil {
			return err
		}
	}
	return nil
}

// Prune deletes the answers that nobody asks for any more, and makes the next Update queue every unanswered request
// again.
func (q *FileEditQueue) Prune(ctx context.Context) error {
	clear(q.queued)
	requests := q.requests()
	for _, blob := range bus.FileEdits.IDs(q.view) {
		if _, isRequested := requests[blob]; isRequested {
			continue
		}
		if err := bus.FileEdits.Delete(ctx, q.bus, blob, 0); err != nil {
			return err
		}
	}
	return nil
}

// requests returns the trace of each request, by the id of its blob.
func (q *FileEditQueue) requests() map[string]string {
	traces := map[string]string{}
	for _, requester := range bus.FetchRequests.IDs(q.view) {
		requests := bus.FetchRequests.FromView(q.view, requester)
		for _, blob := range requests.GetFileEditBlobs() {
			traces[blob] = requests.GetTrace()
		}
	}
	return traces
}
