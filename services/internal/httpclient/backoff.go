package httpclient

import (
	"context"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/pawl-dev/pawl/services/internal/retry"
)

// BackOff calls retry.BackOff, which new code should call directly.
func BackOff(failures int, first, limit time.Duration) time.Duration {
	return retry.BackOff(failures, first, limit)
}

// Wait calls retry.Wait, which new code should call directly.
func Wait(ctx context.Context, clock clockwork.Clock, delay time.Duration) error {
	return retry.Wait(ctx, clock, delay)
}
