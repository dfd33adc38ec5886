package forge

import (
	"bytes"
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/pawl-dev/pawl/services/internal/httpclient"
	"github.com/pawl-dev/pawl/services/internal/retry"
)

const (
	// maxRateLimitWait is the longest that a call waits for a rate limit to end. A longer limit is a RateLimitError.
	maxRateLimitWait = time.Minute
	// maxRateLimitWindow is the longest period over which any forge counts calls.
	maxRateLimitWindow  = time.Hour
	gitHubWriteInterval = time.Second
)

// rateLimiter delays calls for as long as the forge asks.
type rateLimiter struct {
	clock clockwork.Clock
	// writeInterval is the least time between two writes.
	writeInterval time.Duration

	// blockedUntil applies to all calls, and nextWrite only to writes.
	blockedUntil, nextWrite time.Time
	// rejections counts the rate-limited responses in a row.
	rejections int
}

// wait returns when the next call may be made.
func (l *rateLimiter) wait(ctx context.Context, isWrite bool) error {
	delay := l.clock.Until(l.blockedUntil)
	if delay > maxRateLimitWait {
		return &RateLimitError{Until: l.blockedUntil}
	}
	if isWrite {
		delay = max(delay, l.clock.Until(l.nextWrite))
	}
	return retry.Wait(ctx, l.clock, delay)
}

// observe updates the limiter from a response, and reports whether a rate limit rejected the call.
func (l *rateLimiter) observe(resp response, isWrite bool) bool {
	now := l.clock.Now()
	if isWrite {
		l.nextWrite = now.Add(l.writeInterval)
	}
	isQuotaSpent := resp.header.Get("X-RateLimit-Remaining") == "0"
	if isQuotaSpent {
		if reset, err := strconv.ParseInt(resp.header.Get("X-RateLimit-Reset"), 10, 64); err == nil {
			l.blockedUntil = now.Add(min(time.Unix(reset, 0).Sub(now), maxRateLimitWindow))
		}
	}
	retryAfter := httpclient.RetryAfter(&http.Response{Header: resp.header}, now)

	isRejected := resp.status == http.StatusTooManyRequests
	if resp.status == http.StatusForbidden {
		// GitHub's secondary rate limit may be a 403 that differs from a missing permission only in its message.
		isRejected = isQuotaSpent || retryAfter > 0 || bytes.Contains(bytes.ToLower(resp.body), []byte("rate limit"))
	}
	if !isRejected {
		l.rejections = 0
		return false
	}
	l.rejections++
	if retryAfter > 0 {
		l.blockedUntil = now.Add(retryAfter)
	} else if !l.blockedUntil.After(now) {
		l.blockedUntil = now.Add(retry.BackOff(l.rejections, time.Minute, maxRateLimitWindow))
	}
	return true
}
