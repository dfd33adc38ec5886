package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/pawl-dev/pawl/internal/logging"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
)

// newSubscriberReach lets a notifier that first starts after its siblings catch
// up, without replaying all history to a destination that was just added.
const newSubscriberReach = time.Hour

// Subscription is a lasting place in the stream of events, shared by all replicas.
type Subscription struct {
	bus      *Bus
	consumer jetstream.Consumer
}

// Subscribe returns the subscription of that name, creating it if need be.
func (b *Bus) Subscribe(ctx context.Context, name string) (*Subscription, error) {
	consumer, err := insist(ctx, b, func() (jetstream.Consumer, error) {
		consumer, err := b.events.Consumer(ctx, name)
		if !errors.Is(err, jetstream.ErrConsumerNotFound) {
			return consumer, err
		}
		start := time.Now().Add(-newSubscriberReach)
		return b.events.CreateConsumer(ctx, jetstream.ConsumerConfig{
			Durable: name, DeliverPolicy: jetstream.DeliverByStartTimePolicy, OptStartTime: &start,
			AckPolicy: jetstream.AckExplicitPolicy, AckWait: b.options.LeaseTTL, MaxAckPending: 1,
		})
	})
	if err != nil {
		return nil, fmt.Errorf("subscribing %s to events: %w", name, err)
	}
	return &Subscription{bus: b, consumer: consumer}, nil
}

// Unsubscribe deletes the subscription of that name, if there is one.
func (b *Bus) Unsubscribe(ctx context.Context, name string) error {
	if err := b.events.DeleteConsumer(ctx, name); err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return fmt.Errorf("unsubscribing %s from events: %w", name, err)
	}
	return nil
}

// Numbered is an event with its place in the stream.
type Numbered struct {
	*pawlv1.Event
	// IsRepeat is true if it has been passed to the subscription before.
	IsRepeat bool

	sequence uint64
}

// Behind returns those that keep accepts among the next limit events.
func (b *Bus) Behind(ctx context.Context, event Numbered, limit uint64, keep func(*pawlv1.Event) bool) ([]*pawlv1.Event, error) {
	var events []*pawlv1.Event
	for ahead := range limit {
		stored, err := promptly(ctx, b, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
			return b.events.GetMsg(ctx, event.sequence+1+ahead)
		})
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("reading ahead in the events: %w", err)
		}
		// Serve reports a damaged one in its turn.
		if next, err := decode[*pawlv1.Event](stored.Data); err == nil && keep(next) {
			events = append(events, next)
		}
	}
	return events, nil
}

// Subscriber takes a subscription's events. An error from either method has the event passed again.
type Subscriber interface {
	// Handle may take as long as it needs.
	Handle(ctx context.Context, event Numbered) error
	// PassOver records an event that Handle keeps panicking on, or with nil, one that cannot be decoded.
	PassOver(ctx context.Context, event *pawlv1.Event, why error) error
}

// Serve passes on events in order, at least once, until ctx ends.
func (s *Subscription) Serve(ctx context.Context, subscriber Subscriber) error {
	return s.bus.consume(ctx, s.consumer, func(message jetstream.Msg) {
		defer s.bus.keepAlive(ctx, message)()
		ctx, span := s.bus.options.Telemetry.Consume(ctx, "notify", message.Headers().Get(telemetry.Header), telemetry.Destination.String(s.consumer.CachedInfo().Name))
		err := s.pass(ctx, message, subscriber)
		// Without either acknowledgement, the event comes again later.
		span.Finish(err)
		switch {
		case err == nil:
			_ = message.DoubleAck(ctx)
		case ctx.Err() == nil:
			s.bus.options.Log.WarnContext(ctx, "an event will be passed again", "subscription", s.consumer.CachedInfo().Name, "error", err)
			fallthrough
		default:
			_ = message.NakWithDelay(s.bus.retryDelay())
		}
	})
}

func (s *Subscription) pass(ctx context.Context, message jetstream.Msg, subscriber Subscriber) error {
	event, undecodable := decode[*pawlv1.Event](message.Data())
	metadata, err := message.Metadata()
	err = cmp.Or(undecodable, err)
	if err != nil {
		return subscriber.PassOver(ctx, nil, err)
	}
	numbered := Numbered{event, metadata.NumDelivered > 1, metadata.Sequence.Stream}
	hasPanicked := true
	err = logging.CatchPanic(ctx, s.bus.options.Log, func(ctx context.Context) error {
		err := subscriber.Handle(ctx, numbered)
		hasPanicked = false
		return err
	})
	if hasPanicked && numbered.IsRepeat {
		return subscriber.PassOver(ctx, event, err)
	}
	return err
}

// Pending counts the events that have not been handled yet.
func (s *Subscription) Pending(ctx context.Context) (uint64, error) {
	stream, err := s.bus.js.Stream(ctx, eventStream)
	if err != nil {
		return 0, err
	}
	consumer, err := stream.Consumer(ctx, s.consumer.CachedInfo().Name)
	if err != nil {
		return 0, err
	}
	// The consumer's own count takes in a new event only a moment after it is published.
	state := stream.CachedInfo().State
	info := consumer.CachedInfo()
	undelivered := min(state.LastSeq-min(info.Delivered.Stream, state.LastSeq), state.Msgs)
	return undelivered + uint64(info.NumAckPending), nil
}
