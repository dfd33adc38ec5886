package controller

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/pawl-dev/pawl/services/internal/strictyaml"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/observation"
	"github.com/pawl-dev/pawl/services/internal/server"
	"github.com/pawl-dev/pawl/services/internal/server/paging"
	"github.com/pawl-dev/pawl/services/scanner/internal/cluster"
	"github.com/pawl-dev/pawl/services/scanner/internal/cluster/alerts"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
)

// prepareClusters refuses what could never report, and opens the route for alerts.
func (s *scanner) prepareClusters() error {
	for _, entry := range s.Config.Clusters {
		switch cluster := entry.Value; {
		case s.Mode.Once:
		case cluster.Repository != "" && !slices.ContainsFunc(s.targets, func(t config.Target) bool { return governs(t, cluster) }):
			return s.Config.Fault(entry.Line, fmt.Sprintf("cluster %s names the repository %q, and there is none", cluster.Name, cluster.Repository))
		case cluster.Watch() == pawlv1.Watch_WATCH_ALERTS && s.Routes == nil:
			return s.Config.Fault(entry.Line, fmt.Sprintf("cluster %s sends alerts, so --http is needed", cluster.Name))
		}
	}
	if s.Routes != nil {
		s.Routes.Handle(alerts.Route, alerts.Handler{Config: s.Config, Clock: s.Clock, Log: s.Log, Record: s.recordAlert})
	}
	return nil
}

func governs(target config.Target, cluster config.Cluster) bool {
	return cluster.Repository == target.Repository.GetName() || cluster.Repository == target.Repository.GetUrl()
}

// observeClusters contends for each cluster by itself, so that replicas share them.
func (s *scanner) observeClusters(ctx context.Context) error {
	var running sync.WaitGroup
	defer running.Wait()
	for _, entry := range s.Config.Clusters {
		if cluster := entry.Value; cluster.Watch() != pawlv1.Watch_WATCH_ALERTS {
			running.Go(func() {
				s.Bus.Lead(ctx, "observe."+cluster.Name, func(ctx context.Context) error { return s.observeCluster(ctx, cluster) })
			})
		}
	}
	return nil
}

func (s *scanner) observeCluster(ctx context.Context, cluster config.Cluster) error {
	if cluster.Agent {
		return s.Bus.ServeReports(ctx, cluster.Name, s.takerFor(cluster))
	}
	runObserver(ctx, s.Env, cluster, s.reporterFor(cluster))
	return nil
}

func runObserver(ctx context.Context, env server.Env, configured config.Cluster, report func(context.Context, *pawlv1.Observation) (time.Duration, error)) {
	observer := &cluster.Observer{
		Options: valueOptionsOf(env), Cluster: configured, Timeout: env.Config.Network.Timeout.Std(), Clock: env.Clock, Log: env.Log, Report: report,
	}
	observer.Run(ctx)
}

// observedFor returns what a repository is to be built with. It waits for each cluster's first
// answer, so that no update is judged on a guess that a moment would replace.
func (s *scanner) observedFor(ctx context.Context, target config.Target) (map[string]inventory.Observed, error) {
	patience := readTimeout
	if !s.Mode.Once {
		patience = s.Config.RoundTimeout.Std()
	}
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	all := map[string]inventory.Observed{}
	for _, entry := range s.Config.Clusters {
		cluster := entry.Value
		if cluster.Watch() == pawlv1.Watch_WATCH_DIRECT {
			_ = s.view.Await(waiting, func() bool { return bus.Observations.In(s.view, cluster.Name) != nil }) // a slow one joins a later round
		}
		head, err := bus.Observations.Get(ctx, s.Bus, cluster.Name)
		if err != nil {
			return nil, err
		}
		o := inventory.Observed{
			Watch: cluster.Watch(), Blob: head.GetContentsBlob(), TakesUpdates: cluster.Write.Updates, IsExpected: len(s.targets) == 1 || governs(target, cluster),
			IsGoverned: governs(target, cluster) || cluster.Repository == "" && target.Repository.GetId() == s.targets[0].Repository.GetId(),
		}
		o.Contents, err = bus.GetBlob[*pawlv1.ClusterContents](ctx, s.Bus, o.Blob)
		if err != nil {
			return nil, err
		}
		all[cluster.Name] = o
	}
	return all, nil
}

// observe gives a reader what the clusters have reported, and returns a key that changes when that does.
func (s *scanner) observe(ctx context.Context, target config.Target, reader *inventory.Reader) (string, error) {
	clusters, err := s.observedFor(ctx, target)
	if err != nil {
		return "", err
	}
	reader.Observe(clusters)
	return fmt.Sprint(lists.Map(slices.Sorted(maps.Keys(clusters)), func(name string) string { return clusters[name].Blob })), nil
}

// sweepForContents reads the repositories again when what a cluster holds has changed. seen has what it has answered.
func (s *scanner) sweepForContents(ctx context.Context, seen map[string]string, willSweep bool) error {
	hasChanged := false
	for _, entry := range s.Config.Clusters {
		blob := bus.Observations.In(s.view, entry.Value.Name).GetContentsBlob()
		hasChanged = hasChanged || seen[entry.Value.Name] != blob
		seen[entry.Value.Name] = blob
	}
	if !hasChanged || willSweep || s.Mode.Once {
		return nil
	}
	_, err := s.sweep(ctx, s.targets, scope{})
	return err
}

// forgetClusters drops what is known of one that is no longer observed, or no longer in that way.
func (s *scanner) forgetClusters(ctx context.Context) error {
	for _, name := range bus.Observations.IDs(s.view) {
		cluster := s.Config.Cluster(name)
		wasAlerts := bus.Observations.In(s.view, name).GetWatch() == pawlv1.Watch_WATCH_ALERTS
		if cluster.Name != "" && (wasAlerts || cluster.Watch() != pawlv1.Watch_WATCH_ALERTS) {
			continue
		}
		if err := bus.Observations.Delete(ctx, s.Bus, name, 0); err != nil {
			return err
		}
	}
	return nil
}

func (a *api) ListClusters(_ context.Context, request *pawlv1.ListClustersRequest) (*pawlv1.ListClustersResponse, error) {
	page, err := paging.Parse(request)
	if err != nil {
		return nil, err
	}
	heads := lists.Map(paging.Slice(page, 0, a.Config.Clusters), func(entry strictyaml.At[config.Cluster]) *pawlv1.ObservationHead {
		head := cmp.Or(proto.CloneOf(bus.Observations.In(a.view, entry.Value.Name)), &pawlv1.ObservationHead{})
		head.Cluster, head.Watch, head.Error = entry.Value.Name, entry.Value.Watch(), observation.StaleReason(head, a.Clock.Now())
		if write := entry.Value.Write; write.Status || write.Reconcile {
			head.WriteError = bus.WriteBacks.In(a.view, entry.Value.Name).GetError()
		}
		return head
	})
	return &pawlv1.ListClustersResponse{Clusters: heads, NextPageToken: page.Next(len(a.Config.Clusters))}, nil
}
