package controller

import (
	"context"
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/edit"
)

// EditCheckout writes a change that belongs to no round into a directory, if its files are still as they were read. It
// writes all the files or none, and returns their paths. The caller must make sure that the run mode only edits files.
func (c *Controller) EditCheckout(ctx context.Context, repositoryID string, change *pawlv1.Change) ([]string, error) {
	branch, err := c.openBranch(ctx, repositoryID)
	if err != nil {
		return nil, err
	}
	defer func() { _ = branch.Close() }()
	tip, err := branch.Tip(ctx)
	if err != nil {
		return nil, err
	}
	drafter := edit.Drafter{Template: c.template, Time: c.clock.Now()}
	drafts, err := drafter.Commits(tip, change)
	if err != nil {
		return nil, err
	}
	if _, _, err := branch.Write(ctx, drafts); err != nil {
		return nil, err
	}
	var files []string
	for _, draft := range drafts {
		files = slices.AppendSeq(files, maps.Keys(draft.Files))
	}
	return lists.Set(files), nil
}
