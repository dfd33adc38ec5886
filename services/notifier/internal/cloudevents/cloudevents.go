// Package cloudevents is the notification channel that posts events to a webhook as CloudEvents 1.0, signed as
// the Standard Webhooks specification describes.
package cloudevents

import (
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
	"github.com/pawl-dev/pawl/services/notifier/internal/deliver/post"
)

const (
	typePrefix   = "dev.pawl."
	sourcePrefix = "/pawl/"
)

// finalStatuses mean that the message itself is unacceptable, so it is skipped. Any other failure lies with the
// endpoint and may be fixed, so the message is retried.
var finalStatuses = []int{http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity}

// Webhook is an endpoint that is sent one request for each event.
type Webhook struct {
	Client post.Client
	// Name is the destination's name.
	Name     string
	Endpoint config.Endpoint
	// Installation tells this Pawl from others. A receiver takes events with the same source and id for repeats.
	Installation string
}

// envelope is a CloudEvent in the structured JSON format.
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

// newEnvelope returns an envelope without a subject or data.
func (w Webhook) newEnvelope(id, kind string, at time.Time) envelope {
	return envelope{
		SpecVersion:     "1.0",
		ID:              id,
		Source:          sourcePrefix + w.Installation,
		Type:            typePrefix + kind,
		Time:            at,
		DataContentType: "application/json",
	}
}

// marshal returns the JSON of the envelope with data in it.
func (e envelope) marshal(data proto.Message) ([]byte, error) {
	encoded, err := protojson.Marshal(data)
	if err != nil {
		return nil, err
	}
	e.Data = encoded
	return json.Marshal(e)
}

// CheckSecrets returns an error if the URL or the signing key is unreadable or malformed.
func (w Webhook) CheckSecrets() error {
	_, _, err := w.readSecrets()
	return err
}

func (w Webhook) readSecrets() (address *url.URL, key []byte, err error) {
	address, err = post.ReadURL("the webhook's url", w.Endpoint.URL)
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

// SendEvents sends each event as a request of its own, in order.
func (w Webhook) SendEvents(ctx context.Context, events []*pawlv1.Event, send post.Sender) error {
	for _, event := range events {
		e := w.newEnvelope(event.GetId(), string(config.KindOf(event.GetKind())), event.GetTime().AsTime())
		e.Subject = event.GetRepository().GetName()
		if err := send(ctx, w.newAttempt(e, event)); err != nil {
			return err
		}
	}
	return nil
}

// SendDigest sends a digest. Its id depends only on the destination and the due time, so a repeat has the same id.
func (w Webhook) SendDigest(ctx context.Context, digest *pawlv1.Digest, send post.Sender) error {
	due := digest.GetTime().AsTime()
	id := text.HashID(w.Name, due.Format(time.RFC3339))
	return send(ctx, w.newAttempt(w.newEnvelope(id, "digest", due), digest))
}

// SendTest tries once to send an event with no data.
func (w Webhook) SendTest(ctx context.Context) error {
	e := w.newEnvelope(strings.ToLower(rand.Text()), "test", w.Client.Clock.Now().UTC())
	attempt := w.newAttempt(e, &emptypb.Empty{})
	return attempt(ctx)
}

// newAttempt returns the attempt that posts data in an envelope. If data cannot be encoded, the attempt returns a
// final refusal, so that the message is skipped.
func (w Webhook) newAttempt(e envelope, data proto.Message) post.Attempt {
	body, err := e.marshal(data)
	return func(ctx context.Context) error {
		if err != nil {
			return &post.RefusedError{Server: "the JSON encoder", Answer: err.Error(), IsFinal: true}
		}
		return w.postSigned(ctx, e.ID, body)
	}
}

// postSigned signs each attempt with the current time, so that a receiver can refuse replays.
func (w Webhook) postSigned(ctx context.Context, id string, body []byte) error {
	address, key, err := w.readSecrets()
	if err != nil {
		return err
	}
	timestamp := strconv.FormatInt(w.Client.Clock.Now().Unix(), 10)
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(id + "." + timestamp + "."))
	mac.Write(body)
	header := http.Header{
		"Content-Type":      {"application/cloudevents+json; charset=utf-8"},
		"Webhook-Id":        {id},
		"Webhook-Timestamp": {timestamp},
		"Webhook-Signature": {"v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))},
	}
	reply, err := w.Client.Post(ctx, address, header, body)
	if err != nil {
		return fmt.Errorf("reaching the webhook: %w", err)
	}
	if reply.IsSuccess() {
		return nil
	}
	return &post.RefusedError{
		Server:     "the webhook",
		Answer:     strings.TrimSpace(fmt.Sprintf("%d %s", reply.Status, http.StatusText(reply.Status))),
		RetryAfter: reply.RetryAfter,
		IsFinal:    slices.Contains(finalStatuses, reply.Status),
	}
}
