// Package cloudevents posts events to a webhook as CloudEvents 1.0, signed in the manner of Standard Webhooks.
package cloudevents

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/notifier/internal/post"
)

const (
	typePrefix = "dev.pawl."
	source     = "/pawl"
)

// finalStatuses blame the message. Any other failure is the endpoint's, and may be mended.
var finalStatuses = []int{http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity}

// Webhook is an endpoint that is sent one request for each event.
type Webhook struct {
	post.Client
	Name     string
	Endpoint config.Endpoint
}

type envelope struct {
	SpecVersion     string          `json:"specversion"`
	ID              string          `json:"id"`
	Source          string          `json:"source"`
	Type            string          `json:"type"`
	Subject         string          `json:"subject,omitempty"`
	Time            time.Time       `json:"time"`
	DataContentType string          `json:"datacontenttype"`
	Data            json.RawMessage `json:"data"`
}

// Check reads its secrets.
func (w Webhook) Check() error {
	_, _, err := w.secrets()
	return err
}

func (w Webhook) secrets() (address *url.URL, key []byte, err error) {
	address, err = post.Address("the webhook's url", w.Endpoint.URL)
	if err != nil {
		return nil, nil, err
	}
	secret, err := w.Endpoint.Secret.Read()
	if err != nil {
		return nil, nil, fmt.Errorf("the webhook's secret: %w", err)
	}
	key = []byte(secret)
	if encoded, isEncoded := strings.CutPrefix(secret, "whsec_"); isEncoded {
		key, err = base64.StdEncoding.DecodeString(encoded)
		if err != nil {
			return nil, nil, errors.New("the webhook's secret starts with whsec_, so the rest must be base64")
		}
	}
	if len(key) == 0 {
		return nil, nil, errors.New("the webhook's secret is empty")
	}
	return address, key, nil
}

// Announce sends the events in order.
func (w Webhook) Announce(ctx context.Context, events []*pawlv1.Event, send post.Courier) error {
	for _, event := range events {
		e := envelope{ID: event.GetId(), Type: string(config.KindOf(event.GetKind())), Subject: event.GetRepository().GetName(), Time: event.GetTime().AsTime()}
		if err := send(ctx, w.attempt(e, event)); err != nil {
			return err
		}
	}
	return nil
}

// Digest sends one.
func (w Webhook) Digest(ctx context.Context, digest *pawlv1.Digest, send post.Courier) error {
	due := digest.GetTime().AsTime()
	return send(ctx, w.attempt(envelope{ID: text.HashID(w.Name, due.Format(time.RFC3339)), Type: "digest", Time: due}, digest))
}

// Test tries once to send an event with no data.
func (w Webhook) Test(ctx context.Context) error {
	return w.attempt(envelope{ID: strings.ToLower(rand.Text()), Type: "test", Time: w.Clock.Now().UTC()}, &emptypb.Empty{})(ctx)
}

func (w Webhook) attempt(e envelope, data proto.Message) post.Attempt {
	e.SpecVersion = "1.0"
	e.Source = source
	e.Type = typePrefix + e.Type
	e.DataContentType = "application/json"
	var unfit error
	e.Data, unfit = protojson.Marshal(data)
	body, err := json.Marshal(e)
	err = cmp.Or(unfit, err)
	if err != nil {
		return func(context.Context) error {
			return &post.RefusedError{Who: "the JSON encoder", Answer: err.Error(), IsFinal: true}
		}
	}
	return func(ctx context.Context) error { return w.post(ctx, e.ID, body) }
}

// post signs each attempt afresh, so that a receiver can refuse old ones.
func (w Webhook) post(ctx context.Context, id string, body []byte) error {
	address, key, err := w.secrets()
	if err != nil {
		return err
	}
	now := strconv.FormatInt(w.Clock.Now().Unix(), 10)
	mac := hmac.New(sha256.New, key)
	mac.Write(slices.Concat([]byte(id+"."+now+"."), body))
	reply, err := w.Post(ctx, address, http.Header{
		"Content-Type": {"application/cloudevents+json; charset=utf-8"},
		"Webhook-Id":   {id}, "Webhook-Timestamp": {now}, "Webhook-Signature": {"v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))},
	}, body)
	switch {
	case err != nil:
		return fmt.Errorf("reaching the webhook: %w", err)
	case reply.IsSuccess():
		return nil
	}
	return &post.RefusedError{
		Who: "the webhook", Answer: strings.TrimSpace(fmt.Sprint(reply.Status, " ", http.StatusText(reply.Status))),
		RetryAfter: reply.RetryAfter, IsFinal: slices.Contains(finalStatuses, reply.Status),
	}
}
