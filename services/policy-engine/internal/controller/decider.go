package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/schedule"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/dispatch"
)

// changeLifetime is how long a change may wait for git-committer before it must be judged again.
const changeLifetime = 10 * time.Minute

// decider judges one repository, under its lease.
type decider struct {
	*engine
	id string

	// published is the last round that this decider put on the bus.
	published *pawlv1.Round
	// settled is the id of the inputs of the last round that waited for nothing.
	settled string
	// awaiting is the id of inputs that were judged with answers still to come.
	awaiting string
	tower    *dispatch.Tower
	// deadline is that of the oldest sweep not yet judged, so that frequent sweeps
	// cannot put a round off for ever.
	deadline time.Time
	// late holds the sources that missed the last round. Nobody waits for them twice.
	late map[string]bool
	// isPastScans is true once the round in hand has given up on its sources.
	isPastScans bool
	// validUntil is when time alone may change what was last judged; zero for never.
	validUntil time.Time
	// staleAt is when a cluster that stays silent changes the inputs.
	staleAt time.Time
	// memory spares the pins whose grounds have not changed.
	memory decide.Memory
}

func newDecider(e *engine, id string) *decider {
	return &decider{engine: e, id: id, tower: e.field.NewTower(id)}
}

func (d *decider) run(ctx context.Context) error {
	for {
		changed := d.view.Changed()
		verdicts := d.field.Changed()
		waiting, err := d.step(ctx)
		if err != nil {
			return err
		}
		wake := schedule.Earlier(d.validUntil, d.staleAt)
		if waiting {
			wake = schedule.Earlier(wake, d.deadline)
		}
		timer := d.Clock.NewTimer(d.Clock.Until(wake))
		expired := timer.Chan()
		if wake.IsZero() {
			expired = nil
		} else if !d.Clock.Now().Before(wake) {
			// The clock may have jumped between being read and the timer being set.
			timer.Reset(0)
		}
		select {
		case <-changed:
		case <-verdicts:
		case <-expired:
		case <-ctx.Done():
		}
		timer.Stop()
		if ctx.Err() != nil {
			return nil
		}
	}
}

// step publishes a round if one is due. It reports whether one is waiting for scans or preflights.
func (d *decider) step(ctx context.Context) (waiting bool, err error) {
	if !d.validUntil.IsZero() && !d.Clock.Now().Before(d.validUntil) {
		d.settled = ""
		d.awaiting = ""
		d.validUntil = time.Time{}
	}
	in := d.inputs(d.id)
	d.staleAt = in.staleAt
	if in.head == nil || in.id == d.settled || in.awaitsClusters {
		return false, nil
	}
	ctx = telemetry.Resume(ctx, in.head.GetTrace())
	if in.head.GetSweep() > d.published.GetSweep() && d.deadline.IsZero() && in.head.GetDeadline() != nil {
		d.deadline = in.head.GetDeadline().AsTime()
	} else if d.deadline.IsZero() && !d.Mode.Once {
		// What a round went without joins another, which waits as long.
		d.deadline = d.Clock.Now().Add(d.Config.RoundTimeout.Std())
	}
	mayWait := d.deadline.IsZero() || d.Clock.Now().Before(d.deadline)
	if !d.isPastScans && d.awaitsScans(in) {
		if mayWait {
			return true, nil
		}
		// History and preflights have yet to start, so they get a wait of their own.
		d.isPastScans, d.deadline, mayWait = true, d.Clock.Now().Add(d.Config.RoundTimeout.Std()), true
	}
	if mayWait && in.id == d.awaiting {
		if further, err := d.tower.Advance(ctx); !further || err != nil {
			return true, err
		}
	}
	var result judgement
	if in.head.GetInventoryBlob() != "" {
		result, err = d.judge(ctx, in)
		if err != nil {
			return false, err
		}
	}
	isComplete := !result.Incomplete || in.head.GetError() != ""
	d.awaiting = in.id
	if mayWait && !isComplete {
		return true, nil
	}
	if d.Mode.Once {
		d.tower.AwaitKept(ctx)
	}
	if err := d.conclude(ctx, in, result); err != nil {
		return false, err
	}
	d.tower.EndRound()
	d.deadline = time.Time{}
	d.late = in.pending
	d.isPastScans = false
	if isComplete {
		d.settled = in.id
		d.awaiting = ""
		return false, nil
	}
	d.deadline = d.Clock.Now().Add(d.Config.RoundTimeout.Std())
	return true, nil
}

// conclude publishes a round, unless it says what the last one did.
func (d *decider) conclude(ctx context.Context, in inputs, result judgement) (err error) {
	outcome := lists.Map(result.Decisions, func(d *pawlv1.Decision) string {
		return fmt.Sprint(d.GetState(), d.GetTarget(), d.GetNotBefore().GetSeconds())
	})
	round := &pawlv1.Round{
		Id: text.HashID(append(outcome, in.id, fmt.Sprint(result.ValidUntil.UnixNano()))...), Repository: in.head.GetRepository(), Revision: in.head.GetRevision(),
		Error: cmp.Or(in.head.GetError(), result.refusal), ControlsRevision: in.controls.GetRevision(),
		Sweep: in.head.GetSweep(), Forced: in.head.GetForced(), LateSources: int32(len(in.pending)),
		JudgedAt: timestamppb.New(cmp.Or(d.Mode.At, d.Clock.Now())),
		Claims:   in.head.GetClaims(), Claim: result.claim, Refused: in.head.GetError() == "" && result.refusal != "",
	}
	if !result.ValidUntil.IsZero() {
		round.ValidUntil = timestamppb.New(result.ValidUntil)
	}
	if round.GetId() == d.published.GetId() {
		return nil
	}
	ctx, span := d.Telemetry.Start(ctx, "round", telemetry.Repository.String(round.GetRepository().GetName()), attribute.String("revision", round.GetRevision()))
	defer func() { span.Finish(err) }()
	if in.head.GetInventoryBlob() != "" {
		if err := d.store(ctx, round, in, result); err != nil {
			return err
		}
	}
	if !d.Mode.DryRun && !d.Mode.Adopt && round.GetError() == "" {
		if err := d.announce(ctx, round, result); err != nil {
			return err
		}
	}
	if err := d.publish(ctx, round); err != nil {
		return err
	}
	d.published = round
	return d.dropSpent(ctx, result.Spent)
}

func (d *decider) awaitsScans(in inputs) bool {
	askedFor := in.head.GetForced() > d.published.GetForced()
	for id := range in.pending {
		if askedFor || !d.late[id] && in.sources[id].GetError() == "" {
			return true
		}
	}
	return false
}

// judgement is a result, and why none of it may be written, if that is so.
type judgement struct {
	decide.Result
	refusal string
	// claim is the one that git should get, or nil if it needs none.
	claim *pawlv1.Claim
}

func (j *judgement) hasWrites() bool { return j.Change != nil || len(j.Proposals) > 0 }

func (j *judgement) withholdWrites() {
	j.Change = nil
	j.Proposals = nil
}

func (d *decider) judge(ctx context.Context, in inputs) (judgement, error) {
	started := d.Clock.Now()
	repository := telemetry.Repository.String(in.head.GetRepository().GetName())
	ctx, span := d.Telemetry.Start(ctx, "judge", repository)
	defer span.End()
	inputs, err := d.load(ctx, in)
	if err != nil {
		return judgement{}, err
	}
	d.tower.Begin(in.head)
	inputs.Preflights = d.tower
	inputs.Adopt = d.Mode.Adopt
	inputs.Last = d.memory
	result := judgement{Result: decide.Judge(inputs)}
	history := inputs.History
	d.Telemetry.Time(ctx, telemetry.JudgeTime, d.Clock.Since(started), repository)
	d.memory = result.Memory
	if d.Mode.At.IsZero() {
		d.validUntil = result.ValidUntil
	}
	result.refusal = refusalForUncommitted(inputs.Inventory, result.Result)
	if history.GetShallow() && !d.Mode.DryRun {
		result.refusal = decide.Shallow.GetMessage()
	}
	needsHistory, err := d.guardBranch(ctx, in, inputs, &result)
	err = errors.Join(err, d.tower.Keep(ctx, result.Pinned))
	return result, errors.Join(err, d.dispatch(ctx, d.tower, in.head, result.Needs, needsHistory))
}

// store puts a round's large parts on the bus.
func (d *decider) store(ctx context.Context, round *pawlv1.Round, in inputs, result judgement) (err error) {
	stored := &pawlv1.RoundDecisions{Decisions: result.Decisions, Problems: result.Problems, Layout: result.Layout, Scans: map[string]string{}}
	for id, head := range in.sources {
		stored.Scans[id] = head.GetCatalogsBlob()
	}
	round.JudgementBlob, err = d.Bus.PutBlob(ctx, stored)
	if err != nil || d.Mode.DryRun || round.GetError() != "" {
		return err
	}
	if len(result.Proposals) > 0 {
		inventory, err := bus.GetBlob[*pawlv1.Inventory](ctx, d.Bus, in.head.GetInventoryBlob())
		if err == nil {
			round.ProposalsBlob, err = d.Bus.PutBlob(ctx, &pawlv1.Proposals{Proposals: result.Proposals, ListingBlob: in.listing, Files: inventory.GetFiles()})
		}
		if err != nil {
			return err
		}
	}
	if result.Change == nil {
		return nil
	}
	round.VoidAfter = timestamppb.New(schedule.Earlier(d.Clock.Now().Add(changeLifetime), result.DueUntil))
	round.ChangeBlob, err = d.Bus.PutBlob(ctx, result.Change)
	return err
}

func (d *decider) publish(ctx context.Context, round *pawlv1.Round) error {
	_, err := bus.Rounds.Update(ctx, d.Bus, d.id, func(stored *pawlv1.Round) {
		// A decider that was paused must not undo its successor's work, nor renew an old change.
		if stored.GetSweep() <= round.GetSweep() && stored.GetControlsRevision() <= round.GetControlsRevision() && stored.GetId() != round.GetId() {
			proto.Reset(stored)
			proto.Merge(stored, round)
		}
	})
	if err != nil {
		return err
	}
	// After a change it is git-committer that asks, as the pull requests must build on its commits.
	if round.GetProposalsBlob() != "" && round.GetChangeBlob() == "" {
		if err := d.Bus.Enqueue(ctx, bus.ReconcilePullRequests, d.id); err != nil {
			return err
		}
	}
	// With nothing to write, a push or a patch whose fate is unknown may still need announcing.
	cursor := bus.PendingPushes.In(d.view, d.id)
	hasWrites := round.GetChangeBlob() != "" || round.GetClaim() != nil
	if !hasWrites && len(bus.Patches.In(d.view, d.id).GetRounds()) == 0 && (cursor == nil || cursor.GetCommit() == round.GetRevision()) {
		return nil
	}
	return d.Bus.Enqueue(ctx, bus.WriteChange, d.id)
}
