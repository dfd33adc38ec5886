package catalog

import (
	"context"
	"maps"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
)

// DigestQueue turns the policy-engine's digest requests into jobs for Scanner. It is not safe for concurrent use.
type DigestQueue struct {
	bus  *bus.Bus
	view *bus.View
	// seen has the record that was last handled, by requester. The view returns the same pointer until it changes.
	seen map[string]*pawlv1.FetchRequests
}

// NewDigestQueue returns a queue that has queued nothing yet.
func NewDigestQueue(b *bus.Bus, view *bus.View) *DigestQueue {
	return &DigestQueue{bus: b, view: view, seen: map[string]*pawlv1.FetchRequests{}}
}

// Update queues a scan of each source that has a digest request in a record that changed since the last call.
func (q *DigestQueue) Update(ctx context.Context) error {
	requesters := bus.FetchRequests.IDs(q.view)
	maps.DeleteFunc(q.seen, func(id string, _ *pawlv1.FetchRequests) bool { return !slices.Contains(requesters, id) })
	traceBySource := map[string]string{}
	for _, requester := range requesters {
		requests := bus.FetchRequests.FromView(q.view, requester)
		if requests == q.seen[requester] {
			continue
		}
		q.seen[requester] = requests
		for _, request := range requests.GetDigests() {
			traceBySource[request.GetSourceId()] = requests.GetTrace()
		}
	}
	for sourceID, trace := range traceBySource {
		if err := q.bus.Enqueue(telemetry.Resume(ctx, trace), bus.ScanSource, sourceID); err != nil {
			return err
		}
	}
	return nil
}
