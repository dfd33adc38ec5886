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
	"github.com/pawl-dev/pawl/services/notifier/internal/route"
)

const (
	// A topic's first few messages go at once. While it keeps coming, it then gets one at this interval.
	burst          = 3
	gatherInterval = 30 * time.Second
	// readAhead is how far to look for events that can share a message.
	readAhead = 500
	// rememberedEvents is enough that none which was sent early is forgotten before its turn.
	rememberedEvents = 2*readAhead + 1
)

// topic is what the events that share a message have in common.
type topic struct {
	repositoryID string
	kind         pawlv1.EventKind
}

// topicOf returns false for an event that already speaks for a whole round. The others,
// such as pull requests and direct updates, may come by the hundred.
func topicOf(event *pawlv1.Event) (topic, bool) {
	isRound := event.GetKind() == pawlv1.EventKind_EVENT_KIND_WRITE_FAILED ||
		event.GetKind() == pawlv1.EventKind_EVENT_KIND_COMMITTED && event.GetRoundId() != ""
	return topic{event.GetRepository().GetId(), event.GetKind()}, !isRound
}

// announcer is a destination's bus.Subscriber.
type announcer struct {
	*Destination
	allowances map[topic]*rate.Limiter
}

func newAnnouncer(d *Destination) *announcer { return &announcer{d, map[topic]*rate.Limiter{}} }

// Handle sends first and records after, so a crash in between repeats a message rather than loses it.
func (a *announcer) Handle(ctx context.Context, next bus.Numbered) error {
	delivery, err := a.delivery(ctx)
	if err != nil || slices.Contains(delivery.GetSentEventIds(), next.GetId()) {
		return err
	}
	event := route.Event(a.settings, next.Event)
	if event == nil {
		return a.record(ctx, func(d *pawlv1.Delivery) { remember(d, next.Event) })
	}
	others, err := a.gather(ctx, next, delivery.GetSentEventIds())
	if err != nil {
		return err
	}
	events := append([]*pawlv1.Event{event}, others...)
	a.turn.Lock()
	defer a.turn.Unlock()
	if err := a.outlet.Announce(ctx, events, a.courier(describe(event))); err != nil {
		return err
	}
	return a.record(ctx, func(d *pawlv1.Delivery) { remember(d, events...) })
}

// gather returns the later events that are to share the message, so that people are not flooded. A repeat
// goes alone: if it is here because of a panic, it must not be passed over for the fault of another.
func (a *announcer) gather(ctx context.Context, first bus.Numbered, sent []string) ([]*pawlv1.Event, error) {
	shared, isShared := topicOf(first.Event)
	if !isShared || first.IsRepeat || a.kind == pawlv1.DestinationKind_DESTINATION_KIND_WEBHOOK {
		return nil, nil
	}
	if a.allowances[shared] == nil {
		a.allowances[shared] = rate.NewLimiter(rate.Every(gatherInterval), burst)
	}
	now := a.env.Clock.Now()
	if wait := a.allowances[shared].ReserveN(now, 1).DelayFrom(now); wait > 0 {
		select {
		case <-a.env.Clock.After(wait):
		case <-a.ending:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	later, err := a.env.Bus.Behind(ctx, first, readAhead, func(event *pawlv1.Event) bool {
		own, isShared := topicOf(event)
		return isShared && own == shared && !slices.Contains(sent, event.GetId())
	})
	routed := lists.Map(later, func(event *pawlv1.Event) *pawlv1.Event { return route.Event(a.settings, event) })
	return slices.DeleteFunc(routed, func(event *pawlv1.Event) bool { return event == nil }), err
}

// PassOver implements bus.Subscriber.
func (a *announcer) PassOver(ctx context.Context, event *pawlv1.Event, why error) error {
	a.env.Log.Error("passing over an event", "destination", a.Name(), "error", why)
	return a.record(ctx, func(d *pawlv1.Delivery) {
		passOver(d, describe(event), why)
		if event != nil {
			remember(d, event)
		}
	})
}

func remember(delivery *pawlv1.Delivery, events ...*pawlv1.Event) {
	ids := append(delivery.GetSentEventIds(), lists.Map(events, (*pawlv1.Event).GetId)...)
	delivery.SentEventIds = ids[max(len(ids)-rememberedEvents, 0):]
}

// describe says enough of an event to find it in history.
func describe(event *pawlv1.Event) string {
	if event == nil {
		return "a damaged event"
	}
	return fmt.Sprintf("the %s event of %s", config.KindOf(event.GetKind()), event.GetTime().AsTime().Format(time.RFC3339))
}
