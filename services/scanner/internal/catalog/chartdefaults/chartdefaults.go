// Package chartdefaults fetches the default values of charts in the background, and caches them in memory.
package chartdefaults

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/pawl-dev/pawl/internal/logging"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog/archives"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

const (
	// slowAfter is how long after its start a fetch counts as slow.
	slowAfter = 5 * time.Second
	// retryAfter is how long after its start a failed fetch may be repeated.
	retryAfter = time.Minute
)

// Options configures a Cache.
type Options struct {
	Downloader *archives.Downloader
	// SkipsSlowCharts stops waiting for a slow chart. Its fetch goes on, and the chart joins a later round.
	SkipsSlowCharts bool
	Clock           clockwork.Clock
	Log             *slog.Logger
}

// Cache has the default values of each chart that was asked for. It is safe for concurrent use.
type Cache struct {
	options Options
	// lifetime is the context of the fetches, which may outlast the repository read that started them.
	lifetime context.Context
	cancel   context.CancelFunc
	running  sync.WaitGroup

	mutex   sync.Mutex
	entries map[string]*entry
}

// entry is one fetch. Its values and err may be read once done is closed.
type entry struct {
	started time.Time
	done    chan struct{}
	values  *yamltree.Node
	err     error
}

func (e *entry) isDone() bool {
	select {
	case <-e.done:
		return true
	default:
		return false
	}
}

func (e *entry) hasFailed() bool { return e.isDone() && e.err != nil }

// New returns an empty cache. Its fetches end when ctx does, or on Stop.
func New(ctx context.Context, options Options) *Cache {
	lifetime, cancel := context.WithCancel(ctx)
	return &Cache{options: options, lifetime: lifetime, cancel: cancel, entries: map[string]*entry{}}
}

// Stop cancels the running fetches and waits for them.
func (c *Cache) Stop() {
	c.cancel()
	c.running.Wait()
}

// ForgetFailures lets the failed fetches be repeated at once.
func (c *Cache) ForgetFailures() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	maps.DeleteFunc(c.entries, func(_ string, e *entry) bool { return e.hasFailed() })
}

// Start begins to fetch a chart's default values, unless they are cached. It returns a function that waits for them.
func (c *Cache) Start(
	chart *pawlv1.ArchiveRequest, engine helm.Engine, valuesFiles []string,
) func(context.Context) (*yamltree.Node, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	key := fmt.Sprintf("%s %s %q", chart.GetId(), engine, valuesFiles)
	e := c.entries[key]
	if e == nil || c.isDueForRetry(e) {
		maps.DeleteFunc(c.entries, func(_ string, old *entry) bool { return c.age(old) > archives.Lifetime })
		e = c.startFetch(chart, engine, valuesFiles)
		c.entries[key] = e
	}
	return func(ctx context.Context) (*yamltree.Node, error) { return c.await(ctx, e) }
}

func (c *Cache) age(e *entry) time.Duration { return c.options.Clock.Since(e.started) }

func (c *Cache) isDueForRetry(e *entry) bool { return e.hasFailed() && c.age(e) > retryAfter }

func (c *Cache) startFetch(chart *pawlv1.ArchiveRequest, engine helm.Engine, valuesFiles []string) *entry {
	e := &entry{started: c.options.Clock.Now(), done: make(chan struct{})}
	c.running.Go(func() {
		defer close(e.done)
		e.err = logging.CatchPanic(c.lifetime, c.options.Log, func(context.Context) (err error) {
			e.values, err = c.fetch(chart, engine, valuesFiles)
			return err
		})
	})
	return e
}

func (c *Cache) fetch(chart *pawlv1.ArchiveRequest, engine helm.Engine, valuesFiles []string) (*yamltree.Node, error) {
	archive, err := c.options.Downloader.DownloadCurrent(c.lifetime, chart)
	if err != nil {
		return nil, err
	}
	files, err := helm.Unpack(archive.Content)
	if err != nil {
		return nil, err
	}
	encoded, err := files.AllDefaults(engine, valuesFiles)
	if err != nil {
		return nil, err
	}
	return yamltree.FromJSON(encoded)
}

func (c *Cache) await(ctx context.Context, e *entry) (*yamltree.Node, error) {
	var slow <-chan time.Time
	if c.options.SkipsSlowCharts && !e.isDone() {
		timer := c.options.Clock.NewTimer(slowAfter - c.age(e))
		defer timer.Stop()
		slow = timer.Chan()
	}
	select {
	case <-e.done:
		return e.values, e.err
	case <-slow:
		return nil, errors.New("its source has not answered yet")
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
