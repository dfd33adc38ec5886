package forge

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/pawl-dev/pawl/services/internal/retry"
)

const (
	// optionalTimeout bounds an optional call, because other work may be queued behind it.
	optionalTimeout = 20 * time.Second
	// Optional calls leave one part in reservedShare of the rate limit to the other calls. If the forge does not say
	// what its limit is, they leave defaultReserve calls.
	reservedShare  = 10
	defaultReserve = 100
)

type optionalKey struct{}

// Optional returns a context for calls that no update depends on. Such a call is tried once and never waits for a rate
// limit. It is not sent while little of the rate limit is left, and a rate limit that it meets holds back only other
// optional calls. In those cases its error is a RateLimitError.
//
// The mark is in the context because that is all that the forges' client libraries pass on to the transport.
func Optional(ctx context.Context) context.Context {
	return context.WithValue(ctx, optionalKey{}, true)
}

func isOptional(ctx context.Context) bool { return ctx.Value(optionalKey{}) != nil }

// quota is what the forge last said about its rate limit.
type quota struct {
	// lowUntil is when the rate limit starts anew, if little of it is left.
	lowUntil time.Time
}

// observe reads GitHub's or GitLab's rate limit headers. Gitea has none.
func (q *quota) observe(header http.Header, now time.Time) {
	// GitHub counts GraphQL calls separately.
	if resource := header.Get("X-RateLimit-Resource"); resource != "" && resource != "core" {
		return
	}
	number := func(name string) (int64, bool) {
		value, err := strconv.ParseInt(cmp.Or(header.Get("X-"+name), header.Get(name)), 10, 64)
		return value, err == nil
	}
	remaining, hasRemaining := number("RateLimit-Remaining")
	reset, hasReset := number("RateLimit-Reset")
	if !hasRemaining || !hasReset {
		return
	}
	reserve := int64(defaultReserve)
	if limit, hasLimit := number("RateLimit-Limit"); hasLimit {
		reserve = limit / reservedShare
	}
	q.lowUntil = time.Time{}
	if remaining <= reserve {
		q.lowUntil = now.Add(min(time.Unix(reset, 0).Sub(now), maxRateLimitWindow))
	}
}

// checkOptionalAllowed returns a RateLimitError if no optional call may be sent now.
func (t *transport) checkOptionalAllowed() error {
	now := t.clock.Now()
	for _, until := range []time.Time{t.limiter.blockedUntil, t.optionalLimiter.blockedUntil} {
		if until.After(now) {
			return &RateLimitError{Until: until}
		}
	}
	if t.quota.lowUntil.After(now) {
		return &RateLimitError{Until: t.quota.lowUntil, isReserved: true}
	}
	return nil
}

// sendOptional makes the only attempt of an optional call.
func (t *transport) sendOptional(request *http.Request, body []byte) (response, error) {
	if err := t.checkOptionalAllowed(); err != nil {
		return response{}, err
	}
	ctx, cancel := context.WithTimeout(request.Context(), optionalTimeout)
	defer cancel()
	isWrite := request.Method != http.MethodGet
	if isWrite {
		if err := retry.Wait(ctx, t.clock, t.clock.Until(t.limiter.nextWrite)); err != nil {
			return response{}, err
		}
		defer func() { t.limiter.nextWrite = t.clock.Now().Add(t.limiter.writeInterval) }()
	}
	token, err := t.tokens.For(ctx, t.project)
	if err != nil {
		return response{}, err
	}
	resp, err := t.send(request.WithContext(ctx), body, token)
	switch {
	case err != nil:
		return response{}, err
	case t.optionalLimiter.observe(resp, isWrite):
		return response{}, &RateLimitError{Until: t.optionalLimiter.blockedUntil}
	case resp.status < http.StatusMultipleChoices:
		return resp, nil
	case resp.status == http.StatusUnauthorized:
		t.tokens.Forget(t.project)
	}
	return response{}, newStatusError(t.project, resp, token)
}
