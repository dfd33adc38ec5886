// Package jobs has what the scanner's queues share. Each queue looks at a view of the bus whenever that view changes,
// and turns the requests that have no answer into jobs.
package jobs

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/services/internal/bus"
)

// Queued has the state in which each request's job was last queued.
type Queued[Key, State comparable] map[Key]State

// Once calls enqueue, unless that has already succeeded for the request in this state.
func (q Queued[Key, State]) Once(key Key, state State, enqueue func() error) error {
	if last, isQueued := q[key]; isQueued && last == state {
		return nil
	}
	if err := enqueue(); err != nil {
		return err
	}
	q[key] = state
	return nil
}

// DeleteAnswer deletes a record that a view still shows. The view lags, so the record may be gone already. Deleting it
// again would change the view, which would lead to another deletion, without end.
func DeleteAnswer[T proto.Message](ctx context.Context, b *bus.Bus, table bus.Table[T], id string) error {
	_, revision, err := table.GetRevision(ctx, b, id)
	if err == nil && revision > 0 {
		_ = table.Delete(ctx, b, id, revision) // after a failure, the next change of the view leads to another try
	}
	return err
}
