package controller

import (
	"context"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
)

func (c *committer) offerGauges() {
	c.Telemetry.Observe(telemetry.WriteFailures, func(ctx context.Context, report telemetry.Report) {
		for id, target := range c.targets {
			round, roundErr := bus.Rounds.Get(ctx, c.Bus, id)
			outcome, outcomeErr := bus.Outcomes.Get(ctx, c.Bus, id)
			// An outcome stays as it is once nothing is due, and a stale one has no time to rest.
			if isFailing := round.GetChangeBlob() != "" && outcome.GetRetryAt() != nil; roundErr == nil && outcomeErr == nil {
				report(telemetry.Bit(isFailing)*int64(outcome.GetFailures()), telemetry.Repository.String(target.Repository.GetName()))
			}
		}
	})
	c.Telemetry.Observe(telemetry.ForgeFailures, func(ctx context.Context, report telemetry.Report) {
		for id, target := range c.targets {
			if head, err := bus.PullRequests.Get(ctx, c.Bus, id); err == nil {
				report(int64(head.GetFailures()), telemetry.Repository.String(target.Repository.GetName()))
			}
		}
	})
}

func (w *writer) count(ctx context.Context, outcome *pawlv1.Outcome, commits []*pawlv1.Commit) {
	repository := telemetry.Repository.String(w.round.GetRepository().GetName())
	result := telemetry.Result.String(text.Word(outcome.GetResult(), "RESULT_"))
	telemetry.Note(ctx, repository, result)
	w.Telemetry.Add(ctx, telemetry.Writes, 1, repository, result)
	if outcome.GetReason() == "" {
		w.Telemetry.Add(ctx, telemetry.Commits, len(commits), repository)
	} else if outcome.GetResult() != pawlv1.Result_RESULT_STALE {
		telemetry.Fail(ctx, outcome.GetReason())
	}
}
