package bus

import (
	"errors"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestWhoAwaitsTheKeeperCreatesNothing(t *testing.T) {
	keeper, err := startServer(t)()
	must(t, err)
	ctx := t.Context()
	options := keeper.options
	options.AwaitsKeeper = true
	for what, remove := range map[string]func() error{
		"a stream":       func() error { return keeper.js.DeleteStream(ctx, jobStream) },
		"the state":      func() error { return keeper.js.DeleteKeyValue(ctx, stateBucket) },
		"the store's id": func() error { return stores.Delete(ctx, keeper, storeKey, 0) },
	} {
		must(t, remove())
		if _, err := Open(ctx, keeper.js.Conn(), options); !errors.Is(err, ErrNotSetUp) {
			t.Errorf("without %s: %v", what, err)
		}
		keeper, err = Open(ctx, keeper.js.Conn(), keeper.options)
		must(t, err)
		if guest, err := Open(ctx, keeper.js.Conn(), options); err != nil || guest.StoreID != keeper.StoreID {
			t.Errorf("with %s back: %v", what, err)
		}
	}
}

func TestReplicasThatSubscribeAtOnceAllSucceed(t *testing.T) {
	b, _ := quick(t)
	var replicas errgroup.Group
	for range 8 {
		replicas.Go(func() error {
			_, err := b.Subscribe(t.Context(), "slack")
			return err
		})
	}
	must(t, replicas.Wait())
}

func TestAWriteToOneKeyCannotEraseTheBucket(t *testing.T) {
	b, _ := twoReplicas(t)
	rollup := &nats.Msg{Subject: "$KV." + stateBucket + ".delivery.a", Header: nats.Header{jetstream.MsgRollup: {jetstream.MsgRollupAll}}}
	_, refusal := b.js.PublishMsg(t.Context(), rollup)
	if store, err := stores.Get(t.Context(), b, storeKey); refusal == nil || store.GetId() != b.StoreID {
		t.Errorf("the write gave %v, and the store is %v, %v", refusal, store, err)
	}
}

func TestAnOverwrittenBlobIsRefused(t *testing.T) {
	a, b := twoReplicas(t)
	id, err := a.PutBlob(t.Context(), &pawlv1.Store{Id: "first"})
	must(t, err)
	other, err := encode(&pawlv1.Store{Id: "second"})
	must(t, errors.Join(err, a.putChunks(t.Context(), id, other)))
	if got, err := GetBlob[*pawlv1.Store](t.Context(), b, id); err == nil {
		t.Errorf("got %v", got)
	}
}

func TestAProcessFromBeforeAWipeWritesNothingToTheNewStore(t *testing.T) {
	open := startServer(t)
	old, err := open()
	must(t, err)
	must(t, old.js.DeleteKeyValue(t.Context(), stateBucket))
	fresh, err := open()
	must(t, err)
	_, err = RequestedScans.Update(t.Context(), old, "r", func(d *pawlv1.RequestedScans) { d.Sweep = 5000 })
	if demand, _ := RequestedScans.Get(t.Context(), fresh, "r"); !errors.Is(err, errReplaced) || demand != nil {
		t.Errorf("got %v, and the new store has %v", err, demand)
	}
}
