package forge

import (
	"net/http"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	maxCachedResponses = 256
	maxCachedBytes     = 16 << 20
)

// etagCache keeps the latest response for each URL, for conditional requests. On GitHub a "304 Not Modified" does not
// count against the rate limit.
type etagCache struct {
	byURL *simplelru.LRU[string, response]
	// size is the total length of the cached bodies.
	size int
}

func newETagCache() *etagCache {
	c := &etagCache{}
	onEvict := func(_ string, evicted response) { c.size -= len(evicted.body) }
	c.byURL, _ = simplelru.NewLRU(maxCachedResponses, onEvict) // it fails only for a size below 1
	return c
}

func (c *etagCache) get(address string) (response, bool) { return c.byURL.Get(address) }

// put replaces the response for a URL. A response without an ETag is not kept.
func (c *etagCache) put(address string, resp response) {
	c.byURL.Remove(address)
	if resp.header.Get("ETag") == "" {
		return
	}
	// The other headers describe a rate limit, and would be out of date when the response is reused.
	resp.header = http.Header{"Etag": resp.header.Values("ETag"), "Link": resp.header.Values("Link")}
	c.byURL.Add(address, resp)
	c.size += len(resp.body)
	for c.size > maxCachedBytes {
		c.byURL.RemoveOldest()
	}
}
