package controller

import (
	"context"
	"testing"
	"time"

	"github.com/pawl-dev/pawl/internal/runmode"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/enginetest"
)

func TestWaitingForTheInventoryAndClusters(t *testing.T) {
	restartAfterHeartbeat := func(f *fixture) {
		f.PublishHeartbeat()
		f.restart()
		f.PublishInventory(1)
		f.PublishScan(1)
	}
	runScenarios(t, []scenario{
		{name: "no inventory", run: func(f *fixture) {
			f.step(awaitingInventory)
			f.expectNoRound()
		}},
		{name: "a cluster reports after a restart", run: func(f *fixture) {
			restartAfterHeartbeat(f)
			f.step(awaitingClusters)
			f.expectNoRound()
			f.Clock.Advance(time.Second)
			f.PublishHeartbeat()
			f.step(settled)
			f.expectRound(1, "current")
		}},
		{name: "a cluster goes stale after a restart", run: func(f *fixture) {
			restartAfterHeartbeat(f)
			f.step(awaitingClusters)
			f.Clock.Advance(enginetest.HeartbeatTimeout)
			f.step(settled)
			f.expectRound(1, "current")
		}},
		{name: "a single command awaits no heartbeat", mode: runmode.Mode{Once: true}, run: func(f *fixture) {
			restartAfterHeartbeat(f)
			f.step(settled)
			f.expectRound(1, "current")
		}},
	})
}

func TestWaitingForScans(t *testing.T) {
	missDeadline := func(f *fixture) {
		f.PublishInventory(1)
		f.step(awaitingScans)
		f.Clock.Advance(enginetest.ScanTimeout)
		f.step(settled)
		f.expectLateSources(1)
	}
	runScenarios(t, []scenario{
		{name: "the source answers in time", run: func(f *fixture) {
			f.PublishInventory(1)
			f.step(awaitingScans)
			f.Clock.Advance(enginetest.ScanTimeout - time.Nanosecond)
			f.step(awaitingScans)
			f.expectNoRound()
			f.PublishScan(1, "1.4.9")
			f.step(settled)
			f.expectRound(1, "update 1.4.9")
			f.expectLateSources(0)
		}},
		{name: "a late source joins the next round", run: func(f *fixture) {
			missDeadline(f)
			f.PublishScan(1, "1.4.9")
			f.step(settled)
			f.expectRound(1, "update 1.4.9")
			f.expectLateSources(0)
		}},
		{name: "a late source is not awaited twice", run: func(f *fixture) {
			missDeadline(f)
			f.PublishInventory(2)
			f.step(settled)
			f.expectRound(2, "error")
		}},
		{name: "a late source is awaited if a person asked for the scan", run: func(f *fixture) {
			missDeadline(f)
			f.PublishInventory(2, enginetest.Forced)
			f.step(awaitingScans)
		}},
		{name: "a source whose last scan failed is not awaited", run: func(f *fixture) {
			f.PublishFailedScan(1)
			f.PublishInventory(2)
			f.step(settled)
			f.expectLateSources(1)
		}},
		{name: "a new generation does not move the deadline", run: func(f *fixture) {
			f.PublishInventory(1)
			f.step(awaitingScans)
			f.Clock.Advance(enginetest.ScanTimeout - time.Second)
			f.PublishInventory(2)
			f.step(awaitingScans)
			f.Clock.Advance(time.Second)
			f.step(settled)
			f.expectRound(2, "error")
		}},
		{name: "a single command has no deadline", mode: runmode.Mode{Once: true}, run: func(f *fixture) {
			f.PublishInventory(1)
			f.step(awaitingScans)
			f.Clock.Advance(time.Hour)
			f.step(awaitingScans)
			f.expectNoRound()
		}},
	})
}

func TestWaitingForHistoryAndPreflights(t *testing.T) {
	runScenarios(t, []scenario{
		{name: "the archives arrive in time", run: func(f *fixture) {
			f.PublishInventory(1, enginetest.WithPreflight)
			f.PublishScan(1, "1.4.9")
			f.step(awaitingAnswers)
			f.step(awaitingAnswers)
			f.expectNoRound()
			f.AnswerArchivesMissing()
			f.step(settled)
			f.expectRound(1, "blocked")
		}},
		{name: "the history arrives in time", mode: runmode.Mode{DryRun: true}, run: func(f *fixture) {
			f.PublishInventory(1, enginetest.InGit)
			f.PublishScan(1, "1.4.9")
			f.step(awaitingAnswers)
			f.expectNoRound()
			f.AnswerHistory("")
			f.step(settled)
			f.expectRound(1, "update 1.4.9")
		}},
		{name: "answers that miss the deadline join the next round", run: func(f *fixture) {
			f.PublishInventory(1, enginetest.WithPreflight)
			f.PublishScan(1, "1.4.9")
			f.step(awaitingAnswers)
			f.Clock.Advance(enginetest.ScanTimeout)
			f.step(awaitingAnswers)
			f.expectRound(1, "waiting 1.4.9")
			f.expectChange(false)
			f.AnswerArchivesMissing()
			f.step(settled)
			f.expectRound(1, "blocked")
		}},
		{name: "preflights get their own wait after late scans", run: func(f *fixture) {
			f.PublishScan(1, "1.4.9")
			f.PublishInventory(2, enginetest.WithPreflight)
			f.step(awaitingScans)
			f.Clock.Advance(enginetest.ScanTimeout)
			f.step(awaitingAnswers)
			f.expectNoRound()
			f.passRoundTimeout()
			f.step(awaitingAnswers)
			f.expectRound(2, "waiting 1.4.9")
		}},
		{name: "an unreadable repository awaits nothing", run: func(f *fixture) {
			f.PublishScan(1, "1.4.9")
			f.PublishInventory(2, enginetest.WithPreflight, enginetest.Unreadable)
			f.step(settled)
			f.expectChange(false)
			if round := f.Round(); round.GetError() != "git is down" || round.GetRefused() {
				f.t.Errorf("got the round %v, want the read error and no refusal", round)
			}
		}},
	})
}

func TestSettledRounds(t *testing.T) {
	runScenarios(t, []scenario{
		{name: "the same inputs are not published again", run: func(f *fixture) {
			f.PublishInventory(1)
			f.PublishScan(1, "1.4.9")
			f.step(settled)
			enginetest.Must(f.t, bus.Rounds.Delete(f.t.Context(), f.Env.Bus, enginetest.RepositoryID, 0))
			f.Clock.Advance(time.Hour)
			f.step(settled)
			f.expectNoRound()
		}},
		{name: "the same inputs are decided again when the decisions expire", run: func(f *fixture) {
			f.suspendFor(nil, time.Hour)
			f.PublishInventory(1)
			f.PublishScan(1, "1.4.9")
			f.step(settled)
			f.Clock.Advance(time.Hour - time.Nanosecond)
			f.step(settled)
			f.expectRound(1, "held")
			f.Clock.Advance(time.Nanosecond)
			f.step(settled)
			f.expectRound(1, "update 1.4.9")
		}},
	})
}

func TestTheTimerWakesTheDecider(t *testing.T) {
	start := func(f *fixture) {
		ctx, cancel := context.WithCancel(f.t.Context())
		done := make(chan error)
		go func() { done <- f.decider.run(ctx) }()
		f.t.Cleanup(func() {
			cancel()
			<-done // a step that is cut short returns the context's error
		})
	}
	awaitRoundOtherThan := func(f *fixture, id string) {
		f.Await(func() bool { return bus.Rounds.FromView(f.View, enginetest.RepositoryID).GetId() != id })
	}
	runScenarios(t, []scenario{
		{name: "at the deadline", run: func(f *fixture) {
			f.PublishInventory(1)
			start(f)
			enginetest.Must(f.t, f.Clock.BlockUntilContext(f.t.Context(), 1))
			f.Clock.Advance(enginetest.ScanTimeout)
			awaitRoundOtherThan(f, "")
			f.expectLateSources(1)
		}},
		{name: "when the decisions expire", run: func(f *fixture) {
			f.suspendFor(nil, time.Hour)
			f.PublishInventory(1)
			f.PublishScan(1, "1.4.9")
			f.step(settled)
			f.Sync()
			held := f.Round().GetId()
			start(f)
			enginetest.Must(f.t, f.Clock.BlockUntilContext(f.t.Context(), 1))
			f.Clock.Advance(time.Hour)
			awaitRoundOtherThan(f, held)
			f.expectRound(1, "update 1.4.9")
		}},
	})
}
