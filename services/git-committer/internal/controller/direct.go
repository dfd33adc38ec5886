package controller

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/cluster"
	"github.com/pawl-dev/pawl/services/git-committer/internal/edit"
	"github.com/pawl-dev/pawl/services/git-committer/internal/precondition"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/git"
)

// directBatch is a set of direct updates that are made together. A direct update patches an object that is in a
// cluster and not in git. All updates of a batch are in the same cluster.
type directBatch []*pawlv1.Update

func (b directBatch) clusterName() string { return b[0].GetLiveCluster() }

// directBatches groups the direct updates by cluster and batch, in a stable order. It ignores other updates.
func directBatches(updates []*pawlv1.Update) []directBatch {
	byKey := map[string]directBatch{}
	for _, update := range updates {
		if update.GetLive() == nil {
			continue
		}
		key := update.GetLiveCluster() + " " + update.GetBatch()
		byKey[key] = append(byKey[key], update)
	}
	return lists.Map(slices.Sorted(maps.Keys(byKey)), func(key string) directBatch { return byKey[key] })
}

// applyDirectUpdates patches and announces each batch, and returns descriptions of the batches that it patched.
// A batch that fails does not stop the others.
func (w *writeAttempt) applyDirectUpdates(ctx context.Context, updates []*pawlv1.Update) ([]*pawlv1.Commit, error) {
	if err := w.addPendingPatches(ctx, w.round); err != nil {
		return nil, err
	}
	var patched []*pawlv1.Commit
	var failures error
	for _, batch := range directBatches(updates) {
		if err := w.applyBatch(ctx, batch); err != nil {
			failures = errors.Join(failures, fmt.Errorf("cluster %s: %w", batch.clusterName(), err))
			continue
		}
		description, err := w.announceBatch(ctx, w.round, batch)
		patched = append(patched, description)
		if err != nil {
			return patched, err
		}
	}
	if failures != nil {
		// The API server may have carried out a request that failed, so the round stays pending for the next job.
		return patched, failures
	}
	return patched, w.removePendingPatches(ctx, w.round)
}

func (w *writeAttempt) applyBatch(ctx context.Context, batch directBatch) error {
	if !w.allowsDirectUpdates(batch.clusterName()) {
		return &git.RefusedError{Reason: "git-committer's configuration does not have write.updates for it"}
	}
	client, err := cluster.Connect(w.config, batch.clusterName())
	if err != nil {
		return err
	}
	if err := w.checker.CheckControlsAndExpiry(ctx, w.round, w.round.GetVoidAfter().AsTime()); err != nil {
		return err
	}
	return client.Apply(ctx, cluster.GroupByObject(batch))
}

func (c *Controller) allowsDirectUpdates(clusterName string) bool {
	return c.config.Cluster(clusterName).Write.Updates
}

// announceBatch publishes a patched batch, and returns its description, which has the form of a commit. The event's id
// depends only on the objects and the updates, so the bus drops a repeated announcement.
func (c *Controller) announceBatch(
	ctx context.Context, round *pawlv1.Round, batch directBatch,
) (*pawlv1.Commit, error) {
	drafter := edit.Drafter{Template: c.template, Round: round.GetId()}
	message, err := drafter.Message(batch)
	if err != nil {
		return nil, err
	}
	fleet, err := c.loadFleet(ctx, round.GetRepository())
	if err != nil {
		return nil, err
	}
	asCommit := git.Commit{Message: message, Time: c.clock.Now()}
	description := describeByRound(fleet, []git.Commit{asCommit})[round.GetId()][0]
	description.Direct = true
	idParts := lists.Map(batch, func(update *pawlv1.Update) string {
		object := update.GetLive()
		return fmt.Sprint(object.GetUid(), object.GetGeneration(), update.GetPinId(), update.GetTo())
	})
	return description, c.publish(ctx, round.GetRepository(), &pawlv1.Event{
		Id:      text.HashID(idParts...),
		Kind:    pawlv1.EventKind_EVENT_KIND_PATCHED,
		RoundId: round.GetId(),
		Commits: []*pawlv1.Commit{description},
	})
}

// addPendingPatches records that a round's direct updates may be made without having been announced.
func (c *Controller) addPendingPatches(ctx context.Context, round *pawlv1.Round) error {
	entry := &pawlv1.Round{Id: round.GetId(), Repository: round.GetRepository(), ChangeBlob: round.GetChangeBlob()}
	return c.replacePendingPatches(ctx, round, entry)
}

func (c *Controller) removePendingPatches(ctx context.Context, round *pawlv1.Round) error {
	return c.replacePendingPatches(ctx, round)
}

// replacePendingPatches removes the pending rounds that have the same change as round, and appends the replacements.
func (c *Controller) replacePendingPatches(
	ctx context.Context, round *pawlv1.Round, replacements ...*pawlv1.Round,
) error {
	hasSameChange := func(other *pawlv1.Round) bool { return other.GetChangeBlob() == round.GetChangeBlob() }
	_, err := bus.Patches.Update(ctx, c.bus, round.GetRepository().GetId(), func(stored *pawlv1.PendingPatches) {
		rounds := slices.DeleteFunc(stored.Rounds, hasSameChange)
		stored.Rounds = keepLast(append(rounds, replacements...), maxPendingRounds)
	})
	if err != nil {
		return precondition.BusError{Err: err}
	}
	return nil
}

// recoverPendingPatches announces direct updates that were made just before a crash. If a cluster cannot be reached,
// the round stays pending for the next job.
func (c *Controller) recoverPendingPatches(ctx context.Context, repositoryID string) error {
	pending, err := bus.Patches.Get(ctx, c.bus, repositoryID)
	if err != nil {
		return err
	}
	for _, round := range pending.GetRounds() {
		change, err := bus.GetBlob[*pawlv1.Change](ctx, c.bus, round.GetChangeBlob())
		if err != nil && !errors.Is(err, bus.ErrNoBlob) {
			return err
		}
		for _, batch := range directBatches(change.GetUpdates()) {
			applied, err := c.isBatchApplied(ctx, batch)
			if err != nil {
				c.log.WarnContext(ctx, "cannot tell yet whether a direct update was made",
					"cluster", batch.clusterName(), "error", err)
				return nil
			}
			if !applied {
				continue
			}
			if _, err := c.announceBatch(ctx, round, batch); err != nil {
				return err
			}
		}
		if err := c.removePendingPatches(ctx, round); err != nil {
			return err
		}
	}
	return nil
}

// isBatchApplied asks the cluster whether the batch's first object has been patched.
func (c *Controller) isBatchApplied(ctx context.Context, batch directBatch) (bool, error) {
	if !c.allowsDirectUpdates(batch.clusterName()) {
		return false, nil
	}
	client, err := cluster.Connect(c.config, batch.clusterName())
	if err != nil {
		return false, err
	}
	return client.IsApplied(ctx, cluster.GroupByObject(batch)[0])
}
