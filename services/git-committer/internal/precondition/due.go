// Package precondition checks the grounds of a write that are not in git.
package precondition

import (
	"context"
	"fmt"
	"strings"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/edit"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/observation"
	"github.com/pawl-dev/pawl/services/internal/server"
)

// BusError is a failure of the bus, which says nothing about git and has the job done again.
type BusError struct{ Err error }

func (e BusError) Error() string { return e.Err.Error() }
func (e BusError) Unwrap() error { return e.Err }

// Checker returns a draft.StaleError for grounds that no longer hold.
type Checker struct {
	server.Env
	inherited observation.Inherited
}

// Controls is for the grounds that people and the clock take away.
func (c Checker) Controls(ctx context.Context, round *pawlv1.Round, voidAfter time.Time) error {
	controls, err := bus.Controls.Get(ctx, c.Bus, bus.ControlsKey)
	switch {
	case err != nil:
		return BusError{err}
	case controls.GetRevision() != round.GetControlsRevision():
		return &edit.StaleError{Reason: "a suspension or an approval has changed"}
	case !c.Clock.Now().Before(voidAfter):
		return &edit.StaleError{Reason: "the change has expired, or its window has closed"}
	}
	return nil
}

// New returns a checker that trusts no cluster until it has reported again.
func New(ctx context.Context, env server.Env) (c Checker, err error) {
	c = Checker{env, observation.Inherited{}}
	for i := 0; err == nil && !env.Mode.Once && i < len(env.Config.Clusters); i++ {
		name := env.Config.Clusters[i].Value.Name
		c.inherited[name], err = bus.Observations.Get(ctx, env.Bus, name)
	}
	return c, err
}

// Clusters is for what clusters have reported.
func (c Checker) Clusters(ctx context.Context, grounds *pawlv1.Preconditions) error {
	for _, judged := range grounds.GetClusters() {
		head, err := bus.Observations.Get(ctx, c.Bus, judged.GetCluster())
		if err != nil {
			return BusError{err}
		}
		ledger, err := bus.GetBlob[*pawlv1.HealthHistory](ctx, c.Bus, head.GetLedgerBlob())
		if err != nil {
			return BusError{err}
		}
		stale := func(why string) error { return &edit.StaleError{Reason: "cluster " + judged.GetCluster() + " " + why} }
		if doubt := observation.StaleReason(head, c.Clock.Now()); doubt != "" && judged.GetFresh() {
			return stale(doubt)
		}
		if c.inherited.Awaits(head, c.Clock.Now()) {
			return BusError{fmt.Errorf("%w: cluster %s has not been heard from since git-committer started", bus.ErrLater, judged.GetCluster())}
		}
		if judged.ContentsBlob != nil && judged.GetContentsBlob() != head.GetContentsBlob() {
			return stale("holds something else now")
		}
		for release, hash := range judged.GetReleaseHealth() {
			if namespace, name, _ := strings.Cut(release, "/"); observation.Hash(observation.Find(ledger, namespace, name)) != hash {
				return stale("has news of " + release)
			}
		}
	}
	return nil
}
