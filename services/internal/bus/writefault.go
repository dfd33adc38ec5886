package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
)

// failedWrite is a write that NATS did not answer.
type failedWrite struct {
	err  error
	time time.Time
}

// noteFailedWrite explains a timeout, and keeps it for WriteFault. A timeout is all that a client sees of a write
// that NATS's disk has refused.
func (b *Bus) noteFailedWrite(err error) error {
	if !errors.Is(err, nats.ErrTimeout) {
		return err
	}
	err = fmt.Errorf("NATS did not confirm a write; it may be away, or its disk may be full: %w", err)
	b.failedWrite.Store(&failedWrite{err, time.Now()})
	return err
}

var errStuckLeases = errors.New("NATS neither renews nor ends leases; its disk may be full, and it then needs a restart")

// checkLeases notices a server whose stream of leases has failed a write. Its leases then stay for good, so every
// service would wait for them, and make no write that could time out.
func (b *Bus) checkLeases(ctx context.Context) {
	stream, err := b.js.Stream(ctx, "KV_"+leaseBucket)
	if err != nil {
		return
	}
	const patience = 3
	info := stream.CachedInfo()
	isStuck := info.State.Msgs > 0 && info.TimeStamp.Sub(info.State.FirstTime) > patience*info.Config.MaxAge
	wasStuck := b.hasStuckLeases.Swap(isStuck)
	if isStuck && !wasStuck {
		b.options.Log.ErrorContext(ctx, "no work can start", "error", errStuckLeases)
	}
}

// WriteFault returns a sign that NATS takes no writes: leases that are stuck, or a recent write that timed out.
func (b *Bus) WriteFault() error {
	if b.hasStuckLeases.Load() {
		return errStuckLeases
	}
	// A service that has nothing more to write would otherwise never be ready again.
	const leases = 6
	failed := b.failedWrite.Load()
	if failed == nil || time.Since(failed.time) > leases*b.options.LeaseTTL {
		return nil
	}
	return failed.err
}
