package sandbox

import (
	"bufio"
	"encoding/gob"
	"fmt"
	"io"
	"log"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// workerVariable makes any program that holds this package a worker, test binaries and
// those that embed Pawl too, with no help from their main.
const workerVariable = "PAWL_RENDER_WORKER"

func init() { //nolint:gochecknoinits // see above
	if os.Getenv(workerVariable) != "" {
		// This goroutine is tied to its thread, which would make each switch from it a system call.
		go func() {
			serve(os.Stdin, os.Stdout)
			os.Exit(0)
		}()
		select {}
	}
}

// request is one case. A worker keeps the charts of the last, so their archives come only when they change.
type request struct {
	Limits             Limits
	Current, Candidate Archive
	Case               []byte

	Unavailable, NoProbes string
	// IsCareful is for a new worker, after one has died. It says when each render starts, so that a crash can be put down to one.
	IsCareful bool
}

// reply says that a render is starting, that one has passed a limit, or what the verdict is. An empty one is a sign of life.
type reply struct {
	Stage    preflight.Stage
	Exceeded string
	Verdict  []byte
	IsLast   bool
}

type loadedChart struct {
	chart *helm.Chart
	err   error
	// size is that of its archive.
	size int
}

type worker struct {
	limits    Limits
	charts    map[string]loadedChart
	parsed    manifest.Memory
	announces bool
	// spoke is when it last sent a reply.
	spoke time.Time
	// stage is 0 between cases, and started the CPU time at which the render began.
	stage, started atomic.Int64

	mutex   sync.Mutex
	replies *gob.Encoder
}

func serve(in io.Reader, out io.Writer) {
	log.SetOutput(io.Discard) // Helm's warnings quote values
	w := &worker{replies: gob.NewEncoder(out), charts: map[string]loadedChart{}}
	requests := gob.NewDecoder(bufio.NewReader(in))
	for {
		var r request
		if requests.Decode(&r) != nil {
			return
		}
		if w.limits != r.Limits {
			w.limits = r.Limits
			limitMemory(r.Limits.Memory)
			debug.SetMemoryLimit(r.Limits.Memory / 2)
			debug.SetMaxStack(int(r.Limits.Memory / 8))
		}
		w.announces = r.IsCareful
		w.spoke = time.Now()
		done := make(chan struct{})
		watch := time.AfterFunc(watchEvery, func() { w.watch(r.Limits, r.IsCareful, done) })
		verdict, _ := proto.Marshal(w.run(r)) // its texts have been made valid
		w.stage.Store(0)
		watch.Stop()
		close(done)
		w.send(reply{Verdict: verdict, IsLast: true})
	}
}

func (w *worker) send(r reply) {
	w.mutex.Lock()
	if w.replies.Encode(r) != nil || r.Exceeded != "" {
		os.Exit(1)
	}
	w.mutex.Unlock()
}

func (w *worker) starting(stage preflight.Stage) {
	w.started.Store(int64(cpuTime()))
	w.stage.Store(int64(stage))
	if w.announces {
		w.send(reply{Stage: stage})
	} else if time.Since(w.spoke) > time.Second {
		w.spoke = time.Now()
		w.send(reply{})
	}
}

const watchEvery = 10 * time.Millisecond

// watch ends the process when a render passes a limit, as a template cannot be cancelled.
func (w *worker) watch(limits Limits, isCareful bool, done <-chan struct{}) {
	ticks := time.Tick(watchEvery)
	for heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}; ; {
		metrics.Read(heap)
		switch {
		case w.stage.Load() == 0:
		case heap[0].Value.Uint64() > uint64(limits.Memory) && !isCareful:
			os.Exit(1) // some may be what earlier cases have left
		case heap[0].Value.Uint64() > uint64(limits.Memory):
			w.send(reply{Stage: preflight.Stage(w.stage.Load()), Exceeded: limits.tooLarge()})
		case cpuTime()-time.Duration(w.started.Load()) > limits.CPU:
			w.send(reply{Stage: preflight.Stage(w.stage.Load()), Exceeded: fmt.Sprintf("takes more than the limit of %s of CPU to render", limits.CPU)})
		}
		select {
		case <-done:
			return
		case <-ticks:
		}
	}
}

func (w *worker) run(r request) *pawlv1.Verdict {
	input := preflight.Input{PreflightCase: &pawlv1.PreflightCase{}, Unavailable: r.Unavailable, NoProbes: r.NoProbes, Starting: w.starting, Memory: &w.parsed}
	if err := proto.Unmarshal(r.Case, input.PreflightCase); err != nil {
		return &pawlv1.Verdict{Error: err.Error()}
	}
	for id, kept := range w.charts {
		if id != r.Current.ID && id != r.Candidate.ID {
			delete(w.charts, id)
			if kept.err == nil {
				kept.chart.Close()
			}
			w.parsed = manifest.Memory{}
		}
	}
	load := func(archive Archive, stage preflight.Stage) loadedChart {
		loaded := w.charts[archive.ID]
		if loaded == (loadedChart{}) {
			w.starting(stage)
			loaded.size = len(archive.Content)
			var files helm.Files
			files, loaded.err = helm.Unpack(archive.Content)
			if loaded.err == nil {
				loaded.chart, loaded.err = files.Load()
			}
		}
		w.charts[archive.ID] = loaded
		return loaded
	}
	if r.Current.ID != "" {
		current := load(r.Current, preflight.Current)
		input.CurrentChart = current.chart
		if current.err != nil {
			input.Unavailable = "cannot be loaded: " + current.err.Error()
		}
	}
	candidate := load(r.Candidate, preflight.Candidate)
	input.CandidateChart = candidate.chart
	if candidate.err != nil {
		return preflight.Failure(preflight.Render, "the chart cannot be loaded: "+candidate.err.Error())
	}
	input.CurrentSize = w.charts[r.Current.ID].size
	input.CandidateSize = candidate.size
	return preflight.Run(input)
}
