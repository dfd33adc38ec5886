package cluster

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/jonboulle/clockwork"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/observation"
	"github.com/pawl-dev/pawl/services/scanner/internal/cluster/health"
)

// maxKubeVersionLength limits the Kubernetes version that a cluster reports.
const maxKubeVersionLength = 64

// errUnknownObservation answers a heartbeat whose digest is not that of the stored observation.
var errUnknownObservation = errors.New("that is not the latest observation")

// Recorder stores what clusters report on the bus: each cluster's observation head, contents, write-back targets and
// health history.
type Recorder struct {
	Bus   *bus.Bus
	Clock clockwork.Clock
	// Disk passes the health histories from one command to the next. It is nil for an installation.
	Disk *HealthDisk
}

// Reporter returns the Report function for an Observer that runs in this process.
func (r *Recorder) Reporter(cluster config.Cluster) ReportFunc {
	return func(ctx context.Context, observed *pawlv1.Observation) (time.Duration, error) {
		digest, _, err := bus.EncodeObservation(observed)
		if err != nil {
			return 0, err
		}
		return cluster.Heartbeat(), r.recordObservation(ctx, cluster, digest, observed)
	}
}

// recordObservation stores an observation. A nil observation is a heartbeat, which says that the observation with that
// digest still holds. An observation with an error keeps the last good contents.
func (r *Recorder) recordObservation(
	ctx context.Context, cluster config.Cluster, digest string, observed *pawlv1.Observation,
) error {
	return r.update(ctx, cluster, func(state *clusterState) error {
		head := state.head
		timing := observationTiming(head, observed, r.Clock.Now())
		isNew := digest != head.GetDigest()
		if isNew {
			if observed == nil {
				return errUnknownObservation
			}
			head.Digest = digest
			head.Session = observed.GetSession()
			head.Error = text.Cut(text.Line(observed.GetError()), maxErrorLength)
		}
		if head.GetError() != "" {
			return nil
		}
		head.HeardAt = timestamppb.New(timing.Now)
		head.FreshUntil = timestamppb.New(timing.Now.Add(cluster.Freshness()))
		if !isNew {
			return nil
		}
		state.health = health.AfterObservation(state.health, observed.GetReleases(), timing)
		return r.putContents(ctx, head, observed)
	})
}

// observationTiming relates an observation to the previous observation, which head describes.
func observationTiming(head *pawlv1.ObservationHead, observed *pawlv1.Observation, now time.Time) health.Timing {
	timing := health.Timing{Now: now}
	if head.GetHeardAt() != nil {
		timing.LastHeard = head.GetHeardAt().AsTime()
		timing.IsContinuous = head.GetSession() == observed.GetSession() && observation.StaleReason(head, now) == ""
	}
	return timing
}

// putContents stores an observation's contents and write-back targets as blobs, and makes head point to them.
func (r *Recorder) putContents(ctx context.Context, head *pawlv1.ObservationHead, observed *pawlv1.Observation) error {
	contents := cmp.Or(observed.GetContents(), &pawlv1.ClusterContents{})
	targets := cmp.Or(observed.GetWriteBackTargets(), &pawlv1.WriteBackTargets{})
	head.KubeVersion = text.Cut(text.Line(contents.GetKubeVersion()), maxKubeVersionLength)
	var contentsErr, targetsErr error
	head.ContentsBlob, contentsErr = r.Bus.PutBlob(ctx, contents)
	head.UpkeepBlob, targetsErr = r.Bus.PutBlob(ctx, targets)
	return errors.Join(contentsErr, targetsErr)
}

// clusterState is what is stored for one cluster, while it is being changed.
type clusterState struct {
	// head is a copy, and may be edited.
	head *pawlv1.ObservationHead
	// health is shared, so it is replaced and never edited. It is nil until the cluster has reported.
	health *pawlv1.HealthHistory
}

// update changes a cluster's head and health history in one step. It starts again if another replica has changed them
// meanwhile.
func (r *Recorder) update(ctx context.Context, cluster config.Cluster, change func(*clusterState) error) error {
	for {
		if err := r.tryUpdate(ctx, cluster, change); !errors.Is(err, bus.ErrConflict) {
			return err
		}
	}
}

func (r *Recorder) tryUpdate(ctx context.Context, cluster config.Cluster, change func(*clusterState) error) error {
	stored, revision, err := bus.Observations.GetRevision(ctx, r.Bus, cluster.Name)
	if err != nil {
		return err
	}
	head := cmp.Or(proto.CloneOf(stored), &pawlv1.ObservationHead{})
	head.Cluster = cluster.Name
	head.Watch = cluster.Watch()
	previousHealth, err := bus.GetBlob[*pawlv1.HealthHistory](ctx, r.Bus, head.GetLedgerBlob())
	if err != nil {
		return err
	}
	if stored == nil && r.Disk != nil {
		saved := r.Disk.load(cluster)
		head.HeardAt = saved.GetHeardAt()
		previousHealth = saved.GetHealthHistory()
	}

	state := &clusterState{head: head, health: previousHealth}
	if err := change(state); err != nil {
		return err
	}

	isHealthStored := state.health == previousHealth && head.GetLedgerBlob() != ""
	if state.health != nil && !isHealthStored {
		head.LedgerBlob, err = r.Bus.PutBlob(ctx, state.health)
		if err != nil {
			return err
		}
	}
	if proto.Equal(head, stored) {
		return nil
	}
	if r.Disk != nil && head.GetError() == "" {
		r.Disk.save(cluster, &pawlv1.SavedHealthHistory{HealthHistory: state.health, HeardAt: head.GetHeardAt()})
	}
	_, err = bus.Observations.Swap(ctx, r.Bus, cluster.Name, head, revision)
	return err
}

// Prune deletes what is stored for each cluster that is not configured, or that was watched and now only sends alerts.
func Prune(ctx context.Context, b *bus.Bus, view *bus.View, settings *config.Config) error {
	for _, name := range bus.Observations.IDs(view) {
		cluster := settings.Cluster(name)
		isConfigured := cluster.Name != ""
		storedWatch := bus.Observations.FromView(view, name).GetWatch()
		hasMovedToAlerts := cluster.Watch() == pawlv1.Watch_WATCH_ALERTS && storedWatch != pawlv1.Watch_WATCH_ALERTS
		if isConfigured && !hasMovedToAlerts {
			continue
		}
		if err := bus.Observations.Delete(ctx, b, name, 0); err != nil {
			return err
		}
	}
	return nil
}
