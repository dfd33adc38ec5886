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
	"github.com/pawl-dev/pawl/services/internal/weburl"
)

const (
	maxRepeats = 2
	firstRetry = 500 * time.Millisecond
	// maxAnswer holds a full page of the longest bodies.
	maxAnswer = 128 << 20
)

// transport lies under all three client libraries, so that they log in, wait, retry and fail alike.
// It hands them only successes: a refusal is a refusedError.
type transport struct {
	project config.Project
	root    *url.URL
	tokens  *forgeauth.Tokens
	clock   clockwork.Clock
	pace    pace
	// answers is nil where asking conditionally saves nothing.
	answers *answers
}

// answer is a response that has been read.
type answer struct {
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
	got, err := t.persist(request, body)
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: got.status, Header: got.header.Clone(), Body: io.NopCloser(bytes.NewReader(got.body)), Request: request}, nil
}

// persist repeats a write only after a rate limit, which turns it away before anything is done.
func (t *transport) persist(request *http.Request, body []byte) (answer, error) {
	ctx := request.Context()
	isWrite := request.Method != http.MethodGet
	for attempt := 1; ; attempt++ {
		if err := t.pace.await(ctx, isWrite); err != nil {
			return answer{}, err
		}
		token, err := t.tokens.For(ctx, t.project)
		if err != nil {
			return answer{}, err
		}
		got, err := t.send(request, body, token)
		isLimited := t.pace.note(got, isWrite)
		switch {
		case err != nil || got.status < http.StatusMultipleChoices:
			return got, err
		case isLimited && attempt > maxRepeats:
			return got, &LimitedError{Until: t.pace.until}
		case isLimited:
			continue
		case got.status == http.StatusUnauthorized:
			t.tokens.Forget(t.project)
		}
		if isWrite || got.status < http.StatusInternalServerError || attempt > maxRepeats {
			return got, refusal(t.project, got, token)
		}
		if err := httpclient.Wait(ctx, t.clock, httpclient.BackOff(attempt, firstRetry, time.Minute)); err != nil {
			return got, err
		}
	}
}

func (t *transport) send(original *http.Request, body []byte, token string) (answer, error) {
	address := original.URL.String()
	request, err := http.NewRequestWithContext(original.Context(), original.Method, address, bytes.NewReader(body)) //nolint:gosec // the operator names the forge
	if err != nil {
		return answer{}, err
	}
	request.Header = original.Header.Clone()
	request.Header.Del("User-Agent") // the library's, which would keep out Pawl's
	remembers := t.answers != nil && request.Method == http.MethodGet
	var known answer
	if remembers {
		known = t.answers.get(address)
		if known.status != 0 {
			request.Header.Set("If-None-Match", known.header.Get("ETag"))
		}
	}
	response, err := t.client(token).Do(request) //nolint:gosec // the operator names the forge
	if err != nil {
		return answer{}, weburl.Cause(err)
	}
	defer func() { _ = response.Body.Close() }()
	got := answer{status: response.StatusCode, header: response.Header}
	got.body, err = io.ReadAll(http.MaxBytesReader(nil, response.Body, maxAnswer))
	if err != nil {
		return answer{}, fmt.Errorf("reading the forge's answer: %w", err)
	}
	switch {
	case got.status == http.StatusNotModified && known.status != 0:
		return known, nil
	case got.status == http.StatusOK && remembers:
		t.answers.put(address, got)
	}
	return got, nil
}

func (t *transport) client(token string) *http.Client {
	client := httpclient.Client(t.tokens.Transport(t.root, token))
	usual := client.CheckRedirect
	client.CheckRedirect = func(next *http.Request, via []*http.Request) error {
		// Followed as a GET, a write would seem to have worked.
		if next.Method != via[0].Method {
			return fmt.Errorf("the forge redirects a write to %s; if the repository has moved, correct its url", weburl.Display(next.URL))
		}
		return usual(next, via)
	}
	return client
}
