package bare

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/pawl-dev/pawl/services/internal/git"
)

// deepenedRef exists once the clone has the branch's whole history.
const deepenedRef plumbing.ReferenceName = "refs/heads/deepened"

// Since implements git.Branch.
func (c *Clone) Since(ctx context.Context, base string) ([]git.Commit, error) {
	tip := c.tip.Hash
	commits, err := c.commitsBetween(plumbing.NewHash(base), tip)
	if !errors.Is(err, plumbing.ErrObjectNotFound) {
		return commits, err
	}
	if err := c.refetchWholeHistory(ctx); err != nil {
		return nil, err
	}
	// The fetch may have found a newer tip. Go back to the tip whose files the caller has read.
	c.tip, err = object.GetCommit(c.storage, tip)
	if err != nil {
		return nil, git.ErrMoved
	}
	return c.commitsBetween(plumbing.NewHash(base), tip)
}

// commitsBetween returns up to git.MaxRecent commits after base, up to tip, oldest first. It follows every parent,
// because a person's merge can put Pawl's commits on either side.
func (c *Clone) commitsBetween(base, tip plumbing.Hash) ([]git.Commit, error) {
	var commits []git.Commit
	seen := map[plumbing.Hash]bool{base: true}
	for queue := []plumbing.Hash{tip}; len(queue) > 0; queue = queue[1:] {
		hash := queue[0]
		if seen[hash] {
			continue
		}
		seen[hash] = true
		commit, err := object.GetCommit(c.storage, hash)
		if err != nil {
			return nil, err
		}
		commits = append(commits, git.Commit{
			Hash:    commit.Hash.String(),
			Message: commit.Message,
			Time:    commit.Committer.When,
		})
		if len(commits) == git.MaxRecent {
			break
		}
		queue = append(queue, commit.ParentHashes...)
	}
	slices.Reverse(commits)
	return commits, nil
}

// Contains reports whether a commit is in the history of the tip. It may fetch a newer tip.
func (c *Clone) Contains(ctx context.Context, hash string) (bool, error) {
	isFound, isIncomplete := c.searchHistory(plumbing.NewHash(hash))
	if isFound || !isIncomplete {
		return isFound, nil
	}
	if err := c.deepen(ctx); err != nil {
		return false, err
	}
	isFound, _ = c.searchHistory(plumbing.NewHash(hash))
	return isFound, nil
}

// searchHistory looks for a commit among the tip and its ancestors. isIncomplete is true if the commit was not found
// and the clone lacks some of those ancestors.
func (c *Clone) searchHistory(target plumbing.Hash) (isFound, isIncomplete bool) {
	seen := map[plumbing.Hash]bool{}
	for queue := []plumbing.Hash{c.tip.Hash}; len(queue) > 0; queue = queue[1:] {
		hash := queue[0]
		if seen[hash] {
			continue
		}
		seen[hash] = true
		commit, err := object.GetCommit(c.storage, hash)
		if err != nil {
			isIncomplete = true
			continue
		}
		if commit.Hash == target {
			return true, false
		}
		queue = append(queue, commit.ParentHashes...)
	}
	return false, isIncomplete
}

// Store implements git.Branch. The store fetches the whole history only when it is asked for a missing object.
func (c *Clone) Store(ctx context.Context, commit string) (git.Store, error) {
	if err := c.fetch(ctx, tipOnly); err != nil {
		return git.Store{}, err
	}
	return git.Store{
		Branch: c.ref.Short(),
		Object: func(hash string) ([]byte, error) { return c.readHistoryObject(ctx, hash, commit) },
	}, nil
}

// readHistoryObject reads an object in the history of the commit start, and deepens the clone if the object is missing.
func (c *Clone) readHistoryObject(ctx context.Context, hash, start string) ([]byte, error) {
	content, err := readObject(c.storage, plumbing.AnyObject, plumbing.NewHash(hash))
	if errors.Is(err, plumbing.ErrObjectNotFound) {
		if err := c.deepen(ctx); err != nil {
			return nil, err
		}
		content, err = readObject(c.storage, plumbing.AnyObject, plumbing.NewHash(hash))
	}
	switch {
	case err == nil || errors.Is(err, git.ErrTooLarge):
		return content, err
	case !errors.Is(err, plumbing.ErrObjectNotFound):
		return nil, c.discardDamaged(err)
	case hash == start:
		return nil, fmt.Errorf("commit %s is no longer in the history of %s", start, c.ref.Short())
	}
	return nil, git.ErrShallow
}

// deepen fetches the whole history, unless the clone has it already.
func (c *Clone) deepen(ctx context.Context) error {
	if _, err := c.storage.Reference(deepenedRef); err == nil || c.isDeepened {
		return nil
	}
	if err := c.refetchWholeHistory(ctx); err != nil {
		return err
	}
	c.isDeepened = true
	if c.isServerShallow {
		// The server may get its full history later, so the next user of the clone should ask again.
		return nil
	}
	return c.storage.SetReference(plumbing.NewHashReference(deepenedRef, c.tip.Hash))
}
