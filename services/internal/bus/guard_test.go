package bus

import (
	"errors"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestGuardNoticesARestoredState(t *testing.T) {
	for name, look := range map[string]func(*testing.T, *Bus) error{
		"by a watch": func(t *testing.T, b *Bus) error { t.Helper(); _, err := b.Watch(t.Context()); return err },
		"by a read": func(t *testing.T, b *Bus) error {
			t.Helper()
			_, err := RequestedScans.Get(t.Context(), b, "r")
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b, writer := twoReplicas(t)
			b.options.LeaseTTL = 50 * time.Millisecond
			_, err := RequestedScans.Update(t.Context(), writer, "r", func(d *pawlv1.RequestedScans) { d.Sweep = 1 })
			must(t, errors.Join(err, look(t, b)))
			// The same store, with less in it.
			must(t, b.js.DeleteKeyValue(t.Context(), stateBucket))
			bucket, err := b.js.CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: stateBucket})
			must(t, err)
			record, _ := encode(&pawlv1.Store{Format: Format, Id: b.StoreID})
			_, err = bucket.Put(t.Context(), stores.prefix+storeKey, record)
			must(t, err)
			if !errors.Is(b.Guard(t.Context()), errRewound) {
				t.Error("it ended for another reason")
			}
		})
	}
}

func TestGuardNoticesAWatchThatHasEnded(t *testing.T) {
	b, _ := quick(t)
	b.js.Conn().Close()
	if err := b.Guard(t.Context()); !errors.Is(err, errBlind) {
		t.Errorf("got %v", err)
	}
}
