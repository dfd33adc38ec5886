package bus

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/pawl-dev/pawl/services/internal/telemetry"
)

const jobSubjectPrefix = "pawl.jobs."

// JobSuffixSeparator separates a job's id from an optional suffix. Jobs that differ only in their suffix are queued
// separately, but share one lease, and their failures add up.
const JobSuffixSeparator = "="

// Queue is a kind of job. A job is only an id, and means "look at this again". The handler reads from the state what
// there is to do, so late and repeated jobs are harmless.
type Queue string

// The queues.
const (
	ReadRepository        Queue = "read"
	ScanSource            Queue = "scan"
	FetchArchive          Queue = "archive"
	WriteChange           Queue = "write"
	ReconcilePullRequests Queue = "requests"
	PreviewMerges         Queue = "merges"
	UpdateIssue           Queue = "issue"
	ReadReleaseNotes      Queue = "notes"
	CommentOnChecks       Queue = "comments"
	// ReadHistory uses the ids of the FetchRequests table.
	ReadHistory Queue = "history"
	// EditFiles uses the ids of FileEditRequest blobs.
	EditFiles Queue = "fileedit"
	// Preflight uses the ids of PreflightJob blobs, with the scan generation as the suffix.
	Preflight Queue = "preflight"
	// FixValues is like Preflight, for the searches for fixes and their proofs. No preflight waits behind those.
	FixValues Queue = "fix"
	// CheckOthers is like Preflight, for other people's pull requests. No preflight or fix waits behind those.
	CheckOthers Queue = "others"
)

// Handler does a job. After an error the job is retried, until it has failed so often that it is parked.
type Handler func(ctx context.Context, id string) error

// ErrPostponed is returned by a Handler for a job that this replica cannot do, or cannot do yet. The job is delivered
// again, and does not count as failed.
var ErrPostponed = errors.New("the job is postponed")

// Enqueue adds a job to a queue. It replaces a job with the same id that is still waiting.
func (b *Bus) Enqueue(ctx context.Context, queue Queue, id string) error {
	if err := b.publishMessage(ctx, newTracedMessage(ctx, queue.subject(id), nil)); err != nil {
		return fmt.Errorf("queueing a %s job: %w", queue, err)
	}
	return nil
}

// Serve does a queue's jobs until ctx ends, at most limit at once. Each job runs under a lease on its id, so only one
// replica at a time works on an id.
func (b *Bus) Serve(ctx context.Context, queue Queue, limit int, handle Handler) error {
	consumer, err := openWithRetries(ctx, b, func() (jetstream.Consumer, error) {
		return b.jobs.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{
			Durable:       string(queue),
			FilterSubject: queue.subject("*"),
			AckPolicy:     jetstream.AckExplicitPolicy,
			AckWait:       b.options.LeaseTTL,
		})
	})
	if err != nil {
		return fmt.Errorf("joining the %s queue: %w", queue, err)
	}
	b.options.Telemetry.Observe(telemetry.JobsWaiting, func(ctx context.Context, report telemetry.Report) {
		// This needs a consumer handle of its own, because Info is not safe to call concurrently with Next.
		if current, err := b.jobs.Consumer(ctx, string(queue)); err == nil {
			report(int64(current.CachedInfo().NumPending), telemetry.Queue.String(string(queue)))
		}
	})
	w := newWorker(b, queue, limit, handle)
	defer w.running.Wait()
	return b.consume(ctx, consumer, func(job jetstream.Msg) { w.submit(ctx, job) })
}

func (q Queue) subject(id string) string { return jobSubjectPrefix + string(q) + "." + id }
