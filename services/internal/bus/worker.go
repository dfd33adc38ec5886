package bus

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pawl-dev/pawl/services/internal/telemetry"
)

const (
	// maxRetryFactor caps a job's retry delay, which grows by Bus.retryDelay with each delivery.
	maxRetryFactor = 10
	// maxPostponement is the age at which a postponed job is dropped. By then, a service that still needs the job has
	// queued it again.
	maxPostponement = 10 * time.Minute
	maxStartedIDs   = 10_000
)

// worker runs the jobs of one queue in this process. Jobs with different ids run concurrently, and jobs with the same
// id run one after another.
type worker struct {
	bus    *Bus
	queue  Queue
	handle Handler
	// slots is a semaphore that limits the number of jobs that run at once.
	slots   chan struct{}
	running sync.WaitGroup
	// startedIDs holds the ids of the jobs that this process has started.
	startedIDs *lru.Cache[string, struct{}]

	mutex sync.Mutex
	// next has an entry for each id that is being worked on. The entry is the job to run afterwards, or nil.
	next map[string]jetstream.Msg
}

func newWorker(b *Bus, queue Queue, limit int, handle Handler) *worker {
	startedIDs, _ := lru.New[string, struct{}](maxStartedIDs) // it fails only for a size below 1
	return &worker{
		bus:        b,
		queue:      queue,
		handle:     handle,
		slots:      make(chan struct{}, limit),
		startedIDs: startedIDs,
		next:       map[string]jetstream.Msg{},
	}
}

// submit waits for a free slot, and starts a job. If a job with the same id is running, submit returns at once, and
// the new job runs after the running one.
func (w *worker) submit(ctx context.Context, job jetstream.Msg) {
	subject := job.Subject()
	id := subject[strings.LastIndexByte(subject, '.')+1:]
	if !w.reserveOrQueue(id, job) {
		return
	}
	w.slots <- struct{}{}
	w.running.Go(func() {
		defer func() { <-w.slots }()
		for job != nil {
			w.run(ctx, id, job)
			job = w.nextOrRelease(id)
		}
	})
}

// reserveOrQueue marks id as being worked on, and returns true. If id is already being worked on, it keeps job to be
// run next, and returns false.
func (w *worker) reserveOrQueue(id string, job jetstream.Msg) bool {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if _, isBusy := w.next[id]; isBusy {
		// This may overwrite a waiting job. That job needs no acknowledgement, as the stream has already dropped it.
		w.next[id] = job
		return false
	}
	w.next[id] = nil
	return true
}

// nextOrRelease returns the job that waits for id. If there is none, it marks id as free, and returns nil.
func (w *worker) nextOrRelease(id string) jetstream.Msg {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	job := w.next[id]
	if job == nil {
		delete(w.next, id)
		return nil
	}
	w.next[id] = nil
	return job
}

// run does one job under its lease, and tells NATS the result.
func (w *worker) run(ctx context.Context, id string, job jetstream.Msg) {
	ctx, cancel := w.jobContext(ctx)
	defer cancel()
	leaseName, _, _ := strings.Cut(string(w.queue)+"."+id, JobSuffixSeparator)
	deliveries, queuedAt := deliveryInfo(job)
	ctx, span := w.bus.options.Telemetry.StartConsumerSpan(ctx, string(w.queue), job.Headers().Get(telemetry.Header))
	defer span.End()

	stopKeepAlive := w.bus.keepAlive(ctx, job)
	work := func(ctx context.Context) error { return w.handleAndMeasure(ctx, id) }
	err := w.bus.withLease(ctx, leaseName, func(ctx context.Context) error {
		mayHaveFailed := deliveries > 1 || w.mayHaveCausedCrash(id)
		return w.bus.attemptJob(ctx, leaseName, mayHaveFailed, work)
	})
	stopKeepAlive()

	// The errors of acknowledgements are ignored, because NATS delivers a job again if it gets no acknowledgement.
	backOff := w.bus.retryDelay() * time.Duration(min(deliveries, maxRetryFactor))
	isPostponed := errors.Is(err, ErrPostponed)
	switch {
	case err == nil:
		_ = job.Ack()
	case errors.Is(err, errParked), isPostponed && time.Since(queuedAt) > maxPostponement:
		_ = job.Term()
	case ctx.Err() != nil:
		_ = job.Nak()
	case errors.Is(err, errLeaseHeld):
		_ = job.NakWithDelay(w.bus.retryDelay())
	case isPostponed:
		_ = job.NakWithDelay(backOff)
	default:
		w.bus.options.Log.WarnContext(ctx, "a job failed and will be tried again",
			"queue", w.queue, "id", id, "error", err)
		_ = job.NakWithDelay(backOff)
	}
}

// deliveryInfo returns how often a job has been delivered, and when it was queued.
// A job without metadata counts as new.
func deliveryInfo(job jetstream.Msg) (deliveries uint64, queuedAt time.Time) {
	metadata, err := job.Metadata()
	if err != nil {
		return 1, time.Now()
	}
	return metadata.NumDelivered, metadata.Timestamp
}

// jobContext returns the context for one job. A job that writes to git or a forge gets a grace period after ctx ends.
// Any other job is cancelled at once, so that another replica can do it.
func (w *worker) jobContext(ctx context.Context) (context.Context, context.CancelFunc) {
	isWrite := w.queue == WriteChange || w.queue == ReconcilePullRequests
	if !isWrite || ctx.Err() != nil {
		return context.WithCancel(ctx)
	}
	jobCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		sleep(jobCtx, w.bus.options.ShutdownGrace)
		cancel()
	})
	return jobCtx, func() {
		stop()
		cancel()
	}
}

// mayHaveCausedCrash records that this process has started id, and reports whether the job may have crashed the
// previous process. Such a job does not arrive as a redelivery, because the scan generation that follows a start
// replaces it with a new job. So the first job for each id is suspect, except a preflight, which renders in a child
// process, and any job on a store in memory, which no earlier process has used.
func (w *worker) mayHaveCausedCrash(id string) bool {
	wasStarted, _ := w.startedIDs.ContainsOrAdd(id, struct{}{})
	rendersInChild := w.queue == Preflight || w.queue == FixValues
	return !wasStarted && !rendersInChild && w.bus.options.Durability != PersistNothing
}

// handleAndMeasure calls the handler, and records its result and duration in the log, the trace and the metrics.
func (w *worker) handleAndMeasure(ctx context.Context, id string) error {
	started := time.Now()
	err := w.handle(ctx, id)
	result := "done"
	if errors.Is(err, ErrPostponed) {
		result = "postponed"
	} else if err != nil {
		result = "failed"
		telemetry.MarkFailed(ctx, err.Error())
	}
	w.bus.options.Log.DebugContext(ctx, "job "+result,
		"queue", w.queue, "id", id, "took", time.Since(started), "error", err)
	w.bus.options.Telemetry.Time(ctx, telemetry.JobTime, time.Since(started),
		telemetry.Queue.String(string(w.queue)), telemetry.Result.String(result))
	return err
}
