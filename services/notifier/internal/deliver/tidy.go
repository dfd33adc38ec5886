package deliver

import (
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/server"
)

const (
	tidyInterval = 24 * time.Hour
	// forgetAfter is long because replicas may differ in their configuration, and a removal may be a mistake.
	forgetAfter = 30 * 24 * time.Hour
)

// Tidy forgets the destinations that no replica has had for a long time, until ctx ends. A consumer's own
// inactivity threshold would start again with the NATS server, and drop what waits for a notifier that is only down.
func Tidy(ctx context.Context, env server.Env) error {
	for {
		if err := tidy(ctx, env); err != nil && ctx.Err() == nil {
			env.Log.WarnContext(ctx, "cannot tidy away removed destinations", "error", err)
		}
		select {
		case <-env.Clock.After(tidyInterval):
		case <-ctx.Done():
			return nil
		}
	}
}

func tidy(ctx context.Context, env server.Env) error {
	now := env.Clock.Now()
	// Its own come first, so that they are never taken for removed.
	for _, own := range env.Config.Destinations() {
		if _, err := bus.Deliveries.Update(ctx, env.Bus, own.Value.Name, func(d *pawlv1.Delivery) { d.ConfiguredAt = timestamppb.New(now) }); err != nil {
			return err
		}
	}
	names, err := bus.Deliveries.List(ctx, env.Bus)
	for _, name := range names {
		err = errors.Join(err, forgetIfUnused(ctx, env, name, now))
	}
	return err
}

func forgetIfUnused(ctx context.Context, env server.Env, name string, now time.Time) error {
	// One that is new in another replica may not have its date yet.
	delivery, err := bus.Deliveries.Update(ctx, env.Bus, name, func(d *pawlv1.Delivery) {
		if d.GetConfiguredAt() == nil {
			d.ConfiguredAt = timestamppb.New(now)
		}
	})
	if err != nil || now.Sub(delivery.GetConfiguredAt().AsTime()) < forgetAfter {
		return err
	}
	env.Log.InfoContext(ctx, "forgetting a destination that is no longer configured", "destination", name)
	// The delivery goes last, as it is how the rest is found again after a failure.
	if err := errors.Join(env.Bus.Unsubscribe(ctx, name), bus.Threads.Delete(ctx, env.Bus, name, 0)); err != nil {
		return err
	}
	return bus.Deliveries.Delete(ctx, env.Bus, name, 0)
}
