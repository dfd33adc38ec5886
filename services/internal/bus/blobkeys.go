package bus

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// listBlobKeys returns when each key in the bucket of blobs was written. Delete markers are included.
func (b *Bus) listBlobKeys(ctx context.Context) (map[string]time.Time, error) {
	if b.options.Durability == PersistState {
		return b.listBlobKeysInTurn(ctx)
	}
	entries, err := listEntries(ctx, b.blobs)
	writtenAt := map[string]time.Time{}
	for _, entry := range entries {
		writtenAt[entry.Key()] = entry.Created()
	}
	return writtenAt, err
}

// listBlobKeysInTurn is listBlobKeys for an embedded server, and asks for one message at a time. For a watch, the
// server holds the value of each message that waits to be sent, even if it sends no values. That can be most of the
// store. An external server is watched all the same, because each request to it takes far longer.
func (b *Bus) listBlobKeysInTurn(ctx context.Context) (map[string]time.Time, error) {
	stream, err := b.js.Stream(ctx, BlobStream)
	if err != nil {
		return nil, err
	}
	anyKey := jetstream.WithGetMsgSubject(bucketSubject(blobBucket, ">"))
	writtenAt := map[string]time.Time{}
	for next := uint64(1); ; {
		message, err := withRequestTimeout(ctx, b, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
			return stream.GetMsg(ctx, next, anyKey)
		})
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return writtenAt, nil
		}
		if err != nil {
			return nil, err
		}
		writtenAt[strings.TrimPrefix(message.Subject, bucketSubject(blobBucket, ""))] = message.Time
		next = message.Sequence + 1
	}
}
