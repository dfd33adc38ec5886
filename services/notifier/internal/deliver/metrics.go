package deliver

import (
	"context"

	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
)

// countAttempt counts one attempt to send a message, by its result.
func (d *Destination) countAttempt(ctx context.Context, sendErr error, willRetry bool) {
	var result string
	switch {
	case sendErr == nil:
		result = "sent"
	case willRetry:
		result = "failed"
	default:
		result = "refused"
	}
	d.env.Telemetry.Add(ctx, telemetry.Notifications, 1,
		telemetry.Destination.String(d.Name()), telemetry.Result.String(result))
}

// registerGauges reports how many events wait for the destination, and how many attempts in a row have failed.
func (d *Destination) registerGauges() {
	name := telemetry.Destination.String(d.Name())
	d.env.Telemetry.Observe(telemetry.NotificationsWaiting, func(ctx context.Context, report telemetry.Report) {
		if pending, err := d.subscription.Pending(ctx); err == nil {
			report(int64(pending), name)
		}
	})
	d.env.Telemetry.Observe(telemetry.DeliveryFailures, func(_ context.Context, report telemetry.Report) {
		report(int64(bus.Deliveries.FromView(d.view, d.Name()).GetFailures()), name)
	})
}
