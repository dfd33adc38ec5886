package controller

import (
	"context"
	"errors"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/precondition"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/git"
)

const maxRoundsInDoubt = 100

// cursor is the note, made before a push, of where to look for it if this process dies.
// A push lands only on the tip it was built on, so the doubt ends once the tip has moved.
type cursor struct {
	bus *bus.Bus
	id  string
	// stored is nil when no push is in doubt.
	stored   *pawlv1.PendingPush
	revision uint64
}

func loadCursor(ctx context.Context, b *bus.Bus, id string) (*cursor, error) {
	stored, revision, err := bus.PendingPushes.GetRevision(ctx, b, id)
	return &cursor{bus: b, id: id, stored: stored, revision: revision}, err
}

// inDoubtAt reports whether the history of tip may hold commits that are not announced.
func (c *cursor) inDoubtAt(tip string) bool { return c.stored != nil && c.stored.GetCommit() != tip }

// open fails if another writer has been here since, which stops one that has lost its lease.
func (c *cursor) open(ctx context.Context, tip, roundID string) error {
	rounds := append(slices.DeleteFunc(c.stored.GetRoundIds(), func(id string) bool { return id == roundID }), roundID)
	next := &pawlv1.PendingPush{Commit: tip, RoundIds: rounds[max(len(rounds)-maxRoundsInDoubt, 0):]}
	revision, err := bus.PendingPushes.Swap(ctx, c.bus, c.id, next, c.revision)
	if err != nil {
		return precondition.BusError{Err: err}
	}
	c.stored = next
	c.revision = revision
	return nil
}

func (c *cursor) close(ctx context.Context) error {
	if err := bus.PendingPushes.Delete(ctx, c.bus, c.id, c.revision); err != nil {
		return precondition.BusError{Err: err}
	}
	c.stored = nil
	c.revision = 0
	return nil
}

// settle announces the commits past the cursor, and returns them by round.
func (w *writer) settle(ctx context.Context, branch git.Branch, tip git.Tree) (map[string][]*pawlv1.Commit, error) {
	if !w.cursor.inDoubtAt(tip.Revision()) {
		return nil, nil
	}
	since, err := branch.Since(ctx, w.cursor.stored.GetCommit())
	if err != nil {
		return nil, err
	}
	landed, err := w.describe(ctx, since)
	if err != nil {
		return nil, err
	}
	for _, roundID := range w.cursor.stored.GetRoundIds() {
		if commits := landed[roundID]; commits != nil {
			if err := w.announceCommits(ctx, roundID, commits); err != nil {
				return nil, err
			}
		}
	}
	return landed, w.cursor.close(ctx)
}

// settleOnly leaves a repository that it cannot reach for the next round to ask about again.
func (w *writer) settleOnly(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	branch, err := w.open(ctx, id)
	if err == nil {
		defer func() { _ = branch.Close() }()
		var tip git.Tree
		tip, err = branch.Tip(ctx)
		if err == nil {
			_, err = w.settle(ctx, branch, tip)
		}
	}
	if _, onBus := errors.AsType[precondition.BusError](err); err != nil && !onBus {
		w.Log.WarnContext(ctx, "cannot tell yet whether a push landed", "repository", w.round.GetRepository().GetName(), "error", err)
		return nil
	}
	return err
}
