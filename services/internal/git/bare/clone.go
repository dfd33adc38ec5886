// Package bare reads and writes a remote branch through a bare, shallow clone.
// The clone has no working tree: the package writes blobs, trees and commits directly.
package bare

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"github.com/gofrs/flock"

	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/forgeauth"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
)

const (
	lockRetryInterval = 20 * time.Millisecond
	objectCacheSize   = 32 * cache.MiByte
)

// Clone implements git.Branch for a remote repository. Its files are only a cache: whenever they may be damaged or
// incomplete, Clone deletes them and fetches again.
type Clone struct {
	// Listing lets the clone list a tree from its difference to one that was listed before. It may be nil.
	Listing *git.Listing

	dir     string
	lock    *flock.Flock
	storage *filesystem.Storage
	remote  *remote
	author  config.Author
	signing config.Signing

	// branch is the configured branch, or "" for the server's default branch.
	branch string
	// revision is set by At, and is then fetched in place of branch.
	revision *git.Revision

	// Each fetch sets the following fields.
	ref        plumbing.ReferenceName
	tip        *object.Commit
	remoteRefs map[string]plumbing.Hash
	// isServerShallow is true if the server itself has only part of the history.
	isServerShallow bool

	// isDeepened is true once deepen has fetched the whole history since Open.
	isDeepened bool
}

// Open opens the clone in dir and locks it, waiting while anyone else has it open. It does not contact the server.
func Open(
	ctx context.Context,
	dir string,
	target config.Target,
	settings *config.Config,
	network *httpclient.Network,
	tokens *forgeauth.Tokens,
) (*Clone, error) {
	remote, err := newRemote(target, settings, network, tokens)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(dir + lockSuffix)
	if _, err := lock.TryLockContext(ctx, lockRetryInterval); err != nil {
		return nil, fmt.Errorf("locking the clone: %w", err)
	}
	markUsedAndPrune(dir)
	c := &Clone{
		dir:     dir,
		lock:    lock,
		remote:  remote,
		author:  settings.Commit.Author,
		signing: settings.Commit.Signing.Value,
		branch:  target.Repository.GetBranch(),
	}
	c.openStorage()
	return c, nil
}

func (c *Clone) openStorage() {
	files := indexBufferingFS{Filesystem: osfs.New(c.dir)}
	options := filesystem.Options{ExclusiveAccess: true, KeepDescriptors: true}
	c.storage = filesystem.NewStorageWithOptions(files, cache.NewObjectLRU(objectCacheSize), options)
}

// Close implements git.Branch.
func (c *Clone) Close() error { return errors.Join(c.storage.Close(), c.lock.Unlock()) }

// discard deletes the clone's files, so that the next fetch starts from nothing.
func (c *Clone) discard() error {
	_ = c.storage.Close() // the files are about to be deleted
	defer c.openStorage()
	return os.RemoveAll(c.dir)
}

// discardDamaged discards the clone after a read has failed with err, and returns the error to report.
func (c *Clone) discardDamaged(err error) error {
	return errors.Join(fmt.Errorf("reading the clone: %w", err), c.discard())
}

// Tip implements git.Branch. If the branch has not moved, Tip costs one listing of the server's refs.
func (c *Clone) Tip(ctx context.Context) (git.Tree, error) {
	if err := c.fetch(ctx, tipOnly); err != nil {
		return nil, err
	}
	return c.LastTip(), nil
}

// LastTip returns the tip as it was last fetched, without contacting the server.
func (c *Clone) LastTip() git.Tree { return &commitTree{clone: c, commit: c.tip} }
