package dispatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/sandbox"
)

// Verdicts are sent several at a time, until they are this large or this late.
const reportBytes, reportAfter = 64 << 10, 100 * time.Millisecond

// Work renders for any replica until ctx ends.
func (f *Field) Work(ctx context.Context) error {
	defer f.pool.Close()
	select {
	case <-f.caughtUp:
	case <-ctx.Done():
		return nil
	}
	// With at least two, a chart that runs away leaves room for the others.
	return f.Bus.Serve(ctx, bus.Preflight, cmp.Or(f.Config.Preflight.Workers, max(runtime.GOMAXPROCS(0), 2)), f.do)
}

func (f *Field) do(ctx context.Context, id string) error {
	blob, turn, _ := strings.Cut(id, bus.Turn)
	sweep, _ := strconv.ParseUint(turn, 10, 64) // without one, a fault is only tried again sooner
	job, jobErr := bus.GetBlob[*pawlv1.PreflightJob](ctx, f.Bus, blob)
	// During an upgrade, or its verdicts would be taken for the other's.
	if jobErr == nil && job.GetRendererId() != f.judgedBy {
		return fmt.Errorf("%w: it is for a policy-engine of another version, or with other limits", bus.ErrLater)
	}
	current, currentErr := f.archive(ctx, job.GetCurrentBlob())
	candidate, candidateErr := f.archive(ctx, job.GetCandidateBlob())
	if err := cmp.Or(jobErr, currentErr, candidateErr); errors.Is(err, bus.ErrNoBlob) {
		return nil // nobody has wanted it for a long while
	} else if err != nil {
		return err
	}
	f.disk.Prune(f.Clock.Now())
	batch := f.pool.Open(current, candidate)
	defer batch.Close()
	done := map[string]*pawlv1.Verdict{}
	size := 0
	since := f.Clock.Now()
	for i, c := range job.GetCases() {
		// One that is known is sent again, as whoever asked has evidently not seen it.
		verdict := f.recall(c.GetKey(), sweep)
		if verdict == nil {
			verdict = f.render(ctx, batch, c, sweep)
			if ctx.Err() != nil {
				return ctx.Err()
			}
		}
		done[c.GetKey()] = verdict
		size = size + proto.Size(verdict)
		if i+1 < len(job.GetCases()) && size < reportBytes && f.Clock.Since(since) < reportAfter {
			continue
		}
		f.save(ctx, &pawlv1.Verdicts{ByKey: done})
		if err := f.Bus.PutVerdicts(ctx, &pawlv1.Verdicts{ByKey: done}); err != nil {
			return err
		}
		done = map[string]*pawlv1.Verdict{}
		size = 0
		since = f.Clock.Now()
	}
	return nil
}

func (f *Field) render(ctx context.Context, batch *sandbox.Batch, c *pawlv1.PreflightCase, sweep uint64) *pawlv1.Verdict {
	started := f.Clock.Now()
	verdict, err := batch.Run(ctx, c)
	f.Log.InfoContext(ctx, "rendered", "release", cmp.Or(c.GetCandidate(), c.GetCurrent()).GetName(), "findings", len(verdict.GetFindings()), "took", f.Clock.Since(started))
	if err != nil {
		verdict = &pawlv1.Verdict{Error: text.Line(err.Error())}
	}
	f.Telemetry.Time(ctx, telemetry.PreflightTime, f.Clock.Since(started), telemetry.Result.String(resultOf(verdict)))
	if verdict.GetError() != "" {
		verdict.Sweep = sweep
	}
	return verdict
}

func resultOf(verdict *pawlv1.Verdict) string {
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

func (f *Field) archive(ctx context.Context, blob string) (sandbox.Archive, error) {
	archive, err := bus.GetBlob[*pawlv1.Archive](ctx, f.Bus, blob)
	return sandbox.Archive{ID: blob, Content: archive.GetContent()}, err
}
