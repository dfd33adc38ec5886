package bus

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// outageErrors are the errors that a NATS cluster causes while it elects a leader. They include ErrConflict, because
// leases expire during an election, and two replicas may then write the same record.
var outageErrors = []error{
	nats.ErrTimeout,
	nats.ErrNoResponders,
	nats.ErrReconnectBufExceeded,
	jetstream.ErrNoStreamResponse,
	ErrConflict,
	errStoreReplaced,
}

// isOutage reports whether err was caused by the bus, and so says nothing about the work that ran into it.
func isOutage(err error) bool {
	apiErr, isAPIError := errors.AsType[*jetstream.APIError](err)
	if isAPIError && apiErr.Code >= http.StatusInternalServerError {
		return true
	}
	return slices.ContainsFunc(outageErrors, func(outage error) bool { return errors.Is(err, outage) })
}

// openWithRetries opens a consumer or a watch, and retries a few times. A NATS cluster refuses during an election.
// When several replicas create the same consumer at once, the cluster may say both that the consumer exists and that
// it does not.
func openWithRetries[T any](ctx context.Context, b *Bus, open func() (T, error)) (T, error) {
	const maxAttempts = 8
	for attempt := 1; ; attempt++ {
		opened, err := open()
		if err == nil || attempt == maxAttempts {
			return opened, err
		}
		if !sleep(ctx, b.retryDelay()) {
			return opened, err
		}
	}
}

// withRequestTimeout makes one request to NATS with a timeout. The NATS client applies its own timeout only to a
// context with no deadline, so a request that is lost with a stream's leader would otherwise hold up a job until the
// job's deadline.
func withRequestTimeout[T any](ctx context.Context, b *Bus, request func(context.Context) (T, error)) (T, error) {
	timeout := max(b.options.LeaseTTL, b.js.Options().DefaultTimeout)
	requestCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	reply, err := request(requestCtx)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		err = fmt.Errorf("%w after %s", nats.ErrTimeout, timeout)
	}
	return reply, err
}
