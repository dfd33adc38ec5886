package manifest

const (
	// maxCacheSize counts the bytes of the cached texts. That much YAML takes about 100 MiB once it is parsed.
	maxCacheSize = 12 << 20
	// cacheEntryOverhead is added to the size of each text.
	cacheEntryOverhead = 4 << 10
)

// Cache keeps parsed YAML by its text. Most of a chart's output is the same in each render, and for each cluster.
// The zero value is ready to use. A Cache is not safe for concurrent use.
type Cache struct {
	documents map[documentKey]Set
	// sections has the sections of large documents, by their text.
	sections map[string]*section
	size     int
}

// documentKey is all that the objects of a document depend on.
type documentKey struct {
	text      string
	namespace string
}

func (c *Cache) addDocument(key documentKey, objects Set) {
	c.makeRoomFor(key.text)
	c.documents[key] = objects
}

func (c *Cache) addSection(source string, parsed *section) {
	c.makeRoomFor(source)
	c.sections[source] = parsed
}

// makeRoomFor counts a new entry, and empties the cache if the cache is full.
func (c *Cache) makeRoomFor(source string) {
	c.size += len(source) + cacheEntryOverhead
	if c.documents == nil || c.size > maxCacheSize {
		*c = Cache{documents: map[documentKey]Set{}, sections: map[string]*section{}}
	}
}
