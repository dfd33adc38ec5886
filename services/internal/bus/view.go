package bus

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"
)

// View is a live copy of the state bucket. It sees writes in the order they were
// made, a moment late. Its records are shared and must not be changed.
type View struct {
	mutex   sync.Mutex
	records map[string]*record
	changed chan struct{}
}

type record struct {
	data    []byte
	decoded proto.Message
}

// Watch returns a view that is kept current until ctx ends.
func (b *Bus) Watch(ctx context.Context) (*View, error) {
	watcher, err := insist(ctx, b, func() (jetstream.KeyWatcher, error) { return b.state.WatchAll(ctx) })
	if err != nil {
		return nil, fmt.Errorf("watching the state: %w", err)
	}
	view := &View{records: map[string]*record{}, changed: make(chan struct{})}
	loaded := make(chan struct{})
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for entry := range watcher.Updates() {
			if entry == nil {
				close(loaded)
			} else {
				view.apply(entry)
				b.saw(entry.Revision())
			}
		}
		if ctx.Err() == nil {
			b.isBlind.Store(true)
		}
	}()
	select {
	case <-loaded:
		return view, nil
	case <-ended:
		return nil, cmp.Or(ctx.Err(), errBlind)
	}
}

func (v *View) apply(entry jetstream.KeyValueEntry) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	if entry.Operation() == jetstream.KeyValuePut {
		v.records[entry.Key()] = &record{data: entry.Value()}
	} else {
		delete(v.records, entry.Key())
	}
	close(v.changed)
	v.changed = make(chan struct{})
}

// Changed is closed at the next change. Take it before reading, to miss none.
func (v *View) Changed() <-chan struct{} {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	return v.changed
}

// Await returns when condition holds, checking it after each change.
func (v *View) Await(ctx context.Context, condition func() bool) error {
	for {
		changed := v.Changed()
		if condition() {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// In returns the view's copy of a record, or nil. One that does not decode counts
// as absent here; Get reports it.
func (t Table[T]) In(v *View, id string) T {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	var none T
	entry := v.records[t.prefix+id]
	if entry == nil {
		return none
	}
	if message, ok := entry.decoded.(T); ok {
		return message
	}
	message, err := decode[T](entry.data)
	if err != nil {
		return none
	}
	entry.decoded = message
	return message
}

// IDs returns the ids that the table has in the view, in order.
func (t Table[T]) IDs(v *View) []string {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	var ids []string
	for key := range v.records {
		if id, ok := strings.CutPrefix(key, t.prefix); ok {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}
