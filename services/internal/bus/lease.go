package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/pawl-dev/pawl/internal/logging"
)

// releaseTimeout bounds the request that releases a lease.
const releaseTimeout = time.Second

var (
	errLeaseHeld = errors.New("another replica holds the lease")
	errLeaseLost = errors.New("the lease was lost")
)

// RunAsLeader runs work whenever this process holds the named lease, until ctx ends. If work returns or the
// lease is lost, this process competes for the lease again.
//
// A paused process can outlive its lease without knowing, so a lease only saves effort. Safety comes from
// compare-and-set, on the bus and in git.
func (b *Bus) RunAsLeader(ctx context.Context, name string, work func(context.Context) error) {
	for {
		err := b.withLease(ctx, name, func(ctx context.Context) error { return b.attemptLeaderWork(ctx, name, work) })
		isExpected := err == nil || errors.Is(err, errLeaseHeld) || errors.Is(err, errParked)
		if !isExpected && ctx.Err() == nil {
			b.options.Log.WarnContext(ctx, "work under a lease failed and will start again",
				"lease", name, "error", err)
		}
		if !sleep(ctx, b.retryDelay()) {
			return
		}
	}
}

// attemptLeaderWork runs long-running work unless it is parked, and records a failure. Earlier failures are forgotten
// once the work has run for LeaseTTL, so only work that keeps failing soon after it starts gets parked.
func (b *Bus) attemptLeaderWork(ctx context.Context, name string, work func(context.Context) error) error {
	failing, err := FailingJobs.Get(ctx, b, name)
	if err != nil {
		return err
	}
	if isParked(failing) {
		return errParked
	}
	b.options.Log.DebugContext(ctx, "leading", "lease", name)
	if failing != nil {
		forgetFailures := time.AfterFunc(b.options.LeaseTTL, func() {
			// If the deletion fails, garbage collection removes the record.
			_ = FailingJobs.Delete(ctx, b, name, anyRevision)
		})
		defer forgetFailures.Stop()
	}
	err = logging.CatchPanic(ctx, b.options.Log, work)
	if err != nil && ctx.Err() == nil {
		// If the failure cannot be recorded, the bus is failing and the work is not to blame.
		_, _ = b.recordFailure(ctx, name, err, newAttempt)
	}
	return err
}

// withLease takes a lease, runs work with a context that ends if the lease is lost, and releases the lease.
func (b *Bus) withLease(ctx context.Context, name string, work func(context.Context) error) error {
	revision, err := b.leases.Create(ctx, name, nil)
	if isConflict(err) {
		return errLeaseHeld
	}
	if err != nil {
		return fmt.Errorf("taking lease %s: %w", name, err)
	}
	leaseCtx, cancelLease := context.WithCancelCause(ctx)
	lastRevision := make(chan uint64)
	go func() {
		revision := b.keepRenewing(leaseCtx, name, revision)
		cancelLease(errLeaseLost)
		lastRevision <- revision
	}()
	err = work(leaseCtx)
	if errors.Is(context.Cause(leaseCtx), errLeaseLost) {
		err = errLeaseLost
	}
	cancelLease(nil)

	releaseCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	// If the deletion fails, the lease expires.
	_ = b.leases.Delete(releaseCtx, name, jetstream.LastRevision(<-lastRevision))
	return err
}

// keepRenewing renews a lease until ctx ends or the lease is lost, and returns the lease's last revision.
func (b *Bus) keepRenewing(ctx context.Context, name string, revision uint64) uint64 {
	interval := b.options.LeaseTTL / 4
	renewedAt := time.Now()
	for {
		if !sleep(ctx, interval) {
			return revision
		}
		// The request is not cancelled with ctx, or the revision to release would be unknown.
		requestCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), interval)
		next, err := b.leases.Update(requestCtx, name, nil, revision)
		cancel()
		if err == nil {
			revision = next
			renewedAt = time.Now()
			continue
		}
		isAboutToExpire := time.Since(renewedAt) > 3*interval
		if isConflict(err) || isAboutToExpire {
			return revision
		}
	}
}
