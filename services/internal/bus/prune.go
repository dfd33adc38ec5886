package bus

import (
	"context"
	"time"

	"github.com/jonboulle/clockwork"
)

// cachePruneInterval is the least time for which a decoded blob stays in memory while nothing needs it.
const cachePruneInterval = 5 * time.Second

// PruneCaches drops from memory the decoded blobs that no record points to and that nobody is reading, until ctx ends.
// Each round replaces some blobs, so without it even a small fleet would fill the caches to their limits.
func (b *Bus) PruneCaches(ctx context.Context, clock clockwork.Clock) error {
	view, err := b.Watch(ctx)
	if err != nil {
		return err
	}
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-clock.After(cachePruneInterval):
			b.prune(referencedBlobs(view))
		}
	}
}

func (c *BlobCaches) prune(referenced map[string]bool) {
	c.blobCache.Prune(referenced)
	c.inventories.byID.Prune(referenced)
	c.splitMessages.mutex.Lock()
	defer c.splitMessages.mutex.Unlock()
	for _, recent := range c.splitMessages.byType {
		recent.Prune(referenced)
	}
}
