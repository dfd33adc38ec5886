package dispatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/jonboulle/clockwork"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/server"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/sandbox"
)

const (
	// A job's verdicts are published in groups. A group is sent once it has this size or this age.
	maxGroupBytes = 64 << 10
	maxGroupAge   = 100 * time.Millisecond

	// minDefaultWorkers leaves a worker for the other charts while one chart's render runs away.
	minDefaultWorkers = 2
)

// Runner renders the preflight jobs of any replica, and caches the verdicts of all replicas.
type Runner struct {
	bus       *bus.Bus
	view      *bus.View
	clock     clockwork.Clock
	log       *slog.Logger
	telemetry telemetry.Scope

	pool    *sandbox.Pool
	workers int
	// fixPool has further workers, for the searches for fixes and their proofs.
	fixPool *sandbox.Pool
	// othersPool has the worker for other people's pull requests. It is nil unless those are checked.
	othersPool *sandbox.Pool
	// rendererID identifies this build of Pawl together with its sandbox limits.
	rendererID string
	// updatesStayDue is true in a dry run, where an update is never committed and so is due in every round.
	updatesStayDue bool
	// looksUpImages is false if the configuration turns off the look-ups of charts' default images.
	looksUpImages bool

	verdicts *verdictCache
	// caughtUp is closed once the cache has the verdicts that were on the bus at the start.
	caughtUp chan struct{}
}

// NewRunner returns a Runner, which does nothing until FollowVerdicts and ServeJobs run.
func NewRunner(env server.Env, view *bus.View) *Runner {
	settings := env.Config.Preflight
	limits := sandbox.Limits{CPU: settings.CPU.Std(), Memory: int64(settings.Memory), TotalCPU: settings.TotalCPU.Std()}
	var othersPool *sandbox.Pool
	if env.Config.PullRequests.ChecksOthers(env.Mode) {
		othersPool = &sandbox.Pool{Limits: limits}
	}
	return &Runner{
		bus:            env.Bus,
		view:           view,
		clock:          env.Clock,
		log:            env.Log,
		telemetry:      env.Telemetry,
		pool:           &sandbox.Pool{Limits: limits},
		fixPool:        &sandbox.Pool{Limits: limits.ForFixes()},
		othersPool:     othersPool,
		workers:        cmp.Or(settings.Workers, max(runtime.GOMAXPROCS(0), minDefaultWorkers)),
		rendererID:     fmt.Sprint(buildID(), limits),
		updatesStayDue: env.Mode.DryRun,
		looksUpImages:  settings.LookUpImages,
		verdicts:       newVerdictCache(filepath.Join(env.Dir, "verdicts-v1")),
		caughtUp:       make(chan struct{}),
	}
}

// FollowVerdicts caches the verdicts of all replicas until ctx ends.
func (r *Runner) FollowVerdicts(ctx context.Context) error {
	add := func(verdicts *pawlv1.Verdicts) {
		r.verdicts.prune(r.clock.Now())
		r.verdicts.add(verdicts)
	}
	r.bus.WatchVerdicts(ctx, add, func() {
		close(r.caughtUp)
		r.verdicts.notify() // wakes the deciders
	})
	return nil
}

// ServeJobs renders the jobs on the queues of preflights, fixes and other people's pull requests until ctx ends.
func (r *Runner) ServeJobs(ctx context.Context) error {
	defer r.pool.Close()
	defer r.fixPool.Close()
	select {
	case <-r.caughtUp:
	case <-ctx.Done():
		return nil
	}
	group, ctx := errgroup.WithContext(ctx)
	handler := func(pool *sandbox.Pool) bus.Handler {
		return func(ctx context.Context, id string) error { return r.runJob(ctx, pool, id) }
	}
	group.Go(func() error { return r.bus.Serve(ctx, bus.Preflight, r.workers, handler(r.pool)) })
	group.Go(func() error { return r.bus.Serve(ctx, bus.FixValues, max(r.workers/2, 1), handler(r.fixPool)) })
	if r.othersPool != nil {
		defer r.othersPool.Close()
		group.Go(func() error { return r.bus.Serve(ctx, bus.CheckOthers, 1, handler(r.othersPool)) })
	}
	return group.Wait()
}

// jobID names a job on the queue, by the job's blob and the scan generation that needs the job.
func jobID(blob string, generation uint64) string {
	return blob + bus.JobSuffixSeparator + strconv.FormatUint(generation, 10)
}

func parseJobID(id string) (blob string, generation uint64) {
	blob, suffix, _ := strings.Cut(id, bus.JobSuffixSeparator)
	generation, _ = strconv.ParseUint(suffix, 10, 64) // with generation 0, a failed render is only retried sooner
	return blob, generation
}

func (r *Runner) runJob(ctx context.Context, pool *sandbox.Pool, id string) error {
	blob, generation := parseJobID(id)
	job, jobErr := bus.GetBlob[*pawlv1.PreflightJob](ctx, r.bus, blob)
	// During an upgrade of Pawl, replicas differ. This replica's verdicts must not be cached under another's keys.
	if jobErr == nil && job.GetRendererId() != r.rendererID {
		return fmt.Errorf("%w: it is for a policy-engine of another version, or with other limits", bus.ErrPostponed)
	}
	current, currentErr := r.loadChart(ctx, job.GetCurrentBlob(), job.GetCurrentAssembly())
	candidate, candidateErr := r.loadChart(ctx, job.GetCandidateBlob(), job.GetCandidateAssembly())
	err := cmp.Or(jobErr, currentErr, candidateErr)
	if errors.Is(err, bus.ErrNoBlob) {
		return nil // a blob is deleted only when nothing has needed it for a long time
	}
	if err != nil {
		return err
	}
	r.verdicts.disk.Prune(r.clock.Now())
	batch := pool.Open(current, candidate)
	defer batch.Close()
	return r.runCases(ctx, batch, job.GetCases(), generation)
}

func (r *Runner) loadArchive(ctx context.Context, blob string) (sandbox.Archive, error) {
	archive, err := bus.GetBlob[*pawlv1.Archive](ctx, r.bus, blob)
	return sandbox.Archive{ID: blob, Content: archive.GetContent()}, err
}

// runCases publishes a verdict for each case. It also publishes the verdicts that are cached already, because the
// replica that queued the job has evidently not seen them.
func (r *Runner) runCases(
	ctx context.Context, batch *sandbox.Batch, cases []*pawlv1.PreflightCase, generation uint64,
) error {
	group := r.newVerdictGroup()
	for i, c := range cases {
		verdict := r.verdicts.get(c.GetKey(), generation)
		if verdict == nil {
			verdict = r.runPreflight(ctx, batch, c, generation)
			if ctx.Err() != nil {
				return ctx.Err()
			}
		}
		group.byKey[c.GetKey()] = verdict
		group.size += proto.Size(verdict)
		isLast := i == len(cases)-1
		if isLast || group.size >= maxGroupBytes || r.clock.Since(group.started) >= maxGroupAge {
			if err := r.publish(ctx, &pawlv1.Verdicts{ByKey: group.byKey}); err != nil {
				return err
			}
			group = r.newVerdictGroup()
		}
	}
	return nil
}

// verdictGroup collects the verdicts that are published in one message.
type verdictGroup struct {
	byKey   map[string]*pawlv1.Verdict
	size    int
	started time.Time
}

func (r *Runner) newVerdictGroup() verdictGroup {
	return verdictGroup{byKey: map[string]*pawlv1.Verdict{}, started: r.clock.Now()}
}

// publish saves verdicts on disk, and sends them to all replicas.
func (r *Runner) publish(ctx context.Context, verdicts *pawlv1.Verdicts) error {
	if err := r.verdicts.save(verdicts); err != nil {
		r.log.WarnContext(ctx, "cannot cache a verdict", "error", err)
	}
	return r.bus.PutVerdicts(ctx, verdicts)
}

// runPreflight renders one case. A failure of the sandbox becomes a verdict that holds for this scan generation only.
func (r *Runner) runPreflight(
	ctx context.Context, batch *sandbox.Batch, c *pawlv1.PreflightCase, generation uint64,
) *pawlv1.Verdict {
	started := r.clock.Now()
	verdict, err := batch.Run(ctx, c)
	r.log.InfoContext(ctx, "rendered",
		"release", cmp.Or(c.GetCandidate(), c.GetCurrent()).GetName(),
		"findings", len(verdict.GetFindings()),
		"took", r.clock.Since(started),
	)
	if err != nil {
		verdict = &pawlv1.Verdict{Error: text.Line(err.Error())}
	}
	if c.GetFixWork() == pawlv1.FixWork_FIX_WORK_UNSPECIFIED {
		result := telemetry.Result.String(resultLabel(verdict))
		r.telemetry.Time(ctx, telemetry.PreflightTime, r.clock.Since(started), result)
	}
	if verdict.GetError() != "" {
		verdict.Sweep = generation
	}
	return verdict
}

// resultLabel returns the value of the metrics' result label for a verdict.
func resultLabel(verdict *pawlv1.Verdict) string {
	switch {
	case verdict.GetError() != "":
		return "error"
	case isBlocking(verdict):
		return "failed"
	case len(verdict.GetUnverified()) > 0, verdict.GetNotCompared() != "":
		return "unverified"
	}
	return "passed"
}
