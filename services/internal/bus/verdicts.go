package bus

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// PutVerdict tells every replica of a preflight's result. It is a cache, and may be lost.
func (b *Bus) PutVerdict(ctx context.Context, key string, verdict *pawlv1.Verdict) error {
	data, err := encode(verdict)
	if err == nil {
		_, err = b.verdicts.Put(ctx, key, data)
	}
	if err != nil {
		return fmt.Errorf("storing a verdict: %w", err)
	}
	return nil
}

// GetVerdict returns nil if there is none.
func (b *Bus) GetVerdict(ctx context.Context, key string) (*pawlv1.Verdict, error) {
	entry, err := b.verdicts.Get(ctx, key)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading a verdict: %w", err)
	}
	return decode[*pawlv1.Verdict](entry.Value())
}

// WatchVerdicts passes on those that are stored and all that follow, until ctx ends.
func (b *Bus) WatchVerdicts(ctx context.Context, take func(key string, verdict *pawlv1.Verdict)) error {
	watcher, err := b.verdicts.WatchAll(ctx, jetstream.IgnoreDeletes())
	if err == nil {
		for entry := range watcher.Updates() {
			if entry == nil {
				continue
			}
			if verdict, err := decode[*pawlv1.Verdict](entry.Value()); err == nil {
				take(entry.Key(), verdict)
			}
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	return errors.Join(errors.New("the watch of verdicts ended"), err)
}
