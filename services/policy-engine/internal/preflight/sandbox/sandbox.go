// Package sandbox runs preflights in child processes, with limits on CPU and memory.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight"
)

const (
	maxAttempts = 3
	idleTime    = time.Minute
)

// Limits are for each render.
type Limits struct {
	CPU time.Duration
	// Memory is in bytes.
	Memory int64
}

func (l Limits) tooLarge() string {
	return fmt.Sprintf("needs more than the limit of %d MiB to render", l.Memory>>20)
}

// Archive is a packaged chart. Equal ids mean equal contents.
type Archive struct {
	ID      string
	Content []byte
}

// Pool starts workers as they are needed, and ends those that are idle. It does not bound how many there are.
type Pool struct {
	Limits Limits

	mutex sync.Mutex
	idle  map[*process]*time.Timer
}

// Batch is cases of the same two charts, run one after another.
type Batch struct {
	pool               *Pool
	current, candidate Archive
	worker             *process
	// overruns has each stage's, so that a chart that runs away is not run for every release.
	overruns map[preflight.Stage][]string
}

// Open starts a batch. current has no id if there is no such chart.
func (p *Pool) Open(current, candidate Archive) *Batch {
	return &Batch{pool: p, current: current, candidate: candidate, worker: p.take(), overruns: map[preflight.Stage][]string{}}
}

func (p *Pool) take() *process {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for worker, timer := range p.idle {
		delete(p.idle, worker)
		if timer.Stop() {
			return worker
		}
	}
	return nil
}

// Close gives the batch's worker back.
func (b *Batch) Close() {
	if b.worker == nil {
		return
	}
	b.pool.mutex.Lock()
	defer b.pool.mutex.Unlock()
	if b.pool.idle == nil {
		b.pool.idle = map[*process]*time.Timer{}
	}
	b.pool.idle[b.worker] = time.AfterFunc(idleTime, b.worker.stop)
}

// Close ends the idle workers.
func (p *Pool) Close() {
	for worker := p.take(); worker != nil; worker = p.take() {
		worker.stop()
	}
}

// Run returns a case's verdict. An error is the machine's fault, and not the chart's.
func (b *Batch) Run(ctx context.Context, c *pawlv1.PreflightCase) (*pawlv1.Verdict, error) {
	encoded, err := proto.Marshal(c)
	if err != nil {
		return nil, err
	}
	r := request{Limits: b.pool.Limits, Current: b.current, Candidate: b.candidate, Case: encoded}
	if b.current.ID == "" && c.GetCurrent() != nil {
		r.Unavailable = "cannot be downloaded"
	}
	for stage, seen := range b.overruns {
		if len(seen) < 2 {
			continue
		}
		if verdict := r.without(stage, seen[0]+", for other releases at least"); verdict != nil {
			return verdict, nil
		}
	}
	for faults := 0; ; {
		verdict, err := b.attempt(ctx, r)
		overrun, isOverrun := errors.AsType[*overrunError](err)
		if !isOverrun {
			faults++
			if err == nil || faults == maxAttempts || ctx.Err() != nil {
				return verdict, err
			}
			r.IsCareful = true
			continue
		}
		b.overruns[overrun.stage] = append(b.overruns[overrun.stage], overrun.what)
		if verdict := r.without(overrun.stage, overrun.what); verdict != nil {
			return verdict, nil
		}
	}
}

// without has the request leave out a stage that overran. For the candidate's, it returns the verdict instead.
func (r *request) without(stage preflight.Stage, what string) *pawlv1.Verdict {
	switch stage {
	case preflight.Current:
		r.Current = Archive{}
		r.Unavailable = what
	case preflight.Probe:
		r.NoProbes = "with some of them changed, the chart " + what
	default:
		return preflight.Failure(preflight.Render, "the chart "+what)
	}
	return nil
}

func (b *Batch) attempt(ctx context.Context, r request) (_ *pawlv1.Verdict, err error) {
	if b.worker == nil {
		worker, err := start()
		if err != nil {
			return nil, fmt.Errorf("starting a process to render in: %w", err)
		}
		b.worker = worker
	}
	verdict, err := b.worker.do(ctx, r, max(12*r.Limits.CPU, 2*time.Minute))
	if err != nil {
		b.worker = nil
	}
	return verdict, err
}
