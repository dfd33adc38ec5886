package controller

import (
	"context"
	"sync"

	"github.com/nats-io/nats.go"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/server"
	"github.com/pawl-dev/pawl/services/scanner/internal/cluster"
)

// RunAgent observes one cluster from inside it, and reports to the main installation's scanner over conn until ctx
// ends.
func RunAgent(ctx context.Context, env server.Env, configured config.Cluster, conn *nats.Conn) {
	newObserver(env, configured, cluster.ReportOverBus(conn, configured.Name)).Run(ctx)
}

// observeClusters observes the configured clusters until ctx ends. Each cluster has a lease of its own, so that
// replicas share the clusters between them.
func (s *service) observeClusters(ctx context.Context) error {
	var running sync.WaitGroup
	defer running.Wait()
	for _, configured := range configuredClusters(s.env.Config) {
		if configured.Watch() == pawlv1.Watch_WATCH_ALERTS {
			continue
		}
		observe := func(ctx context.Context) error { return s.observeCluster(ctx, configured) }
		running.Go(func() { s.env.Bus.RunAsLeader(ctx, "observe."+configured.Name, observe) })
	}
	return nil
}

func (s *service) observeCluster(ctx context.Context, configured config.Cluster) error {
	if configured.Agent {
		return s.recorder.ServeAgent(ctx, configured)
	}
	newObserver(s.env, configured, s.recorder.Reporter(configured)).Run(ctx)
	return nil
}

func newObserver(env server.Env, configured config.Cluster, report cluster.ReportFunc) *cluster.Observer {
	return &cluster.Observer{
		ValueOptions: loadValueOptions(env),
		Cluster:      configured,
		Timeout:      env.Config.Network.Timeout.Std(),
		Clock:        env.Clock,
		Log:          env.Log,
		Report:       report,
	}
}

func configuredClusters(settings *config.Config) []config.Cluster {
	var clusters []config.Cluster
	for _, entry := range settings.Clusters {
		clusters = append(clusters, entry.Value)
	}
	return clusters
}
