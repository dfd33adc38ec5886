package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

const eventSubjectPrefix = "pawl.events."

// Publish appends an event to the stream of events. NATS drops an event whose id it has seen within the last day.
func (b *Bus) Publish(ctx context.Context, event *pawlv1.Event) error {
	data, err := encode(event)
	if err != nil {
		return err
	}
	kind := strings.ToLower(strings.TrimPrefix(event.GetKind().String(), "EVENT_KIND_"))
	subject := eventSubjectPrefix + kind + "." + cmp.Or(event.GetRepository().GetId(), "all")
	message := newTracedMessage(ctx, subject, data)
	if err := b.publishMessage(ctx, message, jetstream.WithMsgID(event.GetId())); err != nil {
		return fmt.Errorf("publishing an event: %w", err)
	}
	return nil
}

// ListEvents returns up to limit events that keep accepts, newest first. It starts below the sequence number before,
// or with the newest event if before is 0. next is the value of before for the next page, or 0 after the last page.
func (b *Bus) ListEvents(
	ctx context.Context, before uint64, limit int, keep func(*pawlv1.Event) bool,
) (events []*pawlv1.Event, next uint64, err error) {
	stream, err := b.js.Stream(ctx, EventStream)
	if err != nil {
		return nil, 0, err
	}
	state := stream.CachedInfo().State
	if before == 0 || before > state.LastSeq {
		before = state.LastSeq + 1
	}
	oldest := max(state.FirstSeq, 1)
	for sequence := before - 1; sequence >= oldest; sequence-- {
		if len(events) == limit {
			return events, sequence + 1, nil
		}
		stored, err := stream.GetMsg(ctx, sequence)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			continue
		}
		if err != nil {
			return nil, 0, err
		}
		event, err := decode[*pawlv1.Event](stored.Data)
		if err == nil && keep(event) {
			events = append(events, event)
		}
	}
	return events, 0, nil
}

// StartingPoint says where to begin following the events. Its zero value begins with the next event that is published.
type StartingPoint struct {
	// After is the position of the last event that the caller has received. It takes precedence over Since.
	After string
	// Since begins with the first event that was published at or after this time.
	Since time.Time
}

// ErrInvalidPosition means that a string is not a position that was given out with an event.
var ErrInvalidPosition = errors.New("that is not a position in the stream of events")

// FollowEvents calls handle with each event and its position, until ctx ends or handle fails.
//
// The first call has a nil event, and signals that no later event can be missed. Its position is the starting
// position, or "" when starting at a time.
func (b *Bus) FollowEvents(
	ctx context.Context, from StartingPoint, handle func(event *pawlv1.Event, position string) error,
) error {
	stream, err := b.js.Stream(ctx, EventStream)
	if err != nil {
		return err
	}
	consumerConfig, startPosition, err := b.resolveStart(from, stream.CachedInfo().State.LastSeq)
	if err != nil {
		return err
	}
	consumer, err := stream.OrderedConsumer(ctx, consumerConfig)
	if err != nil {
		return err
	}
	messages, err := consumer.Messages()
	if err != nil {
		return err
	}
	defer messages.Stop()
	if err := handle(nil, startPosition); err != nil {
		return err
	}
	for {
		message, err := messages.Next(jetstream.NextContext(ctx))
		if err != nil {
			return err
		}
		event, metadata, err := decodeEventMessage(message)
		if err != nil {
			continue
		}
		if err := handle(event, b.formatPosition(metadata.Sequence.Stream)); err != nil {
			return err
		}
	}
}

// resolveStart returns the configuration of a consumer that begins at from, and the position of that beginning.
// newest is the sequence number of the newest event.
func (b *Bus) resolveStart(
	from StartingPoint, newest uint64,
) (config jetstream.OrderedConsumerConfig, position string, err error) {
	if from.After == "" && !from.Since.IsZero() {
		config.DeliverPolicy = jetstream.DeliverByStartTimePolicy
		config.OptStartTime = &from.Since
		return config, "", nil
	}
	after := newest
	if from.After != "" {
		after, err = b.parsePosition(from.After)
		if err != nil {
			return config, "", err
		}
	}
	config.DeliverPolicy = jetstream.DeliverByStartSequencePolicy
	config.OptStartSeq = after + 1
	return config, b.formatPosition(after), nil
}

// formatPosition returns the position of an event, which is the store's id and the event's sequence number.
func (b *Bus) formatPosition(sequence uint64) string {
	return fmt.Sprintf("%s.%d", b.StoreID, sequence)
}

// parsePosition returns the sequence number in a position. For a position in another store it returns 0, because
// all of this store's events were published after that store was lost.
func (b *Bus) parsePosition(position string) (uint64, error) {
	storeID, number, _ := strings.Cut(position, ".")
	sequence, err := strconv.ParseUint(number, 10, 63)
	if err != nil {
		return 0, ErrInvalidPosition
	}
	if storeID != b.StoreID {
		return 0, nil
	}
	return sequence, nil
}

func decodeEventMessage(message jetstream.Msg) (*pawlv1.Event, *jetstream.MsgMetadata, error) {
	event, err := decode[*pawlv1.Event](message.Data())
	if err != nil {
		return nil, nil, err
	}
	metadata, err := message.Metadata()
	return event, metadata, err
}
