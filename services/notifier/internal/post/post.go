// Package post sends one message to an address that is a secret, and is in no error.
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

const maxReply = 1 << 20

// Attempt tries once to have a message taken.
type Attempt func(context.Context) error

// Courier makes attempts until the message is taken or passed over. It fails only if it has to stop before that.
type Courier func(context.Context, Attempt) error

// RefusedError is an answer other than success.
type RefusedError struct {
	// Who answered, and what.
	Who, Answer string
	RetryAfter  time.Duration
	// IsFinal means that the fault is in this message, so it will never be taken and others may.
	IsFinal bool
}

func (e *RefusedError) Error() string { return e.Who + " answered " + e.Answer }

// Address reads a URL and checks it. The error calls it what.
func Address(what string, secret config.Secret) (*url.URL, error) {
	written, err := secret.Read()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", what, err)
	}
	address, err := url.Parse(strings.TrimSpace(written))
	if err != nil || address.Host == "" || address.Scheme != "https" && address.Scheme != "http" {
		return nil, errors.New(what + " is not an HTTP URL")
	}
	return address, nil
}

// Client posts.
type Client struct {
	Network *httpclient.Network
	Clock   clockwork.Clock
}

// Reply is what a server has answered. Its body may quote the request, so it is not for errors.
type Reply struct {
	Status     int
	Header     http.Header
	Body       []byte
	RetryAfter time.Duration
}

// IsSuccess reports a status of 2xx.
func (r Reply) IsSuccess() bool {
	return r.Status >= http.StatusOK && r.Status < http.StatusMultipleChoices
}

// Post follows no redirect: Slack sends a mistyped webhook to a page that answers 200.
func (c Client) Post(ctx context.Context, address *url.URL, header http.Header, body []byte) (Reply, error) {
	reply, err := c.exchange(ctx, address, header, body)
	if err == nil {
		return reply, nil
	}
	// What is not an HTTP server may send the request back, and Go then quotes it.
	said := weburl.Cause(err).Error()
	for _, secret := range []string{address.RequestURI(), address.EscapedPath(), address.RawQuery, strings.TrimPrefix(header.Get("Authorization"), "Bearer ")} {
		if len(secret) > 1 {
			said = strings.ReplaceAll(said, secret, "(secret)")
		}
	}
	return Reply{}, errors.New(text.Cut(text.Line(said), 300))
}

func (c Client) exchange(ctx context.Context, address *url.URL, header http.Header, body []byte) (Reply, error) {
	var login config.Credential
	if password, has := address.User.Password(); has {
		login = config.Credential{Username: address.User.Username(), Password: config.Literal(password)}
	}
	transport := c.Network.Transport(address, login)
	// A reply that only drips is never silent.
	ctx, cancel := context.WithTimeout(ctx, 3*transport.Silence)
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
	content, _ := io.ReadAll(io.LimitReader(response.Body, maxReply)) // who needs all of it finds that it does not parse
	return Reply{response.StatusCode, response.Header, content, httpclient.RetryAfter(response, c.Clock.Now())}, nil
}
