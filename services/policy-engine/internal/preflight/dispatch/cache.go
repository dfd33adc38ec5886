package dispatch

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/cache"
)

// A verdict counts as its stored size plus an overhead, so that half a million plain verdicts fit in memory.
const (
	memoryBytes     = 128 << 20
	verdictOverhead = 256
)

// verdictCache is one replica's copy of the verdicts of all replicas. It is safe for concurrent use.
type verdictCache struct {
	memory  *cache.LRU[*pawlv1.Verdict]
	disk    cache.Dir
	pruning cache.Daily
	// newsCount counts the events after which any pending check may have failed or may need further work, such as
	// a blocking verdict. While the count stays the same, a Scheduler need not search its pending checks.
	newsCount atomic.Uint64

	mutex   sync.Mutex
	changed chan struct{}
}

func newVerdictCache(dir string) *verdictCache {
	return &verdictCache{
		memory:  cache.NewLRU[*pawlv1.Verdict](memoryBytes),
		disk:    cache.Dir(dir),
		changed: make(chan struct{}),
	}
}

// add puts verdicts in memory, and wakes the goroutines that wait for verdicts.
func (c *verdictCache) add(verdicts *pawlv1.Verdicts) {
	var news uint64
	var previous *pawlv1.Verdict
	for key, verdict := range verdicts.GetByKey() {
		// Most clusters get the same verdict on an upgrade, so one message stands for them all.
		if previous != nil && proto.Equal(verdict, previous) {
			verdict = previous
		}
		previous = verdict
		c.memory.Add(key, verdict, proto.Size(verdict)+verdictOverhead)
		if isBlocking(verdict) || verdict.GetKindsQuery() != nil {
			news++
		}
	}
	c.newsCount.Add(news)
	c.notify()
}

// get returns the verdict in memory for a key, or nil. A verdict that is an error says something about the machine
// and not about the chart, so it does not count in a later scan generation.
func (c *verdictCache) get(key string, generation uint64) *pawlv1.Verdict {
	verdict := c.memory.Get(key)
	if verdict.GetError() != "" && verdict.GetSweep() < generation {
		return nil
	}
	return verdict
}

// prune drops from memory, once a day, the verdicts that have not been used for a day.
func (c *verdictCache) prune(now time.Time) {
	if c.pruning.IsDue(now) {
		c.memory.Prune(nil)
	}
}

// announce makes the Schedulers look at all of their pending checks again.
func (c *verdictCache) announce() {
	c.newsCount.Add(1)
	c.notify()
}

func (c *verdictCache) notify() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	close(c.changed)
	c.changed = make(chan struct{})
}

// nextChange returns a channel that is closed when verdicts are next added.
func (c *verdictCache) nextChange() <-chan struct{} {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.changed
}

func isBlocking(verdict *pawlv1.Verdict) bool {
	return slices.ContainsFunc(verdict.GetFindings(), (*pawlv1.Finding).GetBlocking)
}
