package sandbox

import (
	"bufio"
	"cmp"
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
)

// workerVariable makes any program that holds this package a worker, test binaries and
// those that embed Pawl too, with no help from their main.
const workerVariable = "PAWL_RENDER_WORKER"

func init() { //nolint:gochecknoinits // see above
	if os.Getenv(workerVariable) != "" {
		serve(os.Stdin, os.Stdout)
		os.Exit(0)
	}
}

// request is one case. A worker keeps the charts of the last, so their archives come only when they change.
type request struct {
	Limits             Limits
	Current, Candidate Archive
	Case               []byte

	Unavailable, NoProbes string
}

// reply has one of its fields: a render is starting, a limit was passed, or here is the verdict.
type reply struct {
	Stage    preflight.Stage
	Exceeded string
	Verdict  []byte
	IsLast   bool
}

type loadedChart struct {
	chart *helm.Chart
	err   error
}

type worker struct {
	limits Limits
	charts map[string]loadedChart
	// started is the CPU time at which the render began.
	started atomic.Int64

	mutex   sync.Mutex
	replies *gob.Encoder
}

func serve(in io.Reader, out io.Writer) {
	log.SetOutput(io.Discard) // Helm's warnings quote values
	w, requests := &worker{replies: gob.NewEncoder(out)}, gob.NewDecoder(bufio.NewReader(in))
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
		w.started.Store(int64(cpuTime()))
		done := make(chan struct{})
		go w.watch(done)
		verdict, _ := proto.Marshal(w.run(r)) // its texts have been made valid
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
	w.send(reply{Stage: stage})
}

// watch ends the process when a render passes a limit, as a template cannot be cancelled.
func (w *worker) watch(done <-chan struct{}) {
	ticker := time.NewTicker(10 * time.Millisecond)
	defer ticker.Stop()
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	for {
		select {
		case <-done:
			return
		case <-ticker.C:
		}
		if metrics.Read(heap); heap[0].Value.Uint64() > uint64(w.limits.Memory) {
			w.send(reply{Exceeded: w.limits.tooLarge()})
		}
		if cpuTime()-time.Duration(w.started.Load()) > w.limits.CPU {
			w.send(reply{Exceeded: fmt.Sprintf("takes more than the limit of %s of CPU to render", w.limits.CPU)})
		}
	}
}

func (w *worker) run(r request) *pawlv1.Verdict {
	input := preflight.Input{PreflightCase: &pawlv1.PreflightCase{}, Unavailable: r.Unavailable, NoProbes: r.NoProbes, Starting: w.starting}
	if err := proto.Unmarshal(r.Case, input.PreflightCase); err != nil {
		return &pawlv1.Verdict{Error: err.Error()}
	}
	kept := w.charts
	w.charts = map[string]loadedChart{}
	load := func(archive Archive, stage preflight.Stage) loadedChart {
		loaded := cmp.Or(w.charts[archive.ID], kept[archive.ID])
		if loaded == (loadedChart{}) {
			w.starting(stage)
			var files helm.Files
			if files, loaded.err = helm.Unpack(archive.Content); loaded.err == nil {
				loaded.chart, loaded.err = files.Load()
			}
		}
		w.charts[archive.ID] = loaded
		return loaded
	}
	if r.Current.ID != "" {
		current := load(r.Current, preflight.Current)
		if input.CurrentChart = current.chart; current.err != nil {
			input.Unavailable = "cannot be loaded: " + current.err.Error()
		}
	}
	candidate := load(r.Candidate, preflight.Candidate)
	if input.CandidateChart = candidate.chart; candidate.err != nil {
		return preflight.Failure(preflight.Render, "the chart cannot be loaded: "+candidate.err.Error())
	}
	return preflight.Run(input)
}
