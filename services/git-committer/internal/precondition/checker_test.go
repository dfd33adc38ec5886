package precondition

import (
	"errors"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	ct "github.com/pawl-dev/pawl/services/git-committer/internal/committertest"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/strictyaml"
)

func TestAWriteAwaitsAClusterThatHasNotReportedSinceTheStart(t *testing.T) {
	clock := ct.NewClock()
	settings := &config.Config{Clusters: []strictyaml.At[config.Cluster]{{Value: config.Cluster{Name: "prod"}}}}
	env := ct.NewEnv(t, settings, clock)
	report := func(contents string) {
		ct.Put(t, env.Bus, bus.Observations, "prod", &pawlv1.ObservationHead{
			Cluster:      "prod",
			ContentsBlob: contents,
			HeardAt:      timestamppb.New(clock.Now()),
			FreshUntil:   timestamppb.New(clock.Now().Add(time.Minute)),
		})
	}
	report("expected")
	checker, err := NewChecker(t.Context(), env)
	ct.Must(t, err)
	preconditions := &pawlv1.Preconditions{
		Clusters: []*pawlv1.ClusterPreconditions{{Cluster: "prod", ContentsBlob: new("expected"), Fresh: true}},
	}
	expectStale := func(reason string) {
		t.Helper()
		err := checker.CheckClusters(t.Context(), preconditions)
		if !IsStale(err) || !strings.Contains(err.Error(), reason) {
			t.Errorf("got %v, want a StaleError with %q", err, reason)
		}
	}

	err = checker.CheckClusters(t.Context(), preconditions)
	if !IsBusError(err) || !errors.Is(err, bus.ErrPostponed) {
		t.Errorf("on a fresh report from before the start: got %v, want the job postponed", err)
	}
	clock.Advance(time.Minute)
	expectStale("has a stale observation")
	report("expected")
	ct.Must(t, checker.CheckClusters(t.Context(), preconditions))
	report("other")
	expectStale("has reported a change to its objects")
}
