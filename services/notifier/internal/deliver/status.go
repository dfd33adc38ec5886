package deliver

import (
	"context"
	"fmt"
	"time"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
)

// After this many failures, one who waits for a destination to catch up is told instead.
const failuresToReport = 3

// Status can first wait until the events so far are dealt with, or sending keeps failing.
func (d *Destination) Status(ctx context.Context, drain bool) (*pawlv1.Destination, error) {
	if d.events == nil {
		return &pawlv1.Destination{Name: d.Name()}, nil
	}
	pending, err := d.events.Pending(ctx)
	if err == nil && drain && pending > 0 {
		pending, err = d.drain(ctx, pending)
	}
	if err != nil {
		return nil, err
	}
	delivery, err := d.delivery(ctx)
	return &pawlv1.Destination{
		Name: d.Name(), Pending: pending, Error: delivery.GetError(), PassedOver: delivery.GetPassedOver(), PassedOverReason: delivery.GetPassedOverReason(),
	}, err
}

// drain returns how many events are still pending.
func (d *Destination) drain(ctx context.Context, pending uint64) (uint64, error) {
	if d.env.Mode.Once {
		d.end()
	}
	// The newest alone would not do, as it may be sent early.
	newest, _, err := d.env.Bus.History(ctx, 0, int(min(pending, readAhead+1)), func(*pawlv1.Event) bool { return true })
	if err != nil {
		return 0, err
	}
	awaited := lists.Map(newest, (*pawlv1.Event).GetId)
	err = d.view.Await(ctx, func() bool {
		delivery := bus.Deliveries.In(d.view, d.Name())
		if lists.ContainsAll(delivery.GetSentEventIds(), awaited) {
			pending = 0
		}
		return pending == 0 || delivery.GetFailures() >= failuresToReport
	})
	return pending, err
}

// Test tries once to send a message, ahead of any that wait.
func (d *Destination) Test(ctx context.Context) *pawlv1.DestinationTest {
	test := &pawlv1.DestinationTest{Name: d.Name(), Kind: d.kind}
	delivery, err := d.delivery(ctx)
	if wait := d.stillToWait(delivery); wait > 0 {
		err = fmt.Errorf("it has asked for nothing to be sent for another %s", (wait + time.Second - 1).Truncate(time.Second))
	} else if err == nil {
		err = d.outlet.Test(ctx)
	}
	if err != nil {
		test.Error = err.Error()
	}
	return test
}
