package bare

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/pawl-dev/pawl/services/internal/git"
)

// deepened is set once the clone has as much history as the server gives.
const deepened plumbing.ReferenceName = "refs/heads/deepened"

// Store implements repo.Branch. The clone is deepened only when an object is missing.
func (c *Clone) Store(ctx context.Context, commit string) (git.Store, error) {
	if err := c.sync(ctx, tipOnly); err != nil {
		return git.Store{}, err
	}
	read := func(hash string) ([]byte, error) {
		return readObject(c.storage, plumbing.AnyObject, plumbing.NewHash(hash))
	}
	return git.Store{Branch: c.ref.Short(), Object: func(hash string) ([]byte, error) {
		content, err := read(hash)
		if errors.Is(err, plumbing.ErrObjectNotFound) {
			err = c.deepen(ctx)
			if err != nil {
				return nil, err
			}
			content, err = read(hash)
		}
		switch {
		case err == nil || errors.Is(err, git.ErrTooLarge):
			return content, err
		case !errors.Is(err, plumbing.ErrObjectNotFound):
			return nil, c.damaged(err)
		case hash == commit:
			return nil, fmt.Errorf("commit %s is no longer in the history of %s", commit, c.ref.Short())
		}
		return nil, git.ErrShallow
	}}, nil
}

func (c *Clone) deepen(ctx context.Context) error {
	if _, err := c.storage.Reference(deepened); err == nil || c.isDeepened {
		return nil
	}
	if err := errors.Join(c.discard(), c.sync(ctx, wholeHistory)); err != nil {
		return err
	}
	// A server that is itself shallow may be mended, so it is asked again by the next to open the clone.
	c.isDeepened = true
	if c.hasShallowServer {
		return nil
	}
	return c.storage.SetReference(plumbing.NewHashReference(deepened, c.tip.Hash))
}
