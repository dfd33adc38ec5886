package rounds

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/ident"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/flights"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/judge"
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
	tower    *flights.Tower
	// deadline is that of the oldest sweep not yet judged, so that frequent sweeps
	// cannot put a round off for ever.
	deadline time.Time
	// late holds the sources that missed the last round. Nobody waits for them twice.
	late map[string]bool
	// memory spares the pins whose grounds have not changed.
	memory judge.Memory
}

func newDecider(e *engine, id string) *decider {
	return &decider{engine: e, id: id, tower: e.field.NewTower(id)}
}

func (d *decider) run(ctx context.Context) error {
	for {
		changed, verdicts := d.view.Changed(), d.field.Changed()
		waiting, err := d.step(ctx)
		if err != nil {
			return err
		}
		timer := d.Clock.NewTimer(d.Clock.Until(d.deadline))
		expired := timer.Chan()
		if !waiting || d.deadline.IsZero() {
			expired = nil
		}
		select {
		case <-changed:
		case <-verdicts:
		case <-expired:
		case <-ctx.Done():
		}
		if timer.Stop(); ctx.Err() != nil {
			return nil
		}
	}
}

// step publishes a round if one is due. It reports whether one is waiting for scans or preflights.
func (d *decider) step(ctx context.Context) (waiting bool, err error) {
	in := d.inputs(d.id)
	if in.head == nil || in.id == d.settled {
		return false, nil
	}
	if in.head.GetSweep() > d.published.GetSweep() && d.deadline.IsZero() && in.head.GetDeadline() != nil {
		d.deadline = in.head.GetDeadline().AsTime()
	} else if d.deadline.IsZero() && !d.Config.Once {
		// What a round went without joins another, which waits as long.
		d.deadline = d.Clock.Now().Add(d.Config.RoundTimeout.Std())
	}
	mayWait := d.deadline.IsZero() || d.Clock.Now().Before(d.deadline)
	if mayWait && d.awaitsScans(in) {
		return true, nil
	}
	if mayWait && in.id == d.awaiting {
		if further, err := d.tower.Advance(ctx); !further || err != nil {
			return true, err
		}
	}
	var result judge.Result
	if in.head.GetInventoryBlob() != "" {
		if result, err = d.judge(ctx, in); err != nil {
			return false, err
		}
	}
	isComplete := !result.Incomplete || in.head.GetError() != ""
	if d.awaiting = in.id; mayWait && !isComplete {
		return true, nil
	}
	if err := d.conclude(ctx, in, result); err != nil {
		return false, err
	}
	if d.deadline, d.late = (time.Time{}), in.pending; isComplete {
		d.settled, d.awaiting = in.id, ""
		return false, nil
	}
	d.deadline = d.Clock.Now().Add(d.Config.RoundTimeout.Std())
	return true, nil
}

// conclude publishes a round, unless it says what the last one did.
func (d *decider) conclude(ctx context.Context, in inputs, result judge.Result) error {
	outcome := lists.Map(result.Decisions, func(d *pawlv1.Decision) string { return fmt.Sprint(d.GetState(), d.GetTarget()) })
	round := &pawlv1.Round{
		Id: ident.Of(append(outcome, in.id)...), Repository: in.head.GetRepository(), Revision: in.head.GetRevision(), Error: in.head.GetError(),
		Sweep: in.head.GetSweep(), Forced: in.head.GetForced(), LateSources: int32(len(in.pending)),
		JudgedAt: timestamppb.New(cmp.Or(d.Config.At, d.Clock.Now())),
	}
	if round.GetId() == d.published.GetId() {
		return nil
	}
	if in.head.GetInventoryBlob() != "" {
		if err := d.store(ctx, round, in, result); err != nil {
			return err
		}
	}
	if !d.Config.DryRun && !d.Config.Adopt && round.GetError() == "" {
		if err := d.announceBlocked(ctx, round, result.Decisions); err != nil {
			return err
		}
	}
	if err := d.publish(ctx, round); err != nil {
		return err
	}
	d.published = round
	return nil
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

func (d *decider) judge(ctx context.Context, in inputs) (judge.Result, error) {
	inputs, err := d.load(ctx, in)
	if err != nil {
		return judge.Result{}, err
	}
	d.tower.Begin(in.head)
	inputs.Preflights, inputs.Adopt, inputs.Last = d.tower, d.Config.Adopt, d.memory
	result := judge.Judge(inputs)
	d.memory = result.Memory
	return result, d.tower.Dispatch(ctx, result.Wants.GetDigests())
}

// store puts a round's large parts on the bus.
func (d *decider) store(ctx context.Context, round *pawlv1.Round, in inputs, result judge.Result) (err error) {
	judgement := &pawlv1.Judgement{Decisions: result.Decisions, Problems: result.Problems, Scans: map[string]string{}}
	for id, head := range in.sources {
		judgement.Scans[id] = head.GetCatalogsBlob()
	}
	round.JudgementBlob, err = d.Bus.PutBlob(ctx, judgement)
	if err != nil || result.Change == nil || d.Config.DryRun || round.GetError() != "" {
		return err
	}
	round.VoidAfter = timestamppb.New(d.Clock.Now().Add(changeLifetime))
	round.ChangeBlob, err = d.Bus.PutBlob(ctx, result.Change)
	return err
}

func (d *decider) publish(ctx context.Context, round *pawlv1.Round) error {
	_, err := bus.Rounds.Update(ctx, d.Bus, d.id, func(stored *pawlv1.Round) {
		// A decider that was paused must not undo its successor's work, nor renew an old change.
		if stored.GetSweep() <= round.GetSweep() && stored.GetId() != round.GetId() {
			proto.Reset(stored)
			proto.Merge(stored, round)
		}
	})
	if err != nil {
		return err
	}
	// With nothing to write, a push whose fate is unknown may still need announcing.
	cursor := bus.Cursors.In(d.view, d.id)
	if round.GetChangeBlob() == "" && (cursor == nil || cursor.GetCommit() == round.GetRevision()) {
		return nil
	}
	return d.Bus.Enqueue(ctx, bus.WriteChange, d.id)
}
