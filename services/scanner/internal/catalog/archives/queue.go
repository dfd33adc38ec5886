package archives

import (
	"context"
	"maps"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
	"github.com/pawl-dev/pawl/services/scanner/internal/jobs"
)

// keepJobPrefix starts the id of the job that keeps one repository's pinned charts. The repository's id follows it.
const keepJobPrefix = "keep-"

// Queue turns the policy-engine's archive requests and lists of pinned charts into jobs for Store. It is not safe for
// concurrent use.
type Queue struct {
	bus  *bus.Bus
	view *bus.View
	// queuedRequests has the latest scan generation for which each unanswered request was queued.
	queuedRequests jobs.Queued[requestKey, uint64]
	// queuedKeepJobs has the blob of pinned charts for which each repository's job was last queued.
	queuedKeepJobs jobs.Queued[string, string]
}

// requestKey names the requester, because a job does nothing if the request that it was queued for has been withdrawn.
// Another requester of the same archive then needs a job of its own.
type requestKey struct {
	requester   string
	archiveID   string
	servedAfter time.Time
}

// NewQueue returns a queue that has queued nothing yet.
func NewQueue(b *bus.Bus, view *bus.View) *Queue {
	return &Queue{
		bus:            b,
		view:           view,
		queuedRequests: jobs.Queued[requestKey, uint64]{},
		queuedKeepJobs: jobs.Queued[string, string]{},
	}
}

// Reset makes the next Update queue every unanswered request and every repository's pinned charts again.
func (q *Queue) Reset() {
	clear(q.queuedRequests)
	clear(q.queuedKeepJobs)
}

// Update queues a job for each new unanswered request, and for each repository whose pinned charts have changed.
func (q *Queue) Update(ctx context.Context) error {
	isUnanswered := map[requestKey]bool{}
	for _, requester := range bus.FetchRequests.IDs(q.view) {
		requests := bus.FetchRequests.FromView(q.view, requester)
		for _, request := range requests.GetArchives() {
			if fulfils(bus.Archives.FromView(q.view, request.GetId()), request) {
				continue
			}
			servedAfter := request.GetServedAfter().AsTime()
			key := requestKey{requester: requester, archiveID: request.GetId(), servedAfter: servedAfter}
			isUnanswered[key] = true
			if err := q.queueRequest(telemetry.Resume(ctx, requests.GetTrace()), key, request); err != nil {
				return err
			}
		}
		if err := q.queueKeepJob(ctx, requester, requests.GetPinnedBlob()); err != nil {
			return err
		}
	}
	maps.DeleteFunc(q.queuedRequests, func(key requestKey, _ uint64) bool { return !isUnanswered[key] })
	return nil
}

func (q *Queue) queueRequest(ctx context.Context, key requestKey, request *pawlv1.ArchiveRequest) error {
	return q.queuedRequests.Once(key, request.GetSweep(), func() error {
		return q.bus.Enqueue(ctx, bus.FetchArchive, request.GetId())
	})
}

func (q *Queue) queueKeepJob(ctx context.Context, repositoryID, pinnedBlob string) error {
	if pinnedBlob == "" {
		return nil
	}
	return q.queuedKeepJobs.Once(repositoryID, pinnedBlob, func() error {
		return q.bus.Enqueue(ctx, bus.FetchArchive, keepJobPrefix+repositoryID)
	})
}
