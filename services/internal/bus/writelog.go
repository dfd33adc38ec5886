package bus

import "context"

// WriteLog keeps the sequence numbers that NATS has acknowledged, outside NATS's own files. NATS cannot tell a file
// that was truncated from a file that always ended there, but a comparison with the log can.
type WriteLog interface {
	// Record logs a write. name is a subject of StateStream, or the name of another stream.
	Record(name string, sequence uint64)
	// Forget is called before subjects are purged.
	Forget(subjects []string) error
}

// noWriteLog stands in for a nil Options.WriteLog.
type noWriteLog struct{}

func (noWriteLog) Record(string, uint64) {}
func (noWriteLog) Forget([]string) error { return nil }

// fillWriteLog records what the store holds, in case the store had no write log or has just been repaired.
func (b *Bus) fillWriteLog(ctx context.Context) error {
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

// recordWrite records an acknowledged write to a bucket. A write to the state also clears b.failedWrite.
func (b *Bus) recordWrite(bucket, key string, revision uint64) {
	switch bucket {
	case stateBucket:
		b.options.WriteLog.Record(StateSubject(key), revision)
		b.failedWrite.Store(nil)
	case blobBucket:
		b.options.WriteLog.Record(BlobStream, revision)
	}
}
