package bus

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"
)

var (
	errReplaced = errors.New("the state on the bus was wiped or replaced")
	errRewound  = errors.New("the state on the bus has gone back to an earlier one")
	errBlind    = errors.New("NATS has ended the watch of the state")
)

// checkStore goes before each write of a record. A process that has yet to notice a wipe would otherwise give the
// new store the old one's sweep numbers, which it would take days to catch up with.
func (b *Bus) checkStore(ctx context.Context) error {
	if b.StoreID == "" || b.options.Durability != Everything {
		return nil
	}
	store, err := stores.Get(ctx, b, storeKey)
	if err == nil && store.GetId() != b.StoreID {
		return errReplaced
	}
	return err
}

// saw may lose a race to a lower revision, which only leaves a step back unnoticed.
func (b *Bus) saw(revision uint64) { b.seen.Store(max(b.seen.Load(), revision)) }

// Guard returns an error once the views no longer follow the stored state. Watches and
// consumers do not recover from that, so the service must start again.
func (b *Bus) Guard(ctx context.Context) error {
	for wasBehind := false; pause(ctx, b.options.LeaseTTL); {
		seen := b.seen.Load()
		stream, err := b.js.Stream(ctx, "KV_"+stateBucket)
		isBehind := err == nil && stream.CachedInfo().State.LastSeq < seen
		switch {
		case errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(b.checkStore(ctx), errReplaced):
			return errReplaced
		case isBehind && wasBehind: // a new leader may be so for a moment
			return errRewound
		case b.isBlind.Load():
			return errBlind
		}
		wasBehind = isBehind
	}
	return nil
}
