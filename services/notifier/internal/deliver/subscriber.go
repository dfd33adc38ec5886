package deliver

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
)

const (
	// groupBurst is how many messages about one group of events are sent without delay.
	groupBurst = 3
	// groupInterval is the time between a group's later messages, for as long as its events keep coming.
	groupInterval = 30 * time.Second
	// readAhead is how many later events are searched for events that can share a message.
	readAhead = 500
	// maxSentIDs is how many event ids a delivery record keeps. It is large enough that an event that was sent
	// early, in another event's message, is still listed when the subscription reaches it.
	maxSentIDs = 2*readAhead + 1
)

// groupKey is what the events that share a message have in common.
type groupKey struct {
	repositoryID string
	kind         pawlv1.EventKind
}

func groupKeyOf(event *pawlv1.Event) groupKey {
	return groupKey{repositoryID: event.GetRepository().GetId(), kind: event.GetKind()}
}

// coversRound reports whether an event describes a whole round, and so needs no grouping. Other events, such as
// pull requests and direct updates, may come by the hundred.
func coversRound(event *pawlv1.Event) bool {
	if event.GetKind() == pawlv1.EventKind_EVENT_KIND_COMMITTED {
		return event.GetRoundId() != ""
	}
	return event.GetKind() == pawlv1.EventKind_EVENT_KIND_WRITE_FAILED
}

// subscriber is the bus.Subscriber that sends events to one destination.
type subscriber struct {
	destination *Destination
	limiters    map[groupKey]*rate.Limiter
}

func newSubscriber(destination *Destination) *subscriber {
	return &subscriber{destination: destination, limiters: map[groupKey]*rate.Limiter{}}
}

// Handle sends an event and then records it as sent, so a crash in between repeats a message rather than loses it.
func (s *subscriber) Handle(ctx context.Context, next bus.DeliveredEvent) error {
	d := s.destination
	delivery, err := d.loadDelivery(ctx)
	if err != nil {
		return err
	}
	if slices.Contains(delivery.GetSentEventIds(), next.GetId()) {
		return nil
	}
	event := filterEvent(d.settings, next.Event)
	if event == nil {
		return d.updateDelivery(ctx, func(delivery *pawlv1.Delivery) { markSent(delivery, next.Event) })
	}
	later, err := s.collectGroup(ctx, next, delivery.GetSentEventIds())
	if err != nil {
		return err
	}
	events := append([]*pawlv1.Event{event}, later...)

	d.sending.Lock()
	defer d.sending.Unlock()
	if err := d.channel.SendEvents(ctx, events, d.newSender(describeEvent(event))); err != nil {
		return err
	}
	return d.updateDelivery(ctx, func(delivery *pawlv1.Delivery) { markSent(delivery, events...) })
}

// collectGroup waits until the group of first may have another message, and returns the later events that are to
// share the message. A redelivered event is sent alone: if it came back because of a panic, it must not be skipped
// for a panic that another event causes.
func (s *subscriber) collectGroup(
	ctx context.Context, first bus.DeliveredEvent, sentIDs []string,
) ([]*pawlv1.Event, error) {
	d := s.destination
	if coversRound(first.Event) || first.IsRepeat || !groupsEvents(d.kind) {
		return nil, nil
	}
	key := groupKeyOf(first.Event)
	if err := s.waitForGroup(ctx, key); err != nil {
		return nil, err
	}
	later, err := d.env.Bus.EventsAfter(ctx, first, readAhead, func(event *pawlv1.Event) bool {
		return !coversRound(event) && groupKeyOf(event) == key && !slices.Contains(sentIDs, event.GetId())
	})
	if err != nil {
		return nil, err
	}
	var group []*pawlv1.Event
	for _, event := range later {
		if filtered := filterEvent(d.settings, event); filtered != nil {
			group = append(group, filtered)
		}
	}
	return group, nil
}

// waitForGroup waits until a group's rate limit allows a message, or until the destination is flushed.
func (s *subscriber) waitForGroup(ctx context.Context, key groupKey) error {
	if s.limiters[key] == nil {
		s.limiters[key] = rate.NewLimiter(rate.Every(groupInterval), groupBurst)
	}
	clock := s.destination.env.Clock
	now := clock.Now()
	wait := s.limiters[key].ReserveN(now, 1).DelayFrom(now)
	if wait <= 0 {
		return nil
	}
	select {
	case <-clock.After(wait):
		return nil
	case <-s.destination.flushing:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Skip records that the bus has given up on an event. The event is nil if it cannot be decoded.
func (s *subscriber) Skip(ctx context.Context, event *pawlv1.Event, cause error) error {
	d := s.destination
	d.env.Log.Error("skipping an event", "destination", d.Name(), "error", cause)
	return d.updateDelivery(ctx, func(delivery *pawlv1.Delivery) {
		markSkipped(delivery, describeEvent(event), cause)
		if event != nil {
			markSent(delivery, event)
		}
	})
}

// markSent lists events in a delivery record as dealt with, so that they are not sent again.
func markSent(delivery *pawlv1.Delivery, events ...*pawlv1.Event) {
	ids := append(delivery.GetSentEventIds(), lists.Map(events, (*pawlv1.Event).GetId)...)
	delivery.SentEventIds = ids[max(len(ids)-maxSentIDs, 0):]
}

// describeEvent says enough about an event for a user to find it in the history.
func describeEvent(event *pawlv1.Event) string {
	if event == nil {
		return "a damaged event"
	}
	at := event.GetTime().AsTime().Format(time.RFC3339)
	return fmt.Sprintf("the %s event of %s", config.KindOf(event.GetKind()), at)
}
