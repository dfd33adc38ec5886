// Package writeback annotates the HelmReleases of the clusters that have write-backs turned on. With write.status it
// shows Pawl's decisions (status.go). With write.reconcile it asks Flux to reconcile a release whose inputs have
// changed (reconcile.go).
package writeback

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/cluster"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/observation"
	"github.com/pawl-dev/pawl/services/internal/retry"
	"github.com/pawl-dev/pawl/services/internal/server"
)

const (
	firstRetryDelay = time.Second
	maxRetryDelay   = 5 * time.Minute
	maxErrorLength  = 400
)

// Run writes back to each cluster whenever this replica holds that cluster's lease, until ctx ends. It returns at once
// if no cluster has write-backs turned on, and for a single command or a dry run.
func Run(ctx context.Context, env server.Env) error {
	if env.Mode.Once || env.Mode.DryRun {
		return nil
	}
	var clusters []config.Cluster
	for _, entry := range env.Config.Clusters {
		if entry.Value.Write.Status || entry.Value.Write.Reconcile {
			clusters = append(clusters, entry.Value)
		}
	}
	if len(clusters) == 0 {
		return nil
	}
	view, err := env.Bus.Watch(ctx)
	if err != nil {
		return err
	}
	var running sync.WaitGroup
	for _, settings := range clusters {
		w := writer{bus: env.Bus, view: view, clock: env.Clock, log: env.Log, config: env.Config, cluster: settings}
		running.Go(func() { env.Bus.RunAsLeader(ctx, "writeback."+settings.Name, w.run) })
	}
	running.Wait()
	return nil
}

// writer writes back to one cluster.
type writer struct {
	bus     *bus.Bus
	view    *bus.View
	clock   clockwork.Clock
	log     *slog.Logger
	config  *config.Config
	cluster config.Cluster
}

// snapshot is the state on the bus that determines what is written to a cluster.
type snapshot struct {
	head *pawlv1.ObservationHead
	// rounds has each repository's latest round, or nil for a repository that has no round yet.
	rounds []*pawlv1.Round
	// hash changes whenever the write-back targets or any round's decisions change.
	hash string
}

// run writes back each new snapshot, and retries a failure with a back-off, until ctx ends.
func (w writer) run(ctx context.Context) error {
	writtenHash := ""
	failures := 0
	for {
		current, err := w.awaitNewSnapshot(ctx, writtenHash)
		if err != nil {
			return err
		}
		writeErr := w.writeBack(ctx, current)
		err = errors.Join(writeErr, w.storeError(ctx, writeErr))
		if err == nil {
			writtenHash = current.hash
			failures = 0
			continue
		}
		if ctx.Err() != nil {
			return err
		}
		failures++
		w.log.WarnContext(ctx, "cannot write back", "cluster", w.cluster.Name, "error", err)
		delay := retry.BackOff(failures, firstRetryDelay, maxRetryDelay)
		_ = retry.Wait(ctx, w.clock, delay) // the next iteration notices if ctx has ended
	}
}

// awaitNewSnapshot waits until the snapshot's hash differs from writtenHash and the cluster's observation is fresh.
func (w writer) awaitNewSnapshot(ctx context.Context, writtenHash string) (snapshot, error) {
	var current snapshot
	err := w.view.Await(ctx, func() bool {
		current = w.readSnapshot()
		return current.hash != writtenHash && observation.StaleReason(current.head, w.clock.Now()) == ""
	})
	return current, err
}

func (w writer) readSnapshot() snapshot {
	head := bus.Observations.FromView(w.view, w.cluster.Name)
	var rounds []*pawlv1.Round
	blobIDs := []string{head.GetUpkeepBlob()}
	for _, repositoryID := range bus.Inventories.IDs(w.view) {
		round := bus.Rounds.FromView(w.view, repositoryID)
		rounds = append(rounds, round)
		blobIDs = append(blobIDs, round.GetJudgementBlob())
	}
	return snapshot{head: head, rounds: rounds, hash: text.HashID(blobIDs...)}
}

// storeError stores the latest error for "pawl status" to show. A nil error clears the stored error.
func (w writer) storeError(ctx context.Context, writeErr error) error {
	message := ""
	if writeErr != nil {
		message = text.Cut(text.Line(writeErr.Error()), maxErrorLength)
	}
	_, err := bus.WriteBacks.Update(ctx, w.bus, w.cluster.Name, func(stored *pawlv1.WriteBacks) {
		stored.Error = message
	})
	return err
}

func (w writer) writeBack(ctx context.Context, current snapshot) error {
	targets, err := bus.GetBlob[*pawlv1.WriteBackTargets](ctx, w.bus, current.head.GetUpkeepBlob())
	if err != nil {
		return err
	}
	client, err := cluster.Connect(w.config, w.cluster.Name)
	if err != nil {
		return err
	}
	var reconcileErr, statusErr error
	if w.cluster.Write.Reconcile {
		reconcileErr = w.requestReconciles(ctx, client, targets)
	}
	if w.cluster.Write.Status {
		statusErr = w.writeStatuses(ctx, client, targets, current.rounds)
	}
	return errors.Join(reconcileErr, statusErr)
}

// writeToEach calls write for each release. It ignores a release that no longer exists. It continues after the API
// server has refused a write, and then returns the first refusal. Any other error ends it at once.
func writeToEach(releases []*pawlv1.WriteBackTarget, write func(*pawlv1.WriteBackTarget) error) error {
	var firstRefusal error
	for _, release := range releases {
		err := write(release)
		if err == nil || apierrors.IsNotFound(err) {
			continue
		}
		if _, isRefusal := errors.AsType[*apierrors.StatusError](err); !isRefusal {
			return err
		}
		if firstRefusal == nil {
			firstRefusal = err
		}
	}
	return firstRefusal
}

func releaseRef(release *pawlv1.WriteBackTarget) cluster.Ref {
	return cluster.Ref{
		APIVersion: release.GetApiVersion(),
		Kind:       "HelmRelease",
		Namespace:  release.GetNamespace(),
		Name:       release.GetName(),
		UID:        release.GetUid(),
	}
}
