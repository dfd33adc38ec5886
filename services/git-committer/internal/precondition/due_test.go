package precondition

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/testutil/natstest"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/edit"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/server"
	"github.com/pawl-dev/pawl/services/internal/strictyaml"
)

func TestAWriteAwaitsAClusterThatHasNotReportedSinceTheStart(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	clock := clockwork.NewFakeClock()
	opened, err := bus.Open(t.Context(), natstest.Start(t)(), bus.Options{Replicas: 1, LeaseTTL: 2 * time.Second, Log: slog.New(slog.DiscardHandler)})
	must(err)
	report := func(contents string) {
		_, err := bus.Observations.Update(t.Context(), opened, "prod", func(head *pawlv1.ObservationHead) {
			head.Cluster = "prod"
			head.ContentsBlob = contents
			head.HeardAt = timestamppb.New(clock.Now())
			head.FreshUntil = timestamppb.New(clock.Now().Add(time.Minute))
		})
		must(err)
	}
	report("judged")
	settings := &config.Config{Clusters: []strictyaml.At[config.Cluster]{{Value: config.Cluster{Name: "prod"}}}}
	checker, err := New(t.Context(), server.Env{Config: settings, Bus: opened, Clock: clock})
	must(err)
	check := func() error {
		return checker.Clusters(t.Context(), &pawlv1.Preconditions{Clusters: []*pawlv1.ClusterPreconditions{{Cluster: "prod", ContentsBlob: new("judged"), Fresh: true}}})
	}
	isStale := func(words string) {
		t.Helper()
		if stale, is := errors.AsType[*edit.StaleError](check()); !is || !strings.Contains(stale.Reason, words) {
			t.Errorf("got %v, want stale grounds with %q", check(), words)
		}
	}

	if _, onBus := errors.AsType[BusError](check()); !onBus || !errors.Is(check(), bus.ErrLater) {
		t.Errorf("on a fresh report from before the start: got %v, want the job postponed", check())
	}
	clock.Advance(time.Minute)
	isStale("has a stale observation")
	report("judged")
	must(check())
	report("other")
	isStale("holds something else now")
}
