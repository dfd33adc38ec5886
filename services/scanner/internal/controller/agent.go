package controller

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/server"
)

// RunAgent observes one cluster for a hub, until ctx ends.
func RunAgent(ctx context.Context, env server.Env, cluster config.Cluster, conn *nats.Conn) {
	runObserver(ctx, env, cluster, func(ctx context.Context, o *pawlv1.Observation) (time.Duration, error) {
		return bus.Report(ctx, conn, cluster.Name, o)
	})
}
