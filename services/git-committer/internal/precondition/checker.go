// Package precondition checks, just before a write, that everything a change was decided on still holds.
//
// CheckFiles checks the files at a branch's tip. A Checker checks the controls, the change's expiry, the clusters'
// observations, other writers' claims and the fleet's other repositories. Each check returns a StaleError for a
// precondition that no longer holds.
package precondition

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jonboulle/clockwork"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/git/claim"
	"github.com/pawl-dev/pawl/services/internal/observation"
	"github.com/pawl-dev/pawl/services/internal/server"
)

// Checker checks the preconditions that are not files of the repository that is written to.
type Checker struct {
	Repositories Repositories

	bus   *bus.Bus
	clock clockwork.Clock
	// ownStore is the store id in this writer's own claims.
	ownStore string
	// inherited has the observations that were on the bus when the process started.
	inherited observation.Inherited
}

// NewChecker returns a checker that trusts no cluster's observation until the cluster has reported again.
// A single command makes its own observations, so it inherits none.
func NewChecker(ctx context.Context, env server.Env) (Checker, error) {
	checker := Checker{
		bus:       env.Bus,
		clock:     env.Clock,
		ownStore:  cmp.Or(env.StoreMark(), claim.NoStore),
		inherited: observation.Inherited{},
	}
	if env.Mode.Once {
		return checker, nil
	}
	for _, entry := range env.Config.Clusters {
		head, err := bus.Observations.Get(ctx, env.Bus, entry.Value.Name)
		if err != nil {
			return Checker{}, err
		}
		checker.inherited[entry.Value.Name] = head
	}
	return checker, nil
}

// CheckControlsAndExpiry checks that no control has changed since the round was decided, and that expiry has not been
// reached.
func (c Checker) CheckControlsAndExpiry(ctx context.Context, round *pawlv1.Round, expiry time.Time) error {
	controls, err := bus.Controls.Get(ctx, c.bus, bus.ControlsKey)
	switch {
	case err != nil:
		return BusError{Err: err}
	case controls.GetRevision() != round.GetControlsRevision():
		return &StaleError{Reason: "a suspension, an approval or a rollback has changed"}
	case !c.clock.Now().Before(expiry):
		return &StaleError{Reason: "the change has expired, or its window has closed"}
	}
	return nil
}

// CheckClaims checks that no other writer has claimed the branch since the round was decided.
func (c Checker) CheckClaims(round *pawlv1.Round, current []*pawlv1.Claim) error {
	if claim.HasNew(current, round.GetClaims(), c.ownStore) {
		return &StaleError{Reason: "another Pawl has claimed the branch"}
	}
	return nil
}

// CheckClusters checks that the clusters still report what the change was decided on.
func (c Checker) CheckClusters(ctx context.Context, preconditions *pawlv1.Preconditions) error {
	for _, expected := range preconditions.GetClusters() {
		if err := c.checkCluster(ctx, expected); err != nil {
			return err
		}
	}
	return nil
}

func (c Checker) checkCluster(ctx context.Context, expected *pawlv1.ClusterPreconditions) error {
	name := expected.GetCluster()
	head, err := bus.Observations.Get(ctx, c.bus, name)
	if err != nil {
		return BusError{Err: err}
	}
	history, err := bus.GetBlob[*pawlv1.HealthHistory](ctx, c.bus, head.GetLedgerBlob())
	if err != nil {
		return BusError{Err: err}
	}
	if reason := observation.StaleReason(head, c.clock.Now()); reason != "" && expected.GetFresh() {
		return staleCluster(name, reason)
	}
	if c.inherited.Awaits(head, c.clock.Now()) {
		err := fmt.Errorf("%w: cluster %s has not been heard from since git-committer started", bus.ErrPostponed, name)
		return BusError{Err: err}
	}
	if expected.ContentsBlob != nil && expected.GetContentsBlob() != head.GetContentsBlob() {
		return staleCluster(name, "has reported a change to its objects")
	}
	for release, expectedHash := range expected.GetReleaseHealth() {
		namespace, releaseName, _ := strings.Cut(release, "/")
		if observation.Hash(observation.Find(history, namespace, releaseName)) != expectedHash {
			return staleCluster(name, "has reported a change in the health of "+release)
		}
	}
	return nil
}

func staleCluster(name, reason string) error {
	return &StaleError{Reason: "cluster " + name + " " + reason}
}
