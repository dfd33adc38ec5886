package controller

import (
	"context"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/precondition"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/git"
)

// maxPendingRounds is how many rounds a record of pending pushes or pending patches keeps.
const maxPendingRounds = 100

// pendingPush is a repository's record in bus.PendingPushes. The record is stored before a push, and says where to look
// for the pushed commits if this process dies. A push can land only on the tip that it was built on, so once the tip
// has moved, the history shows for certain whether the push landed.
type pendingPush struct {
	bus          *bus.Bus
	repositoryID string
	// stored is nil when no push is pending.
	stored   *pawlv1.PendingPush
	revision uint64
}

func loadPendingPush(ctx context.Context, b *bus.Bus, repositoryID string) (*pendingPush, error) {
	stored, revision, err := bus.PendingPushes.GetRevision(ctx, b, repositoryID)
	if err != nil {
		return nil, err
	}
	return &pendingPush{bus: b, repositoryID: repositoryID, stored: stored, revision: revision}, nil
}

// mayHaveLandedAt reports whether the history of tip may hold commits that have not been announced.
func (p *pendingPush) mayHaveLandedAt(tip string) bool {
	return p.stored != nil && p.stored.GetCommit() != tip
}

// record stores that a round is about to push on top of tip. It fails if another replica has changed the record since
// it was loaded, which stops a replica that has lost its lease.
func (p *pendingPush) record(ctx context.Context, tip, roundID string) error {
	roundIDs := slices.DeleteFunc(p.stored.GetRoundIds(), func(id string) bool { return id == roundID })
	roundIDs = append(roundIDs, roundID)
	next := &pawlv1.PendingPush{Commit: tip, RoundIds: keepLast(roundIDs, maxPendingRounds)}
	revision, err := bus.PendingPushes.Swap(ctx, p.bus, p.repositoryID, next, p.revision)
	if err != nil {
		return precondition.BusError{Err: err}
	}
	p.stored = next
	p.revision = revision
	return nil
}

func (p *pendingPush) clear(ctx context.Context) error {
	if err := bus.PendingPushes.Delete(ctx, p.bus, p.repositoryID, p.revision); err != nil {
		return precondition.BusError{Err: err}
	}
	p.stored = nil
	p.revision = 0
	return nil
}

func keepLast[T any](items []T, count int) []T { return items[max(len(items)-count, 0):] }

// recoverPush announces the commits of a pending push that has landed, and clears the record. It returns Pawl's commits
// since the tip that the push was built on, by round id.
func (w *writeAttempt) recoverPush(
	ctx context.Context, branch git.Branch, tip git.Tree,
) (map[string][]*pawlv1.Commit, error) {
	if !w.pendingPush.mayHaveLandedAt(tip.Revision()) {
		return nil, nil
	}
	newCommits, err := branch.Since(ctx, w.pendingPush.stored.GetCommit())
	if err != nil {
		return nil, err
	}
	fleet, err := w.loadFleet(ctx, w.round.GetRepository())
	if err != nil {
		return nil, err
	}
	landedByRound := describeByRound(fleet, newCommits)
	for _, roundID := range w.pendingPush.stored.GetRoundIds() {
		commits := landedByRound[roundID]
		if commits == nil {
			continue
		}
		if err := w.announceCommits(ctx, roundID, commits); err != nil {
			return nil, err
		}
	}
	return landedByRound, w.pendingPush.clear(ctx)
}

// recoverPushWithoutWriting is recoverPush for a job that has nothing to write. If the repository cannot be reached,
// the push stays pending for the next round.
func (w *writeAttempt) recoverPushWithoutWriting(ctx context.Context) error {
	err := w.fetchAndRecoverPush(ctx)
	if err == nil || precondition.IsBusError(err) {
		return err
	}
	w.log.WarnContext(ctx, "cannot tell yet whether a push landed",
		"repository", w.round.GetRepository().GetName(), "error", err)
	return nil
}

func (w *writeAttempt) fetchAndRecoverPush(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	branch, err := w.openBranch(ctx, w.repositoryID)
	if err != nil {
		return err
	}
	defer func() { _ = branch.Close() }()
	tip, err := branch.Tip(ctx)
	if err != nil {
		return err
	}
	_, err = w.recoverPush(ctx, branch, tip)
	return err
}
