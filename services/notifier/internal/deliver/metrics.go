package deliver

import (
	"context"

	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
)

func (d *Destination) count(ctx context.Context, failure error, isOver bool) {
	result := "failed"
	if failure == nil {
		result = "sent"
	} else if isOver {
		result = "refused"
	}
	d.env.Telemetry.Add(ctx, telemetry.Notifications, 1, telemetry.Destination.String(d.Name()), telemetry.Result.String(result))
}

func (d *Destination) offerGauges() {
	name := telemetry.Destination.String(d.Name())
	d.env.Telemetry.Observe(telemetry.NotificationsWaiting, func(ctx context.Context, report telemetry.Report) {
		if pending, err := d.events.Pending(ctx); err == nil {
			report(int64(pending), name)
		}
	})
	d.env.Telemetry.Observe(telemetry.DeliveryFailures, func(_ context.Context, report telemetry.Report) {
		report(int64(bus.Deliveries.In(d.view, d.Name()).GetFailures()), name)
	})
}
