package scan

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/service"
	"github.com/pawl-dev/pawl/services/scanner/internal/observe"
)

// RunAgent observes one cluster for a hub, until ctx ends.
func RunAgent(ctx context.Context, env service.Env, cluster config.Cluster, conn *nats.Conn) {
	observer := &observe.Observer{
		Options: valueOptionsOf(env), Cluster: cluster, Timeout: env.Config.Network.Timeout.Std(), Clock: env.Clock, Log: env.Log,
		Report: func(ctx context.Context, o *pawlv1.Observation) (time.Duration, error) {
			return bus.Report(ctx, conn, cluster.Name, o)
		},
	}
	observer.Run(ctx)
}
