package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"weak"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/cache"
)

// An inventory is stored as an InventoryIndex, whose id stands for the whole inventory, and as the InventoryParts that
// the index names. PutBlob and GetBlob do that for every Inventory, so their callers see only whole inventories.

// inventoryCacheBytes bounds the decoded inventories kept in memory, by the stored size of their parts.
const inventoryCacheBytes = 32 << 20

// loadedInventory is an inventory in memory, with the parts whose messages it is made of.
type loadedInventory struct {
	inventory *pawlv1.Inventory
	index     *pawlv1.InventoryIndex
	parts     []*inventoryPart
}

// inventoryCache keeps recent inventories, and finds their parts by id.
type inventoryCache struct {
	byID *cache.LRU[*loadedInventory]

	mutex sync.Mutex
	// parts has weak pointers, so that a part stays for as long as any inventory in byID has it.
	parts map[string]weak.Pointer[inventoryPart]
}

func newInventoryCache() *inventoryCache {
	return &inventoryCache{
		byID:  cache.NewLRU[*loadedInventory](inventoryCacheBytes),
		parts: map[string]weak.Pointer[inventoryPart]{},
	}
}

func (c *inventoryCache) add(id string, loaded *loadedInventory) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	maps.DeleteFunc(c.parts, func(_ string, part weak.Pointer[inventoryPart]) bool { return part.Value() == nil })
	size := proto.Size(loaded.index)
	for _, part := range loaded.parts {
		c.parts[part.id] = weak.Make(part)
		size += part.size
	}
	c.byID.Add(id, loaded, size)
}

// part returns nil if no inventory in memory has the part.
func (c *inventoryCache) part(id string) *inventoryPart {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.parts[id].Value()
}

// PutInventory is PutBlob for an inventory that replaces another. currentID is an inventory that a record points to
// now, or "". Its parts are safe from garbage collection, so those that are unchanged are not sent again.
func (b *Bus) PutInventory(ctx context.Context, inventory *pawlv1.Inventory, currentID string) (string, error) {
	current := b.currentParts(ctx, currentID)
	index, parts, isResplit := current.loaded.resplit(inventory)
	if !isResplit {
		index, parts = splitInventory(inventory)
	}
	errs := lists.MapParallel(parts, func(part *inventoryPart) error { return b.putPart(ctx, part, current) })
	if err := cmp.Or(errs...); err != nil {
		return "", fmt.Errorf("storing a part of an inventory: %w", err)
	}
	index.PartBlobs = lists.Map(parts, func(part *inventoryPart) string { return part.id })
	id, err := b.PutBlob(ctx, index)
	if err != nil {
		return "", err
	}
	b.inventories.add(id, &loadedInventory{inventory: inventory, index: index, parts: parts})
	return id, nil
}

// storedParts are the parts of a stored inventory.
type storedParts struct {
	// loaded is nil unless the inventory is in memory.
	loaded *loadedInventory
	ids    map[string]bool
	// byCluster has the parts that are in memory.
	byCluster map[*pawlv1.Cluster]*inventoryPart
}

// currentParts returns no parts for an inventory that cannot be read or is known to be damaged.
func (b *Bus) currentParts(ctx context.Context, id string) storedParts {
	current := storedParts{ids: map[string]bool{}, byCluster: map[*pawlv1.Cluster]*inventoryPart{}}
	if id == "" || !b.HasBlob(ctx, id) {
		return current
	}
	current.loaded = b.inventories.byID.Get(id)
	partIDs, _ := b.partsOf(ctx, id) // without them, every part is stored
	for _, partID := range partIDs {
		current.ids[partID] = true
		if part := b.inventories.part(partID); part != nil && len(part.content.GetClusters()) > 0 {
			current.byCluster[part.content.GetClusters()[0]] = part
		}
	}
	return current
}

// putPart gives a part its id, and stores it unless the current inventory has it.
func (b *Bus) putPart(ctx context.Context, part *inventoryPart, current storedParts) error {
	if isFromCurrent := part.id != ""; isFromCurrent {
		return nil
	}
	if clusters := part.content.GetClusters(); len(clusters) > 0 {
		if known := current.byCluster[clusters[0]]; known != nil && known.hasSameMessages(part) {
			*part = *known
			return nil
		}
	}
	content := part.placedAt(ownIndexes(part.content)).content
	data, err := encode(content)
	if err != nil {
		return err
	}
	part.id = blobID(content, data)
	part.size = len(data)
	if current.ids[part.id] {
		return nil
	}
	return b.putUnlessRecent(ctx, part.id, data)
}

// getInventory reads an inventory's index, and those of its parts that are not in memory.
func (b *Bus) getInventory(ctx context.Context, id string) (*pawlv1.Inventory, error) {
	if loaded := b.inventories.byID.Get(id); loaded != nil {
		return loaded.inventory, nil
	}
	index, err := getMessage[*pawlv1.InventoryIndex](ctx, b, id)
	if errors.Is(err, errHashMismatch) {
		// An earlier release has stored the inventory in one piece.
		return getMessage[*pawlv1.Inventory](ctx, b, id)
	}
	if err != nil || index == nil {
		return nil, err
	}
	parts, err := b.getParts(ctx, index.GetPartBlobs())
	if isLost(err) {
		b.markAsLost(ctx, id)
	}
	if err != nil {
		return nil, fmt.Errorf("reading a part of an inventory: %w", err)
	}
	inventory, err := joinInventory(index, parts)
	if err != nil {
		return nil, fmt.Errorf("reading an inventory: %w", err)
	}
	b.inventories.add(id, &loadedInventory{inventory: inventory, index: index, parts: parts})
	return inventory, nil
}

func (b *Bus) getParts(ctx context.Context, ids []string) ([]*inventoryPart, error) {
	type result struct {
		part *inventoryPart
		err  error
	}
	results := lists.MapParallel(ids, func(id string) result {
		part, err := b.getPart(ctx, id)
		return result{part: part, err: err}
	})
	parts := make([]*inventoryPart, len(ids))
	for i, r := range results {
		if r.err != nil {
			return nil, r.err
		}
		parts[i] = r.part
	}
	return parts, nil
}

func (b *Bus) getPart(ctx context.Context, id string) (*inventoryPart, error) {
	if part := b.inventories.part(id); part != nil {
		return part, nil
	}
	data, err := b.getVerified(ctx, id, &pawlv1.InventoryPart{})
	if errors.Is(err, ErrNoBlob) {
		b.markAsLost(ctx, id) // it may lack only a chunk
	}
	if err != nil {
		return nil, err
	}
	content, err := decode[*pawlv1.InventoryPart](data)
	if err != nil {
		return nil, err
	}
	return &inventoryPart{id: id, size: len(data), content: content, releaseIndexes: ownIndexes(content)}, nil
}

// isLost reports whether an error says that a blob is missing or is not what its id names.
func isLost(err error) bool { return errors.Is(err, ErrNoBlob) || errors.Is(err, errHashMismatch) }

// markAsLost makes HasBlob false for an incomplete part or inventory, so that the scanner stores it again.
func (b *Bus) markAsLost(ctx context.Context, id string) {
	if count, err := b.blobs.Get(ctx, countKey(id)); err == nil {
		b.invalidateBlob(ctx, id, count.Revision())
	}
}

// referencedInventories returns the ids of the inventories that the view's records point to. It may include "".
// Every field that points to an inventory must be listed here, or garbage collection deletes that inventory's parts.
func referencedInventories(view *View) []string {
	var ids []string
	for _, id := range Inventories.IDs(view) {
		ids = append(ids, Inventories.FromView(view, id).GetInventoryBlob())
	}
	for _, id := range HeadChecks.IDs(view) {
		for _, check := range HeadChecks.FromView(view, id).GetChecks() {
			ids = append(ids, check.GetMerge().GetBaseInventoryBlob())
		}
	}
	for _, id := range MergePreviews.IDs(view) {
		for _, preview := range MergePreviews.FromView(view, id).GetPreviews() {
			ids = append(ids, preview.GetBeforeBlob(), preview.GetAfterBlob())
			ids = append(ids, preview.GetMerge().GetBaseInventoryBlob())
		}
	}
	return lists.Set(ids)
}

// referencedParts returns the ids of the parts of the blobs that the view's records point to.
func (b *Bus) referencedParts(ctx context.Context, view *View) (map[string]bool, error) {
	inUse := map[string]bool{}
	for _, id := range append(referencedInventories(view), referencedSplitBlobs(view)...) {
		parts, err := b.partsOf(ctx, id)
		if err != nil {
			return nil, err
		}
		for _, part := range parts {
			inUse[part] = true
		}
	}
	return inUse, nil
}
