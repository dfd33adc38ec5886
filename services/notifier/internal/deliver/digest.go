package deliver

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/affected"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
	"github.com/pawl-dev/pawl/services/notifier/internal/route"
)

// sendDigests goes on from the last that any replica sent. One makes up for all that were missed.
func (d *Destination) sendDigests(ctx context.Context) error {
	for {
		var last time.Time
		err := d.record(ctx, func(delivery *pawlv1.Delivery) {
			delivery.DigestedAt = cmp.Or(delivery.GetDigestedAt(), timestamppb.New(d.env.Clock.Now()))
			last = delivery.GetDigestedAt().AsTime()
		})
		due := d.settings.Digest.Value.After(last)
		if err != nil || due.IsZero() {
			return err
		}
		if err := httpclient.Wait(ctx, d.env.Clock, d.env.Clock.Until(due)); err != nil {
			return err
		}
		if err := d.sendDigest(ctx, due); err != nil {
			return err
		}
	}
}

func (d *Destination) sendDigest(ctx context.Context, due time.Time) error {
	d.turn.Lock()
	defer d.turn.Unlock()
	// A replica that was paused may have lost its lease without knowing.
	delivery, err := d.delivery(ctx)
	if err != nil || !delivery.GetDigestedAt().AsTime().Before(due) {
		return err
	}
	now := d.env.Clock.Now()
	digest := &pawlv1.Digest{Time: timestamppb.New(due)}
	for _, id := range bus.Rounds.IDs(d.view) {
		backlog, err := d.backlog(ctx, id)
		if err != nil {
			return err
		}
		if len(backlog.GetBlocked())+len(backlog.GetWaiting()) > 0 || backlog.GetError() != "" {
			digest.Backlogs = append(digest.Backlogs, backlog)
		}
	}
	if len(digest.GetBacklogs()) > 0 {
		if err := d.outlet.Digest(ctx, digest, d.courier("the digest of "+due.UTC().Format(time.RFC3339))); err != nil {
			return err
		}
	}
	return d.record(ctx, func(delivery *pawlv1.Delivery) { delivery.DigestedAt = timestamppb.New(now) })
}

// backlog is the part of a repository's latest round that is for the destination.
func (d *Destination) backlog(ctx context.Context, id string) (*pawlv1.Backlog, error) {
	fleet, err := affected.Load(ctx, d.env.Bus, id)
	if err != nil {
		return nil, err
	}
	round := bus.Rounds.In(d.view, id)
	backlog := &pawlv1.Backlog{Repository: round.GetRepository()}
	if route.Narrow(d.settings.Match, &pawlv1.Event{Repository: round.GetRepository()}) != nil {
		backlog.Error = round.GetError()
	}
	inState := func(state pawlv1.State) []*pawlv1.BlockedUpdate {
		var stalled affected.Stalled
		for _, pin := range fleet.Decisions {
			if pin.GetState() == state {
				stalled.Add(pin, &pawlv1.BlockedUpdate{
					Name: pin.GetName(), From: []string{pin.GetCurrent()}, To: cmp.Or(pin.GetTarget(), pin.GetWithheld()), Reason: text.Cut(pin.GetReason(), 800),
				})
			}
		}
		event := &pawlv1.Event{Repository: round.GetRepository(), Blocked: stalled.List()}
		fleet.Label(event)
		return route.Narrow(d.settings.Match, event).GetBlocked()
	}
	backlog.Blocked = inState(pawlv1.State_STATE_BLOCKED)
	backlog.Waiting = inState(pawlv1.State_STATE_WAITING)
	return backlog, nil
}
