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
	"github.com/pawl-dev/pawl/services/internal/weburl"
)

const (
	maxAttempts = 3
	firstRetry  = 250 * time.Millisecond
	// A host that asks for a longer wait fails the scan instead, and is left alone until then.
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

type hosts struct {
	perSecond int
	clock     clockwork.Clock

	mutex    sync.Mutex
	limiters map[string]*rate.Limiter
	paused   map[string]time.Time
}

func newHosts(perSecond int, clock clockwork.Clock) *hosts {
	return &hosts{perSecond: perSecond, clock: clock, limiters: map[string]*rate.Limiter{}, paused: map[string]time.Time{}}
}

// admit waits for the host's turn.
func (h *hosts) admit(ctx context.Context, host string) error {
	for {
		wait, until := h.reserve(host)
		if !until.IsZero() && wait > maxPause {
			return &RateLimitedError{Host: host, Until: until}
		}
		if err := httpclient.Wait(ctx, h.clock, wait); err != nil {
			return err
		}
		// The host may have asked for a pause while this request waited its turn.
		if until.IsZero() && h.pausedUntil(host).IsZero() {
			return nil
		}
	}
}

func (h *hosts) reserve(host string) (wait time.Duration, pausedUntil time.Time) {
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

func (h *hosts) pausedUntil(host string) time.Time {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if !h.paused[host].After(h.clock.Now()) {
		delete(h.paused, host)
	}
	return h.paused[host]
}

func (h *hosts) pause(host string, d time.Duration) time.Time {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if until := h.clock.Now().Add(d); until.After(h.paused[host]) {
		h.paused[host] = until
	}
	return h.paused[host]
}

// politeTransport keeps to each host's limits, and tries again after a passing fault.
type politeTransport struct {
	hosts *hosts
	next  http.RoundTripper
}

func (t *politeTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	host := weburl.Origin(request.URL)
	for attempt := 1; ; attempt++ {
		if err := t.hosts.admit(ctx, host); err != nil {
			return nil, err
		}
		response, err := t.next.RoundTrip(request)
		if !isPassing(response, err) {
			return response, err
		}
		last := attempt == maxAttempts || request.Body != nil
		wait := httpclient.BackOff(attempt, firstRetry, maxPause)
		if err == nil {
			if asked := httpclient.RetryAfter(response, t.hosts.clock.Now()); asked > 0 {
				until := t.hosts.pause(host, asked)
				wait = 0
				if last {
					discard(response)
					return nil, &RateLimitedError{Host: host, Until: until}
				}
			}
		}
		if last {
			return response, err
		}
		if err == nil {
			discard(response)
		}
		if err := httpclient.Wait(ctx, t.hosts.clock, wait); err != nil {
			return nil, err
		}
	}
}

// isPassing leaves out time-outs: waiting three times over would hold up the round.
func isPassing(response *http.Response, err error) bool {
	if err != nil {
		return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET)
	}
	return response.StatusCode == http.StatusTooManyRequests ||
		response.StatusCode >= http.StatusInternalServerError && response.StatusCode != http.StatusNotImplemented
}
