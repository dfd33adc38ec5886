package deliver

import (
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
	"github.com/pawl-dev/pawl/services/notifier/internal/post"
)

const (
	firstRetry = 500 * time.Millisecond
	maxRetry   = 5 * time.Minute
)

// courier sends the messages about what. A Retry-After is kept on the bus, so that it outlasts the process.
func (d *Destination) courier(what string) post.Courier {
	return func(ctx context.Context, attempt post.Attempt) error {
		delivery, err := d.delivery(ctx)
		if err != nil {
			return err
		}
		for wait := d.stillToWait(delivery); ; {
			if err := httpclient.Wait(ctx, d.env.Clock, wait); err != nil {
				return err
			}
			failure := attempt(ctx)
			if failure != nil && ctx.Err() != nil {
				return ctx.Err()
			}
			err := d.record(ctx, func(latest *pawlv1.Delivery) { delivery = d.note(latest, what, failure) })
			isOver := delivery.GetFailures() == 0
			d.count(ctx, failure, isOver)
			if failure != nil {
				d.env.Log.WarnContext(ctx, "cannot notify", "destination", d.Name(), "error", failure, "retrying", !isOver)
			}
			if err != nil || isOver {
				return err
			}
			wait = d.stillToWait(delivery)
			if wait == 0 {
				wait = httpclient.BackOff(int(delivery.GetFailures()), firstRetry, maxRetry)
			}
		}
	}
}

// stillToWait is what is left of the latest Retry-After.
func (d *Destination) stillToWait(delivery *pawlv1.Delivery) time.Duration {
	if delivery.GetRetryAt() == nil {
		return 0
	}
	return max(d.env.Clock.Until(delivery.GetRetryAt().AsTime()), 0)
}

// note enters an attempt's result. It leaves no failures if the message needs no further attempt.
func (d *Destination) note(delivery *pawlv1.Delivery, what string, failure error) *pawlv1.Delivery {
	refusal, isRefusal := errors.AsType[*post.RefusedError](failure)
	delivery.RetryAt = nil
	if isRefusal && refusal.RetryAfter > 0 {
		delivery.RetryAt = timestamppb.New(d.env.Clock.Now().Add(refusal.RetryAfter))
	}
	switch {
	case failure == nil:
		delivery.Error = ""
		delivery.Failures = 0
	case isRefusal && refusal.IsFinal:
		passOver(delivery, what, failure)
	default:
		delivery.Error, delivery.Failures = failure.Error(), delivery.GetFailures()+1
	}
	return delivery
}

// passOver has the destination show as failing until it takes another message. The count stays for good.
func passOver(delivery *pawlv1.Delivery, what string, why error) {
	delivery.PassedOver = delivery.GetPassedOver() + 1
	delivery.PassedOverReason = what + ": " + text.Cut(text.Line(why.Error()), 300)
	delivery.Error = "passed over " + delivery.GetPassedOverReason()
	delivery.Failures = 0
}
