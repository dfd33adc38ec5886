package sandbox

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight"
)

const (
	// maxAttempts bounds the attempts at a case whose worker dies for no known reason.
	maxAttempts = 3
	// maxOverruns is how often a stage may overrun before the batch's later cases skip that stage.
	maxOverruns = 2
)

// Batch runs cases of the same two charts, one after another.
type Batch struct {
	pool               *Pool
	current, candidate Archive
	// worker is nil until a worker is needed, and again after a worker has died.
	worker *process
	// overruns has the reasons why each stage has overrun, so that a runaway chart is not rendered for every release.
	overruns map[preflight.Stage][]string
}

// Close gives the batch's worker back to the pool.
func (b *Batch) Close() {
	if b.worker != nil {
		b.pool.release(b.worker)
	}
}

// Run returns the verdict on a case. An error is a failure of the machine, and says nothing about the chart.
func (b *Batch) Run(ctx context.Context, c *pawlv1.PreflightCase) (*pawlv1.Verdict, error) {
	encoded, err := proto.Marshal(c)
	if err != nil {
		return nil, err
	}
	req := request{Limits: b.pool.Limits, Current: b.current, Candidate: b.candidate, Case: encoded}
	if b.current.ID == "" && c.GetCurrent() != nil {
		req.WhyNoCurrentChart = "cannot be downloaded"
	}
	if c.GetFixWork() == pawlv1.FixWork_FIX_WORK_SEARCH {
		return b.runSearch(ctx, req)
	}
	for stage, reasons := range b.overruns {
		if len(reasons) < maxOverruns {
			continue
		}
		reason := reasons[0] + " (seen with other releases, so not tried again)"
		if !canSkip(stage) {
			return overrunVerdict(reason), nil
		}
		req.skipStage(stage, reason)
	}
	return b.runWithRetries(ctx, req)
}

// runSearch makes one attempt at a search for a fix, which cannot do without any of its stages.
func (b *Batch) runSearch(ctx context.Context, req request) (*pawlv1.Verdict, error) {
	req.IsRetry = true // A crash is then attributed to a render.
	verdict, err := b.attempt(ctx, req)
	overrun, isOverrun := errors.AsType[*overrunError](err)
	switch {
	case !isOverrun:
		return verdict, err
	case overrun.reason == req.Limits.totalCPUExceeded():
		return preflight.OutOfBudget(overrun.reason), nil
	default:
		return preflight.OutOfBudget("with some values changed, the chart " + overrun.reason), nil
	}
}

// runWithRetries repeats a request without each stage that overruns, and repeats it if a worker dies.
func (b *Batch) runWithRetries(ctx context.Context, req request) (*pawlv1.Verdict, error) {
	failures := 0
	for {
		verdict, err := b.attempt(ctx, req)
		if err == nil {
			return verdict, nil
		}
		if overrun, isOverrun := errors.AsType[*overrunError](err); isOverrun {
			// The time that went into notes does not count, as notes must not change the verdict.
			if overrun.stage != preflight.StageNoteProbe {
				req.UsedCPU = max(req.UsedCPU, overrun.usedCPU)
			}
			if req.UsedCPU > req.Limits.totalCPU() {
				return &pawlv1.Verdict{NotCompared: req.Limits.totalCPUExceeded()}, nil
			}
			b.overruns[overrun.stage] = append(b.overruns[overrun.stage], overrun.reason)
			if !canSkip(overrun.stage) {
				return overrunVerdict(overrun.reason), nil
			}
			req.skipStage(overrun.stage, overrun.reason)
			continue
		}
		failures++
		if failures == maxAttempts || ctx.Err() != nil {
			return nil, err
		}
		req.IsRetry = true
	}
}

func (b *Batch) attempt(ctx context.Context, req request) (*pawlv1.Verdict, error) {
	if b.worker == nil {
		worker, err := startProcess(req.Limits.IsForFixes)
		if err != nil {
			return nil, fmt.Errorf("starting a render process: %w", err)
		}
		b.worker = worker
	}
	verdict, err := b.worker.run(ctx, req)
	if err != nil {
		b.worker = nil
	}
	return verdict, err
}

// canSkip reports whether a preflight can do without a stage. It cannot do without the candidate's render.
func canSkip(stage preflight.Stage) bool {
	return stage == preflight.StageCurrent || stage == preflight.StageProbe || stage == preflight.StageNoteProbe
}

// skipStage makes the request leave out a stage for which canSkip is true.
func (r *request) skipStage(stage preflight.Stage, reason string) {
	switch stage {
	case preflight.StageCurrent:
		r.Current = Archive{}
		r.WhyNoCurrentChart = reason
	case preflight.StageNoteProbe:
		r.SkipsNoteProbes = true
	default:
		r.WhyNoProbes = "with some values changed, the chart " + reason
	}
}

// overrunVerdict returns the verdict on a candidate whose render has overrun.
func overrunVerdict(reason string) *pawlv1.Verdict {
	return preflight.Failure(preflight.Render, "the chart "+reason)
}
