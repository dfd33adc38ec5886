package bus

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"
)

// timedBucket is a bucket whose reads and writes have the timeout of withRequestTimeout. It reports the result of
// each Put, Create and Update to its Bus.
type timedBucket struct {
	jetstream.KeyValue
	bus *Bus
}

func (t timedBucket) Get(ctx context.Context, key string) (jetstream.KeyValueEntry, error) {
	return withRequestTimeout(ctx, t.bus, func(ctx context.Context) (jetstream.KeyValueEntry, error) {
		return t.KeyValue.Get(ctx, key)
	})
}

func (t timedBucket) Put(ctx context.Context, key string, value []byte) (uint64, error) {
	return t.write(ctx, key, func(ctx context.Context) (uint64, error) {
		return t.KeyValue.Put(ctx, key, value)
	})
}

func (t timedBucket) Create(
	ctx context.Context, key string, value []byte, options ...jetstream.KVCreateOpt,
) (uint64, error) {
	return t.write(ctx, key, func(ctx context.Context) (uint64, error) {
		return t.KeyValue.Create(ctx, key, value, options...)
	})
}

func (t timedBucket) Update(ctx context.Context, key string, value []byte, revision uint64) (uint64, error) {
	return t.write(ctx, key, func(ctx context.Context) (uint64, error) {
		return t.KeyValue.Update(ctx, key, value, revision)
	})
}

func (t timedBucket) Delete(ctx context.Context, key string, options ...jetstream.KVDeleteOpt) error {
	_, err := withRequestTimeout(ctx, t.bus, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, t.KeyValue.Delete(ctx, key, options...)
	})
	return err
}

// write makes one write request, and reports its result to the Bus.
func (t timedBucket) write(
	ctx context.Context, key string, request func(context.Context) (uint64, error),
) (uint64, error) {
	revision, err := withRequestTimeout(ctx, t.bus, request)
	if err != nil {
		return 0, t.bus.recordFailedWrite(err)
	}
	t.bus.recordWrite(t.Bucket(), key, revision)
	return revision, nil
}

// listEntries returns a bucket's entries without their values, oldest first. Delete markers are included.
func listEntries(ctx context.Context, bucket jetstream.KeyValue) ([]jetstream.KeyValueEntry, error) {
	return readEntries(ctx, bucket, jetstream.MetaOnly())
}

// readEntries returns the entries that a watch with the given option starts with, oldest first.
func readEntries(
	ctx context.Context, bucket jetstream.KeyValue, option jetstream.WatchOpt,
) ([]jetstream.KeyValueEntry, error) {
	watcher, err := bucket.WatchAll(ctx, option)
	if err != nil {
		return nil, err
	}
	defer func() { _ = watcher.Stop() }()
	var entries []jetstream.KeyValueEntry
	for entry := range watcher.Updates() {
		// A nil entry follows the last stored entry.
		if entry == nil {
			return entries, nil
		}
		entries = append(entries, entry)
	}
	return nil, errors.New("the listing ended early")
}

// codeWrongLastSequenceInFlight is the code with which a replicated stream reports a lost compare-and-set.
const codeWrongLastSequenceInFlight jetstream.ErrorCode = 10164

// isConflict reports whether err means that a compare-and-set lost to another writer.
func isConflict(err error) bool {
	if errors.Is(err, jetstream.ErrKeyExists) {
		return true
	}
	apiErr, isAPIError := errors.AsType[*jetstream.APIError](err)
	return isAPIError && apiErr.ErrorCode == codeWrongLastSequenceInFlight
}
