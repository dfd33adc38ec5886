// Package sandbox runs preflights in child processes, with limits on CPU and memory.
//
// A template cannot be cancelled, so the only way to stop a render is to end its process. The parent's side is [Pool],
// [Batch] and process. The child's side is worker. protocol.go has the messages between the two.
package sandbox

import (
	"cmp"
	"fmt"
	"sync"
	"time"

	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight"
)

// maxIdleTime is how long an unused worker is kept.
const maxIdleTime = time.Minute

// Limits bound the work for one case.
type Limits struct {
	// CPU and Memory apply to each render. Memory is in bytes.
	CPU    time.Duration
	Memory int64
	// TotalCPU applies to all the renders and checks of a case together. With 0, it is a multiple of CPU.
	TotalCPU time.Duration
	// IsForFixes also gives the workers a low priority, so that they get little CPU while a preflight needs it.
	IsForFixes bool
}

// ForFixes returns the limits for a search for a fix, and for a proof. Either includes several preflights.
func (l Limits) ForFixes() Limits {
	const multiple = 3
	l.TotalCPU = multiple * l.totalCPU()
	l.IsForFixes = true
	return l
}

func (l Limits) totalCPU() time.Duration {
	const defaultMultiple = 6
	return cmp.Or(l.TotalCPU, defaultMultiple*l.CPU)
}

// probeCPU is how much CPU time a case may have used and still start a probe. The rest of the total is for running
// the checks again without probes.
func (l Limits) probeCPU() time.Duration {
	return l.totalCPU() / 4 * 3
}

// totalCPUExceeded says why the versions were not compared.
func (l Limits) totalCPUExceeded() string {
	if l.IsForFixes {
		return fmt.Sprintf("the work on a fix does not end within its limit of %s of CPU, "+
			"which is three times preflight.totalCPU", l.totalCPU())
	}
	return fmt.Sprintf("the preflight does not end within its limit of %s of CPU, which is preflight.totalCPU",
		l.totalCPU())
}

// cpuExceeded and memoryExceeded each complete a sentence that starts with "the chart".
func (l Limits) cpuExceeded() string {
	return fmt.Sprintf("takes more than the limit of %s of CPU to render", l.CPU)
}

func (l Limits) memoryExceeded() string {
	return fmt.Sprintf("needs more than the limit of %d MiB to render", l.Memory>>20)
}

// silenceTimeout is how long a worker may send nothing. It is generous, as a busy machine gives a worker little CPU.
func (l Limits) silenceTimeout() time.Duration {
	return max(12*l.CPU, 2*time.Minute)
}

// Archive is a packaged chart. Archives with equal ids have equal contents.
type Archive struct {
	ID      string
	Content []byte
	// Assembly takes the place of Content for an umbrella chart.
	Assembly *helm.Assembly
}

// Pool starts workers as they are needed, and stops the workers that stay idle. It does not limit their number.
type Pool struct {
	Limits Limits

	mutex sync.Mutex
	// idle has each unused worker, with the timer that will stop it.
	idle map[*process]*time.Timer
}

// Open starts a batch of cases that compare two charts. current has no id if there is no such chart.
func (p *Pool) Open(current, candidate Archive) *Batch {
	return &Batch{
		pool:      p,
		current:   current,
		candidate: candidate,
		worker:    p.acquireIdle(),
		overruns:  map[preflight.Stage][]string{},
	}
}

// Close stops the idle workers.
func (p *Pool) Close() {
	for {
		worker := p.acquireIdle()
		if worker == nil {
			return
		}
		worker.stop()
	}
}

// acquireIdle removes an idle worker from the pool and returns it. It returns nil if there is none.
func (p *Pool) acquireIdle() *process {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for worker, timer := range p.idle {
		delete(p.idle, worker)
		if isStillRunning := timer.Stop(); isStillRunning {
			return worker
		}
	}
	return nil
}

func (p *Pool) release(worker *process) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.idle == nil {
		p.idle = map[*process]*time.Timer{}
	}
	p.idle[worker] = time.AfterFunc(maxIdleTime, worker.stop)
}
