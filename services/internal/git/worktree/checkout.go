// Package worktree reads and writes a directory, in git or not.
//
// A command that commits reads the checkout's last commit, because that is the tree that its commits build on.
// Every other command reads the working tree.
package worktree

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/pawl-dev/pawl/internal/runmode"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/git/gitcmd"
	"github.com/pawl-dev/pawl/services/internal/policy"
)

// Checkout is a repo.Branch.
type Checkout struct {
	// root keeps every read and write inside the directory, symlinks included.
	root *os.Root
	git  gitcmd.Git
	mode runmode.Checkout
	// readsHead is true if Tip returns the last commit rather than the working tree.
	readsHead bool
	// isSingleCommand is false in a running installation.
	isSingleCommand bool
	author          config.Author
	signing         config.Signing
	// patience is how long the upstream may stay silent.
	patience time.Duration

	// These are set by Tip.
	inGit bool
	// prefix is the directory's path in its repository: "", or ending in a slash.
	prefix   string
	head     string
	upstream upstream

	// batch is started when the first object is read.
	batch *gitcmd.Batch
}

// Open opens a directory.
func Open(dir string, writes runmode.Checkout, mode runmode.Mode, settings *config.Config) (*Checkout, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	return &Checkout{
		root: root,
		// Flux's clone has no replacement objects, whatever this checkout has.
		git:             gitcmd.Git{Dir: dir, Env: []string{"GIT_NO_REPLACE_OBJECTS=1"}},
		mode:            writes,
		readsHead:       mode.Commits(),
		isSingleCommand: mode.Once,
		author:          settings.Commit.Author,
		signing:         settings.Commit.Signing.Value,
		patience:        settings.Network.GitTimeout(),
	}, nil
}

// Close implements repo.Branch.
func (c *Checkout) Close() error {
	if c.batch != nil {
		c.batch.Close()
	}
	return c.root.Close()
}

// Store implements repo.Branch.
func (c *Checkout) Store(ctx context.Context, _ string) (git.Store, error) {
	folder, err := c.git.Run(ctx, "rev-parse", "--show-prefix")
	if err != nil {
		return git.Store{}, err
	}
	if c.batch == nil {
		c.batch, err = c.git.Batch(ctx)
	}
	branch, _ := c.git.Run(ctx, "branch", "--show-current") // none if detached
	return git.Store{Object: c.batch.Object, Folder: strings.TrimSuffix(folder, "/"), CheckedOut: branch}, err
}

// Tip implements repo.Branch. If writes are to be pushed, the checkout is first
// brought up to its upstream. The tree is a *Head if it is the last commit.
func (c *Checkout) Tip(ctx context.Context) (git.Tree, error) {
	c.inGit = c.isInGit(ctx)
	if c.inGit {
		isOnDisk := func(file string) bool { return exists(filepath.Join(c.git.Dir, file)) }
		if err := c.checkPolicyAbove(isOnDisk); err != nil {
			return nil, err
		}
	}
	takenBack, err := c.followUpstream(ctx)
	if err != nil {
		return nil, err
	}
	if !c.inGit {
		return &workingTree{checkout: c}, nil
	}
	c.head, _ = c.git.Run(ctx, "rev-parse", "--quiet", "--verify", "HEAD") // a new repository has no commit
	if !c.readsHead {
		return c.workingTree(ctx), nil
	}
	return c.readHead(ctx, takenBack)
}

func (c *Checkout) isInGit(ctx context.Context) bool {
	if !belowGitDir(c.git.Dir) {
		return false
	}
	// A folder that its surrounding checkout ignores is not part of it.
	_, err := c.git.Run(ctx, "check-ignore", "--quiet", ".")
	return err != nil || exists(filepath.Join(c.git.Dir, ".git"))
}

func belowGitDir(dir string) bool {
	for ; !exists(filepath.Join(dir, ".git")); dir = filepath.Dir(dir) {
		if dir == filepath.Dir(dir) {
			return false
		}
	}
	return true
}

// checkPolicyAbove refuses a directory that has no pawl.yaml, if a folder above it in the checkout has one.
// The function has reports whether there is a file at a path relative to the directory.
func (c *Checkout) checkPolicyAbove(has func(file string) bool) error {
	for up := "./"; ; up += "../" {
		folder := filepath.Join(c.git.Dir, up)
		hasPolicy := has(up + policy.FileName)
		if hasPolicy && up != "./" {
			return fmt.Errorf("the %s in %s governs this folder; run Pawl on that one", policy.FileName, folder)
		}
		if hasPolicy || exists(filepath.Join(folder, ".git")) || folder == filepath.Dir(folder) {
			return nil
		}
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// splitNUL returns the records of git's -z output.
func splitNUL(output string) []string {
	return strings.FieldsFunc(output, func(r rune) bool { return r == 0 })
}
