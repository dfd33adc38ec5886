package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"syscall"
	"time"

	"github.com/jonboulle/clockwork"
	"golang.org/x/time/rate"

	"github.com/pawl-dev/pawl/services/internal/httpclient"
	"github.com/pawl-dev/pawl/services/internal/retry"
	"github.com/pawl-dev/pawl/services/internal/weburl"
)

const (
	maxAttempts     = 3
	firstRetryDelay = 250 * time.Millisecond
	// maxPause is the longest Retry-After that a request waits for. If a host asks for more, the scan fails, and
	// the host gets no requests until the time is up.
	maxPause = time.Minute
)

// RateLimitedError means that a host asked not to be called again until a later time.
type RateLimitedError struct {
	Host  string
	Until time.Time
}

func (e *RateLimitedError) Error() string {
	return fmt.Sprintf("%s asked for no more requests until %s", e.Host, e.Until.UTC().Format(time.RFC3339))
}

// hostLimiter limits the rate of requests to each host, and pauses a host that has sent Retry-After.
type hostLimiter struct {
	// perSecond is 0 for no limit.
	perSecond int
	clock     clockwork.Clock

	mutex    sync.Mutex
	limiters map[string]*rate.Limiter
	paused   map[string]time.Time
}

func newHostLimiter(perSecond int, clock clockwork.Clock) *hostLimiter {
	return &hostLimiter{
		perSecond: perSecond,
		clock:     clock,
		limiters:  map[string]*rate.Limiter{},
		paused:    map[string]time.Time{},
	}
}

// wait blocks until a request may be sent to host. It returns a RateLimitedError rather than wait out a long pause.
func (h *hostLimiter) wait(ctx context.Context, host string) error {
	for {
		delay, until := h.reserve(host)
		isPaused := !until.IsZero()
		if isPaused && delay > maxPause {
			return &RateLimitedError{Host: host, Until: until}
		}
		if err := retry.Wait(ctx, h.clock, delay); err != nil {
			return err
		}
		// The host may have asked for a pause while this request waited its turn.
		if !isPaused && h.pausedUntil(host).IsZero() {
			return nil
		}
	}
}

// reserve reserves a request and returns the delay before it may be sent. If host is paused, it reserves nothing
// and returns the rest of the pause and its end.
func (h *hostLimiter) reserve(host string) (delay time.Duration, pausedUntil time.Time) {
	if until := h.pausedUntil(host); !until.IsZero() {
		return h.clock.Until(until), until
	}
	if h.perSecond == 0 {
		return 0, time.Time{}
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.limiters[host] == nil {
		h.limiters[host] = rate.NewLimiter(rate.Limit(h.perSecond), h.perSecond)
	}
	now := h.clock.Now()
	return h.limiters[host].ReserveN(now, 1).DelayFrom(now), time.Time{}
}

// pausedUntil returns the end of a host's pause, or the zero time if the host is not paused.
func (h *hostLimiter) pausedUntil(host string) time.Time {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if !h.paused[host].After(h.clock.Now()) {
		delete(h.paused, host)
	}
	return h.paused[host]
}

// pause pauses a host for at least d, and returns the end of the pause.
func (h *hostLimiter) pause(host string, d time.Duration) time.Time {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if until := h.clock.Now().Add(d); until.After(h.paused[host]) {
		h.paused[host] = until
	}
	return h.paused[host]
}

// retryTransport obeys each host's rate limit, and retries after a transient error.
type retryTransport struct {
	hosts *hostLimiter
	next  http.RoundTripper
}

func (t *retryTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	host := weburl.Origin(request.URL)
	for attempt := 1; ; attempt++ {
		if err := t.hosts.wait(ctx, host); err != nil {
			return nil, err
		}
		response, err := t.next.RoundTrip(request)
		if !isTransient(response, err) {
			return response, err
		}
		// A request's body cannot be read a second time.
		isLast := attempt == maxAttempts || request.Body != nil
		pauseEnd := t.pauseIfAsked(host, response)
		if isLast && pauseEnd.IsZero() {
			return response, err
		}
		if err == nil {
			drainAndClose(response)
		}
		if isLast {
			return nil, &RateLimitedError{Host: host, Until: pauseEnd}
		}
		// A paused host needs no back-off, because the next attempt waits for the pause to end.
		if pauseEnd.IsZero() {
			backOff := retry.BackOff(attempt, firstRetryDelay, maxPause)
			if err := retry.Wait(ctx, t.hosts.clock, backOff); err != nil {
				return nil, err
			}
		}
	}
}

// pauseIfAsked pauses host if there is a response with Retry-After. It returns the end of the pause, or else the
// zero time.
func (t *retryTransport) pauseIfAsked(host string, response *http.Response) time.Time {
	if response == nil {
		return time.Time{}
	}
	retryAfter := httpclient.RetryAfter(response, t.hosts.clock.Now())
	if retryAfter <= 0 {
		return time.Time{}
	}
	return t.hosts.pause(host, retryAfter)
}

// isTransient reports whether a request is worth retrying. A timeout is not, because waiting for it several times
// would hold up the round.
func isTransient(response *http.Response, err error) bool {
	if err != nil {
		return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET)
	}
	code := response.StatusCode
	isServerError := code >= http.StatusInternalServerError && code != http.StatusNotImplemented
	return isServerError || code == http.StatusTooManyRequests
}
