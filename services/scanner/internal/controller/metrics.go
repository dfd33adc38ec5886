package controller

import (
	"context"

	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/observation"
	"github.com/pawl-dev/pawl/services/internal/server"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
	"github.com/pawl-dev/pawl/services/scanner/internal/repository"
)

// registerGauges registers the scanner's gauges, which are read from the view whenever metrics are collected.
func registerGauges(env server.Env, view *bus.View, targets []config.Target) {
	env.Telemetry.Observe(telemetry.Sources, func(_ context.Context, report telemetry.Report) {
		healthy, failing := countSources(view, targets)
		report(failing, telemetry.State.String("failing"))
		report(healthy, telemetry.State.String("ok"))
	})
	env.Telemetry.Observe(telemetry.RepositoryUnreadable, func(_ context.Context, report telemetry.Report) {
		for _, target := range targets {
			head := bus.Inventories.FromView(view, target.Repository.GetId())
			report(telemetry.BoolValue(head.GetError() != ""), telemetry.Repository.String(target.Repository.GetName()))
		}
	})
	env.Telemetry.Observe(telemetry.ClusterStale, func(_ context.Context, report telemetry.Report) {
		for _, entry := range env.Config.Clusters {
			name := entry.Value.Name
			staleReason := observation.StaleReason(bus.Observations.FromView(view, name), env.Clock.Now())
			report(telemetry.BoolValue(staleReason != ""), telemetry.Cluster.String(name))
		}
	})
	env.Telemetry.Observe(telemetry.Interval, func(_ context.Context, report telemetry.Report) {
		report(int64(env.Config.Interval.Std().Seconds()))
	})
	env.Telemetry.Observe(telemetry.Parked, func(_ context.Context, report telemetry.Report) {
		report(int64(len(bus.ParkedJobs(view))))
	})
}

// countSources counts the sources that the repositories need, by whether the latest scan of each succeeded.
func countSources(view *bus.View, targets []config.Target) (healthy, failing int64) {
	for _, needed := range repository.NeededSources(view, targets) {
		if bus.Sources.FromView(view, needed.GetId()).GetError() == "" {
			healthy++
		} else {
			failing++
		}
	}
	return healthy, failing
}
