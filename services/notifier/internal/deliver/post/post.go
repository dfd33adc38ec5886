// Package post is what notification channels use to send a message: an HTTP client that keeps secret URLs and
// tokens out of its errors, and the types with which a channel asks package deliver for retries.
package post

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
	"github.com/pawl-dev/pawl/services/internal/weburl"
)

const (
	maxReplyBytes  = 1 << 20
	maxErrorLength = 300
)

// Attempt tries once to send a message.
type Attempt func(context.Context) error

// Sender repeats an attempt until the message is accepted or skipped. It returns an error only if it has to stop
// before either happens.
type Sender func(context.Context, Attempt) error

// RefusedError is an answer other than success.
type RefusedError struct {
	// Server names whoever answered, such as "Slack".
	Server string
	Answer string
	// RetryAfter is how long the server asked to be left alone, or zero.
	RetryAfter time.Duration
	// IsFinal means that the message itself is the cause. It will never be accepted, but other messages may be.
	IsFinal bool
}

func (e *RefusedError) Error() string { return e.Server + " answered " + e.Answer }

// ReadURL reads an HTTP or HTTPS URL from a secret. Errors refer to the URL by description, and never quote it.
func ReadURL(description string, secret config.Secret) (*url.URL, error) {
	written, err := secret.Read()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", description, err)
	}
	address, err := url.Parse(strings.TrimSpace(written))
	if err != nil || !IsHTTP(address) {
		return nil, errors.New(description + " is not an HTTP URL")
	}
	return address, nil
}

// IsHTTP reports whether address is an HTTP or HTTPS URL with a host.
func IsHTTP(address *url.URL) bool {
	return address.Host != "" && (address.Scheme == "https" || address.Scheme == "http")
}

// Client sends POST requests.
type Client struct {
	Network *httpclient.Network
	Clock   clockwork.Clock
}

// Reply is a server's answer.
type Reply struct {
	Status int
	// Body may quote the request's secrets, so it must not be put in an error.
	Body       []byte
	RetryAfter time.Duration
}

// IsSuccess reports whether the status is 2xx.
func (r Reply) IsSuccess() bool {
	return r.Status >= http.StatusOK && r.Status < http.StatusMultipleChoices
}

// Post sends one request. It follows no redirect, because Slack redirects a mistyped webhook to a page that
// answers 200.
func (c Client) Post(ctx context.Context, address *url.URL, header http.Header, body []byte) (Reply, error) {
	reply, err := c.roundTrip(ctx, address, header, body)
	if err != nil {
		return Reply{}, redactError(err, address, header)
	}
	return reply, nil
}

// redactError removes a request's secrets from an error. A peer that is not an HTTP server may echo the request,
// and net/http then quotes the echo.
func redactError(err error, address *url.URL, header http.Header) error {
	message := weburl.Cause(err).Error()
	token := strings.TrimPrefix(header.Get("Authorization"), "Bearer ")
	for _, secret := range []string{address.RequestURI(), address.EscapedPath(), address.RawQuery, token} {
		if len(secret) > 1 {
			message = strings.ReplaceAll(message, secret, "(secret)")
		}
	}
	return errors.New(text.Cut(text.Line(message), maxErrorLength))
}

func (c Client) roundTrip(ctx context.Context, address *url.URL, header http.Header, body []byte) (Reply, error) {
	var login config.Credential
	if password, hasPassword := address.User.Password(); hasPassword {
		login = config.Credential{Username: address.User.Username(), Password: config.Literal(password)}
	}
	transport := c.Network.Transport(address, login)
	// The transport gives up only on silence, so a reply that trickles in needs an overall deadline.
	ctx, cancel := context.WithTimeout(ctx, 3*transport.IdleTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), bytes.NewReader(body))
	if err != nil {
		return Reply{}, err
	}
	request.Header = header
	response, err := transport.RoundTrip(request)
	if err != nil {
		return Reply{}, err
	}
	defer func() { _ = response.Body.Close() }()
	// A read error is ignored: a caller that needs the whole body will find that it does not parse.
	content, _ := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	return Reply{
		Status:     response.StatusCode,
		Body:       content,
		RetryAfter: httpclient.RetryAfter(response, c.Clock.Now()),
	}, nil
}
