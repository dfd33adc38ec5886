package bus

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

const (
	// blobGrace keeps a blob that nothing points to: its pointer may be on its
	// way, or a client may be paging through it.
	blobGrace = 30 * time.Minute
	chunkSize = 512 << 10
	// blobCacheBytes bounds the decoded blobs kept in memory, by their stored size.
	blobCacheBytes = 16 << 20
)

// A blob is the keys ID.0, ID.1 and so on, and last ID.n, which counts them. Each key always
// gets the same bytes, so any number of writers may store one blob at once. NATS's own object
// store does not serve: a second writer purges the chunks that a reader is waiting for.
const countKey = ".n"

// ErrNoBlob means that a blob is not stored, or no longer.
var ErrNoBlob = errors.New("no such blob")

// PutBlob stores a message of any size and returns its id, the hash of its content.
// The message must not be changed afterwards.
func (b *Bus) PutBlob(ctx context.Context, message proto.Message) (string, error) {
	data, err := encode(message)
	if err != nil {
		return "", err
	}
	id := blobID(message, data)
	count, err := b.blobs.Get(ctx, id+countKey)
	if errors.Is(err, jetstream.ErrKeyNotFound) || err == nil && time.Since(count.Created()) > blobGrace/2 {
		err = b.putChunks(ctx, id, data)
	}
	if err != nil {
		return "", fmt.Errorf("storing a %s: %w", proto.MessageName(message), err)
	}
	b.decoded.Add(id, message, len(data))
	return id, nil
}

// storedNames gives, for some messages, the name that the stored format has for them. A blob's id hashes that name,
// so a message that is renamed needs an entry here, or its stored blobs count as damaged.
var storedNames = map[protoreflect.FullName]protoreflect.FullName{
	"pawl.v1.HealthHistory":    "pawl.v1.Ledger",
	"pawl.v1.HistoryRequest":   "pawl.v1.HistoryWant",
	"pawl.v1.RoundDecisions":   "pawl.v1.Judgement",
	"pawl.v1.WriteBackTargets": "pawl.v1.Upkeep",
}

func blobID(message proto.Message, data []byte) string {
	name := proto.MessageName(message)
	storedName := cmp.Or(storedNames[name], name)
	sum := sha256.Sum256(append([]byte(storedName), data...))
	return hex.EncodeToString(sum[:])
}

func (b *Bus) putChunks(ctx context.Context, id string, data []byte) error {
	count := 0
	for chunk := range slices.Chunk(data, chunkSize) {
		if _, err := b.blobs.Put(ctx, id+"."+strconv.Itoa(count), chunk); err != nil {
			return err
		}
		count++
	}
	_, err := b.blobs.Put(ctx, id+countKey, []byte(strconv.Itoa(count)))
	return err
}

// getChunks also returns the revision of the blob's count, or 0 if there is no count.
func (b *Bus) getChunks(ctx context.Context, id string) (data []byte, revision uint64, err error) {
	entry, err := b.blobs.Get(ctx, id+countKey)
	if err != nil {
		return nil, 0, err
	}
	revision = entry.Revision()
	count, err := strconv.Atoi(string(entry.Value()))
	for i := 0; err == nil && i < count; i++ {
		entry, err = b.blobs.Get(ctx, id+"."+strconv.Itoa(i))
		if err == nil {
			data = append(data, entry.Value()...)
		}
	}
	return data, revision, err
}

// GetBlob returns a stored message, or nil for the id "". It is shared and must not be changed.
func GetBlob[T proto.Message](ctx context.Context, b *Bus, id string) (T, error) {
	message, cached := b.decoded.Get(id).(T)
	if cached || id == "" {
		return message, nil
	}
	data, revision, err := b.getChunks(ctx, id)
	if errors.Is(err, jetstream.ErrKeyNotFound) || errors.Is(err, jetstream.ErrInvalidKey) {
		err = ErrNoBlob
	}
	// Several services write the bucket, so only the hash shows that this is what the pointer's writer stored.
	if err == nil && blobID(message, data) != id {
		err = errors.New("its content does not have its hash")
		// A caller of the API may have named a sound blob of another type.
		if !isBlobOfAnyType(id, data) {
			b.disownBlob(ctx, id, revision)
		}
	}
	if err != nil {
		return message, fmt.Errorf("reading a %s: %w", proto.MessageName(message), err)
	}
	message, err = decode[T](data)
	if err == nil {
		b.decoded.Add(id, message, len(data))
	}
	return message, err
}

// HasBlob reports whether a blob is known to be stored.
func (b *Bus) HasBlob(ctx context.Context, id string) bool {
	_, err := b.blobs.Get(ctx, id+countKey)
	return err == nil
}
