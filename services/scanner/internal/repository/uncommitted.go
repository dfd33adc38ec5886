package repository

import (
	"context"
	"fmt"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/git/worktree"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
)

// readInventory reads a tree. If the tree is a checkout's last commit, the inventory also warns of the checkout's
// uncommitted edits, and of the unpushed commits that were taken back.
func readInventory(ctx context.Context, reader *inventory.Reader, tree git.Tree) (*pawlv1.Inventory, error) {
	found, err := reader.Read(ctx, tree)
	head, isCheckout := tree.(*worktree.Head)
	if err != nil || !isCheckout {
		return found, err
	}
	paths, err := head.Uncommitted(ctx)
	if err != nil {
		return nil, err
	}
	if len(paths) > 0 {
		found.Uncommitted = reader.FindUncommitted(ctx, found, head, head.WorkingTree(ctx), paths)
	}
	for _, file := range found.GetUncommitted() {
		at := problem.At(file.GetPath(), 1)
		found.Problems = append(found.Problems, problem.Warning(at, "its uncommitted edits were ignored"))
	}
	for _, update := range head.TakenBack {
		at := problem.At(update.Pins[0].File, update.Pins[0].Line)
		message := fmt.Sprintf("commit %s (%s) was never pushed, so it was taken back and decided again",
			text.ShortHash(update.Hash), update.Subject)
		found.Problems = append(found.Problems, problem.Warning(at, message))
	}
	found.Problems = problem.Sorted(found.GetProblems())
	return found, nil
}
