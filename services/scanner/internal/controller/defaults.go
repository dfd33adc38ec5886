package controller

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/pawl-dev/pawl/internal/logging"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// defaultsPatience is how long an installation's reading of a repository waits for a chart. A slow one joins a later round.
const defaultsPatience = 5 * time.Second

// chartDefaults fetches charts' default values in the background, and remembers them.
type chartDefaults struct {
	scanner *scanner
	// lifetime outlasts any one reading.
	lifetime context.Context
	cancel   context.CancelFunc
	running  sync.WaitGroup

	mutex   sync.Mutex
	fetches map[string]*defaultsFetch
}

// defaultsFetch may be read once done is closed.
type defaultsFetch struct {
	started time.Time
	done    chan struct{}
	values  *yamltree.Node
	err     error
}

func (f *defaultsFetch) hasEnded() bool {
	select {
	case <-f.done:
		return true
	default:
		return false
	}
}

func newChartDefaults(ctx context.Context, s *scanner) *chartDefaults {
	lifetime, cancel := context.WithCancel(ctx)
	return &chartDefaults{scanner: s, lifetime: lifetime, cancel: cancel, fetches: map[string]*defaultsFetch{}}
}

func (c *chartDefaults) stop() {
	c.cancel()
	c.running.Wait()
}

func (c *chartDefaults) forgetFailures() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	maps.DeleteFunc(c.fetches, func(_ string, f *defaultsFetch) bool { return f.hasEnded() && f.err != nil })
}

func (c *chartDefaults) start(chart *pawlv1.ArchiveRequest, valuesFiles []string) func(context.Context) (*yamltree.Node, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	key := fmt.Sprintf("%s %q", chart.GetId(), valuesFiles)
	clock := c.scanner.Clock
	f := c.fetches[key]
	if f == nil || f.hasEnded() && f.err != nil && clock.Since(f.started) > time.Minute {
		maps.DeleteFunc(c.fetches, func(_ string, old *defaultsFetch) bool { return clock.Since(old.started) > archiveLifetime })
		f = &defaultsFetch{started: clock.Now(), done: make(chan struct{})}
		c.fetches[key] = f
		c.running.Go(func() {
			defer close(f.done)
			f.err = logging.CatchPanic(c.lifetime, c.scanner.Log, func(context.Context) (err error) {
				f.values, err = c.fetch(chart, valuesFiles)
				return err
			})
		})
	}
	return func(ctx context.Context) (*yamltree.Node, error) { return c.await(ctx, f) }
}

func (c *chartDefaults) fetch(chart *pawlv1.ArchiveRequest, valuesFiles []string) (*yamltree.Node, error) {
	archive, _, err := c.scanner.download(c.lifetime, chart)
	if err != nil {
		return nil, err
	}
	content, err := helm.Unpack(archive)
	if err != nil {
		return nil, err
	}
	spelled, err := content.AllDefaults(valuesFiles)
	if err != nil {
		return nil, err
	}
	return yamltree.FromJSON(spelled)
}

func (c *chartDefaults) await(ctx context.Context, f *defaultsFetch) (*yamltree.Node, error) {
	var late <-chan time.Time
	if clock := c.scanner.Clock; !c.scanner.Mode.Once && !f.hasEnded() {
		timer := clock.NewTimer(clock.Until(f.started.Add(defaultsPatience)))
		defer timer.Stop()
		late = timer.Chan()
	}
	select {
	case <-f.done:
		return f.values, f.err
	case <-late:
		return nil, errors.New("its source has not answered yet")
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
