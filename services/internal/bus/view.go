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

// View is a live, in-memory copy of the state. It sees writes in the order in which they were made, a moment late.
// Its records are shared, and must not be changed.
type View struct {
	mutex   sync.Mutex
	records map[string]*viewRecord
	// changed is closed and replaced at each change.
	changed chan struct{}
}

// viewRecord is a record as it is stored, and as it was decoded when it was first read.
type viewRecord struct {
	data    []byte
	decoded proto.Message
}

// Watch loads the state into a new view, which is kept current until ctx ends.
func (b *Bus) Watch(ctx context.Context) (*View, error) {
	watcher, err := openWithRetries(ctx, b, func() (jetstream.KeyWatcher, error) { return b.state.WatchAll(ctx) })
	if err != nil {
		return nil, fmt.Errorf("watching the state: %w", err)
	}
	view := &View{records: map[string]*viewRecord{}, changed: make(chan struct{})}
	loaded := make(chan struct{})
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for entry := range watcher.Updates() {
			// A nil entry follows the last stored entry.
			if entry == nil {
				close(loaded)
				continue
			}
			view.apply(entry)
			b.recordSeenRevision(entry.Revision())
		}
		if ctx.Err() == nil {
			b.hasLostWatch.Store(true)
		}
	}()
	select {
	case <-loaded:
		return view, nil
	case <-ended:
		return nil, cmp.Or(ctx.Err(), errWatchEnded)
	}
}

func (v *View) apply(entry jetstream.KeyValueEntry) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	if entry.Operation() == jetstream.KeyValuePut {
		v.records[entry.Key()] = &viewRecord{data: entry.Value()}
	} else {
		delete(v.records, entry.Key())
	}
	close(v.changed)
	v.changed = make(chan struct{})
}

// Changed returns a channel that is closed at the next change. To miss no change, call it before reading the view.
func (v *View) Changed() <-chan struct{} {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	return v.changed
}

// Await blocks until condition holds or ctx ends. It checks condition at once, and after each change.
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

// FromView returns the view's copy of a record, or nil if there is none. It also returns nil for a record
// that cannot be decoded, for which Get returns an error.
func (t Table[T]) FromView(v *View, id string) T {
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

// IDs returns the sorted ids of the table's records in the view.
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
