// Package retry computes the delay before another attempt, and waits for it on an injected clock.
package retry

import (
	"context"
	"time"

	"github.com/jonboulle/clockwork"
)

// BackOff returns the delay after a number of failures in a row. The delay is first after one failure, and doubles
// with each further failure, up to limit.
func BackOff(failures int, first, limit time.Duration) time.Duration {
	delay := first
	for range failures - 1 {
		if delay >= limit {
			break
		}
		delay *= 2
	}
	return min(delay, limit)
}

// Wait waits for delay on clock. If ctx ends first, it returns the cause. It returns nil at once if delay is not
// positive, even if ctx has ended.
func Wait(ctx context.Context, clock clockwork.Clock, delay time.Duration) error {
	if delay <= 0 {
		return nil
	}
	timer := clock.NewTimer(delay)
	defer timer.Stop()
	select {
	case <-timer.Chan():
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
