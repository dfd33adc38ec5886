package controller

import (
	"context"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
)

// RegisterGauges exports, for each repository, how many writes and how many forge calls have failed in a row.
func (c *Controller) RegisterGauges() {
	c.telemetry.Observe(telemetry.WriteFailures, c.reportWriteFailures)
	c.telemetry.Observe(telemetry.ForgeFailures, c.reportForgeFailures)
}

func (c *Controller) reportWriteFailures(ctx context.Context, report telemetry.Report) {
	for id, target := range c.targets {
		round, err := bus.Rounds.Get(ctx, c.bus, id)
		if err != nil {
			continue
		}
		outcome, err := bus.Outcomes.Get(ctx, c.bus, id)
		if err != nil {
			continue
		}
		// A failed outcome stays on the bus when there is nothing left to write, and must not count then.
		// Nor does a stale outcome count, which has no retry time.
		var failures int64
		if round.GetChangeBlob() != "" && outcome.GetRetryAt() != nil {
			failures = int64(outcome.GetFailures())
		}
		report(failures, telemetry.Repository.String(target.Repository.GetName()))
	}
}

func (c *Controller) reportForgeFailures(ctx context.Context, report telemetry.Report) {
	for id, target := range c.targets {
		head, err := bus.PullRequests.Get(ctx, c.bus, id)
		if err != nil {
			continue
		}
		report(int64(head.GetFailures()), telemetry.Repository.String(target.Repository.GetName()))
	}
}

// recordMetrics counts one attempt to write, and adds its result to the job's span.
func (w *writeAttempt) recordMetrics(ctx context.Context, outcome *pawlv1.Outcome, commitCount int) {
	repository := telemetry.Repository.String(w.round.GetRepository().GetName())
	result := telemetry.Result.String(text.Word(outcome.GetResult(), "RESULT_"))
	telemetry.SetAttributes(ctx, repository, result)
	w.telemetry.Add(ctx, telemetry.Writes, 1, repository, result)
	if outcome.GetReason() == "" {
		w.telemetry.Add(ctx, telemetry.Commits, commitCount, repository)
	} else if outcome.GetResult() != pawlv1.Result_RESULT_STALE {
		telemetry.MarkFailed(ctx, outcome.GetReason())
	}
}
