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

// PutVerdicts tells every replica of some preflights' results, which must fit one message. It is a cache, and may be lost.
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

// WatchVerdicts passes on those that are stored and all that follow, until ctx ends. In between, it calls caughtUp.
// If NATS ends the watch, as it may after losing a server, it starts again from the first.
func (b *Bus) WatchVerdicts(ctx context.Context, take func(*pawlv1.Verdicts), caughtUp func()) {
	for caughtUp = sync.OnceFunc(caughtUp); ; {
		err := b.passVerdicts(ctx, take, caughtUp)
		if !pause(ctx, b.retryDelay()) {
			return
		}
		b.options.Log.WarnContext(ctx, "waiting for the bus", "error", err)
	}
}

func (b *Bus) passVerdicts(ctx context.Context, take func(*pawlv1.Verdicts), caughtUp func()) error {
	watcher, err := b.verdicts.WatchAll(ctx, jetstream.IgnoreDeletes())
	if err != nil {
		return fmt.Errorf("watching the verdicts: %w", err)
	}
	for entry := range watcher.Updates() {
		if entry == nil {
			caughtUp()
		} else if verdicts, err := decode[*pawlv1.Verdicts](entry.Value()); err == nil {
			take(verdicts)
		}
	}
	return errors.New("NATS has ended the watch of the verdicts")
}
