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

// deliver writes a change's part in git, and then its part in clusters. It reports whether git's was written.
// Git goes first because a patch changes what the clusters report, and so would make the commits stale.
func (w *writer) deliver(ctx context.Context, change *pawlv1.Change) (_ pawlv1.Result, _ []*pawlv1.Commit, inGit bool, _ error) {
	commits := &pawlv1.Change{Preconditions: change.GetPreconditions()}
	patches := []*pawlv1.Update(nil)
	for _, update := range change.GetUpdates() {
		if update.GetLive() != nil {
			patches = append(patches, update)
		} else {
			commits.Updates = append(commits.Updates, update)
		}
	}
	result, made, err := w.write(ctx, commits)
	_, isRefused := errors.AsType[*git.RefusedError](err)
	// A branch that refuses commits does not stop patches, if the grounds were seen to hold.
	if patches == nil || err != nil && (!isRefused || !w.hasChecked) {
		return result, made, false, err
	}
	patched, patchErr := w.patch(ctx, patches)
	if err != nil {
		return result, made, false, errors.Join(err, patchErr)
	}
	return result, append(made, patched...), len(made) > 0, patchErr
}

// batchesOf returns the direct updates that go together, which are all in one cluster.
func batchesOf(updates []*pawlv1.Update) [][]*pawlv1.Update {
	batches := map[string][]*pawlv1.Update{}
	for _, u := range updates {
		if key := u.GetLiveCluster() + " " + u.GetBatch(); u.GetLive() != nil {
			batches[key] = append(batches[key], u)
		}
	}
	return lists.Map(slices.Sorted(maps.Keys(batches)), func(key string) []*pawlv1.Update { return batches[key] })
}

// patch returns what it has made. One batch that fails does not stop the others.
func (w *writer) patch(ctx context.Context, updates []*pawlv1.Update) (made []*pawlv1.Commit, err error) {
	if err := w.notePending(ctx, w.round, true); err != nil {
		return nil, err
	}
	for _, batch := range batchesOf(updates) {
		conn, fault := w.connect(batch[0].GetLiveCluster())
		if fault == nil {
			fault = w.grounds.Controls(ctx, w.round, w.round.GetVoidAfter().AsTime())
		}
		if fault == nil {
			fault = conn.Apply(ctx, cluster.Patches(batch))
		}
		if fault != nil {
			err = errors.Join(err, fmt.Errorf("cluster %s: %w", batch[0].GetLiveCluster(), fault))
			continue
		}
		commit, fault := w.announcePatch(ctx, w.round, batch)
		made = append(made, commit)
		if fault != nil {
			return made, fault
		}
	}
	if err != nil {
		return made, err // a request that failed may have been carried out, which the next look settles
	}
	return made, w.notePending(ctx, w.round, false)
}

func (c *committer) connect(name string) (cluster.Cluster, error) {
	if !c.Config.Cluster(name).Write.Updates {
		return cluster.Cluster{}, &git.RefusedError{Reason: "git-committer's configuration does not have write.updates for it"}
	}
	return cluster.Connect(c.Config, name)
}

// notePending adds a round to those whose patches may be made and not announced, or removes it.
func (c *committer) notePending(ctx context.Context, round *pawlv1.Round, isPending bool) error {
	_, err := bus.Patches.Update(ctx, c.Bus, round.GetRepository().GetId(), func(stored *pawlv1.PendingPatches) {
		rounds := slices.DeleteFunc(stored.Rounds, func(r *pawlv1.Round) bool { return r.GetChangeBlob() == round.GetChangeBlob() })
		if isPending {
			rounds = append(rounds, &pawlv1.Round{Id: round.GetId(), Repository: round.GetRepository(), ChangeBlob: round.GetChangeBlob()})
		}
		stored.Rounds = rounds[max(len(rounds)-maxRoundsInDoubt, 0):]
	})
	if err != nil {
		return precondition.BusError{Err: err}
	}
	return nil
}

// announcePatch gives the same updates of the same objects the same event, however often they are made.
func (c *committer) announcePatch(ctx context.Context, round *pawlv1.Round, batch []*pawlv1.Update) (*pawlv1.Commit, error) {
	message, err := edit.Drafter{Template: c.template, Round: round.GetId()}.Message(batch)
	if err != nil {
		return nil, err
	}
	w := &writer{committer: c, round: round}
	described, err := w.describe(ctx, []git.Commit{{Message: message, Time: c.Clock.Now()}})
	if err != nil {
		return nil, err
	}
	commit := described[round.GetId()][0]
	commit.Direct = true
	id := text.HashID(lists.Map(batch, func(u *pawlv1.Update) string {
		return fmt.Sprint(u.GetLive().GetUid(), u.GetLive().GetGeneration(), u.GetPinId(), u.GetTo())
	})...)
	return commit, w.announce(ctx, &pawlv1.Event{Id: id, Kind: pawlv1.EventKind_EVENT_KIND_PATCHED, RoundId: round.GetId(), Commits: []*pawlv1.Commit{commit}})
}

// settlePatches announces those that were made just before a crash. A cluster that cannot say is asked again at the next look.
func (c *committer) settlePatches(ctx context.Context, id string) error {
	pending, err := bus.Patches.Get(ctx, c.Bus, id)
	if err != nil {
		return err
	}
	for _, round := range pending.GetRounds() {
		change, err := bus.GetBlob[*pawlv1.Change](ctx, c.Bus, round.GetChangeBlob())
		if err != nil && !errors.Is(err, bus.ErrNoBlob) {
			return err
		}
		for _, batch := range batchesOf(change.GetUpdates()) {
			isMade, err := c.isMade(ctx, batch)
			if err != nil {
				c.Log.WarnContext(ctx, "cannot tell yet whether a direct update was made", "cluster", batch[0].GetLiveCluster(), "error", err)
				return nil
			}
			if !isMade {
				continue
			}
			if _, err := c.announcePatch(ctx, round, batch); err != nil {
				return err
			}
		}
		if err := c.notePending(ctx, round, false); err != nil {
			return err
		}
	}
	return nil
}

func (c *committer) isMade(ctx context.Context, batch []*pawlv1.Update) (bool, error) {
	if !c.Config.Cluster(batch[0].GetLiveCluster()).Write.Updates {
		return false, nil
	}
	conn, err := cluster.Connect(c.Config, batch[0].GetLiveCluster())
	if err != nil {
		return false, err
	}
	return conn.Has(ctx, cluster.Patches(batch)[0])
}
