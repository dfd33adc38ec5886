package bus

import (
	"errors"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

func TestAServiceThatAwaitsTheOwnerCreatesNothing(t *testing.T) {
	ctx := t.Context()
	for name, remove := range map[string]func(owner *Bus) error{
		"a stream":       func(owner *Bus) error { return owner.js.DeleteStream(ctx, jobStream) },
		"the state":      func(owner *Bus) error { return owner.js.DeleteKeyValue(ctx, stateBucket) },
		"the store's id": func(owner *Bus) error { return stores.Delete(ctx, owner, storeKey, anyRevision) },
	} {
		t.Run("without "+name, func(t *testing.T) {
			owner, err := startServer(t)()
			must(t, err)
			conn := owner.js.Conn()
			awaiting := owner.options
			awaiting.AwaitsOwner = true

			must(t, remove(owner))
			if _, err := Open(ctx, conn, awaiting); !errors.Is(err, ErrNotSetUp) {
				t.Errorf("before the owner restarts: %v", err)
			}
			owner, err = Open(ctx, conn, owner.options)
			must(t, err)
			if other, err := Open(ctx, conn, awaiting); err != nil || other.StoreID != owner.StoreID {
				t.Errorf("after the owner restarts: %v", err)
			}
		})
	}
}

func TestAWriteToOneKeyCannotEraseTheBucket(t *testing.T) {
	b, _ := openTwoReplicas(t)
	rollup := &nats.Msg{
		Subject: StateSubject("delivery.a"),
		Header:  nats.Header{jetstream.MsgRollup: {jetstream.MsgRollupAll}},
	}
	if _, err := b.js.PublishMsg(t.Context(), rollup); err == nil {
		t.Error("the rollup was accepted")
	}
	if store, err := stores.Get(t.Context(), b, storeKey); store.GetId() != b.StoreID {
		t.Errorf("the store's record is %v, %v", store, err)
	}
}
