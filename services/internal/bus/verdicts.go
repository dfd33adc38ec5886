package bus

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// PutVerdicts shares the results of some preflights with every replica. They must fit in one NATS message.
// The bucket of verdicts is a cache, and may lose them.
func (b *Bus) PutVerdicts(ctx context.Context, verdicts *pawlv1.Verdicts) error {
	data, err := encode(verdicts)
	if err == nil {
		_, err = b.verdicts.Put(ctx, text.HashID(string(data)), data)
	}
	if err != nil {
		return fmt.Errorf("storing verdicts: %w", err)
	}
	return nil
}

// WatchVerdicts calls handle with the stored verdicts, then calls caughtUp once, and then calls handle with each new
// batch of verdicts, until ctx ends. If NATS ends the watch, as it may after losing a server, WatchVerdicts starts
// again with the stored verdicts.
func (b *Bus) WatchVerdicts(ctx context.Context, handle func(*pawlv1.Verdicts), caughtUp func()) {
	caughtUpOnce := sync.OnceFunc(caughtUp)
	for {
		err := b.watchVerdictsOnce(ctx, handle, caughtUpOnce)
		if !sleep(ctx, b.retryDelay()) {
			return
		}
		b.options.Log.WarnContext(ctx, "waiting for the bus", "error", err)
	}
}

// watchVerdictsOnce runs one watch, and returns the reason why it ended.
func (b *Bus) watchVerdictsOnce(ctx context.Context, handle func(*pawlv1.Verdicts), caughtUp func()) error {
	watcher, err := b.verdicts.WatchAll(ctx, jetstream.IgnoreDeletes())
	if err != nil {
		return fmt.Errorf("watching the verdicts: %w", err)
	}
	for entry := range watcher.Updates() {
		// A nil entry follows the last stored entry.
		if entry == nil {
			caughtUp()
			continue
		}
		if verdicts, err := decode[*pawlv1.Verdicts](entry.Value()); err == nil {
			handle(verdicts)
		}
	}
	return errors.New("NATS has ended the watch of the verdicts")
}
