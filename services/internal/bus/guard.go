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

// Guard returns an error once the views no longer follow the stored state, or the store is damaged. Watches and
// consumers do not recover from that, so the service must start again. The keeper then repairs the damage.
func (b *Bus) Guard(ctx context.Context) error {
	// Checking every blob costs more than the other checks, so it is done less often.
	const checksPerAudit = 30
	var suspected error
	for checks := 1; pause(ctx, b.options.LeaseTTL); checks++ {
		b.checkLeases(ctx)
		seen := b.seen.Load()
		stream, err := b.js.Stream(ctx, StateStream)
		switch {
		case errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(b.checkStore(ctx), errReplaced):
			return errReplaced
		case b.isBlind.Load():
			return errBlind
		case err != nil:
			// An outage is waited out.
		case stream.CachedInfo().State.LastSeq < seen:
			err = errRewound
		case b.options.IsKeeper && (checks%checksPerAudit == 0 || suspected != nil):
			err = b.findDamage(ctx)
		default:
			err = b.checkControls(ctx)
		}
		// An embedded server has no outages, so there any lasting error calls for a look at its files.
		isFault := errors.Is(err, errRewound) || isDamage(err) || err != nil && b.options.Durability == StateOnly
		switch {
		case !isFault || ctx.Err() != nil:
			suspected = nil
		case suspected == nil:
			suspected = err // a new leader may be behind for a moment
		default:
			return err
		}
	}
	return nil
}
