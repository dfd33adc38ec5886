package rounds

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/ident"
	"github.com/pawl-dev/pawl/services/internal/source"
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
	// awaitingDigests is the id of a round that was judged, and held back for its wants.
	awaitingDigests string
	// deadline is that of the oldest sweep not yet judged, so that frequent sweeps
	// cannot put a round off for ever.
	deadline time.Time
	// late holds the sources that missed the last round. Nobody waits for them twice.
	late map[string]bool
	// memory spares the pins whose grounds have not changed.
	memory judge.Memory
}

func newDecider(e *engine, id string) *decider { return &decider{engine: e, id: id} }

func (d *decider) run(ctx context.Context) error {
	for {
		changed := d.view.Changed()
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
		case <-expired:
		case <-ctx.Done():
		}
		if timer.Stop(); ctx.Err() != nil {
			return nil
		}
	}
}

// inputs is the state that a round would be judged on now.
type inputs struct {
	head    *pawlv1.InventoryHead
	sources map[string]*pawlv1.SourceHead
	// pending holds the sources whose scan for this sweep has not ended.
	pending map[string]bool
	roundID string
}

func (e *engine) inputs(id string) inputs {
	in := inputs{head: bus.Inventories.In(e.view, id), sources: map[string]*pawlv1.SourceHead{}, pending: map[string]bool{}}
	parts := []string{e.Bus.StoreID, id, fmt.Sprint(in.head.GetSweep(), e.Config.DryRun), string(e.Config.Policy)}
	for _, need := range in.head.GetNeeds() {
		sourceID := need.GetSource().GetId()
		head := bus.Sources.In(e.view, sourceID)
		if in.sources[sourceID] = head; in.head.GetError() == "" && !source.Answers(head, need) {
			in.pending[sourceID] = true
		}
		parts = append(parts, head.GetCatalogsBlob(), head.GetError(), fmt.Sprint(in.pending[sourceID]))
	}
	in.roundID = ident.Of(parts...)
	return in
}

// step publishes a round if one is due. It reports whether one is waiting for scans.
func (d *decider) step(ctx context.Context) (waiting bool, err error) {
	in := d.inputs(d.id)
	if in.head == nil || in.roundID == d.published.GetId() {
		return false, nil
	}
	if d.deadline.IsZero() && in.head.GetDeadline() != nil {
		d.deadline = in.head.GetDeadline().AsTime()
	}
	mayWait := d.deadline.IsZero() || d.Clock.Now().Before(d.deadline)
	if mayWait && (d.awaitsScans(in) || in.roundID == d.awaitingDigests) {
		return true, nil
	}
	round := &pawlv1.Round{
		Id: in.roundID, Repository: in.head.GetRepository(), Revision: in.head.GetRevision(), Error: in.head.GetError(),
		Sweep: in.head.GetSweep(), Forced: in.head.GetForced(), LateSources: int32(len(in.pending)),
		JudgedAt: timestamppb.New(cmp.Or(d.Config.At, d.Clock.Now())),
	}
	if in.head.GetInventoryBlob() != "" {
		result, err := d.judge(ctx, in)
		if err != nil {
			return false, err
		}
		if mayWait && result.Incomplete && round.GetError() == "" {
			d.awaitingDigests = in.roundID
			return true, nil
		}
		if err := d.store(ctx, round, in, result); err != nil {
			return false, err
		}
	}
	if err := d.publish(ctx, round); err != nil {
		return false, err
	}
	d.published, d.deadline, d.late = round, time.Time{}, in.pending
	return false, nil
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
	inventory, err := bus.GetBlob[*pawlv1.Inventory](ctx, d.Bus, in.head.GetInventoryBlob())
	if err != nil {
		return judge.Result{}, err
	}
	scans := map[string]judge.Scan{}
	for id, head := range in.sources {
		catalogs, err := bus.GetBlob[*pawlv1.Catalogs](ctx, d.Bus, head.GetCatalogsBlob())
		if err != nil {
			return judge.Result{}, err
		}
		scans[id] = judge.Scan{Catalogs: catalogs, Error: head.GetError()}
	}
	result := judge.Judge(judge.Inputs{Inventory: inventory, Scans: scans, Defaults: d.defaults, Adopt: d.Config.Adopt, Last: d.memory, Now: cmp.Or(d.Config.At, d.Clock.Now())})
	d.memory = result.Memory
	_, err = bus.Wants.Update(ctx, d.Bus, d.id, func(wants *pawlv1.Wants) { wants.Digests = result.Wants.GetDigests() })
	return result, err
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
