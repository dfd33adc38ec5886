package bare

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

const (
	// maxPacks limits the packs of a clone. Each fetch adds a pack, and each use of the clone reads all their indexes.
	maxPacks = 100
	// maxSmallPackBytes is the size of the largest pack that is merged with others, which limits a merge's memory.
	maxSmallPackBytes = 256 << 10
)

// limitPacks keeps the number of packs within limit. It merges the small packs, so that a large repository need not be
// downloaded again. If that fails or is not worthwhile, it discards the clone, which also drops unreachable objects.
func (c *Clone) limitPacks(limit int) error {
	packs, err := c.storage.ObjectPacks()
	if err != nil {
		return c.discard()
	}
	if len(packs) <= limit {
		return nil
	}
	small, err := c.packsToMerge(packs)
	if err != nil || len(small) <= len(packs)/2 {
		return c.discard()
	}
	if err := c.mergePacks(small); err != nil {
		return c.discard()
	}
	return nil
}

// packsToMerge returns the small packs. It returns none once the clone is twice the size of its largest pack, because
// cloning again then costs no more than the fetches since the last time.
func (c *Clone) packsToMerge(packs []plumbing.Hash) ([]plumbing.Hash, error) {
	var small []plumbing.Hash
	var largest, total int64
	for _, pack := range packs {
		info, err := os.Stat(c.packFile(pack, ".pack"))
		if err != nil {
			return nil, err
		}
		largest = max(largest, info.Size())
		total += info.Size()
		if info.Size() <= maxSmallPackBytes {
			small = append(small, pack)
		}
	}
	if total >= 2*largest {
		return nil, nil
	}
	return small, nil
}

// mergePacks replaces some packs by one that has all their objects. go-git's own repacking is unsuitable, because it
// follows each commit's parents, which a shallow clone lacks.
func (c *Clone) mergePacks(packs []plumbing.Hash) error {
	var objects []plumbing.Hash
	for _, pack := range packs {
		inPack, err := c.objectsIn(pack)
		if err != nil {
			return err
		}
		objects = append(objects, inPack...)
	}
	plumbing.HashesSort(objects)

	const (
		deltaWindow  = 0
		useRefDeltas = false
	)
	var content bytes.Buffer
	merged, err := packfile.NewEncoder(&content, c.storage, useRefDeltas).Encode(slices.Compact(objects), deltaWindow)
	if err != nil {
		return err
	}
	if err := packfile.UpdateObjectStorage(c.storage, &content); err != nil {
		return err
	}
	// Windows does not delete a file that is open, and the storage caches its list of packs.
	_ = c.storage.Close()
	defer c.openStorage()
	for _, pack := range packs {
		if pack == merged {
			continue
		}
		if err := c.storage.DeleteOldObjectPackAndIndex(pack, time.Time{}); err != nil {
			return err
		}
	}
	return nil
}

// objectsIn returns the objects that a pack's index lists.
func (c *Clone) objectsIn(pack plumbing.Hash) ([]plumbing.Hash, error) {
	file, err := os.Open(c.packFile(pack, ".idx"))
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	index := idxfile.NewMemoryIndex()
	if err := idxfile.NewDecoder(bufio.NewReader(file)).Decode(index); err != nil {
		return nil, err
	}
	entries, err := index.Entries()
	if err != nil {
		return nil, err
	}
	var objects []plumbing.Hash
	for {
		entry, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err != nil {
			return nil, err
		}
		objects = append(objects, entry.Hash)
	}
}

func (c *Clone) packFile(pack plumbing.Hash, extension string) string {
	return filepath.Join(c.dir, "objects", "pack", "pack-"+pack.String()+extension)
}
