package sandbox

import (
	"bufio"
	"encoding/gob"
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

// workerVariable turns any program that links this package into a worker, with no help from the program's main
// function. That includes test binaries and programs that embed Pawl.
const workerVariable = "PAWL_RENDER_WORKER"

const (
	limitCheckInterval = 10 * time.Millisecond
	heartbeatInterval  = time.Second
)

func init() { //nolint:gochecknoinits // See workerVariable.
	if os.Getenv(workerVariable) == "" {
		return
	}
	// The goroutine that runs init is locked to its thread, which would make each switch from it a system call.
	go func() {
		serve(os.Stdin, os.Stdout)
		os.Exit(0)
	}()
	select {}
}

// worker is the state of a child process.
type worker struct {
	limits Limits
	// archives has the archives of the last request, by their ids.
	archives map[string]*keptArchive
	cache    preflight.Cache

	announcesRenders bool
	lastHeartbeat    time.Time

	// stage is the preflight.Stage of the running render. It is noStage between requests.
	stage atomic.Int64
	// renderStart is the CPU time at which the running render began.
	renderStart atomic.Int64
	// caseStart is the CPU time at which the case began, less the CPU time of earlier attempts at the case.
	caseStart atomic.Int64

	repliesMutex sync.Mutex
	replies      *gob.Encoder
}

// keptArchive is a chart's archive. The parent sends its content only once, and a later case may need another engine.
type keptArchive struct {
	archive Archive
	charts  map[helm.Engine]loadedChart
}

type loadedChart struct {
	chart       *helm.Chart
	err         error
	archiveSize int
}

// serve answers requests until the parent closes the input.
func serve(in io.Reader, out io.Writer) {
	log.SetOutput(io.Discard) // Helm's warnings quote values.
	w := &worker{replies: gob.NewEncoder(out), archives: map[string]*keptArchive{}}
	requests := gob.NewDecoder(bufio.NewReader(in))
	for {
		var req request
		if err := requests.Decode(&req); err != nil {
			return
		}
		w.answer(req)
	}
}

func (w *worker) answer(req request) {
	w.setLimits(req.Limits)
	w.announcesRenders = req.IsRetry
	w.lastHeartbeat = time.Now()
	w.caseStart.Store(int64(cpuTime() - req.UsedCPU))

	// Most cases end before the first check of the limits, and so never start a goroutine for it.
	done := make(chan struct{})
	enforcer := time.AfterFunc(limitCheckInterval, func() { w.enforceLimits(req, done) })
	verdict, _ := proto.Marshal(w.runPreflight(req)) // The verdict's strings have been made valid UTF-8.
	w.stage.Store(int64(noStage))
	enforcer.Stop()
	close(done)

	w.send(reply{Verdict: verdict, HasVerdict: true})
}

func (w *worker) setLimits(limits Limits) {
	if w.limits == limits {
		return
	}
	w.limits = limits
	limitMemory(limits.Memory)
	debug.SetMemoryLimit(limits.Memory / 2)
	debug.SetMaxStack(int(limits.Memory / 8))
}

// send writes a reply. The process exits if the parent has gone, and after a reply that reports an overrun. It exits
// with the mutex held, so that no verdict can follow that reply.
func (w *worker) send(answer reply) {
	w.repliesMutex.Lock()
	err := w.replies.Encode(answer)
	if err != nil || answer.OverrunReason != "" {
		os.Exit(1)
	}
	w.repliesMutex.Unlock()
}

// beforeRender restarts the count of CPU time, and tells the parent that the worker is alive.
func (w *worker) beforeRender(stage preflight.Stage) {
	w.renderStart.Store(int64(cpuTime()))
	w.stage.Store(int64(stage))
	if w.announcesRenders {
		w.send(reply{Stage: stage})
	} else if time.Since(w.lastHeartbeat) > heartbeatInterval {
		w.lastHeartbeat = time.Now()
		w.send(reply{})
	}
}

// enforceLimits ends the process if a render or the whole case passes a limit. It returns when done is closed.
func (w *worker) enforceLimits(req request, done <-chan struct{}) {
	ticks := time.Tick(limitCheckInterval)
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	for {
		metrics.Read(heap)
		exceedsMemory := heap[0].Value.Uint64() > uint64(req.Limits.Memory)
		switch {
		case w.runningStage() == noStage:
		case exceedsMemory && !req.IsRetry:
			// Earlier cases may have left some of the heap, so the chart is blamed only in a new worker.
			os.Exit(1)
		case exceedsMemory:
			w.reportOverrun(req.Limits.memoryExceeded())
		case cpuTime()-time.Duration(w.renderStart.Load()) > req.Limits.CPU:
			w.reportOverrun(req.Limits.cpuExceeded())
		case w.usedCPU() > req.Limits.totalCPU():
			w.reportOverrun(req.Limits.totalCPUExceeded())
		}
		select {
		case <-done:
			return
		case <-ticks:
		}
	}
}

func (w *worker) reportOverrun(reason string) {
	w.send(reply{Stage: w.runningStage(), OverrunReason: reason, UsedCPU: w.usedCPU()})
}

// usedCPU returns the CPU time of the running case. Unlike the time on a clock, it does not grow on a busy machine.
func (w *worker) usedCPU() time.Duration {
	return cpuTime() - time.Duration(w.caseStart.Load())
}

func (w *worker) runningStage() preflight.Stage {
	return preflight.Stage(w.stage.Load())
}

func (w *worker) runPreflight(req request) *pawlv1.Verdict {
	input := preflight.Input{
		Case:              &pawlv1.PreflightCase{},
		WhyNoCurrentChart: req.WhyNoCurrentChart,
		WhyNoProbes:       req.WhyNoProbes,
		SkipsNoteProbes:   req.SkipsNoteProbes,
		BeforeRender:      w.beforeRender,
		Cache:             &w.cache,
	}
	if err := proto.Unmarshal(req.Case, input.Case); err != nil {
		return &pawlv1.Verdict{Error: err.Error()}
	}
	w.dropUnusedCharts(req)
	engine := preflight.Engine(input.Case)

	if req.Current.ID != "" {
		current := w.load(req.Current, engine, preflight.StageCurrent)
		input.CurrentChart = current.chart
		input.CurrentSize = current.archiveSize
		if current.err != nil {
			input.WhyNoCurrentChart = "cannot be loaded: " + current.err.Error()
		}
	}
	candidate := w.load(req.Candidate, engine, preflight.StageCandidate)
	if candidate.err != nil {
		return preflight.Failure(preflight.Render, "the chart cannot be loaded: "+candidate.err.Error())
	}
	input.CandidateChart = candidate.chart
	input.CandidateSize = candidate.archiveSize
	return preflight.RunWithinBudget(input, preflight.CPUBudget{
		IsSpent: func() bool { return w.usedCPU() > req.Limits.probeCPU() },
		Reason:  req.Limits.totalCPUExceeded(),
	})
}

// dropUnusedCharts frees the charts that a request does not name, and with them the parsed output of all charts.
func (w *worker) dropUnusedCharts(req request) {
	for id := range w.archives {
		if id == req.Current.ID || id == req.Candidate.ID {
			continue
		}
		delete(w.archives, id)
		w.cache = preflight.Cache{}
	}
}

// load returns the chart in an archive, and keeps it for the next request. Loading has the same limits as a render.
func (w *worker) load(archive Archive, engine helm.Engine, stage preflight.Stage) loadedChart {
	kept := w.archives[archive.ID]
	if kept == nil {
		kept = &keptArchive{archive: archive, charts: map[helm.Engine]loadedChart{}}
		w.archives[archive.ID] = kept
	}
	if loaded, isLoaded := kept.charts[engine]; isLoaded {
		return loaded
	}
	w.beforeRender(stage)
	chart, err := loadArchive(kept.archive, engine)
	loaded := loadedChart{chart: chart, err: err, archiveSize: kept.archive.size()}
	kept.charts[engine] = loaded
	return loaded
}

// size returns the bytes of the archive, or of the largest archive of an assembly, as each is downloaded by itself.
func (a Archive) size() int {
	size := len(a.Content)
	if a.Assembly != nil {
		for _, dependency := range a.Assembly.Dependencies {
			size = max(size, len(dependency))
		}
	}
	return size
}

func loadArchive(archive Archive, engine helm.Engine) (*helm.Chart, error) {
	if archive.Assembly != nil {
		return archive.Assembly.Load(engine)
	}
	files, err := helm.Unpack(archive.Content)
	if err != nil {
		return nil, err
	}
	return files.LoadWith(engine)
}
