package bus

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pawl-dev/pawl/services/internal/telemetry"
)

const (
	jobPrefix        = "pawl.jobs."
	maxFailureFactor = 10
	// maxPostponed is past the time after which whoever still wants a job has queued it again.
	maxPostponed = 10 * time.Minute
	// Turn parts a job's id from a suffix that tells its turns apart. They share a lease, and their failures add up.
	Turn = "="
)

// Queue is a kind of job. A job is only an id and says "look at this again": what
// there is to do is read from the state, so late and repeated jobs are harmless.
type Queue string

// The queues.
const (
	ReadRepository        Queue = "read"
	ScanSource            Queue = "scan"
	FetchArchive          Queue = "archive"
	WriteChange           Queue = "write"
	ReconcilePullRequests Queue = "requests"
	// ReadHistory's ids are those of Wants.
	ReadHistory Queue = "history"
	// Preflight's ids are those of PreflightJob blobs, with the sweep as their Turn.
	Preflight Queue = "preflight"
)

// Handler does a job. An error has it done again later, until it is parked.
type Handler func(ctx context.Context, id string) error

// ErrLater is for a job that this replica cannot do, or not yet. It comes again, and does not count as failed.
var ErrLater = errors.New("it is put off")

// Enqueue asks some replica to look at id.
func (b *Bus) Enqueue(ctx context.Context, queue Queue, id string) error {
	if err := b.send(ctx, traced(ctx, jobPrefix+string(queue)+"."+id, nil)); err != nil {
		return fmt.Errorf("queueing a %s job: %w", queue, err)
	}
	return nil
}

// traced returns a message that carries the trace it is sent in.
func traced(ctx context.Context, subject string, data []byte) *nats.Msg {
	message := &nats.Msg{Subject: subject, Data: data}
	if parent := telemetry.Parent(ctx); parent != "" {
		message.Header = nats.Header{telemetry.Header: {parent}}
	}
	return message
}

// Serve does a queue's jobs until ctx ends, at most limit at once. Each runs under a
// lease on its id, so one id has one worker across all replicas.
func (b *Bus) Serve(ctx context.Context, queue Queue, limit int, handle Handler) error {
	consumer, err := insist(ctx, b, func() (jetstream.Consumer, error) {
		return b.jobs.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{
			Durable: string(queue), FilterSubject: jobPrefix + string(queue) + ".*",
			AckPolicy: jetstream.AckExplicitPolicy, AckWait: b.options.LeaseTTL,
		})
	})
	if err != nil {
		return fmt.Errorf("joining the %s queue: %w", queue, err)
	}
	b.options.Telemetry.Observe(telemetry.JobsWaiting, func(ctx context.Context, report telemetry.Report) {
		// A handle of its own, as Info is not safe beside Next.
		if fresh, err := b.jobs.Consumer(ctx, string(queue)); err == nil {
			report(int64(fresh.CachedInfo().NumPending), telemetry.Queue.String(string(queue)))
		}
	})
	w := &worker{bus: b, queue: queue, handle: handle, slots: make(chan struct{}, limit), next: map[string]jetstream.Msg{}}
	w.begun, _ = lru.New[string, struct{}](10_000) // it fails only for a size below 1
	defer w.running.Wait()
	return b.consume(ctx, consumer, func(job jetstream.Msg) { w.take(ctx, job) })
}

// consume passes on messages one by one. None is fetched ahead, so that a busy
// replica leaves work to the others. The client's Messages iterator does not serve: with
// batches of one it can miss a pull, and then stalls until its heartbeat.
func (b *Bus) consume(ctx context.Context, consumer jetstream.Consumer, take func(jetstream.Msg)) error {
	for {
		pull, cancel := context.WithTimeout(ctx, max(b.options.LeaseTTL, time.Second))
		message, err := consumer.Next(jetstream.FetchContext(pull))
		cancel()
		switch {
		case ctx.Err() != nil:
			return nil
		case err == nil:
			take(message)
		case errors.Is(err, nats.ErrTimeout), errors.Is(err, context.DeadlineExceeded):
		case errors.Is(err, nats.ErrConnectionClosed), errors.Is(err, jetstream.ErrConsumerDeleted):
			return fmt.Errorf("reading from the bus: %w", err)
		default:
			b.options.Log.WarnContext(ctx, "waiting for the bus", "error", err)
			pause(ctx, b.retryDelay())
		}
	}
}

// keepAlive stops a message being redelivered until the returned function is called.
func (b *Bus) keepAlive(ctx context.Context, message jetstream.Msg) context.CancelFunc {
	ctx, stop := context.WithCancel(ctx)
	go func() {
		for pause(ctx, b.options.LeaseTTL/3) {
			_ = message.InProgress() // a missed one costs only a repeat
		}
	}()
	return stop
}

type worker struct {
	bus     *Bus
	queue   Queue
	handle  Handler
	slots   chan struct{}
	running sync.WaitGroup

	mutex sync.Mutex
	// next has an entry for each id being worked on: the job to do after it, or nil.
	next map[string]jetstream.Msg
	// begun has the ids that this process has had.
	begun *lru.Cache[string, struct{}]
}

func (w *worker) take(ctx context.Context, job jetstream.Msg) {
	id := job.Subject()[strings.LastIndexByte(job.Subject(), '.')+1:]
	w.mutex.Lock()
	_, busy := w.next[id]
	w.next[id] = nil
	if busy {
		// The stream has already dropped any job that this one replaces.
		w.next[id] = job
	}
	w.mutex.Unlock()
	if busy {
		return
	}
	w.slots <- struct{}{}
	w.running.Go(func() {
		defer func() { <-w.slots }()
		for ; job != nil; job = w.following(id) {
			w.do(ctx, id, job)
		}
	})
}

func (w *worker) following(id string) jetstream.Msg {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	job := w.next[id]
	w.next[id] = nil
	if job == nil {
		delete(w.next, id)
	}
	return job
}

// mayHaveKilled reports a job that the last process may have died of. It does not come as a
// repeat, because the sweep that follows a start replaces it. A preflight's process is not the one that renders.
func (w *worker) mayHaveKilled(id string) bool {
	wasBegun, _ := w.begun.ContainsOrAdd(id, struct{}{})
	return !wasBegun && w.queue != Preflight && w.bus.options.Durability != Nothing
}

// linger lets a write outlast ctx for a while. Anything else is dropped at once, for another replica to do.
func (w *worker) linger(ctx context.Context) (context.Context, context.CancelFunc) {
	if w.queue != WriteChange && w.queue != ReconcilePullRequests || ctx.Err() != nil {
		return context.WithCancel(ctx)
	}
	lingering, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		pause(lingering, w.bus.options.Grace)
		cancel()
	})
	return lingering, func() { stop(); cancel() }
}

func (w *worker) measure(ctx context.Context, id string) error {
	started := time.Now()
	result := "done"
	err := w.handle(ctx, id)
	if errors.Is(err, ErrLater) {
		result = "postponed"
	} else if err != nil {
		result = "failed"
		telemetry.Fail(ctx, err.Error())
	}
	w.bus.options.Log.DebugContext(ctx, "job "+result, "queue", w.queue, "id", id, "took", time.Since(started), "error", err)
	w.bus.options.Telemetry.Time(ctx, telemetry.JobTime, time.Since(started), telemetry.Queue.String(string(w.queue)), telemetry.Result.String(result))
	return err
}

// do ignores the errors of acknowledgements: without one the job just comes again.
func (w *worker) do(ctx context.Context, id string, job jetstream.Msg) {
	ctx, cancel := w.linger(ctx)
	defer cancel()
	name, _, _ := strings.Cut(string(w.queue)+"."+id, Turn)
	deliveries := uint64(1)
	queued := time.Now()
	if metadata, err := job.Metadata(); err == nil {
		deliveries = metadata.NumDelivered
		queued = metadata.Timestamp
	}
	ctx, span := w.bus.options.Telemetry.Consume(ctx, string(w.queue), job.Headers().Get(telemetry.Header))
	defer span.End()
	stop := w.bus.keepAlive(ctx, job)
	err := w.bus.withLease(ctx, name, func(ctx context.Context) error {
		return w.bus.attempt(ctx, name, deliveries > 1 || w.mayHaveKilled(id), func(ctx context.Context) error { return w.measure(ctx, id) })
	})
	stop()
	switch backOff := w.bus.retryDelay() * time.Duration(min(deliveries, maxFailureFactor)); {
	case err == nil:
		_ = job.Ack()
	case errors.Is(err, errParked), errors.Is(err, ErrLater) && time.Since(queued) > maxPostponed:
		_ = job.Term()
	case ctx.Err() != nil:
		_ = job.Nak()
	case errors.Is(err, errLeaseHeld):
		_ = job.NakWithDelay(w.bus.retryDelay())
	case errors.Is(err, ErrLater):
		_ = job.NakWithDelay(backOff)
	default:
		w.bus.options.Log.WarnContext(ctx, "a job failed and will be tried again", "queue", w.queue, "id", id, "error", err)
		_ = job.NakWithDelay(backOff)
	}
}
