package controller

import (
	"context"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
)

func (e *engine) offerGauges() {
	e.Telemetry.Observe(telemetry.LastRound, func(_ context.Context, report telemetry.Report) {
		for _, round := range e.latestRounds() {
			report(round.GetJudgedAt().GetSeconds(), telemetry.Repository.String(round.GetRepository().GetName()))
		}
	})
	e.Telemetry.Observe(telemetry.Pins, e.countPins)
	e.Telemetry.Observe(telemetry.Suspensions, func(_ context.Context, report telemetry.Report) {
		var all, lost int64
		for _, control := range inForce(bus.Controls.In(e.view, bus.ControlsKey), "", e.Clock.Now()) {
			all = all + telemetry.Bit(control.GetAction() == pawlv1.Action_ACTION_SUSPEND)
			lost = lost + telemetry.Bit(control.GetLostStore())
		}
		report(all-lost, telemetry.Cause.String("person"))
		report(lost, telemetry.Cause.String("lost-store"))
	})
}

// latestRounds has none of a repository that is no longer configured.
func (e *engine) latestRounds() (rounds []*pawlv1.Round) {
	for _, id := range bus.Inventories.IDs(e.view) {
		if round := bus.Rounds.In(e.view, id); round != nil {
			rounds = append(rounds, round)
		}
	}
	return rounds
}

func (e *engine) countPins(ctx context.Context, report telemetry.Report) {
	for _, round := range e.latestRounds() {
		judgement, err := bus.GetBlob[*pawlv1.RoundDecisions](ctx, e.Bus, round.GetJudgementBlob())
		if err != nil {
			continue
		}
		counts := map[pawlv1.State]int64{}
		for _, decision := range judgement.GetDecisions() {
			counts[decision.GetState()]++
		}
		for state := pawlv1.State(1); pawlv1.State_name[int32(state)] != ""; state++ {
			report(counts[state], telemetry.Repository.String(round.GetRepository().GetName()), telemetry.State.String(text.Word(state, "STATE_")))
		}
	}
}
