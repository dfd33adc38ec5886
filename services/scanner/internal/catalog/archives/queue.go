package archives

import (
	"context"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
)

// keepJobPrefix starts the id of the job that keeps one repository's pinned charts. The repository's id follows it.
const keepJobPrefix = "keep-"

// Queue turns the policy-engine's archive requests and lists of pinned charts into jobs for Store. It is not safe for
// concurrent use.
type Queue struct {
	bus  *bus.Bus
	view *bus.View
	// queuedRequests has the latest scan generation for which each request was queued.
	queuedRequests map[requestKey]uint64
	queuedKeepJobs map[keepJobKey]bool
}

type requestKey struct {
	archiveID   string
	servedAfter time.Time
}

type keepJobKey struct {
	repositoryID string
	pinnedBlob   string
}

// NewQueue returns a queue that has queued nothing yet.
func NewQueue(b *bus.Bus, view *bus.View) *Queue {
	return &Queue{bus: b, view: view, queuedRequests: map[requestKey]uint64{}, queuedKeepJobs: map[keepJobKey]bool{}}
}

// Reset makes the next Update queue every unanswered request and every repository's pinned charts again.
func (q *Queue) Reset() {
	clear(q.queuedRequests)
	clear(q.queuedKeepJobs)
}

// Update queues a job for each new unanswered request, and for each repository whose pinned charts have changed.
func (q *Queue) Update(ctx context.Context) error {
	for _, requester := range bus.FetchRequests.IDs(q.view) {
		requests := bus.FetchRequests.FromView(q.view, requester)
		for _, request := range requests.GetArchives() {
			if err := q.queueRequest(ctx, request, requests.GetTrace()); err != nil {
				return err
			}
		}
		if err := q.queueKeepJob(ctx, requester, requests.GetPinnedBlob()); err != nil {
			return err
		}
	}
	return nil
}

func (q *Queue) queueRequest(ctx context.Context, request *pawlv1.ArchiveRequest, trace string) error {
	if fulfils(bus.Archives.FromView(q.view, request.GetId()), request) {
		return nil
	}
	key := requestKey{archiveID: request.GetId(), servedAfter: request.GetServedAfter().AsTime()}
	if generation, isQueued := q.queuedRequests[key]; isQueued && generation >= request.GetSweep() {
		return nil
	}
	if err := q.bus.Enqueue(telemetry.Resume(ctx, trace), bus.FetchArchive, request.GetId()); err != nil {
		return err
	}
	q.queuedRequests[key] = request.GetSweep()
	return nil
}

func (q *Queue) queueKeepJob(ctx context.Context, repositoryID, pinnedBlob string) error {
	key := keepJobKey{repositoryID: repositoryID, pinnedBlob: pinnedBlob}
	if pinnedBlob == "" || q.queuedKeepJobs[key] {
		return nil
	}
	q.queuedKeepJobs[key] = true
	return q.bus.Enqueue(ctx, bus.FetchArchive, keepJobPrefix+repositoryID)
}
