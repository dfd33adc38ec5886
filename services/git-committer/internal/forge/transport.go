package forge

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/forgeauth"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
	"github.com/pawl-dev/pawl/services/internal/retry"
	"github.com/pawl-dev/pawl/services/internal/weburl"
)

const (
	maxAttempts     = 3
	firstRetryDelay = 500 * time.Millisecond
	// maxResponseSize is enough for a full page of the longest pull request bodies.
	maxResponseSize = 128 << 20
)

// transport is the http.RoundTripper under every forge's client library, so that all forges log in, wait, retry and
// fail in the same way. A library gets only successful responses. Any other response becomes a statusError.
type transport struct {
	project config.Project
	apiRoot *url.URL
	tokens  *forgeauth.Tokens
	clock   clockwork.Clock
	limiter rateLimiter
	// optionalLimiter has the rate limits that Optional calls have met. They delay no other call.
	optionalLimiter rateLimiter
	quota           quota
	// cache is nil for a forge on which conditional requests save nothing.
	cache *etagCache
}

// response is an HTTP response whose body has been read.
type response struct {
	status int
	header http.Header
	body   []byte
}

// RoundTrip implements http.RoundTripper.
func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	var body []byte
	if request.Body != nil {
		defer func() { _ = request.Body.Close() }()
		var err error
		body, err = io.ReadAll(request.Body)
		if err != nil {
			return nil, err
		}
	}
	send := t.sendWithRetries
	if isOptional(request.Context()) {
		send = t.sendOptional
	}
	resp, err := send(request, body)
	if err != nil {
		return nil, err
	}
	return &http.Response{
		StatusCode: resp.status,
		Header:     resp.header.Clone(),
		Body:       io.NopCloser(bytes.NewReader(resp.body)),
		Request:    request,
	}, nil
}

// sendWithRetries repeats a read after a server error or a rate limit. It repeats a write only after a rate limit,
// because only then is it certain that the forge has done nothing.
func (t *transport) sendWithRetries(request *http.Request, body []byte) (response, error) {
	ctx := request.Context()
	isWrite := request.Method != http.MethodGet
	for attempt := 1; ; attempt++ {
		if err := t.limiter.wait(ctx, isWrite); err != nil {
			return response{}, err
		}
		token, err := t.tokens.For(ctx, t.project)
		if err != nil {
			return response{}, err
		}
		resp, err := t.send(request, body, token)
		isRateLimited := t.limiter.observe(resp, isWrite)
		isLastAttempt := attempt == maxAttempts
		switch {
		case err != nil:
			return response{}, err
		case resp.status < http.StatusMultipleChoices:
			return resp, nil
		case isRateLimited && isLastAttempt:
			return response{}, &RateLimitError{Until: t.limiter.blockedUntil}
		case isRateLimited:
			continue
		case resp.status == http.StatusUnauthorized:
			t.tokens.Forget(t.project)
		}
		if isWrite || resp.status < http.StatusInternalServerError || isLastAttempt {
			return response{}, newStatusError(t.project, resp, token)
		}
		if err := retry.Wait(ctx, t.clock, retry.BackOff(attempt, firstRetryDelay, time.Minute)); err != nil {
			return response{}, err
		}
	}
}

// send makes one attempt. A read is conditional if the cache has a response for its URL.
func (t *transport) send(original *http.Request, body []byte, token string) (response, error) {
	address := original.URL.String()
	//nolint:gosec // the operator names the forge
	request, err := http.NewRequestWithContext(original.Context(), original.Method, address, bytes.NewReader(body))
	if err != nil {
		return response{}, err
	}
	request.Header = original.Header.Clone()
	request.Header.Del("User-Agent") // Pawl's own is sent only if the library's is absent

	usesCache := t.cache != nil && request.Method == http.MethodGet
	var cached response
	var isCached bool
	if usesCache {
		cached, isCached = t.cache.get(address)
	}
	if isCached {
		request.Header.Set("If-None-Match", cached.header.Get("ETag"))
	}

	httpResponse, err := t.clientWithToken(token).Do(request) //nolint:gosec // the operator names the forge
	if err != nil {
		return response{}, weburl.Cause(err)
	}
	defer func() { _ = httpResponse.Body.Close() }()
	resp := response{status: httpResponse.StatusCode, header: httpResponse.Header}
	t.quota.observe(resp.header, t.clock.Now())
	resp.body, err = io.ReadAll(http.MaxBytesReader(nil, httpResponse.Body, maxResponseSize))
	if err != nil {
		return response{}, fmt.Errorf("reading the forge's answer: %w", err)
	}
	if resp.status == http.StatusNotModified && isCached {
		return cached, nil
	}
	if resp.status == http.StatusOK && usesCache {
		t.cache.put(address, resp)
	}
	return resp, nil
}

// clientWithToken returns a client that sends token only to the forge's own origin.
func (t *transport) clientWithToken(token string) *http.Client {
	client := httpclient.Client(t.tokens.Transport(t.apiRoot, token))
	defaultCheck := client.CheckRedirect
	client.CheckRedirect = func(next *http.Request, via []*http.Request) error {
		// If a write were followed as a GET, it would seem to have succeeded.
		if next.Method != via[0].Method {
			return fmt.Errorf("the forge redirects a write to %s; if the repository has moved, correct its url",
				weburl.Display(next.URL))
		}
		return defaultCheck(next, via)
	}
	return client
}
