package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/pawl-dev/pawl/internal/logging"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
)

// newSubscriptionLookback is how far in the past a new subscription starts. A notifier that first starts after the
// other services catches up, and yet a destination that was just added does not get all past events.
const newSubscriptionLookback = time.Hour

// Subscription is a durable position in the stream of events, shared by all replicas.
type Subscription struct {
	bus      *Bus
	consumer jetstream.Consumer
}

// DeliveredEvent is an event as a subscription delivers it.
type DeliveredEvent struct {
	*pawlv1.Event
	// IsRepeat is true if the subscription has delivered the event before.
	IsRepeat bool

	// sequence is the event's sequence number in the stream.
	sequence uint64
}

// Subscriber handles a subscription's events. After an error from either method, the event is delivered again.
type Subscriber interface {
	// Handle processes an event. It may take as long as it needs.
	Handle(ctx context.Context, event DeliveredEvent) error
	// Skip records that an event is skipped because Handle keeps panicking on it, or because it cannot be decoded.
	// In the second case, event is nil.
	Skip(ctx context.Context, event *pawlv1.Event, cause error) error
}

// Subscribe returns the subscription of that name, and creates it if it does not exist.
func (b *Bus) Subscribe(ctx context.Context, name string) (*Subscription, error) {
	consumer, err := openWithRetries(ctx, b, func() (jetstream.Consumer, error) {
		return b.openEventConsumer(ctx, name)
	})
	if err != nil {
		return nil, fmt.Errorf("subscribing %s to events: %w", name, err)
	}
	return &Subscription{bus: b, consumer: consumer}, nil
}

func (b *Bus) openEventConsumer(ctx context.Context, name string) (jetstream.Consumer, error) {
	consumer, err := b.events.Consumer(ctx, name)
	if !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return consumer, err
	}
	start := time.Now().Add(-newSubscriptionLookback)
	return b.events.CreateConsumer(ctx, jetstream.ConsumerConfig{
		Durable:       name,
		DeliverPolicy: jetstream.DeliverByStartTimePolicy,
		OptStartTime:  &start,
		AckPolicy:     jetstream.AckExplicitPolicy,
		AckWait:       b.options.LeaseTTL,
		MaxAckPending: 1,
	})
}

// Unsubscribe deletes the subscription of that name, if there is one.
func (b *Bus) Unsubscribe(ctx context.Context, name string) error {
	err := b.events.DeleteConsumer(ctx, name)
	if err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return fmt.Errorf("unsubscribing %s from events: %w", name, err)
	}
	return nil
}

// EventsAfter reads up to limit events that follow a delivered event, and returns the events that keep accepts.
// It does not advance any subscription.
func (b *Bus) EventsAfter(
	ctx context.Context, event DeliveredEvent, limit uint64, keep func(*pawlv1.Event) bool,
) ([]*pawlv1.Event, error) {
	var events []*pawlv1.Event
	for offset := range limit {
		stored, err := withRequestTimeout(ctx, b, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
			return b.events.GetMsg(ctx, event.sequence+1+offset)
		})
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			break
		}
		if err != nil {
			return nil, fmt.Errorf("reading ahead in the events: %w", err)
		}
		// An event that cannot be decoded is left out here. Subscription.Serve reports it when it gets that far.
		later, err := decode[*pawlv1.Event](stored.Data)
		if err == nil && keep(later) {
			events = append(events, later)
		}
	}
	return events, nil
}

// Serve delivers the events to subscriber, in order and at least once, until ctx ends.
func (s *Subscription) Serve(ctx context.Context, subscriber Subscriber) error {
	return s.bus.consume(ctx, s.consumer, func(message jetstream.Msg) { s.process(ctx, message, subscriber) })
}

// process delivers one message, and tells NATS the result.
func (s *Subscription) process(ctx context.Context, message jetstream.Msg, subscriber Subscriber) {
	stopKeepAlive := s.bus.keepAlive(ctx, message)
	defer stopKeepAlive()
	parent := message.Headers().Get(telemetry.Header)
	destination := telemetry.Destination.String(s.name())
	ctx, span := s.bus.options.Telemetry.StartConsumerSpan(ctx, "notify", parent, destination)
	err := s.deliver(ctx, message, subscriber)
	span.Finish(err)

	// The errors of acknowledgements are ignored, because NATS delivers an event again if it gets no acknowledgement.
	if err == nil {
		_ = message.DoubleAck(ctx)
		return
	}
	if ctx.Err() == nil {
		s.bus.options.Log.WarnContext(ctx, "an event will be delivered again", "subscription", s.name(), "error", err)
	}
	_ = message.NakWithDelay(s.bus.retryDelay())
}

// deliver passes a message's event to subscriber. It skips an event that cannot be decoded, and a redelivered event
// that makes the subscriber panic.
func (s *Subscription) deliver(ctx context.Context, message jetstream.Msg, subscriber Subscriber) error {
	event, metadata, err := decodeEventMessage(message)
	if err != nil {
		return subscriber.Skip(ctx, nil, err)
	}
	delivered := DeliveredEvent{Event: event, IsRepeat: metadata.NumDelivered > 1, sequence: metadata.Sequence.Stream}
	hasPanicked := true
	err = logging.CatchPanic(ctx, s.bus.options.Log, func(ctx context.Context) error {
		err := subscriber.Handle(ctx, delivered)
		hasPanicked = false
		return err
	})
	if hasPanicked && delivered.IsRepeat {
		return subscriber.Skip(ctx, event, err)
	}
	return err
}

// Pending counts the events that have not been handled yet.
func (s *Subscription) Pending(ctx context.Context) (uint64, error) {
	stream, err := s.bus.js.Stream(ctx, EventStream)
	if err != nil {
		return 0, err
	}
	consumer, err := stream.Consumer(ctx, s.name())
	if err != nil {
		return 0, err
	}
	// The consumer's own NumPending includes a new event only a moment after it is published, so count from the stream.
	state := stream.CachedInfo().State
	info := consumer.CachedInfo()
	lastDelivered := min(info.Delivered.Stream, state.LastSeq)
	undelivered := min(state.LastSeq-lastDelivered, state.Msgs)
	return undelivered + uint64(info.NumAckPending), nil
}

func (s *Subscription) name() string { return s.consumer.CachedInfo().Name }
