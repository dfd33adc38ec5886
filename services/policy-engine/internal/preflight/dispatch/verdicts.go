// Package dispatch gets preflights done: it asks the scanner for archives, spreads the
// renders over all replicas, and remembers their verdicts.
package dispatch

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/internal/server"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/sandbox"
)

// A verdict counts as its stored size and its overhead, so that half a million plain ones fit.
const memoryBytes, verdictOverhead = 128 << 20, 256

// Field is one replica's part: its workers, and its copy of all replicas' verdicts.
type Field struct {
	server.Env
	view *bus.View
	pool *sandbox.Pool
	// judgedBy stands for the program and its limits.
	judgedBy string
	memory   *cache.LRU[*pawlv1.Verdict]
	disk     cache.Dir
	// caughtUp is closed once memory has what the bus had. blocking counts the verdicts of that kind that have come.
	caughtUp chan struct{}
	blocking atomic.Uint64

	mutex   sync.Mutex
	changed chan struct{}
}

// New returns a field. It does nothing until Follow and Work run.
func New(env server.Env, view *bus.View) *Field {
	limits := sandbox.Limits{CPU: env.Config.Preflight.CPU.Std(), Memory: int64(env.Config.Preflight.Memory)}
	return &Field{
		Env: env, view: view, pool: &sandbox.Pool{Limits: limits}, memory: cache.NewLRU[*pawlv1.Verdict](memoryBytes), changed: make(chan struct{}),
		disk: cache.Dir(filepath.Join(env.Dir, "verdicts-v1")), caughtUp: make(chan struct{}), judgedBy: fmt.Sprint(build(), limits),
	}
}

// Follow takes in the verdicts of all replicas until ctx ends.
func (f *Field) Follow(ctx context.Context) error {
	f.Bus.WatchVerdicts(ctx, f.remember, func() {
		close(f.caughtUp)
		f.remember(nil) // wakes the deciders
	})
	return nil
}

func (f *Field) remember(verdicts *pawlv1.Verdicts) {
	var blocking uint64
	for key, verdict := range verdicts.GetByKey() {
		f.memory.Add(key, verdict, proto.Size(verdict)+verdictOverhead)
		if isBlocking(verdict) {
			blocking++
		}
	}
	f.blocking.Add(blocking)
	f.mutex.Lock()
	defer f.mutex.Unlock()
	close(f.changed)
	f.changed = make(chan struct{})
}

func isBlocking(verdict *pawlv1.Verdict) bool {
	return slices.ContainsFunc(verdict.GetFindings(), (*pawlv1.Finding).GetBlocking)
}

// Changed is closed at the next verdict. Take it before asking, to miss none.
func (f *Field) Changed() <-chan struct{} {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.changed
}

// holds reports whether a verdict will do for a sweep. A fault of the machine's does only for its own.
func holds(verdict *pawlv1.Verdict, sweep uint64) bool {
	return verdict != nil && (verdict.GetError() == "" || verdict.GetSweep() >= sweep)
}

func (f *Field) recall(key string, sweep uint64) *pawlv1.Verdict {
	if verdict := f.memory.Get(key); holds(verdict, sweep) {
		return verdict
	}
	return nil
}
