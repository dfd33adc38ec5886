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
	pruneInterval = 24 * time.Hour
	// pruneAfter is how long a destination's state is kept once no replica has it in its configuration. It is long
	// because replicas may be configured differently, and a removal may be a mistake.
	pruneAfter = 30 * 24 * time.Hour
)

// PruneDaily deletes the stored state of destinations that were removed long ago, until ctx ends.
//
// A NATS consumer's inactivity threshold cannot do this job: it starts again when the NATS server restarts, and it
// would drop the events that wait for a notifier that is merely down.
func PruneDaily(ctx context.Context, env server.Env) error {
	for {
		if err := prune(ctx, env); err != nil && ctx.Err() == nil {
			env.Log.WarnContext(ctx, "cannot delete the state of removed destinations", "error", err)
		}
		select {
		case <-env.Clock.After(pruneInterval):
		case <-ctx.Done():
			return nil
		}
	}
}

func prune(ctx context.Context, env server.Env) error {
	now := env.Clock.Now()
	// This replica's destinations are marked first, so that they are never mistaken for removed destinations.
	markConfigured := func(delivery *pawlv1.Delivery) { delivery.ConfiguredAt = timestamppb.New(now) }
	for _, entry := range env.Config.Destinations() {
		if _, err := bus.Deliveries.Update(ctx, env.Bus, entry.Value.Name, markConfigured); err != nil {
			return err
		}
	}
	names, err := bus.Deliveries.List(ctx, env.Bus)
	for _, name := range names {
		err = errors.Join(err, deleteIfUnused(ctx, env, name, now))
	}
	return err
}

// deleteIfUnused deletes a destination's subscription and records if no replica has marked it for pruneAfter.
func deleteIfUnused(ctx context.Context, env server.Env, name string, now time.Time) error {
	// A destination that is new in another replica may not have been marked yet.
	delivery, err := bus.Deliveries.Update(ctx, env.Bus, name, func(delivery *pawlv1.Delivery) {
		if delivery.GetConfiguredAt() == nil {
			delivery.ConfiguredAt = timestamppb.New(now)
		}
	})
	if err != nil {
		return err
	}
	if now.Sub(delivery.GetConfiguredAt().AsTime()) < pruneAfter {
		return nil
	}
	env.Log.InfoContext(ctx, "forgetting a destination that is no longer configured", "destination", name)
	unsubscribeErr := env.Bus.Unsubscribe(ctx, name)
	threadsErr := bus.Threads.Delete(ctx, env.Bus, name, 0)
	if err := errors.Join(unsubscribeErr, threadsErr); err != nil {
		return err
	}
	// The delivery record is deleted last, because after a failure the next prune finds the destination by it.
	return bus.Deliveries.Delete(ctx, env.Bus, name, 0)
}
