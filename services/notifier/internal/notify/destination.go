package notify

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/outbound"
	"github.com/pawl-dev/pawl/services/internal/service"
	"github.com/pawl-dev/pawl/services/notifier/internal/slack"
)

const (
	rememberedEvents = 200
	firstRetry       = 500 * time.Millisecond
	maxRetry         = 5 * time.Minute
	// After this many failures, one who waits for a destination to catch up is told instead.
	failuresToReport = 3
)

// destination is a place that hears of every event, in order, at least once.
type destination struct {
	service.Env
	name    string
	webhook slack.Webhook
	events  *bus.Subscription
	view    *bus.View
}

func newDestination(ctx context.Context, env service.Env, name string, webhook slack.Webhook) (*destination, error) {
	if _, err := webhook.Address(); err != nil {
		return nil, err
	}
	events, err := env.Bus.Subscribe(ctx, name)
	if err != nil {
		return nil, err
	}
	view, err := env.Bus.Watch(ctx)
	return &destination{Env: env, name: name, webhook: webhook, events: events, view: view}, err
}

func (d *destination) serve(ctx context.Context) error { return d.events.Serve(ctx, d.deliver) }

// deliver sends first and records after, so a crash in between repeats a message rather than loses it.
func (d *destination) deliver(ctx context.Context, event *pawlv1.Event) error {
	delivery, err := bus.Deliveries.Get(ctx, d.Bus, d.name)
	if err != nil || slices.Contains(delivery.GetSentEventIds(), event.GetId()) {
		return err
	}
	for {
		failure := d.webhook.Send(ctx, event, d.Clock.Now())
		refusal, _ := errors.AsType[*slack.RefusedError](failure)
		// Slack will never take this message, and the ones behind it must not wait.
		finished := failure == nil || refusal != nil && refusal.Status == http.StatusBadRequest
		delivery, err := bus.Deliveries.Update(ctx, d.Bus, d.name, func(delivery *pawlv1.Delivery) { record(delivery, event, failure, finished) })
		if failure != nil && ctx.Err() == nil {
			d.Log.Warn("cannot notify", "destination", d.name, "error", failure, "retrying", !finished)
		}
		if err != nil || finished {
			return err
		}
		wait := outbound.BackOff(int(delivery.GetFailures()), firstRetry, maxRetry)
		if refusal != nil && refusal.RetryAfter > 0 {
			wait = refusal.RetryAfter
		}
		if err := outbound.Wait(ctx, d.Clock, wait); err != nil {
			return err
		}
	}
}

func record(delivery *pawlv1.Delivery, event *pawlv1.Event, failure error, finished bool) {
	if delivery.Error = ""; failure != nil {
		delivery.Error = failure.Error()
	}
	if delivery.Failures++; finished {
		sent := append(delivery.GetSentEventIds(), event.GetId())
		delivery.SentEventIds, delivery.Failures = sent[max(len(sent)-rememberedEvents, 0):], 0
	}
}

// status can first wait until the newest event is dealt with, or sending keeps failing.
func (d *destination) status(ctx context.Context, drain bool) (*pawlv1.Destination, error) {
	pending, err := d.events.Pending(ctx)
	if err != nil {
		return nil, err
	}
	if drain && pending > 0 {
		newest, _, err := d.Bus.History(ctx, 0, 1, func(*pawlv1.Event) bool { return true })
		if err != nil {
			return nil, err
		}
		err = d.view.Await(ctx, func() bool {
			delivery := bus.Deliveries.In(d.view, d.name)
			if len(newest) == 0 || slices.Contains(delivery.GetSentEventIds(), newest[0].GetId()) {
				pending = 0
			}
			return pending == 0 || delivery.GetFailures() >= failuresToReport
		})
		if err != nil {
			return nil, err
		}
	}
	delivery, err := bus.Deliveries.Get(ctx, d.Bus, d.name)
	return &pawlv1.Destination{Name: d.name, Pending: pending, Error: delivery.GetError()}, err
}
