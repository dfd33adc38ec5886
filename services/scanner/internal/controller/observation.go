package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/observation"
	"github.com/pawl-dev/pawl/services/scanner/internal/cluster/health"
)

var errUnknownObservation = errors.New("that is not the latest observation")

// amendCluster changes a cluster's head and ledger in one step, again if another replica has meanwhile.
func (s *scanner) amendCluster(ctx context.Context, cluster config.Cluster, change func(*pawlv1.ObservationHead, *pawlv1.HealthHistory) (*pawlv1.HealthHistory, error)) error {
	for {
		stored, revision, err := bus.Observations.GetRevision(ctx, s.Bus, cluster.Name)
		if err != nil {
			return err
		}
		head := cmp.Or(proto.CloneOf(stored), &pawlv1.ObservationHead{})
		before, err := bus.GetBlob[*pawlv1.HealthHistory](ctx, s.Bus, head.GetLedgerBlob())
		if err != nil {
			return err
		}
		if stored == nil && s.Mode.Once {
			before = s.recallLedger(cluster, head)
		}
		head.Cluster = cluster.Name
		head.Watch = cluster.Watch()
		after, err := change(head, before)
		if err == nil && after != nil && (after != before || head.GetLedgerBlob() == "") {
			head.LedgerBlob, err = s.Bus.PutBlob(ctx, after)
		}
		if err != nil || proto.Equal(head, stored) {
			return err
		}
		if s.Mode.Once && head.GetError() == "" {
			s.rememberLedger(cluster, head, after)
		}
		_, err = bus.Observations.Swap(ctx, s.Bus, cluster.Name, head, revision)
		if !errors.Is(err, bus.ErrConflict) {
			return err
		}
	}
}

// recordObservation takes nil for one that has not changed. A fault keeps the last good contents.
func (s *scanner) recordObservation(ctx context.Context, cluster config.Cluster, digest string, o *pawlv1.Observation) error {
	return s.amendCluster(ctx, cluster, func(head *pawlv1.ObservationHead, before *pawlv1.HealthHistory) (*pawlv1.HealthHistory, error) {
		visit := health.Visit{Now: s.Clock.Now()}
		if head.GetHeardAt() != nil {
			visit.LastHeard, visit.IsContinuous = head.GetHeardAt().AsTime(), head.GetSession() == o.GetSession() && observation.StaleReason(head, visit.Now) == ""
		}
		isSame := digest == head.GetDigest()
		if !isSame && o == nil {
			return nil, errUnknownObservation
		}
		if !isSame {
			head.Digest = digest
			head.Session = o.GetSession()
			head.Error = text.Cut(text.Line(o.GetError()), 400)
		}
		if head.GetError() != "" {
			return before, nil
		}
		head.HeardAt = timestamppb.New(visit.Now)
		head.FreshUntil = timestamppb.New(visit.Now.Add(cluster.Freshness()))
		if isSame {
			return before, nil
		}
		var contentsErr, upkeepErr error
		head.KubeVersion = text.Cut(text.Line(o.GetContents().GetKubeVersion()), 64)
		head.ContentsBlob, contentsErr = s.Bus.PutBlob(ctx, cmp.Or(o.GetContents(), &pawlv1.ClusterContents{}))
		head.UpkeepBlob, upkeepErr = s.Bus.PutBlob(ctx, cmp.Or(o.GetWriteBackTargets(), &pawlv1.WriteBackTargets{}))
		return health.Observe(before, o.GetReleases(), visit), errors.Join(contentsErr, upkeepErr)
	})
}

func (s *scanner) reporterFor(cluster config.Cluster) func(context.Context, *pawlv1.Observation) (time.Duration, error) {
	return func(ctx context.Context, o *pawlv1.Observation) (time.Duration, error) {
		digest, _, err := bus.Digest(o)
		if err != nil {
			return 0, err
		}
		return cluster.Heartbeat(), s.recordObservation(ctx, cluster, digest, o)
	}
}

func (s *scanner) takerFor(cluster config.Cluster) bus.Take {
	return func(ctx context.Context, digest string, o *pawlv1.Observation) *pawlv1.ObservationReceipt {
		receipt := &pawlv1.ObservationReceipt{Heartbeat: durationpb.New(cluster.Heartbeat())}
		if digest == "" {
			receipt.Error = "an observation needs its digest"
		} else if err := s.recordObservation(ctx, cluster, digest, o); errors.Is(err, errUnknownObservation) {
			receipt.Resend = true
		} else if err != nil {
			receipt.Error = err.Error()
		}
		return receipt
	}
}

func (s *scanner) recordAlert(ctx context.Context, cluster config.Cluster, event *pawlv1.ReleaseStatus) error {
	return s.amendCluster(ctx, cluster, func(head *pawlv1.ObservationHead, before *pawlv1.HealthHistory) (*pawlv1.HealthHistory, error) {
		head.HeardAt = timestamppb.New(s.Clock.Now())
		return health.Alert(before, event, s.Clock.Now()), nil
	})
}

// A single command's bus is in memory, so it keeps each ledger on disk for the next.
func (s *scanner) ledgerOnDisk(cluster config.Cluster) (_ cache.Dir, name string) {
	return cache.Dir(filepath.Join(s.Dir, "ledgers-v1")), text.HashID(cluster.Name, fmt.Sprint(cluster.Reader()), s.targets[0].Repository.GetId())
}

func (s *scanner) recallLedger(cluster config.Cluster, head *pawlv1.ObservationHead) *pawlv1.HealthHistory {
	dir, name := s.ledgerOnDisk(cluster)
	saved := &pawlv1.SavedHealthHistory{}
	if proto.Unmarshal(dir.Get(name), saved) != nil {
		return nil
	}
	head.HeardAt = saved.GetHeardAt()
	return saved.GetHealthHistory()
}

func (s *scanner) rememberLedger(cluster config.Cluster, head *pawlv1.ObservationHead, kept *pawlv1.HealthHistory) {
	dir, name := s.ledgerOnDisk(cluster)
	content, err := proto.Marshal(&pawlv1.SavedHealthHistory{HealthHistory: kept, HeardAt: head.GetHeardAt()})
	if err == nil {
		err = dir.Put(name, content)
	}
	if err != nil {
		s.Log.Warn("cannot keep what a cluster has reported", "cluster", cluster.Name, "error", err)
	}
}
