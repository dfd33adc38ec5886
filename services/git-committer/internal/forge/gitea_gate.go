package forge

import (
	"context"
	"errors"
	"slices"
)

func (g *giteaForge) FindStatus(ctx context.Context, pull PullRequest, name string) (*Check, error) {
	statuses, err := g.Checks(ctx, pull)
	return findByName(statuses, name), err
}

func (*giteaForge) LosesStatuses() bool { return false }

// RequiresStatus looks only for the exact name. A pattern such as "*" is meant for CI, and a status of Pawl's would
// satisfy it before CI has started.
func (g *giteaForge) RequiresStatus(ctx context.Context, branch, name string) (bool, error) {
	found, _, err := g.api(ctx).GetRepoBranch(g.owner, g.name, branch)
	if err != nil {
		return false, wrapError("reading the branch's protection", err)
	}
	return found.EnableStatusCheck && slices.Contains(found.StatusCheckContexts, name), nil
}

// Queue is always empty, because Gitea has no merge queue.
func (*giteaForge) Queue(context.Context, string) ([]QueueEntry, error) { return nil, nil }

func (*giteaForge) Dequeue(context.Context, int) error { return errors.ErrUnsupported }
