package worktree

import (
	"context"

	"github.com/pawl-dev/pawl/services/internal/git"
)

// Head is a checkout's last commit, as a git.Tree.
type Head struct {
	*commitTree
	// TakenBack has the unpushed updates that Tip removed from the branch, so that they are decided again.
	TakenBack []Update

	checkout *Checkout
}

func (c *Checkout) readHead(ctx context.Context, takenBack []Update) (*Head, error) {
	var err error
	c.prefix, err = c.git.Run(ctx, "rev-parse", "--show-prefix")
	if err != nil {
		return nil, err
	}
	isCommitted := func(file string) bool {
		_, err := c.git.Run(ctx, "rev-parse", "--quiet", "--verify", "HEAD:"+file)
		return err == nil
	}
	if err := c.checkPolicyAbove(isCommitted); err != nil {
		return nil, err
	}
	tree, err := c.readCommit(ctx, c.head)
	if err != nil {
		return nil, err
	}
	return &Head{commitTree: tree, TakenBack: takenBack, checkout: c}, nil
}

// WorkingTree returns the files as they are on disk.
func (h *Head) WorkingTree(ctx context.Context) git.Tree { return h.checkout.workingTree(ctx) }

// Uncommitted returns the sorted paths that are edited, staged, deleted or untracked.
func (h *Head) Uncommitted(ctx context.Context) ([]string, error) { return h.checkout.uncommitted(ctx) }
