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

const eventPrefix = "pawl.events."

// Publish adds an event to history. A repeat of its id within a day is dropped.
func (b *Bus) Publish(ctx context.Context, event *pawlv1.Event) error {
	data, err := encode(event)
	if err != nil {
		return err
	}
	kind := strings.ToLower(strings.TrimPrefix(event.GetKind().String(), "EVENT_KIND_"))
	subject := eventPrefix + kind + "." + cmp.Or(event.GetRepository().GetId(), "all")
	if err := b.send(ctx, traced(ctx, subject, data), jetstream.WithMsgID(event.GetId())); err != nil {
		return fmt.Errorf("publishing an event: %w", err)
	}
	return nil
}

// History returns up to limit events that keep accepts, newest first, from before the
// position given; 0 is the end. It also returns where to go on from, or 0.
func (b *Bus) History(ctx context.Context, before uint64, limit int, keep func(*pawlv1.Event) bool) ([]*pawlv1.Event, uint64, error) {
	stream, err := b.js.Stream(ctx, eventStream)
	if err != nil {
		return nil, 0, err
	}
	state := stream.CachedInfo().State
	if before == 0 || before > state.LastSeq {
		before = state.LastSeq + 1
	}
	var events []*pawlv1.Event
	for ; before > max(state.FirstSeq, 1); before-- {
		if len(events) == limit {
			return events, before, nil
		}
		stored, err := stream.GetMsg(ctx, before-1)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			continue
		}
		if err != nil {
			return nil, 0, err
		}
		if event, err := decode[*pawlv1.Event](stored.Data); err == nil && keep(event) {
			events = append(events, event)
		}
	}
	return events, 0, nil
}

// Start is where Follow begins: behind a position, else at a time, else with the next event.
type Start struct {
	After string
	Since time.Time
}

// ErrPosition means that a position is not one that Follow has given.
var ErrPosition = errors.New("that is not a position in the stream of events")

// Follow passes on events, each with its position, until ctx ends or take fails. It calls take
// with nil first, once no event can be missed, and with no position if it starts at a time.
func (b *Bus) Follow(ctx context.Context, from Start, take func(event *pawlv1.Event, position string) error) error {
	stream, err := b.js.Stream(ctx, eventStream)
	if err != nil {
		return err
	}
	last := stream.CachedInfo().State.LastSeq
	if from.After != "" {
		store, number, _ := strings.Cut(from.After, ".")
		// All that a new store has came after the old one was lost.
		last, err = strconv.ParseUint(number, 10, 63)
		if err != nil {
			return ErrPosition
		} else if store != b.StoreID {
			last = 0
		}
	}
	position := func(sequence uint64) string { return fmt.Sprintf("%s.%d", b.StoreID, sequence) }
	first := position(last)
	start := jetstream.OrderedConsumerConfig{DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: last + 1}
	if from.After == "" && !from.Since.IsZero() {
		first = ""
		start = jetstream.OrderedConsumerConfig{DeliverPolicy: jetstream.DeliverByStartTimePolicy, OptStartTime: &from.Since}
	}
	consumer, err := stream.OrderedConsumer(ctx, start)
	if err != nil {
		return err
	}
	messages, err := consumer.Messages()
	if err != nil {
		return err
	}
	defer messages.Stop()
	for err = take(nil, first); err == nil; {
		var message jetstream.Msg
		message, err = messages.Next(jetstream.NextContext(ctx))
		if err != nil {
			break
		}
		metadata, fault := message.Metadata()
		if event, undecodable := decode[*pawlv1.Event](message.Data()); fault == nil && undecodable == nil {
			err = take(event, position(metadata.Sequence.Stream))
		}
	}
	return err
}
