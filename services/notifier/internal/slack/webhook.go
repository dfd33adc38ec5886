package slack

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/outbound"
	"github.com/pawl-dev/pawl/services/internal/weburl"
)

// Webhook is an incoming webhook. Its URL is a secret, and is in no error.
type Webhook struct {
	URL     config.Secret
	Network *outbound.Network
}

// RefusedError is an answer other than success.
type RefusedError struct {
	Status     int
	Code       string
	RetryAfter time.Duration
}

func (e *RefusedError) Error() string { return fmt.Sprintf("Slack answered %d %s", e.Status, e.Code) }

// Address checks the webhook's URL and returns it.
func (w Webhook) Address() (*url.URL, error) {
	written, err := w.URL.Read()
	if err != nil {
		return nil, fmt.Errorf("the Slack webhook: %w", err)
	}
	address, err := url.Parse(written)
	if err != nil || address.Host == "" || address.Scheme != "https" && address.Scheme != "http" {
		return nil, errors.New("the Slack webhook is not an HTTP URL")
	}
	return address, nil
}

// Send posts one message.
func (w Webhook) Send(ctx context.Context, event *pawlv1.Event, now time.Time) error {
	address, err := w.Address()
	if err != nil {
		return err
	}
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(compose(event)); err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), &body)
	if err != nil {
		return weburl.Cause(err)
	}
	request.Header.Set("Content-Type", "application/json")
	// No redirect is followed: Slack sends a mistyped webhook to a page that answers 200.
	response, err := w.Network.Transport(address, config.Credential{}).RoundTrip(request)
	if err != nil {
		return fmt.Errorf("reaching Slack: %w", err)
	}
	defer func() { _ = response.Body.Close() }()
	code, _ := io.ReadAll(io.LimitReader(response.Body, 100)) // the status is what counts
	if response.StatusCode >= http.StatusMultipleChoices {
		return &RefusedError{Status: response.StatusCode, Code: text.Line(string(code)), RetryAfter: outbound.RetryAfter(response, now)}
	}
	return nil
}
