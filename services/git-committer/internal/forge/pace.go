package forge

import (
	"bytes"
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/pawl-dev/pawl/services/internal/httpclient"
)

const (
	// maxWait is the longest that a call waits for a rate limit to end.
	maxWait = time.Minute
	// maxLimit is the longest window that a forge counts in.
	maxLimit            = time.Hour
	gitHubBetweenWrites = time.Second
)

// pace holds calls back as the forge asks.
type pace struct {
	clock         clockwork.Clock
	betweenWrites time.Duration

	until, nextWrite time.Time
	// refusals counts the rate-limited answers in a row.
	refusals int
}

func (p *pace) await(ctx context.Context, isWrite bool) error {
	wait := p.clock.Until(p.until)
	if wait > maxWait {
		return &LimitedError{Until: p.until}
	}
	if isWrite {
		wait = max(wait, p.clock.Until(p.nextWrite))
	}
	return httpclient.Wait(ctx, p.clock, wait)
}

// note takes in the outcome of a call, and reports whether a rate limit turned it away.
func (p *pace) note(got answer, isWrite bool) bool {
	now := p.clock.Now()
	if isWrite {
		p.nextWrite = now.Add(p.betweenWrites)
	}
	isSpent := got.header.Get("X-RateLimit-Remaining") == "0"
	if reset, err := strconv.ParseInt(got.header.Get("X-RateLimit-Reset"), 10, 64); isSpent && err == nil {
		p.until = now.Add(min(time.Unix(reset, 0).Sub(now), maxLimit))
	}
	asked := httpclient.RetryAfter(&http.Response{Header: got.header}, now)
	// GitHub's secondary limit may be a 403 that only its words tell from a lack of permission.
	saysSo := got.status == http.StatusForbidden && (isSpent || asked > 0 || bytes.Contains(bytes.ToLower(got.body), []byte("rate limit")))
	if !saysSo && got.status != http.StatusTooManyRequests {
		p.refusals = 0
		return false
	}
	p.refusals++
	if asked > 0 {
		p.until = now.Add(asked)
	} else if !p.until.After(now) {
		p.until = now.Add(httpclient.BackOff(p.refusals, time.Minute, maxLimit))
	}
	return true
}
