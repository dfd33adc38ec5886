package bus

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/ident"
)

// PutVerdicts tells every replica of some preflights' results, which must fit one message. It is a cache, and may be lost.
func (b *Bus) PutVerdicts(ctx context.Context, verdicts *pawlv1.Verdicts) error {
	data, err := encode(verdicts)
	if err == nil {
		_, err = b.verdicts.Put(ctx, ident.Of(string(data)), data)
	}
	if err != nil {
		return fmt.Errorf("storing verdicts: %w", err)
	}
	return nil
}

// WatchVerdicts passes on those that are stored and all that follow, until ctx ends. In between, it passes nil.
func (b *Bus) WatchVerdicts(ctx context.Context, take func(*pawlv1.Verdicts)) error {
	watcher, err := b.verdicts.WatchAll(ctx, jetstream.IgnoreDeletes())
	if err == nil {
		for entry := range watcher.Updates() {
			if entry == nil {
				take(nil)
			} else if verdicts, err := decode[*pawlv1.Verdicts](entry.Value()); err == nil {
				take(verdicts)
			}
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	return errors.Join(errors.New("the watch of verdicts ended"), err)
}
