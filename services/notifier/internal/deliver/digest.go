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
	"github.com/pawl-dev/pawl/services/internal/retry"
)

const maxDigestReasonLength = 800

// runDigests sends digests on their schedule, continuing from the last digest that any replica sent. If several
// were missed, one digest is sent in place of them all.
func (d *Destination) runDigests(ctx context.Context) error {
	for {
		last, err := d.lastDigestTime(ctx)
		if err != nil {
			return err
		}
		due := d.settings.Digest.Value.After(last)
		if due.IsZero() {
			return nil
		}
		if err := retry.Wait(ctx, d.env.Clock, d.env.Clock.Until(due)); err != nil {
			return err
		}
		if err := d.sendDigest(ctx, due); err != nil {
			return err
		}
	}
}

// lastDigestTime returns the time up to which digests are dealt with. For a new destination it stores the present.
func (d *Destination) lastDigestTime(ctx context.Context) (time.Time, error) {
	var last time.Time
	err := d.updateDelivery(ctx, func(delivery *pawlv1.Delivery) {
		if delivery.GetDigestedAt() == nil {
			delivery.DigestedAt = timestamppb.New(d.env.Clock.Now())
		}
		last = delivery.GetDigestedAt().AsTime()
	})
	return last, err
}

// sendDigest sends the digest that was due at a time, unless it is empty, and records it as dealt with.
func (d *Destination) sendDigest(ctx context.Context, due time.Time) error {
	d.sending.Lock()
	defer d.sending.Unlock()
	delivery, err := d.loadDelivery(ctx)
	if err != nil {
		return err
	}
	// Another replica may have sent the digest, if this replica was paused and lost its lease without knowing.
	if !delivery.GetDigestedAt().AsTime().Before(due) {
		return nil
	}
	now := d.env.Clock.Now()
	digest, err := d.buildDigest(ctx, due)
	if err != nil {
		return err
	}
	if len(digest.GetBacklogs()) > 0 {
		send := d.newSender("the digest of " + due.UTC().Format(time.RFC3339))
		if err := d.channel.SendDigest(ctx, digest, send); err != nil {
			return err
		}
	}
	return d.updateDelivery(ctx, func(delivery *pawlv1.Delivery) { delivery.DigestedAt = timestamppb.New(now) })
}

// buildDigest returns a digest with a backlog for each repository that has something to report.
func (d *Destination) buildDigest(ctx context.Context, due time.Time) (*pawlv1.Digest, error) {
	digest := &pawlv1.Digest{Time: timestamppb.New(due)}
	for _, repositoryID := range bus.Rounds.IDs(d.view) {
		backlog, err := d.buildBacklog(ctx, repositoryID)
		if err != nil {
			return nil, err
		}
		if len(backlog.GetBlocked()) > 0 || len(backlog.GetWaiting()) > 0 || backlog.GetError() != "" {
			digest.Backlogs = append(digest.Backlogs, backlog)
		}
	}
	return digest, nil
}

// buildBacklog returns the part of a repository's latest round that the destination's match selects.
func (d *Destination) buildBacklog(ctx context.Context, repositoryID string) (*pawlv1.Backlog, error) {
	fleet, err := affected.Load(ctx, d.env.Bus, repositoryID)
	if err != nil {
		return nil, err
	}
	round := bus.Rounds.FromView(d.view, repositoryID)
	repository := round.GetRepository()
	backlog := &pawlv1.Backlog{
		Repository: repository,
		Blocked:    d.updatesInState(repository, fleet, pawlv1.State_STATE_BLOCKED),
		Waiting:    d.updatesInState(repository, fleet, pawlv1.State_STATE_WAITING),
	}
	if includesRepository(d.settings.Match, repository) {
		backlog.Error = round.GetError()
	}
	return backlog, nil
}

// updatesInState returns the updates of the pins in a state, as far as the destination's match selects them.
func (d *Destination) updatesInState(
	repository *pawlv1.Repository, fleet *affected.Fleet, state pawlv1.State,
) []*pawlv1.BlockedUpdate {
	var updates affected.BlockedUpdates
	for _, decision := range fleet.Decisions {
		if decision.GetState() != state {
			continue
		}
		updates.Add(decision, &pawlv1.BlockedUpdate{
			Name:   decision.GetName(),
			From:   []string{decision.GetCurrent()},
			To:     cmp.Or(decision.GetTarget(), decision.GetWithheld()),
			Reason: text.Cut(decision.GetReason(), maxDigestReasonLength),
		})
	}
	// The updates are wrapped in an event so that they are filtered exactly as events are.
	event := &pawlv1.Event{Repository: repository, Blocked: updates.List()}
	fleet.SetClusterLabels(event)
	return filterByAudience(d.settings.Match, event).GetBlocked()
}
