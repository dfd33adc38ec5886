package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"weak"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/cache"
)

// A message with long lists is stored as a PartsIndex, whose id stands for the whole message, and as the parts that
// the index names. longListsOf says which lists those are. The callers of PutBlob and GetBlob see only whole messages.

// minSplitParts is how many parts a message's long lists must fill together for the message to be stored in parts.
const minSplitParts = 8

// maxKeptChangeBytes bounds the stored size, without its long lists, of a change that is kept in memory.
const maxKeptChangeBytes = 1 << 20

// splitMessage is a message in memory, with its parts.
type splitMessage struct {
	message proto.Message
	parts   []*listPart
}

// splitCache keeps recent messages that are stored in parts, and finds their parts by id.
type splitCache struct {
	mutex sync.Mutex
	// byType has a cache for each type, because one such message may be enough to fill a cache.
	byType map[protoreflect.FullName]*cache.LRU[*splitMessage]
	// parts has weak pointers, so that a part stays for as long as any message in byType has it.
	parts map[string]weak.Pointer[listPart]
}

func newSplitCache() *splitCache {
	return &splitCache{
		byType: map[protoreflect.FullName]*cache.LRU[*splitMessage]{},
		parts:  map[string]weak.Pointer[listPart]{},
	}
}

func (c *splitCache) add(id string, index *pawlv1.PartsIndex, loaded *splitMessage) {
	// A change is read once, and would then stay until the next. That is too long for one that moves a whole fleet.
	if _, isChange := loaded.message.(*pawlv1.Change); isChange && len(index.GetRest()) > maxKeptChangeBytes {
		return
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	maps.DeleteFunc(c.parts, func(_ string, part weak.Pointer[listPart]) bool { return part.Value() == nil })
	size := proto.Size(index)
	for _, part := range loaded.parts {
		c.parts[part.id] = weak.Make(part)
		size += part.size
	}
	name := proto.MessageName(loaded.message)
	if c.byType[name] == nil {
		c.byType[name] = cache.NewLRU[*splitMessage](blobCacheBytes)
	}
	c.byType[name].Add(id, loaded, size)
}

// message returns nil unless a message of the prototype's type is in memory under that id.
func (c *splitCache) message(id string, prototype proto.Message) proto.Message {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if recent := c.byType[proto.MessageName(prototype)]; recent != nil {
		if loaded := recent.Get(id); loaded != nil {
			return loaded.message
		}
	}
	return nil
}

// partInMemory returns nil unless a message or an inventory in memory has the part.
func (b *Bus) partInMemory(id string) *listPart {
	if part := b.inventories.part(id); part != nil {
		return &listPart{id: id, size: part.size, content: part.content}
	}
	b.splitMessages.mutex.Lock()
	defer b.splitMessages.mutex.Unlock()
	return b.splitMessages.parts[id].Value()
}

// PutSuccessor is PutBlob for a message that may share most of its long lists with other blobs. currentIDs are blobs
// that records point to now, or "". Their parts are safe from garbage collection, so those are not sent again.
func (b *Bus) PutSuccessor(ctx context.Context, message proto.Message, currentIDs ...string) (string, error) {
	rest, longLists := longListsOf(message)
	count := 0.0
	for _, l := range longLists {
		count += l.expectedParts()
	}
	if count < minSplitParts {
		return b.putWhole(ctx, message)
	}
	isCurrent, known := b.currentListParts(ctx, currentIDs)
	index := &pawlv1.PartsIndex{TypeName: storedName(message)}
	loaded := &splitMessage{message: message}
	for _, l := range longLists {
		parts := l.takeParts(known)
		errs := lists.MapParallel(parts, func(part *listPart) error { return b.putListPart(ctx, part, isCurrent) })
		if err := cmp.Or(errs...); err != nil {
			return "", fmt.Errorf("storing a part of a %s: %w", proto.MessageName(message), err)
		}
		ids := lists.Map(parts, func(part *listPart) string { return part.id })
		index.Lists = append(index.Lists, &pawlv1.ListParts{PartBlobs: ids})
		loaded.parts = append(loaded.parts, parts...)
	}
	var err error
	index.Rest, err = encode(rest)
	if err != nil {
		return "", err
	}
	id, err := b.putWhole(ctx, index)
	if err != nil {
		return "", err
	}
	b.splitMessages.add(id, index, loaded)
	return id, nil
}

// currentListParts returns the ids of the parts of some blobs, and those parts that are in memory. It returns none
// if a blob cannot be read or is known to be damaged, because the other blobs may name the part that it has lost.
func (b *Bus) currentListParts(ctx context.Context, blobIDs []string) (ids map[string]bool, inMemory []*listPart) {
	ids = map[string]bool{}
	for _, blobID := range lists.Set(blobIDs) {
		if blobID == "" {
			continue
		}
		if !b.HasBlob(ctx, blobID) {
			return nil, nil
		}
		partIDs, _ := b.partsOf(ctx, blobID) // without them, every part is stored
		for _, id := range partIDs {
			if part := b.partInMemory(id); part != nil && !ids[id] {
				inMemory = append(inMemory, part)
			}
			ids[id] = true
		}
	}
	return ids, inMemory
}

// putListPart gives a new part its id, and stores it unless a current blob has it.
func (b *Bus) putListPart(ctx context.Context, part *listPart, isCurrent map[string]bool) error {
	if part.id != "" {
		return nil
	}
	data, err := encode(part.content)
	if err != nil {
		return err
	}
	part.id = blobID(part.content, data)
	part.size = len(data)
	if isCurrent[part.id] {
		return nil
	}
	return b.putUnlessRecent(ctx, part.id, data)
}

// partsOf returns the ids of a blob's parts. There are none if it is missing, or is stored in one piece.
func (b *Bus) partsOf(ctx context.Context, id string) ([]string, error) {
	index := b.blobCache.Get(id)
	if index == nil && id != "" {
		data, _, err := b.getChunks(ctx, id)
		if errors.Is(err, jetstream.ErrKeyNotFound) || errors.Is(err, jetstream.ErrInvalidKey) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		index = findType(id, data, &pawlv1.PartsIndex{}, &pawlv1.InventoryIndex{})
		if index == nil {
			return nil, nil
		}
		if err := proto.Unmarshal(data, index); err != nil {
			return nil, err
		}
	}
	var ids []string
	switch index := index.(type) {
	case *pawlv1.InventoryIndex:
		ids = index.GetPartBlobs()
	case *pawlv1.PartsIndex:
		for _, l := range index.GetLists() {
			ids = append(ids, l.GetPartBlobs()...)
		}
	}
	return ids, nil
}

// findType returns the prototype of the type as which data hashes to id, or nil.
func findType(id string, data []byte, prototypes ...proto.Message) proto.Message {
	if i := slices.IndexFunc(prototypes, func(p proto.Message) bool { return blobID(p, data) == id }); i >= 0 {
		return prototypes[i]
	}
	return nil
}

// getSplit reads those parts of an index that are not in memory, and returns the whole message.
func getSplit[T proto.Message](ctx context.Context, b *Bus, id string, index *pawlv1.PartsIndex) (T, error) {
	var none T
	if index.GetTypeName() != storedName(none) {
		return none, errHashMismatch
	}
	rest, err := decode[T](index.GetRest())
	if err != nil {
		return none, err
	}
	message, longLists := longListsOf(rest)
	if len(longLists) != len(index.GetLists()) {
		return none, errIndexMismatch
	}
	loaded := &splitMessage{message: message}
	for i, l := range longLists {
		parts, err := b.getListParts(ctx, l, index.GetLists()[i].GetPartBlobs())
		if isLost(err) {
			b.markAsLost(ctx, id)
		}
		if err != nil {
			return none, err
		}
		l.fill(parts)
		loaded.parts = append(loaded.parts, parts...)
	}
	b.splitMessages.add(id, index, loaded)
	whole, _ := message.(T) // longListsOf keeps the type
	return whole, nil
}

func (b *Bus) getListParts(ctx context.Context, l longList, ids []string) ([]*listPart, error) {
	parts := lists.Map(ids, func(id string) *listPart { return &listPart{id: id, content: l.newContent()} })
	errs := lists.MapParallel(parts, func(part *listPart) error { return b.loadListPart(ctx, part) })
	return parts, cmp.Or(errs...)
}

// loadListPart fills in a part that has an id, and empty content of the right type.
func (b *Bus) loadListPart(ctx context.Context, part *listPart) error {
	known := b.partInMemory(part.id)
	if known != nil && proto.MessageName(known.content) == proto.MessageName(part.content) {
		*part = *known
		return nil
	}
	data, err := b.getVerified(ctx, part.id, part.content)
	if errors.Is(err, ErrNoBlob) {
		b.markAsLost(ctx, part.id) // it may lack only a chunk
	}
	if err != nil {
		return err
	}
	part.size = len(data)
	return proto.Unmarshal(data, part.content)
}
