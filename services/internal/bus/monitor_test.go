package bus

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestMonitorStoreNoticesARestoredState(t *testing.T) {
	for name, readState := range map[string]func(context.Context, *Bus) error{
		"after a watch": func(ctx context.Context, b *Bus) error {
			_, err := b.Watch(ctx)
			return err
		},
		"after a read": func(ctx context.Context, b *Bus) error {
			_, err := RequestedScans.Get(ctx, b, "r")
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b, writer := openTwoReplicas(t)
			b.options.LeaseTTL = 50 * time.Millisecond
			must(t, requestGeneration(t, writer, 1))
			must(t, readState(t.Context(), b))

			// Replace the state with an earlier state of the same store, as restoring a backup would.
			must(t, b.js.DeleteKeyValue(t.Context(), stateBucket))
			bucket, err := b.js.CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: stateBucket})
			must(t, err)
			record, err := encode(&pawlv1.Store{Format: Format, Id: b.StoreID})
			must(t, err)
			_, err = bucket.Put(t.Context(), stores.prefix+storeKey, record)
			must(t, err)

			if err := b.MonitorStore(t.Context()); !errors.Is(err, errStateRewound) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestMonitorStoreNoticesAWatchThatHasEnded(t *testing.T) {
	b, _ := openFastBus(t)
	b.js.Conn().Close()
	if err := b.MonitorStore(t.Context()); !errors.Is(err, errWatchEnded) {
		t.Errorf("got %v", err)
	}
}
