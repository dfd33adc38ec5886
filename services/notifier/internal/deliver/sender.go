package deliver

import (
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/retry"
	"github.com/pawl-dev/pawl/services/notifier/internal/deliver/post"
)

const (
	firstRetryDelay     = 500 * time.Millisecond
	maxRetryDelay       = 5 * time.Minute
	maxSkipReasonLength = 300
)

// newSender returns the sender for the messages about one event or digest. The description names the event or
// digest to the user if a message is skipped.
func (d *Destination) newSender(description string) post.Sender {
	return func(ctx context.Context, attempt post.Attempt) error {
		return d.sendWithRetries(ctx, description, attempt)
	}
}

// sendWithRetries repeats an attempt until the message is accepted or skipped. Each result is stored on the bus, so
// a server's Retry-After is obeyed across restarts.
func (d *Destination) sendWithRetries(ctx context.Context, description string, attempt post.Attempt) error {
	delivery, err := d.loadDelivery(ctx)
	if err != nil {
		return err
	}
	wait := d.remainingRetryAfter(delivery)
	for {
		if err := retry.Wait(ctx, d.env.Clock, wait); err != nil {
			return err
		}
		sendErr := attempt(ctx)
		if sendErr != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		err := d.updateDelivery(ctx, func(latest *pawlv1.Delivery) {
			d.applyResult(latest, description, sendErr)
			delivery = latest
		})
		willRetry := delivery.GetFailures() != 0
		d.countAttempt(ctx, sendErr, willRetry)
		if sendErr != nil {
			d.env.Log.WarnContext(ctx, "cannot notify",
				"destination", d.Name(), "error", sendErr, "retrying", willRetry)
		}
		if err != nil || !willRetry {
			return err
		}
		wait = d.remainingRetryAfter(delivery)
		if wait == 0 {
			wait = retry.BackOff(int(delivery.GetFailures()), firstRetryDelay, maxRetryDelay)
		}
	}
}

// remainingRetryAfter returns how much is left of the latest Retry-After that the destination sent.
func (d *Destination) remainingRetryAfter(delivery *pawlv1.Delivery) time.Duration {
	if delivery.GetRetryAt() == nil {
		return 0
	}
	return max(d.env.Clock.Until(delivery.GetRetryAt().AsTime()), 0)
}

// applyResult enters the result of an attempt in a delivery record. It leaves Failures at zero if the message
// needs no further attempt.
func (d *Destination) applyResult(delivery *pawlv1.Delivery, description string, sendErr error) {
	refusal, isRefusal := errors.AsType[*post.RefusedError](sendErr)
	delivery.RetryAt = nil
	if isRefusal && refusal.RetryAfter > 0 {
		delivery.RetryAt = timestamppb.New(d.env.Clock.Now().Add(refusal.RetryAfter))
	}
	switch {
	case sendErr == nil:
		delivery.Error = ""
		delivery.Failures = 0
	case isRefusal && refusal.IsFinal:
		markSkipped(delivery, description, sendErr)
	default:
		delivery.Error = sendErr.Error()
		delivery.Failures++
	}
}

// markSkipped enters a skipped message in a delivery record. The destination shows as failing until it accepts
// another message. The count of skipped messages is never reset.
func markSkipped(delivery *pawlv1.Delivery, description string, cause error) {
	delivery.PassedOver++
	delivery.PassedOverReason = description + ": " + text.Cut(text.Line(cause.Error()), maxSkipReasonLength)
	delivery.Error = "skipped " + delivery.GetPassedOverReason()
	delivery.Failures = 0
}
