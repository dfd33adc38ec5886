package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/types/known/durationpb"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
)

// An agent is a scanner that runs inside a cluster, and only observes that cluster. It reports over NATS to the main
// installation, which makes the decisions. This file has both ends of that exchange.

// ReportOverBus returns the Report function for an agent's Observer.
func ReportOverBus(conn *nats.Conn, clusterName string) ReportFunc {
	return func(ctx context.Context, observed *pawlv1.Observation) (time.Duration, error) {
		return bus.ReportObservation(ctx, conn, clusterName, observed)
	}
}

// ServeAgent records the reports from a cluster's agent until ctx ends.
func (r *Recorder) ServeAgent(ctx context.Context, cluster config.Cluster) error {
	record := func(ctx context.Context, digest string, observed *pawlv1.Observation) *pawlv1.ObservationReceipt {
		receipt := &pawlv1.ObservationReceipt{Heartbeat: durationpb.New(cluster.Heartbeat())}
		if digest == "" {
			receipt.Error = "an observation needs its digest"
			return receipt
		}
		err := r.recordObservation(ctx, cluster, digest, observed)
		switch {
		case errors.Is(err, errUnknownObservation):
			receipt.Resend = true
		case err != nil:
			receipt.Error = err.Error()
		}
		return receipt
	}
	return r.Bus.ServeReports(ctx, cluster.Name, record)
}
