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
	"google.golang.org/protobuf/reflect/protoregistry"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// A blob is stored in chunks under the keys ID.0, ID.1 and so on. The key ID.n is written last, and holds the number
// of chunks. Each key always stands for the same bytes, so any number of writers may store the same blob at once.
// NATS's own object store is unsuitable, because there a second writer purges the chunks that a reader is waiting for.

const (
	// blobGrace is how long a blob is kept while no record points to it. The record may be about to be written, or a
	// client may be paging through the blob.
	blobGrace = 30 * time.Minute
	chunkSize = 512 << 10
	// blobCacheBytes bounds the decoded blobs kept in memory, by their stored size.
	blobCacheBytes = 16 << 20
)

var (
	// ErrNoBlob means that a blob was never stored, or has been deleted.
	ErrNoBlob = errors.New("no such blob")

	errHashMismatch = errors.New("its content does not match its hash")
)

// storedNames gives, for some messages, the name that the stored format has for them. A blob's id hashes that name,
// so a message that is renamed needs an entry here, or its stored blobs count as damaged.
var storedNames = map[protoreflect.FullName]protoreflect.FullName{
	"pawl.v1.HealthHistory":    "pawl.v1.Ledger",
	"pawl.v1.HistoryRequest":   "pawl.v1.HistoryWant",
	"pawl.v1.RoundDecisions":   "pawl.v1.Judgement",
	"pawl.v1.WriteBackTargets": "pawl.v1.Upkeep",
}

// PutBlob stores a message of any size, and returns its id, which is a hash of its type and content.
// The message is cached, so it must not be changed afterwards.
func (b *Bus) PutBlob(ctx context.Context, message proto.Message) (string, error) {
	if inventory, isInventory := message.(*pawlv1.Inventory); isInventory {
		return b.PutInventory(ctx, inventory, "")
	}
	return b.PutSuccessor(ctx, message)
}

// putWhole stores a message in one piece.
func (b *Bus) putWhole(ctx context.Context, message proto.Message) (string, error) {
	data, err := encode(message)
	if err != nil {
		return "", err
	}
	id := blobID(message, data)
	if err := b.putUnlessRecent(ctx, id, data); err != nil {
		return "", fmt.Errorf("storing a %s: %w", proto.MessageName(message), err)
	}
	b.blobCache.Add(id, message, len(data))
	return id, nil
}

// GetBlob returns a stored message, or nil for the id "". The message is shared, and must not be changed.
func GetBlob[T proto.Message](ctx context.Context, b *Bus, id string) (T, error) {
	var message T
	if _, isInventory := proto.Message(message).(*pawlv1.Inventory); !isInventory {
		return getMessage[T](ctx, b, id)
	}
	inventory, err := b.getInventory(ctx, id)
	message, _ = proto.Message(inventory).(T)
	return message, err
}

// getMessage is GetBlob for a message that is stored in one piece, or under a PartsIndex.
func getMessage[T proto.Message](ctx context.Context, b *Bus, id string) (T, error) {
	message, isCached := b.blobCache.Get(id).(T)
	if !isCached {
		message, isCached = b.splitMessages.message(id, message).(T)
	}
	if isCached || id == "" {
		return message, nil
	}
	message, err := readMessage[T](ctx, b, id)
	if err != nil {
		return message, fmt.Errorf("reading a %s: %w", proto.MessageName(message), err)
	}
	return message, nil
}

func readMessage[T proto.Message](ctx context.Context, b *Bus, id string) (T, error) {
	var message T
	data, storedAs, err := b.getAsOneOf(ctx, id, message, &pawlv1.PartsIndex{})
	if err != nil {
		return message, err
	}
	if index, isIndex := storedAs.(*pawlv1.PartsIndex); isIndex {
		if err := proto.Unmarshal(data, index); err != nil {
			return message, err
		}
		return getSplit[T](ctx, b, id, index)
	}
	message, err = decode[T](data)
	if err != nil {
		return message, err
	}
	b.blobCache.Add(id, message, len(data))
	return message, nil
}

// HasBlob reports whether a blob is known to be stored. It returns false if the bus cannot be read.
func (b *Bus) HasBlob(ctx context.Context, id string) bool {
	_, err := b.blobs.Get(ctx, countKey(id))
	return err == nil
}

func storedName(message proto.Message) string {
	name := proto.MessageName(message)
	return string(cmp.Or(storedNames[name], name))
}

func blobID(message proto.Message, data []byte) string {
	hash := sha256.New()
	hash.Write([]byte(storedName(message)))
	hash.Write(data)
	return hex.EncodeToString(hash.Sum(nil))
}

func chunkKey(id string, index int) string { return id + "." + strconv.Itoa(index) }

func countKey(id string) string { return id + ".n" }

// putUnlessRecent stores a blob, unless it was stored recently. An older blob is stored again, so that garbage
// collection does not delete it before the caller has written the record that points to it.
func (b *Bus) putUnlessRecent(ctx context.Context, id string, data []byte) error {
	count, err := b.blobs.Get(ctx, countKey(id))
	if err != nil && !errors.Is(err, jetstream.ErrKeyNotFound) {
		return err
	}
	if err == nil && time.Since(count.Created()) <= blobGrace/2 {
		return nil
	}
	return b.putChunks(ctx, id, data)
}

func (b *Bus) putChunks(ctx context.Context, id string, data []byte) error {
	count := 0
	for chunk := range slices.Chunk(data, chunkSize) {
		if _, err := b.blobs.Put(ctx, chunkKey(id, count), compressChunk(chunk)); err != nil {
			return err
		}
		count++
	}
	_, err := b.blobs.Put(ctx, countKey(id), []byte(strconv.Itoa(count)))
	return err
}

// getVerified returns a blob's bytes, if they hash to id as a message of prototype's type. Several services may write
// blobs, so only the hash shows that the bytes are what the writer of the pointing record stored.
func (b *Bus) getVerified(ctx context.Context, id string, prototype proto.Message) ([]byte, error) {
	data, _, err := b.getAsOneOf(ctx, id, prototype)
	return data, err
}

// getAsOneOf is getVerified for a blob that may have one of several types. It also returns that type's prototype.
func (b *Bus) getAsOneOf(ctx context.Context, id string, prototypes ...proto.Message) ([]byte, proto.Message, error) {
	data, countRevision, err := b.getChunks(ctx, id)
	if errors.Is(err, jetstream.ErrKeyNotFound) || errors.Is(err, jetstream.ErrInvalidKey) {
		return nil, nil, ErrNoBlob
	}
	if err != nil {
		return nil, nil, err
	}
	if prototype := findType(id, data, prototypes...); prototype != nil {
		return data, prototype, nil
	}
	// A caller of the API may have named an intact blob of another type, and that blob must be left alone.
	if !isBlobOfAnyType(id, data) {
		b.invalidateBlob(ctx, id, countRevision)
	}
	return nil, nil, errHashMismatch
}

// getChunks returns a blob's bytes, and the revision of its count key.
func (b *Bus) getChunks(ctx context.Context, id string) (data []byte, countRevision uint64, err error) {
	countEntry, err := b.blobs.Get(ctx, countKey(id))
	if err != nil {
		return nil, 0, err
	}
	count, err := strconv.Atoi(string(countEntry.Value()))
	if err != nil {
		return nil, 0, err
	}
	for i := range count {
		chunk, err := b.blobs.Get(ctx, chunkKey(id, i))
		if err != nil {
			return nil, 0, err
		}
		data = appendChunk(data, chunk.Value())
	}
	return data, countEntry.Revision(), nil
}

// isBlobOfAnyType reports whether data hashes to id as any of Pawl's message types.
func isBlobOfAnyType(id string, data []byte) bool {
	pawlPackage := pawlv1.File_pawl_v1_state_proto.Package()
	isFound := false
	protoregistry.GlobalTypes.RangeMessages(func(messageType protoreflect.MessageType) bool {
		isPawlMessage := messageType.Descriptor().ParentFile().Package() == pawlPackage
		isFound = isPawlMessage && blobID(messageType.Zero().Interface(), data) == id
		return !isFound
	})
	return isFound
}

// invalidateBlob deletes the count key of a damaged blob, so that the next PutBlob stores the blob again.
func (b *Bus) invalidateBlob(ctx context.Context, id string, countRevision uint64) {
	// If the deletion fails, the blob's next reader tries again.
	_ = b.blobs.Delete(ctx, countKey(id), jetstream.LastRevision(countRevision))
}
