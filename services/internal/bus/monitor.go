package bus

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"
)

// checksPerBlobCheck makes only every so many health checks look at the blobs, which costs more than the rest.
const checksPerBlobCheck = 30

var (
	errStateRewound = errors.New("the state on the bus has gone back to an earlier one")
	errWatchEnded   = errors.New("NATS has ended the watch of the state")
)

// MonitorStore checks the store once per LeaseTTL, until ctx ends. It returns an error if the views have stopped
// following the state, or the store is damaged. Watches and consumers do not recover from that, so the service must
// be restarted. The store's owner repairs the damage when it starts.
func (b *Bus) MonitorStore(ctx context.Context) error {
	wasUnhealthy := false
	for checks := 1; ; checks++ {
		if !sleep(ctx, b.options.LeaseTTL) {
			return nil
		}
		b.checkLeases(ctx)
		includeBlobs := b.options.IsOwner && (checks%checksPerBlobCheck == 0 || wasUnhealthy)
		err := b.checkHealth(ctx, includeBlobs)
		if errors.Is(err, errStoreReplaced) || errors.Is(err, errWatchEnded) {
			return err
		}
		// Any other error must be seen twice in a row, because a stream's new leader may be behind for a moment.
		isUnhealthy := b.isStoreError(err) && ctx.Err() == nil
		if isUnhealthy && wasUnhealthy {
			return err
		}
		wasUnhealthy = isUnhealthy
	}
}

// checkHealth returns the first thing that it finds wrong with the store, or the error of a request that failed.
func (b *Bus) checkHealth(ctx context.Context, includeBlobs bool) error {
	seenRevision := b.seenRevision.Load()
	stream, err := b.js.Stream(ctx, StateStream)
	if errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(b.checkStoreID(ctx), errStoreReplaced) {
		return errStoreReplaced
	}
	if b.hasLostWatch.Load() {
		return errWatchEnded
	}
	if err != nil {
		return err
	}
	if stream.CachedInfo().State.LastSeq < seenRevision {
		return errStateRewound
	}
	if includeBlobs {
		return b.findDamage(ctx)
	}
	return b.checkControls(ctx)
}

// isStoreError reports whether an error from checkHealth calls for a restart, as opposed to waiting out an outage.
func (b *Bus) isStoreError(err error) bool {
	if errors.Is(err, errStateRewound) || isDamage(err) {
		return true
	}
	// An embedded server has no outages, so there any lasting error calls for a check of the server's files.
	return err != nil && b.options.Durability == PersistState
}

// recordSeenRevision raises b.seenRevision. In a race a lower revision may win, and the only harm is that a rewind
// of the state may go unnoticed.
func (b *Bus) recordSeenRevision(revision uint64) {
	b.seenRevision.Store(max(b.seenRevision.Load(), revision))
}
