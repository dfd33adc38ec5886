package httpclient

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/jonboulle/clockwork"
)

// maxRetryAfter keeps one absurd header from blocking all further requests to a host.
const maxRetryAfter = time.Hour

// RetryAfter returns how long a response's Retry-After header asks the client to wait, or 0 if it has none.
func RetryAfter(response *http.Response, now time.Time) time.Duration {
	header := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	if date, err := http.ParseTime(header); err == nil {
		return min(max(date.Sub(now), 0), maxRetryAfter)
	}
	return 0
}

// BackOff returns first after one failure, and twice as long after each further one, up to limit.
func BackOff(failures int, first, limit time.Duration) time.Duration {
	delay := first
	for ; failures > 1 && delay < limit; failures-- {
		delay *= 2
	}
	return min(delay, limit)
}

// Wait returns after d, or when ctx ends.
func Wait(ctx context.Context, clock clockwork.Clock, d time.Duration) error {
	if d <= 0 {
		return nil
	}
	timer := clock.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.Chan():
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
