package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jonboulle/clockwork"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/controls"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/inputs"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/dispatch"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/propose"
)

// decider runs the rounds of one repository, while this replica holds the repository's lease.
type decider struct {
	repositoryID string
	options      options
	bus          *bus.Bus
	view         *bus.View
	clock        clockwork.Clock
	telemetry    telemetry.Scope
	inputs       *inputs.Reader
	controls     *controls.Store

	machine     machine
	dispatcher  *dispatch.Scheduler
	writerCheck *writerCheck
	baselines   *baselines
	announcer   *announcer
	// cache lets a pass reuse the decisions of the pins whose inputs have not changed.
	cache *decide.Cache
	// isFollowUp is true once a single command has published a round that left its fixes to a later round.
	isFollowUp bool
	// members has a decider for each member of the fleet, by id. Those only check and publish this decider's results.
	members map[string]*decider
	// newMember makes an entry for members.
	newMember func(repositoryID string) *decider
	// hasWritten and hasProposed are true once a single command waits for no further change, or no further pull
	// requests, in this repository of a fleet.
	hasWritten, hasProposed bool
}

func (c *Controller) newDecider(repositoryID string) *decider {
	return &decider{
		repositoryID: repositoryID,
		options:      c.options,
		bus:          c.bus,
		cache:        decide.NewCache(),
		view:         c.view,
		clock:        c.clock,
		telemetry:    c.telemetry,
		inputs:       c.inputs,
		controls:     c.controls,
		machine:      machine{timeout: c.roundTimeout, hasLaterRounds: c.options.hasLaterRounds},
		dispatcher:   c.runner.NewScheduler(repositoryID),
		writerCheck:  c.newWriterCheck(repositoryID),
		baselines:    &baselines{repositoryID: repositoryID, bus: c.bus, view: c.view, controls: c.controls},
		announcer:    c.newAnnouncer(repositoryID),
		members:      map[string]*decider{},
		newMember:    c.newDecider,
	}
}

// run takes a step whenever the bus changes, a verdict arrives or the state's time is up. It returns when ctx ends.
func (d *decider) run(ctx context.Context) error {
	for {
		viewChanged := d.view.Changed()
		verdictsChanged := d.dispatcher.VerdictsChanged()
		snapshot := d.inputs.Snapshot(d.repositoryID)
		current, err := d.step(ctx, snapshot)
		if err != nil {
			return err
		}
		if (current == awaitingAnswers || current == awaitingFixes) && d.dispatcher.HasUnreadAnswer() {
			continue
		}
		timeIsUp, stopTimer := d.timerFor(d.machine.wakeTime(current, snapshot))
		select {
		case <-viewChanged:
		case <-verdictsChanged:
		case <-timeIsUp:
		case <-ctx.Done():
		}
		stopTimer()
		if ctx.Err() != nil {
			return nil
		}
	}
}

// timerFor returns a channel that receives at the time wake. For the zero time, the channel never receives.
func (d *decider) timerFor(wake time.Time) (_ <-chan time.Time, stop func()) {
	if wake.IsZero() {
		return nil, func() {}
	}
	timer := d.clock.NewTimer(d.clock.Until(wake))
	// A simulated clock may have jumped between being read and the timer being set.
	if !d.clock.Now().Before(wake) {
		timer.Reset(0)
	}
	return timer.Chan(), func() { timer.Stop() }
}

// step acts on the round's state until the round has to wait, and returns the state in which it waits.
func (d *decider) step(ctx context.Context, snapshot inputs.Snapshot) (state, error) {
	ctx = telemetry.Resume(ctx, snapshot.Head.GetTrace())
	now := d.clock.Now()
	for {
		switch current := d.machine.state(snapshot, now); current {
		case awaitingInventory, awaitingClusters, awaitingScans, settled:
			return current, nil
		case expired:
			d.machine.forgetDecisions()
		case awaitingFixes:
			canProgress, err := d.dispatcher.Advance(ctx)
			if err != nil || !canProgress {
				return awaitingFixes, err
			}
			d.machine.forgetDecisions()
		case starting:
			d.machine.startRound(snapshot, now)
		case scansOverdue:
			d.machine.skipScans(now)
		case readyToDecide:
			return d.publishIfComplete(ctx, snapshot)
		case awaitingAnswers:
			canProgress, err := d.dispatcher.Advance(ctx)
			if err != nil || !canProgress {
				return awaitingAnswers, err
			}
			return d.publishIfComplete(ctx, snapshot)
		case deadlinePassed:
			return d.publishAtDeadline(ctx, snapshot)
		default:
			return current, fmt.Errorf("a round has the unknown state %q", current)
		}
	}
}

// publishIfComplete makes a pass of deciding, and publishes the round unless answers are still to come.
func (d *decider) publishIfComplete(ctx context.Context, snapshot inputs.Snapshot) (state, error) {
	result, err := d.runPass(ctx, snapshot)
	if err != nil || !result.isComplete(snapshot) {
		return awaitingAnswers, err
	}
	return d.closeRound(ctx, snapshot, result)
}

// publishAtDeadline makes a pass of deciding, and publishes the round even if answers are still to come.
func (d *decider) publishAtDeadline(ctx context.Context, snapshot inputs.Snapshot) (state, error) {
	result, err := d.runPass(ctx, snapshot)
	if err != nil {
		return deadlinePassed, err
	}
	return d.closeRound(ctx, snapshot, result)
}

// closeRound publishes a round, and returns the state that follows it.
func (d *decider) closeRound(ctx context.Context, snapshot inputs.Snapshot, result roundResult) (state, error) {
	if !d.options.hasLastingStore {
		d.dispatcher.AwaitPinned(ctx)
	}
	if err := d.publishMembers(ctx, snapshot, result); err != nil {
		return awaitingAnswers, err
	}
	if err := d.publish(ctx, snapshot, result); err != nil {
		return awaitingAnswers, err
	}
	d.dispatcher.EndRound()
	// An installation goes on waiting for the fixes. A single command asks for another round.
	awaitsFixes := result.awaitsFixes(snapshot)
	d.isFollowUp = d.isFollowUp || (awaitsFixes && !d.options.hasLaterRounds)
	switch {
	case !result.isComplete(snapshot):
		d.machine.closeIncomplete(snapshot, d.clock.Now())
		return awaitingAnswers, nil
	case awaitsFixes && d.options.hasLaterRounds:
		d.machine.closeWithoutFixes(snapshot)
		return awaitingFixes, nil
	}
	d.machine.closeComplete(snapshot)
	return settled, nil
}

// runPass decides the snapshot, and records the pass in the state machine. A repository that has never been read has
// no pins, and gets an empty result.
func (d *decider) runPass(ctx context.Context, snapshot inputs.Snapshot) (roundResult, error) {
	if snapshot.Head.GetInventoryBlob() == "" {
		d.machine.recordPass(snapshot, time.Time{})
		return roundResult{}, nil
	}
	result, err := d.decidePins(ctx, snapshot)
	if err != nil {
		return roundResult{}, err
	}
	var validUntil time.Time
	if d.options.decisionsExpire {
		validUntil = result.ValidUntil
	}
	d.machine.recordPass(snapshot, validUntil)
	return result, nil
}

// decidePins decides every pin, checks whether the result may be written, and requests the answers that are missing.
func (d *decider) decidePins(ctx context.Context, snapshot inputs.Snapshot) (roundResult, error) {
	started := d.clock.Now()
	repository := telemetry.Repository.String(snapshot.Head.GetRepository().GetName())
	ctx, span := d.telemetry.Start(ctx, "judge", repository)
	defer span.End()

	loaded, err := d.inputs.Load(ctx, snapshot)
	if err != nil {
		return roundResult{}, err
	}
	loaded.Controls, err = d.baselines.addMissing(ctx, loaded.Controls, loaded.Inventory)
	if err != nil {
		return roundResult{}, err
	}
	d.dispatcher.Begin(snapshot.Head)
	loaded.Preflights = d.dispatcher
	loaded.Files = d.dispatcher
	loaded.Adopt = d.options.adopts
	loaded.Cache = d.cache
	result := newRoundResult(propose.Plan(loaded), snapshot)
	d.telemetry.Time(ctx, telemetry.DecideTime, d.clock.Since(started), repository)

	parts := d.readableParts(snapshot, loaded, &result)
	// Where there are later rounds, the result of a head check starts one, so no update waits for a check.
	if !d.options.hasLaterRounds && loaded.AwaitsHeadCheck() {
		result.Incomplete = true
	}
	if d.options.looksForOpenRequests {
		for _, p := range parts {
			p.result.PullRequests = true
			result.Incomplete = result.Incomplete || p.awaitsPullRequests()
		}
	}
	if d.options.hasLaterRounds && !slices.ContainsFunc(parts, part.awaitsPullRequests) {
		result.leaveEditsToLaterRound()
	}
	for _, p := range parts {
		p.result.refusal = refusalForUncommitted(loaded.Inventory, p.name(), p.result.Result)
		if loaded.History.GetShallow() && d.options.writes {
			p.result.refusal = fleet.ShallowHistory.GetMessage()
		}
	}
	d.planFollowUp(&result, parts)
	needsStoreTrailer, writerErr := checkWriters(ctx, parts)
	pinnedErr := d.dispatcher.SetPinned(ctx, result.ArchivesToKeep)
	dispatchErr := d.dispatcher.Dispatch(ctx, snapshot.Head, needsOf(parts, needsStoreTrailer))
	return result, errors.Join(writerErr, pinnedErr, dispatchErr)
}

// planFollowUp decides whether a single command's round waits for its fixes. If the round has something to write, it
// does not wait, and the command asks for another round. That round writes only pull requests, so that one run still
// moves each pin at most once.
func (d *decider) planFollowUp(result *roundResult, parts []part) {
	if d.options.hasLaterRounds {
		return
	}
	writesFirst := false
	for _, p := range parts {
		outcome := bus.Outcomes.FromView(d.view, p.decider.repositoryID)
		isRetry := outcome.GetResult() == pawlv1.Result_RESULT_STALE
		if d.isFollowUp && outcome != nil && !isRetry {
			p.result.Change = nil
		}
		if len(parts) > 1 {
			p.withholdUnawaitedWrites(outcome, d.isFollowUp)
		}
		mayWrite := d.options.writes && p.result.refusal == "" && (!d.isFollowUp || isRetry)
		writesFirst = writesFirst || (mayWrite && p.result.hasWrites())
	}
	result.Incomplete = result.Incomplete || (result.AwaitsFixes && !writesFirst)
}
