// Package worktree reads and writes a local directory, which may or may not be in a git checkout.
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

// Checkout implements git.Branch for a local directory.
type Checkout struct {
	// root keeps every read and write inside the directory, symlinks included.
	root *os.Root
	git  gitcmd.Git
	// writes says whether a write edits files, commits, or commits and pushes.
	writes runmode.Checkout
	// readsHead is true if Tip returns the last commit rather than the working tree.
	readsHead bool
	// alwaysChecksRemoteClaims is true if Claims asks the remote even when Pawl does not push. A single command does
	// so, because its user is likely to push the commits later.
	alwaysChecksRemoteClaims bool
	author                   config.Author
	signing                  config.Signing
	// timeout is how long the upstream may stay silent.
	timeout time.Duration

	// Tip sets the following fields.
	inGit bool
	// prefix is the directory's path in its repository: "", or ending in a slash.
	prefix string
	// head is the hash of the last commit, or "" if there is none.
	head     string
	upstream upstream

	// batch is started when the first object is read.
	batch *gitcmd.Batch
}

// Open opens the directory dir. The caller must close the Checkout.
func Open(dir string, writes runmode.Checkout, mode runmode.Mode, settings *config.Config) (*Checkout, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	return &Checkout{
		root: root,
		// Ignore this checkout's replacement objects (git replace), because Flux's clone does not have them.
		git:                      gitcmd.Git{Dir: dir, Env: []string{"GIT_NO_REPLACE_OBJECTS=1"}},
		writes:                   writes,
		readsHead:                mode.Commits(),
		alwaysChecksRemoteClaims: mode.Once,
		author:                   settings.Commit.Author,
		signing:                  settings.Commit.Signing.Value,
		timeout:                  settings.Network.GitTimeout(),
	}, nil
}

// Close implements git.Branch.
func (c *Checkout) Close() error {
	if c.batch != nil {
		c.batch.Close()
	}
	return c.root.Close()
}

// Store implements git.Branch.
func (c *Checkout) Store(ctx context.Context, _ string) (git.Store, error) {
	folder, err := c.git.Run(ctx, "rev-parse", "--show-prefix")
	if err != nil {
		return git.Store{}, err
	}
	if c.batch == nil {
		c.batch, err = c.git.StartBatch(ctx)
		if err != nil {
			return git.Store{}, err
		}
	}
	branch, _ := c.git.Run(ctx, "branch", "--show-current") // empty if HEAD is detached
	return git.Store{Object: c.batch.Object, Folder: strings.TrimSuffix(folder, "/"), CheckedOut: branch}, nil
}

// Tip implements git.Branch. If commits are to be pushed, Tip first fast-forwards the checkout to its upstream.
// The result is a *Head if it is the last commit rather than the working tree.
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
	if !isInsideRepository(c.git.Dir) {
		return false
	}
	// A folder that the surrounding checkout ignores is not part of that checkout.
	_, err := c.git.Run(ctx, "check-ignore", "--quiet", ".")
	isIgnored := err == nil
	return !isIgnored || exists(filepath.Join(c.git.Dir, ".git"))
}

// isInsideRepository reports whether dir or a folder above it has a .git entry.
func isInsideRepository(dir string) bool {
	for {
		if exists(filepath.Join(dir, ".git")) {
			return true
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return false
		}
		dir = parent
	}
}

// checkPolicyAbove refuses a directory that has no pawl.yaml, if a folder above it in the checkout has a pawl.yaml.
// hasFile reports whether there is a file at a path relative to the directory.
func (c *Checkout) checkPolicyAbove(hasFile func(file string) bool) error {
	relative := "./"
	if hasFile(relative + policy.FileName) {
		return nil
	}
	folder := filepath.Clean(c.git.Dir)
	for !isTopFolder(folder) {
		relative += "../"
		folder = filepath.Join(c.git.Dir, relative)
		if hasFile(relative + policy.FileName) {
			return fmt.Errorf("the %s in %s governs this folder; run Pawl on that parent folder",
				policy.FileName, folder)
		}
	}
	return nil
}

// isTopFolder reports whether folder is the root of a checkout or of the file system.
func isTopFolder(folder string) bool {
	return exists(filepath.Join(folder, ".git")) || folder == filepath.Dir(folder)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// splitNUL returns the records of git's -z output.
func splitNUL(output string) []string {
	return strings.FieldsFunc(output, func(r rune) bool { return r == 0 })
}
