package cluster_test

import (
	"log/slog"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/pawl-dev/pawl/internal/testutil/natstest"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/scanner/internal/cluster"
)

var prod = config.Cluster{Name: "prod"}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newRecorder returns a recorder on a new, empty bus.
func newRecorder(t *testing.T, clock clockwork.Clock) *cluster.Recorder {
	t.Helper()
	options := bus.Options{
		Durability: bus.PersistNothing,
		Replicas:   1,
		LeaseTTL:   time.Minute,
		IsOwner:    true,
		Log:        slog.New(slog.DiscardHandler),
	}
	opened, err := bus.Open(t.Context(), natstest.Start(t)(), options)
	must(t, err)
	return &cluster.Recorder{Bus: opened, Clock: clock}
}

// record reports an observation of prod, and returns the stored head.
func record(t *testing.T, recorder *cluster.Recorder, observed *pawlv1.Observation) *pawlv1.ObservationHead {
	t.Helper()
	_, err := recorder.Reporter(prod)(t.Context(), observed)
	must(t, err)
	head, err := bus.Observations.Get(t.Context(), recorder.Bus, prod.Name)
	must(t, err)
	return head
}

func TestRecorder(t *testing.T) {
	start := time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)
	healthy := &pawlv1.Observation{
		Session:  "first",
		Contents: &pawlv1.ClusterContents{KubeVersion: "v1.33.0"},
		Releases: []*pawlv1.ReleaseStatus{{Name: "shop", Version: "1.0.0", Health: pawlv1.Health_HEALTH_HEALTHY}},
	}
	t.Run("a repeated observation keeps the cluster fresh", func(t *testing.T) {
		clock := clockwork.NewFakeClockAt(start)
		recorder := newRecorder(t, clock)
		record(t, recorder, healthy)
		clock.Advance(time.Minute)
		head := record(t, recorder, healthy)
		if !head.GetFreshUntil().AsTime().Equal(clock.Now().Add(prod.Freshness())) {
			t.Errorf("got %v", head)
		}
	})
	t.Run("an error keeps the last good contents", func(t *testing.T) {
		clock := clockwork.NewFakeClockAt(start)
		recorder := newRecorder(t, clock)
		before := record(t, recorder, healthy)
		clock.Advance(time.Minute)
		after := record(t, recorder, &pawlv1.Observation{Error: "refused"})
		hasSameContents := after.GetContentsBlob() == before.GetContentsBlob()
		if after.GetError() != "refused" || !hasSameContents || !after.GetHeardAt().AsTime().Equal(start) {
			t.Errorf("got %v after %v", after, before)
		}
	})
	t.Run("a healthy period passes from one command to the next", func(t *testing.T) {
		clock := clockwork.NewFakeClockAt(start)
		disk := &cluster.HealthDisk{Dir: t.TempDir(), Log: slog.New(slog.DiscardHandler)}
		for range 2 {
			recorder := newRecorder(t, clock)
			recorder.Disk = disk
			head := record(t, recorder, healthy)
			stored, err := bus.GetBlob[*pawlv1.HealthHistory](t.Context(), recorder.Bus, head.GetLedgerBlob())
			must(t, err)
			periods := stored.GetReleases()[0].GetHealthyPeriods()
			if len(periods) != 1 || !periods[0].GetStart().AsTime().Equal(start) {
				t.Errorf("got %v", periods)
			}
			clock.Advance(time.Hour)
		}
	})
}
