// Package bare reads and writes a remote branch through a bare, shallow clone.
// There is no work tree: blobs, trees and commits are written directly.
package bare

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"github.com/gofrs/flock"

	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/forgeauth"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
)

// Clone is a repo.Branch. It is a cache: whenever it is in doubt it is made afresh.
type Clone struct {
	dir     string
	lock    *flock.Flock
	storage *filesystem.Storage
	remote  *remote
	pick    func(*packp.AdvRefs) (plumbing.ReferenceName, plumbing.Hash, error)
	author  config.Author
	signing config.Signing

	// These are set by Tip.
	ref              plumbing.ReferenceName
	tip              *object.Commit
	refs             map[string]plumbing.Hash
	hasShallowServer bool

	isDeepened bool
}

// Open takes the clone in dir for the caller alone, waiting for any other process.
func Open(ctx context.Context, dir string, target config.Target, settings *config.Config, network *httpclient.Network, tokens *forgeauth.Tokens) (*Clone, error) {
	remote, err := newRemote(target, settings, network, tokens)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(dir + lockSuffix)
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return nil, fmt.Errorf("locking the clone: %w", err)
	}
	noteUse(dir)
	c := &Clone{dir: dir, lock: lock, remote: remote, author: settings.Commit.Author, signing: settings.Commit.Signing.Value}
	c.pick = func(refs *packp.AdvRefs) (plumbing.ReferenceName, plumbing.Hash, error) {
		return pickBranch(refs, target.Repository.GetBranch())
	}
	c.openStorage()
	return c, nil
}

func (c *Clone) openStorage() {
	c.storage = filesystem.NewStorageWithOptions(disk{osfs.New(c.dir)}, cache.NewObjectLRU(32*cache.MiByte),
		filesystem.Options{ExclusiveAccess: true, KeepDescriptors: true})
}

// Close implements repo.Branch.
func (c *Clone) Close() error { return errors.Join(c.storage.Close(), c.lock.Unlock()) }

func (c *Clone) discard() error {
	_ = c.storage.Close() // its files are about to go
	defer c.openStorage()
	return os.RemoveAll(c.dir)
}

// Tip implements repo.Branch. When nothing has changed it costs one listing of refs.
func (c *Clone) Tip(ctx context.Context) (git.Tree, error) {
	if err := c.sync(ctx, tipOnly); err != nil {
		return nil, err
	}
	return &tree{clone: c, commit: c.tip}, nil
}

// Since implements repo.Branch.
func (c *Clone) Since(ctx context.Context, base string) ([]git.Commit, error) {
	tip := c.tip
	commits, err := c.walk(tip.Hash, plumbing.NewHash(base))
	if !errors.Is(err, plumbing.ErrObjectNotFound) {
		return commits, err
	}
	if err := errors.Join(c.discard(), c.sync(ctx, wholeHistory)); err != nil {
		return nil, err
	}
	// The caller's tree is of the tip it was given, whatever has been pushed since.
	c.tip, err = object.GetCommit(c.storage, tip.Hash)
	if err != nil {
		return nil, git.ErrMoved
	}
	return c.walk(tip.Hash, plumbing.NewHash(base))
}

// walk follows every parent, because a person's merge can put Pawl's commits on either side.
func (c *Clone) walk(tip, base plumbing.Hash) ([]git.Commit, error) {
	var commits []git.Commit
	seen := map[plumbing.Hash]bool{base: true}
	for queue := []plumbing.Hash{tip}; len(queue) > 0 && len(commits) < git.MaxRecent; queue = queue[1:] {
		if seen[queue[0]] {
			continue
		}
		seen[queue[0]] = true
		commit, err := object.GetCommit(c.storage, queue[0])
		if err != nil {
			return nil, err
		}
		commits = append(commits, git.Commit{Hash: commit.Hash.String(), Message: commit.Message, Time: commit.Committer.When})
		queue = append(queue, commit.ParentHashes...)
	}
	slices.Reverse(commits)
	return commits, nil
}
