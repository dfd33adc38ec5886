package deliver

import (
	"context"
	"fmt"
	"time"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
)

// maxDrainFailures is the number of failed attempts in a row after which Drain stops waiting.
const maxDrainFailures = 3

// Status returns how many events wait for the destination, and what has gone wrong in sending to it.
func (d *Destination) Status(ctx context.Context) (*pawlv1.Destination, error) {
	if d.subscription == nil {
		return &pawlv1.Destination{Name: d.Name()}, nil
	}
	pending, err := d.subscription.Pending(ctx)
	if err != nil {
		return nil, err
	}
	return d.statusWithPending(ctx, pending)
}

// Drain waits until the events published so far are dealt with, or until sending keeps failing. It then returns
// the destination's status.
func (d *Destination) Drain(ctx context.Context) (*pawlv1.Destination, error) {
	if d.subscription == nil {
		return d.Status(ctx)
	}
	pending, err := d.subscription.Pending(ctx)
	if err != nil {
		return nil, err
	}
	if pending > 0 {
		pending, err = d.awaitPending(ctx, pending)
		if err != nil {
			return nil, err
		}
	}
	return d.statusWithPending(ctx, pending)
}

func (d *Destination) statusWithPending(ctx context.Context, pending uint64) (*pawlv1.Destination, error) {
	delivery, err := d.loadDelivery(ctx)
	if err != nil {
		return nil, err
	}
	return &pawlv1.Destination{
		Name:             d.Name(),
		Pending:          pending,
		Error:            delivery.GetError(),
		PassedOver:       delivery.GetPassedOver(),
		PassedOverReason: delivery.GetPassedOverReason(),
	}, nil
}

// awaitPending returns 0 once the pending events are dealt with. If sending keeps failing, it returns pending.
func (d *Destination) awaitPending(ctx context.Context, pending uint64) (uint64, error) {
	if d.exitsAfterDrain {
		d.flush()
	}
	// Waiting for the newest event alone is not enough, because it may be sent early in an older event's message.
	count := int(min(pending, readAhead+1))
	newest, _, err := d.env.Bus.ListEvents(ctx, 0, count, func(*pawlv1.Event) bool { return true })
	if err != nil {
		return 0, err
	}
	awaitedIDs := lists.Map(newest, (*pawlv1.Event).GetId)
	err = d.view.Await(ctx, func() bool {
		delivery := bus.Deliveries.FromView(d.view, d.Name())
		if lists.ContainsAll(delivery.GetSentEventIds(), awaitedIDs) {
			pending = 0
		}
		return pending == 0 || delivery.GetFailures() >= maxDrainFailures
	})
	return pending, err
}

// Test tries once to send a test message, ahead of any messages that wait.
func (d *Destination) Test(ctx context.Context) *pawlv1.DestinationTest {
	test := &pawlv1.DestinationTest{Name: d.Name(), Kind: d.kind}
	if err := d.sendTest(ctx); err != nil {
		test.Error = err.Error()
	}
	return test
}

func (d *Destination) sendTest(ctx context.Context) error {
	delivery, err := d.loadDelivery(ctx)
	if err != nil {
		return err
	}
	if wait := d.remainingRetryAfter(delivery); wait > 0 {
		roundedUp := (wait + time.Second - 1).Truncate(time.Second)
		return fmt.Errorf("the destination has asked Pawl to send nothing for another %s", roundedUp)
	}
	return d.channel.SendTest(ctx)
}
