package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pawl-dev/pawl/services/internal/telemetry"
)

// newTracedMessage returns a message that carries the trace of ctx in a header.
func newTracedMessage(ctx context.Context, subject string, data []byte) *nats.Msg {
	message := &nats.Msg{Subject: subject, Data: data}
	if parent := telemetry.TraceParent(ctx); parent != "" {
		message.Header = nats.Header{telemetry.Header: {parent}}
	}
	return message
}

// publishMessage publishes a job or an event to its stream, and waits for the acknowledgement.
func (b *Bus) publishMessage(ctx context.Context, message *nats.Msg, options ...jetstream.PublishOpt) error {
	ack, err := withRequestTimeout(ctx, b, func(ctx context.Context) (*jetstream.PubAck, error) {
		return b.js.PublishMsg(ctx, message, options...)
	})
	if err != nil {
		return b.recordFailedWrite(err)
	}
	if ack.Stream == EventStream {
		b.options.WriteLog.Record(EventStream, ack.Sequence)
	}
	return nil
}

// consume passes a consumer's messages to handle, one at a time, until ctx ends. It fetches no message ahead, so a
// busy replica leaves work to the other replicas. The NATS client's Messages iterator is unsuitable: with batches of
// one it can miss a pull, and then stalls until its next heartbeat.
func (b *Bus) consume(ctx context.Context, consumer jetstream.Consumer, handle func(jetstream.Msg)) error {
	for {
		pullCtx, cancel := context.WithTimeout(ctx, max(b.options.LeaseTTL, time.Second))
		message, err := consumer.Next(jetstream.FetchContext(pullCtx))
		cancel()
		switch {
		case ctx.Err() != nil:
			return nil
		case err == nil:
			handle(message)
		case errors.Is(err, nats.ErrTimeout), errors.Is(err, context.DeadlineExceeded):
			// No message arrived during this pull.
		case errors.Is(err, nats.ErrConnectionClosed), errors.Is(err, jetstream.ErrConsumerDeleted):
			return fmt.Errorf("reading from the bus: %w", err)
		default:
			b.options.Log.WarnContext(ctx, "waiting for the bus", "error", err)
			sleep(ctx, b.retryDelay())
		}
	}
}

// keepAlive keeps NATS from redelivering a message, until stop is called or ctx ends.
func (b *Bus) keepAlive(ctx context.Context, message jetstream.Msg) (stop context.CancelFunc) {
	ctx, stop = context.WithCancel(ctx)
	go func() {
		for {
			if !sleep(ctx, b.options.LeaseTTL/3) {
				return
			}
			_ = message.InProgress() // at worst, the message is delivered again
		}
	}()
	return stop
}
