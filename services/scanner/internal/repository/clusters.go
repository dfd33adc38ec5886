package repository

import (
	"context"
	"fmt"
	"maps"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
)

// IsNamedBy reports whether a cluster's repository setting names the target.
func IsNamedBy(target config.Target, cluster config.Cluster) bool {
	return cluster.Repository == target.Repository.GetName() || cluster.Repository == target.Repository.GetUrl()
}

// LoadClusters gives a reader of the target the contents that the clusters have reported. It returns a key that changes
// whenever those contents do. A cluster that belongs to one of the members belongs to the target's fleet.
func (s *Set) LoadClusters(
	ctx context.Context, target config.Target, reader *inventory.Reader, members ...*pawlv1.Member,
) (string, error) {
	fleet := slices.DeleteFunc(slices.Clone(s.Targets), func(other config.Target) bool {
		id := other.Repository.GetId()
		return id != target.Repository.GetId() && findMember(members, id) == nil
	})
	clusters, err := s.observedClusters(ctx, fleet)
	if err != nil {
		return "", err
	}
	reader.Observe(clusters)
	var blobs []string
	for _, name := range slices.Sorted(maps.Keys(clusters)) {
		blobs = append(blobs, clusters[name].Blob)
	}
	return fmt.Sprint(blobs), nil
}

// observedClusters returns what each cluster has reported, by cluster name. It waits for the first report of each
// cluster that the scanner watches, so that no update is decided on a guess that the report would soon replace.
func (s *Set) observedClusters(ctx context.Context, fleet []config.Target) (map[string]inventory.Observed, error) {
	waiting, cancel := context.WithTimeout(ctx, s.ClusterWait)
	defer cancel()
	_, hasFirstTarget := Find(fleet, s.Targets[0].Repository.GetId())
	observed := map[string]inventory.Observed{}
	for _, cluster := range s.Clusters {
		if cluster.Watch() == pawlv1.Watch_WATCH_DIRECT {
			hasReported := func() bool { return bus.Observations.FromView(s.View, cluster.Name) != nil }
			_ = s.View.Await(waiting, hasReported) // a slow cluster joins a later round
		}
		head, err := bus.Observations.Get(ctx, s.Bus, cluster.Name)
		if err != nil {
			return nil, err
		}
		contents, err := bus.GetBlob[*pawlv1.ClusterContents](ctx, s.Bus, head.GetContentsBlob())
		if err != nil {
			return nil, err
		}
		isNamed := slices.ContainsFunc(fleet, func(target config.Target) bool { return IsNamedBy(target, cluster) })
		isDefault := cluster.Repository == "" && hasFirstTarget
		observed[cluster.Name] = inventory.Observed{
			Watch:        cluster.Watch(),
			Contents:     contents,
			Blob:         head.GetContentsBlob(),
			TakesUpdates: cluster.Write.Updates,
			IsExpected:   isNamed || len(s.Targets) == len(fleet),
			IsGoverned:   isNamed || isDefault,
		}
	}
	return observed, nil
}
