package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// failedWriteTTLs is how long, in multiples of LeaseTTL, a write that timed out is reported. Without a limit, a
	// service that has nothing more to write would never be ready again.
	failedWriteTTLs = 6
	// stuckLeaseTTLs is the age, in multiples of the bucket's TTL, at which a lease counts as stuck.
	stuckLeaseTTLs = 3
)

var errStuckLeases = errors.New("NATS neither renews nor ends leases; " +
	"its disk may be full, and it then needs a restart")

// failedWrite is a write that NATS did not answer.
type failedWrite struct {
	err  error
	time time.Time
}

// WriteError returns an error if NATS appears to accept no writes: leases are stuck, or a recent write timed out.
func (b *Bus) WriteError() error {
	if b.hasStuckLeases.Load() {
		return errStuckLeases
	}
	failed := b.failedWrite.Load()
	if failed == nil || time.Since(failed.time) > failedWriteTTLs*b.options.LeaseTTL {
		return nil
	}
	return failed.err
}

// recordFailedWrite returns the error to report for a failed write. It adds an explanation to a timeout, and keeps the
// timeout for WriteError, because a timeout is all that a client sees of a write that NATS's disk has refused.
func (b *Bus) recordFailedWrite(err error) error {
	if !errors.Is(err, nats.ErrTimeout) {
		return err
	}
	err = fmt.Errorf("NATS did not confirm a write; it may be unreachable, or its disk may be full: %w", err)
	b.failedWrite.Store(&failedWrite{err: err, time: time.Now()})
	return err
}

// checkLeases updates b.hasStuckLeases. After a failed write to its stream of leases, a NATS server keeps the existing
// leases for good. Every service would wait for those leases, and so make no write whose timeout would show the error.
func (b *Bus) checkLeases(ctx context.Context) {
	stream, err := b.js.Stream(ctx, bucketStreamPrefix+leaseBucket)
	if err != nil {
		return
	}
	info := stream.CachedInfo()
	oldestAge := info.TimeStamp.Sub(info.State.FirstTime)
	isStuck := info.State.Msgs > 0 && oldestAge > stuckLeaseTTLs*info.Config.MaxAge
	wasStuck := b.hasStuckLeases.Swap(isStuck)
	if isStuck && !wasStuck {
		b.options.Log.ErrorContext(ctx, "no work can start", "error", errStuckLeases)
	}
}
