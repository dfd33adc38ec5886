package repository

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/internal/repopath"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/git/worktree"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
	"github.com/pawl-dev/pawl/services/scanner/internal/mount"
)

// readInventory reads a tree. If a repository in it is a checkout's last commit, the inventory also warns of the
// checkout's uncommitted edits, and of the unpushed commits that were taken back.
func readInventory(ctx context.Context, reader *inventory.Reader, tree git.Tree) (*pawlv1.Inventory, error) {
	found, err := reader.Read(ctx, tree)
	if err != nil {
		return nil, err
	}
	working := maps.Clone(mount.Parts(tree))
	var paths []string
	for member, part := range mount.Parts(tree) {
		head, isCheckout := part.(*worktree.Head)
		if !isCheckout {
			continue
		}
		edited, err := head.Uncommitted(ctx)
		if err != nil {
			return nil, err
		}
		for _, name := range edited {
			paths = append(paths, repopath.Join(member, name))
		}
		if len(edited) > 0 {
			working[member] = head.WorkingTree(ctx)
		}
		for _, update := range head.TakenBack {
			at := problem.At(repopath.Join(member, update.Pins[0].File), update.Pins[0].Line)
			message := fmt.Sprintf("commit %s (%s) was never pushed, so it was taken back and decided again",
				text.ShortHash(update.Hash), update.Subject)
			found.Problems = append(found.Problems, problem.Warning(at, message))
		}
	}
	if len(paths) > 0 {
		slices.Sort(paths)
		onDisk := mount.New(working[""], mount.MembersOf(tree).All(), working)
		found.Uncommitted = reader.FindUncommitted(ctx, found, tree, onDisk, paths)
	}
	for _, file := range found.GetUncommitted() {
		at := problem.At(file.GetPath(), 1)
		found.Problems = append(found.Problems, problem.Warning(at, "its uncommitted edits were ignored"))
	}
	found.Problems = problem.Sorted(found.GetProblems())
	return found, nil
}
