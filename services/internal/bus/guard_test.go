package bus

import (
	"errors"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
)

func TestGuardNoticesARestoredState(t *testing.T) {
	b, _ := quick(t)
	store, err := stores.Get(t.Context(), b, storeKey)
	must(t, err)
	for range 5 {
		_, err = b.NextSweep(t.Context())
		must(t, err)
	}
	_, err = b.Watch(t.Context())
	must(t, err)
	// The same store, with less in it.
	must(t, b.js.DeleteKeyValue(t.Context(), stateBucket))
	bucket, err := b.js.CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: stateBucket})
	must(t, err)
	record, _ := encode(store)
	_, err = bucket.Put(t.Context(), stores.prefix+storeKey, record)
	if must(t, err); !errors.Is(b.Guard(t.Context()), errRewound) {
		t.Error("it ended for another reason")
	}
}

func TestGuardNoticesAWatchThatHasEnded(t *testing.T) {
	b, _ := quick(t)
	b.js.Conn().Close()
	if err := b.Guard(t.Context()); !errors.Is(err, errBlind) {
		t.Errorf("got %v", err)
	}
}
