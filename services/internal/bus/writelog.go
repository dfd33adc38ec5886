package bus

import "context"

// The streams that hold what exists nowhere else.
const (
	StateStream = "KV_" + stateBucket
	BlobStream  = "KV_" + blobBucket
	EventStream = eventStream
)

// StateSubject is the subject under which StateStream stores a key.
func StateSubject(key string) string { return "$KV." + stateBucket + "." + key }

// The subjects of the two records that are never deleted.
var (
	StoreSubject    = StateSubject(stores.prefix + storeKey)
	ControlsSubject = StateSubject(Controls.prefix + ControlsKey)
)

// MayHaveDroppedEvents reports whether EventStream, with that many events and bytes, has reached one of its limits.
func MayHaveDroppedEvents(events, bytes uint64) bool {
	const largestEvent = 1 << 20
	return events >= maxEvents || bytes >= maxEventBytes-2*largestEvent
}

// WriteLog keeps the sequence numbers that NATS has acknowledged, apart from NATS's own files. NATS cannot
// tell a file that was cut short from one that ended there, and the log can.
type WriteLog interface {
	// Record notes a write. name is a subject of StateStream, or the name of another stream.
	Record(name string, sequence uint64)
	// Forget is called before subjects are purged.
	Forget(subjects []string) error
}

type noWriteLog struct{}

func (noWriteLog) Record(string, uint64) {}
func (noWriteLog) Forget([]string) error { return nil }

// logStoredWrites fills the write log of a store that had none, or that has just been repaired.
func (b *Bus) logStoredWrites(ctx context.Context) error {
	if b.options.WriteLog == (noWriteLog{}) {
		return nil
	}
	entries, err := listEntries(ctx, b.state)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		b.options.WriteLog.Record(StateSubject(entry.Key()), entry.Revision())
	}
	for _, name := range []string{BlobStream, EventStream} {
		stream, err := b.js.Stream(ctx, name)
		if err != nil {
			return err
		}
		b.options.WriteLog.Record(name, stream.CachedInfo().State.LastSeq)
	}
	return nil
}

// noteWrite takes an acknowledged write to a bucket.
func (b *Bus) noteWrite(bucket, key string, revision uint64) {
	switch bucket {
	case stateBucket:
		b.options.WriteLog.Record(StateSubject(key), revision)
		b.failedWrite.Store(nil)
	case blobBucket:
		b.options.WriteLog.Record(BlobStream, revision)
	}
}
