package controller

import (
	"context"
	"maps"
	"path/filepath"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/affected"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/cache"
)

// maxAnnounced, in bytes, keeps an event within a message. The rest follow in the next round.
const maxAnnounced = 512 << 10

// refusedSuffix marks a failure whose automatic rollback was refused. That needs a person, so it is news even if
// the failure itself was told while Flux was still trying.
const refusedSuffix = " (rollback refused)"

// news is a kind of thing that people are told of once for each pin and version.
type news struct {
	kind pawlv1.EventKind
	// about returns no update for a decision that is no such news.
	about func(*pawlv1.Decision) *pawlv1.BlockedUpdate
	// suffix follows the version in the record of what has been told.
	suffix string
}

var blocked = news{kind: pawlv1.EventKind_EVENT_KIND_BLOCKED, about: func(d *pawlv1.Decision) *pawlv1.BlockedUpdate {
	if d.GetState() != pawlv1.State_STATE_BLOCKED || d.GetWithheld() == "" {
		return nil
	}
	return &pawlv1.BlockedUpdate{Name: d.GetName(), From: []string{d.GetCurrent()}, To: d.GetWithheld(), Reason: text.Cut(d.GetReason(), 800)}
}}

var failed = news{kind: pawlv1.EventKind_EVENT_KIND_UPGRADE_FAILED, about: func(d *pawlv1.Decision) *pawlv1.BlockedUpdate {
	if d.GetFailure() == "" {
		return nil
	}
	return &pawlv1.BlockedUpdate{Name: d.GetName(), To: text.WithDigest(d.GetCurrent(), d.GetCurrentDigest()), Reason: text.Cut(d.GetFailure(), 800)}
}}

var refused = news{kind: failed.kind, suffix: refusedSuffix, about: func(d *pawlv1.Decision) *pawlv1.BlockedUpdate {
	if !d.GetRollbackRefused() {
		return nil
	}
	return failed.about(d)
}}

// announce publishes before it records, and an event's id makes a repeat harmless.
func (d *decider) announce(ctx context.Context, round *pawlv1.Round, result judgement) error {
	before, err := d.announced(ctx)
	if err != nil {
		return err
	}
	now := &pawlv1.AnnouncedUpdates{}
	now.Failed, err = d.tell(ctx, round, result, refused, before.GetFailed())
	if err != nil {
		return err
	}
	now.Failed, err = d.tell(ctx, round, result, failed, now.GetFailed())
	if err != nil {
		return err
	}
	now.Blocked, err = d.tell(ctx, round, result, blocked, before.GetBlocked())
	if err != nil {
		return err
	}
	if maps.Equal(before.GetBlocked(), now.GetBlocked()) && maps.Equal(before.GetFailed(), now.GetFailed()) {
		return nil
	}
	return d.recordAnnounced(ctx, now)
}

// tell takes and returns the version that has been told of for each pin.
func (d *decider) tell(ctx context.Context, round *pawlv1.Round, result judgement, n news, before map[string]string) (map[string]string, error) {
	told := map[string]string{}
	ids := []string{d.id, n.kind.String()}
	var updates affected.Stalled
	for _, decision := range result.Decisions {
		id := decision.GetId()
		own := n.about(decision)
		if before[id] != "" {
			told[id] = before[id]
		}
		topic := own.GetTo() + n.suffix
		isTold := told[id] == topic || told[id] == topic+refusedSuffix
		if own != nil && !isTold && updates.Size() < maxAnnounced {
			told[id] = topic
			ids = append(ids, id, topic)
			updates.Add(decision, own)
		}
	}
	if updates.Size() == 0 {
		return told, nil
	}
	event := &pawlv1.Event{
		Id: text.HashID(ids...), Kind: n.kind, Time: timestamppb.New(d.Clock.Now()), Repository: round.GetRepository(), RoundId: round.GetId(), Blocked: updates.List(),
	}
	affected.New(nil, result.Layout.GetClusters()).Label(event)
	return told, d.Bus.Publish(ctx, event)
}

// A single command's bus is in memory, so it keeps the record on disk.
func (d *decider) announcedOnDisk() cache.Dir {
	return cache.Dir(filepath.Join(d.Dir, "announced-v1"))
}

func (d *decider) announced(ctx context.Context) (*pawlv1.AnnouncedUpdates, error) {
	if !d.Mode.Once {
		return bus.Announced.Get(ctx, d.Bus, d.id)
	}
	record := &pawlv1.AnnouncedUpdates{}
	_ = proto.Unmarshal(d.announcedOnDisk().Get(d.id), record) // a damaged one costs a repeat
	return record, nil
}

func (d *decider) recordAnnounced(ctx context.Context, record *pawlv1.AnnouncedUpdates) error {
	if !d.Mode.Once {
		_, err := bus.Announced.Update(ctx, d.Bus, d.id, func(stored *pawlv1.AnnouncedUpdates) {
			stored.Blocked = record.GetBlocked()
			stored.Failed = record.GetFailed()
		})
		return err
	}
	content, err := proto.Marshal(record)
	if err == nil {
		err = d.announcedOnDisk().Put(d.id, content)
	}
	if err != nil {
		d.Log.WarnContext(ctx, "cannot record which blocked updates were announced", "error", err)
	}
	return nil
}
