package controller

import (
	"context"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/observation"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
)

func (s *scanner) offerGauges() {
	s.Telemetry.Observe(telemetry.Sources, func(_ context.Context, report telemetry.Report) {
		isFailing := map[string]bool{}
		for _, need := range s.needs(s.targets) {
			isFailing[need.GetSource().GetId()] = bus.Sources.In(s.view, need.GetSource().GetId()).GetError() != ""
		}
		var failing int64
		for _, is := range isFailing {
			failing += telemetry.Bit(is)
		}
		report(failing, telemetry.State.String("failing"))
		report(int64(len(isFailing))-failing, telemetry.State.String("ok"))
	})
	s.Telemetry.Observe(telemetry.RepositoryUnreadable, func(_ context.Context, report telemetry.Report) {
		for _, target := range s.targets {
			report(telemetry.Bit(bus.Inventories.In(s.view, target.Repository.GetId()).GetError() != ""), telemetry.Repository.String(target.Repository.GetName()))
		}
	})
	s.Telemetry.Observe(telemetry.ClusterInDoubt, func(_ context.Context, report telemetry.Report) {
		for _, cluster := range s.Config.Clusters {
			name := cluster.Value.Name
			report(telemetry.Bit(observation.StaleReason(bus.Observations.In(s.view, name), s.Clock.Now()) != ""), telemetry.Cluster.String(name))
		}
	})
	s.Telemetry.Observe(telemetry.Interval, func(_ context.Context, report telemetry.Report) { report(int64(s.Config.Interval.Std().Seconds())) })
	s.Telemetry.Observe(telemetry.Parked, func(_ context.Context, report telemetry.Report) { report(int64(len(bus.Parked(s.view)))) })
}

// countScan takes what a listing returned.
func (s *scanner) countScan(ctx context.Context, listing *pawlv1.Catalogs, err error) {
	result := "read"
	if err != nil {
		result = "failed"
		telemetry.Fail(ctx, err.Error())
	} else if listing == nil {
		result = "unchanged"
	}
	s.Telemetry.Add(ctx, telemetry.SourceScans, 1, telemetry.Result.String(result))
}
