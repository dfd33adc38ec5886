package cluster

import (
	"cmp"
	"context"
	"errors"

	"google.golang.org/protobuf/types/known/timestamppb"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/observation"
	"github.com/pawl-dev/pawl/services/scanner/internal/cluster/fluxstatus"
	"github.com/pawl-dev/pawl/services/scanner/internal/cluster/health"
)

var errNotReadYet = errors.New("a repository has not been read yet, so it is not known whether failed tests count")

// AlertRecorder adds Flux's events to the health histories of clusters.
type AlertRecorder struct {
	Recorder *Recorder
	// Targets are the repositories that may define the release of an event.
	Targets []config.Target
}

// Record adds one event to a cluster's health history. Flux also reports the failed tests that it ignores, and such an
// event only shows that the cluster was heard from.
func (a AlertRecorder) Record(ctx context.Context, cluster config.Cluster, event *pawlv1.ReleaseStatus) error {
	var tested *pawlv1.Release
	if event.GetReason() == fluxstatus.TestFailed {
		var err error
		tested, err = a.findRelease(ctx, cluster, event)
		if err != nil {
			return err
		}
	}
	return a.Recorder.update(ctx, cluster, func(state *clusterState) error {
		now := a.Recorder.Clock.Now()
		state.head.HeardAt = timestamppb.New(now)
		previous := observation.Find(state.health, event.GetNamespace(), event.GetName()).GetStatus()
		if !ignoresTests(tested, previous, event) {
			state.health = health.AfterAlert(state.health, event, now)
		}
		return nil
	})
}

// ignoresTests reports whether Flux ignores the failed tests of an event. Only the previous event can show that the
// tests followed an install.
func ignoresTests(release *pawlv1.Release, previous, event *pawlv1.ReleaseStatus) bool {
	if previous.GetReason() == fluxstatus.InstallSucceeded && previous.GetVersion() == event.GetAttempted() {
		return release.GetIgnoresInstallTests()
	}
	return release.GetIgnoresUpgradeTests()
}

// findRelease returns what git says of an event's release, or nil if no repository has the release.
func (a AlertRecorder) findRelease(
	ctx context.Context, cluster config.Cluster, event *pawlv1.ReleaseStatus,
) (*pawlv1.Release, error) {
	var unreadErr error
	for _, target := range a.Targets {
		head, err := bus.Inventories.Get(ctx, a.Recorder.Bus, target.Repository.GetId())
		if err != nil {
			return nil, err
		}
		if head == nil {
			unreadErr = errNotReadYet
		}
		inventory, err := bus.GetBlob[*pawlv1.Inventory](ctx, a.Recorder.Bus, head.GetInventoryBlob())
		if err != nil {
			return nil, err
		}
		if release := findReportedRelease(inventory, cluster.Name, event); release != nil {
			return release, nil
		}
	}
	return nil, unreadErr
}

// findReportedRelease returns the release of an inventory that a cluster's event is about, or nil. A hub reports the
// releases that it deploys to other clusters.
func findReportedRelease(inventory *pawlv1.Inventory, cluster string, event *pawlv1.ReleaseStatus) *pawlv1.Release {
	for _, listed := range inventory.GetClusters() {
		// The alerts are about another repository's cluster of the same name.
		if listed.GetName() == cluster && listed.GetWatch() != pawlv1.Watch_WATCH_ALERTS {
			return nil
		}
	}
	// If git gives a release no namespace, the inventory says "default", although the release may be applied elsewhere.
	for _, namespace := range []string{event.GetNamespace(), "default"} {
		for _, release := range inventory.GetReleases() {
			isNamed := release.GetNamespace() == namespace && release.GetName() == event.GetName()
			if isNamed && cmp.Or(release.GetHub(), release.GetCluster()) == cluster {
				return release
			}
		}
	}
	return nil
}
