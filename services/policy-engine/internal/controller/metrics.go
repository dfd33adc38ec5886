package controller

import (
	"context"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/controls"
)

// RegisterGauges registers the gauges for rounds, pins and suspensions. Each scrape reads them from the bus.
func (c *Controller) RegisterGauges() {
	c.telemetry.Observe(telemetry.LastRound, c.reportRoundTimes)
	c.telemetry.Observe(telemetry.Pins, c.reportPins)
	c.telemetry.Observe(telemetry.Suspensions, c.reportSuspensions)
}

func (c *Controller) reportRoundTimes(_ context.Context, report telemetry.Report) {
	for _, round := range c.latestRounds() {
		report(round.GetJudgedAt().GetSeconds(), telemetry.Repository.String(round.GetRepository().GetName()))
	}
}

// reportPins reports how many pins each repository has in each state, including the states that have no pins.
func (c *Controller) reportPins(ctx context.Context, report telemetry.Report) {
	for _, round := range c.latestRounds() {
		stored, err := bus.GetBlob[*pawlv1.RoundDecisions](ctx, c.bus, round.GetJudgementBlob())
		if err != nil {
			continue
		}
		counts := map[pawlv1.State]int64{}
		for _, decision := range stored.GetDecisions() {
			counts[decision.GetState()]++
		}
		repository := telemetry.Repository.String(round.GetRepository().GetName())
		for pinState := pawlv1.State(1); pawlv1.State_name[int32(pinState)] != ""; pinState++ {
			report(counts[pinState], repository, telemetry.State.String(text.Word(pinState, "STATE_")))
		}
	}
}

func (c *Controller) reportSuspensions(_ context.Context, report telemetry.Report) {
	record := bus.Controls.FromView(c.view, bus.ControlsKey)
	var total, lostStore int64
	for _, control := range controls.InForce(record, controls.AllRepositories, c.clock.Now()) {
		if control.GetAction() == pawlv1.Action_ACTION_SUSPEND {
			total++
		}
		if control.GetLostStore() {
			lostStore++
		}
	}
	report(total-lostStore, telemetry.Cause.String("person"))
	report(lostStore, telemetry.Cause.String("lost-store"))
}

// latestRounds returns the round of each repository that is configured and has a round.
func (c *Controller) latestRounds() []*pawlv1.Round {
	var rounds []*pawlv1.Round
	for _, id := range bus.Inventories.IDs(c.view) {
		if round := bus.Rounds.FromView(c.view, id); round != nil {
			rounds = append(rounds, round)
		}
	}
	return rounds
}
