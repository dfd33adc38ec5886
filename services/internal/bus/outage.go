package bus

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// outages are what a cluster answers while it changes a leader. A conflict is among them, as leases lapse then.
var outages = []error{nats.ErrTimeout, nats.ErrNoResponders, nats.ErrReconnectBufExceeded, jetstream.ErrNoStreamResponse, ErrConflict, errReplaced}

// isOutage reports an error that is the bus's doing, and says nothing of the work that met it.
func isOutage(err error) bool {
	refusal, isRefusal := errors.AsType[*jetstream.APIError](err)
	return isRefusal && refusal.Code >= http.StatusInternalServerError || slices.ContainsFunc(outages, func(outage error) bool { return errors.Is(err, outage) })
}

// insist opens a consumer or a watch, and keeps trying for a while. A cluster refuses during an election, and
// when replicas make one consumer at once it may say both that it exists and that it does not.
func insist[T any](ctx context.Context, b *Bus, open func() (T, error)) (T, error) {
	const attempts = 8
	for attempt := 1; ; attempt++ {
		if opened, err := open(); err == nil || attempt == attempts || !pause(ctx, b.retryDelay()) {
			return opened, err
		}
	}
}

// promptly bounds one request. The client does that only for a context with no deadline, and a request
// that is lost with a stream's leader would otherwise hold up a job for as long as the job may take.
func promptly[T any](ctx context.Context, b *Bus, request func(context.Context) (T, error)) (T, error) {
	limit := max(b.options.LeaseTTL, b.js.Options().DefaultTimeout)
	prompt, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	reply, err := request(prompt)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		err = fmt.Errorf("%w after %s", nats.ErrTimeout, limit)
	}
	return reply, err
}

// send publishes to a stream, promptly.
func (b *Bus) send(ctx context.Context, message *nats.Msg, options ...jetstream.PublishOpt) error {
	ack, err := promptly(ctx, b, func(ctx context.Context) (*jetstream.PubAck, error) {
		return b.js.PublishMsg(ctx, message, options...)
	})
	if err != nil {
		return b.noteFailedWrite(err)
	}
	if ack.Stream == EventStream {
		b.options.WriteLog.Record(EventStream, ack.Sequence)
	}
	return nil
}

// promptBucket makes each read and write promptly.
type promptBucket struct {
	jetstream.KeyValue
	bus *Bus
}

func (p promptBucket) Get(ctx context.Context, key string) (jetstream.KeyValueEntry, error) {
	return promptly(ctx, p.bus, func(ctx context.Context) (jetstream.KeyValueEntry, error) { return p.KeyValue.Get(ctx, key) })
}

// write makes one write, and notes its result.
func (p promptBucket) write(ctx context.Context, key string, do func(context.Context) (uint64, error)) (uint64, error) {
	revision, err := promptly(ctx, p.bus, do)
	if err != nil {
		return 0, p.bus.noteFailedWrite(err)
	}
	p.bus.noteWrite(p.Bucket(), key, revision)
	return revision, nil
}

func (p promptBucket) Put(ctx context.Context, key string, value []byte) (uint64, error) {
	return p.write(ctx, key, func(ctx context.Context) (uint64, error) {
		return p.KeyValue.Put(ctx, key, value)
	})
}

func (p promptBucket) Create(ctx context.Context, key string, value []byte, options ...jetstream.KVCreateOpt) (uint64, error) {
	return p.write(ctx, key, func(ctx context.Context) (uint64, error) {
		return p.KeyValue.Create(ctx, key, value, options...)
	})
}

func (p promptBucket) Update(ctx context.Context, key string, value []byte, revision uint64) (uint64, error) {
	return p.write(ctx, key, func(ctx context.Context) (uint64, error) {
		return p.KeyValue.Update(ctx, key, value, revision)
	})
}

func (p promptBucket) Delete(ctx context.Context, key string, options ...jetstream.KVDeleteOpt) error {
	_, err := promptly(ctx, p.bus, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, p.KeyValue.Delete(ctx, key, options...)
	})
	return err
}
