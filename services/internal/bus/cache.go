package bus

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"google.golang.org/protobuf/proto"
)

// blobCacheBytes bounds the decoded blobs kept in memory, by their stored size.
const blobCacheBytes = 16 << 20

type blobCache struct {
	mutex   sync.Mutex
	entries *simplelru.LRU[string, cachedBlob]
	bytes   int
}

type cachedBlob struct {
	message proto.Message
	bytes   int
}

func newBlobCache() *blobCache {
	entries, _ := simplelru.NewLRU[string, cachedBlob](math.MaxInt, nil) // fails only for a size below 1
	return &blobCache{entries: entries}
}

func (c *blobCache) get(id string) proto.Message {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	entry, _ := c.entries.Get(id)
	return entry.message
}

func (c *blobCache) add(id string, message proto.Message, bytes int) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if _, known := c.entries.Get(id); known {
		return
	}
	c.entries.Add(id, cachedBlob{message, bytes})
	for c.bytes += bytes; c.bytes > blobCacheBytes && c.entries.Len() > 1; {
		_, oldest, _ := c.entries.RemoveOldest()
		c.bytes -= oldest.bytes
	}
}
