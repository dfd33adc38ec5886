package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/pawl-dev/pawl/internal/logging"
)

var (
	errLeaseHeld = errors.New("another replica holds the lease")
	errLeaseLost = errors.New("the lease was lost")
)

// Lead runs work whenever this process holds the named lease, until ctx ends. If
// work fails or the lease is lost, it is contended for again.
//
// A paused process can outlive its lease without knowing, so a lease only saves
// effort. Safety comes from compare-and-set, on the bus and in git.
func (b *Bus) Lead(ctx context.Context, name string, work func(context.Context) error) {
	for {
		err := b.withLease(ctx, name, func(ctx context.Context) error { return b.persevere(ctx, name, work) })
		if err != nil && ctx.Err() == nil && !errors.Is(err, errLeaseHeld) && !errors.Is(err, errParked) {
			b.options.Log.WarnContext(ctx, "starting again", "lease", name, "error", err)
		}
		if !pause(ctx, b.retryDelay()) {
			return
		}
	}
}

// persevere parks work that keeps failing soon after it starts. Once it has lasted a while, its failures are forgotten.
func (b *Bus) persevere(ctx context.Context, name string, work func(context.Context) error) error {
	trouble, err := FailingJobs.Get(ctx, b, name)
	if err != nil || time.Now().Before(trouble.GetParkedUntil().AsTime()) {
		return cmp.Or(err, errParked)
	}
	b.options.Log.DebugContext(ctx, "leading", "lease", name)
	if trouble != nil {
		defer time.AfterFunc(b.options.LeaseTTL, func() { _ = FailingJobs.Delete(ctx, b, name, 0) }).Stop() // or else it is tidied away
	}
	err = logging.CatchPanic(ctx, b.options.Log, work)
	if err != nil && ctx.Err() == nil {
		_, _ = b.noteTrouble(ctx, name, err, 1) // if the bus is what fails, the work is not to blame
	}
	return err
}

func (b *Bus) retryDelay() time.Duration { return b.options.LeaseTTL / 10 }

// withLease runs work with a context that ends if the lease is lost.
func (b *Bus) withLease(ctx context.Context, name string, work func(context.Context) error) error {
	revision, err := b.leases.Create(ctx, name, nil)
	if isConflict(err) {
		return errLeaseHeld
	}
	if err != nil {
		return fmt.Errorf("taking lease %s: %w", name, err)
	}
	held, lose := context.WithCancelCause(ctx)
	last := make(chan uint64)
	go func() {
		revision := b.renew(held, name, revision)
		lose(errLeaseLost)
		last <- revision
	}()
	err = work(held)
	if errors.Is(context.Cause(held), errLeaseLost) {
		err = errLeaseLost
	}
	lose(nil)
	release, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = b.leases.Delete(release, name, jetstream.LastRevision(<-last)) // failing that, it expires
	return err
}

// renew keeps a lease until ctx ends or it is lost, and returns its last revision.
func (b *Bus) renew(ctx context.Context, name string, revision uint64) uint64 {
	step := b.options.LeaseTTL / 4
	for renewed := time.Now(); pause(ctx, step); {
		// Not cut short by ctx, or the revision to release would be unknown.
		attempt, cancel := context.WithTimeout(context.WithoutCancel(ctx), step)
		next, err := b.leases.Update(attempt, name, nil, revision)
		cancel()
		if err == nil {
			revision = next
			renewed = time.Now()
		} else if isConflict(err) || time.Since(renewed) > 3*step {
			break
		}
	}
	return revision
}
