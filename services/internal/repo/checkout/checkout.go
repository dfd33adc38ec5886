// Package checkout reads and writes a directory as it stands, in git or not.
package checkout

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/repo"
	"github.com/pawl-dev/pawl/services/internal/repo/gitcmd"
)

// Checkout is a repo.Branch, and its own repo.Tree.
type Checkout struct {
	// root keeps every read and write inside the directory, symlinks included.
	root    *os.Root
	git     gitcmd.Git
	mode    config.CheckoutMode
	author  config.Author
	signing config.Signing
	// patience is how long the upstream may stay silent.
	patience time.Duration

	// These are set by Tip.
	inGit    bool
	head     string
	ignored  map[string]bool
	upstream upstream

	// batch is started by Store.
	batch *gitcmd.Batch
}

// Open opens a directory.
func Open(dir string, mode config.CheckoutMode, settings *config.Config) (*Checkout, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	return &Checkout{
		root: root, git: gitcmd.Git{Dir: dir}, mode: mode, patience: settings.Network.GitTimeout(),
		author: settings.Commit.Author, signing: settings.Commit.Signing.Value,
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
func (c *Checkout) Store(ctx context.Context, _ string) (repo.Store, error) {
	folder, err := c.git.Run(ctx, "rev-parse", "--show-prefix")
	if err != nil {
		return repo.Store{}, err
	}
	if c.batch == nil {
		c.batch, err = c.git.Batch(ctx)
	}
	return repo.Store{Object: c.batch.Object, Folder: strings.TrimSuffix(folder, "/")}, err
}

// Tip implements repo.Branch. If writes are to be pushed, the checkout is first
// brought up to its upstream.
func (c *Checkout) Tip(ctx context.Context) (repo.Tree, error) {
	c.inGit, c.head, c.ignored, c.git.Env = belowGitDir(c.git.Dir), "", map[string]bool{}, nil
	if c.inGit {
		// A folder that its surrounding checkout ignores is not part of it.
		_, err := c.git.Run(ctx, "check-ignore", "--quiet", ".")
		c.inGit = err != nil || exists(filepath.Join(c.git.Dir, ".git"))
	}
	if root := policyAbove(c.git.Dir); c.inGit && root != "" {
		return nil, fmt.Errorf("the %s in %s governs this folder; run Pawl on that one", policy.FileName, root)
	}
	if c.mode == config.CommitAndPush || c.mode == config.CatchUpOnly {
		// A reader takes the checkout as it stands; the writer will say what is wrong.
		if err := c.catchUp(ctx); err != nil && c.mode == config.CommitAndPush {
			return nil, err
		}
	}
	if c.inGit {
		// Reading needs neither answer; a git that cannot give them fails at the commit.
		c.head, _ = c.git.Run(ctx, "rev-parse", "--quiet", "--verify", "HEAD")
		ignored, _ := c.git.Run(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
		for path := range strings.SplitSeq(ignored, "\x00") {
			c.ignored[strings.TrimSuffix(path, "/")] = true
		}
	}
	return c, nil
}

func belowGitDir(dir string) bool {
	for ; !exists(filepath.Join(dir, ".git")); dir = filepath.Dir(dir) {
		if dir == filepath.Dir(dir) {
			return false
		}
	}
	return true
}

// policyAbove returns the folder whose pawl.yaml would be missed by reading only dir, if there is one.
func policyAbove(dir string) string {
	for above := dir; above != filepath.Dir(above); above = filepath.Dir(above) {
		if exists(filepath.Join(above, policy.FileName)) && above != dir {
			return above
		}
		if exists(filepath.Join(above, policy.FileName)) || exists(filepath.Join(above, ".git")) {
			break
		}
	}
	return ""
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Revision implements repo.Tree.
func (c *Checkout) Revision() string { return c.head }

// Branch implements repo.Tree. Whichever is checked out stands for the one that it will be merged into.
func (*Checkout) Branch() string { return "" }

// Entries implements repo.Tree. What git ignores is left out, as Flux never sees it.
func (c *Checkout) Entries() ([]repo.Entry, error) {
	var entries []repo.Entry
	err := fs.WalkDir(c.root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		skip := entry.Name() == ".git" || c.ignored[path]
		switch {
		case skip && entry.IsDir():
			return fs.SkipDir
		case skip:
		case entry.IsDir() && c.inGit && exists(filepath.Join(c.git.Dir, path, ".git")):
			entries = append(entries, repo.Entry{Path: path, Kind: repo.Submodule})
			return fs.SkipDir
		case entry.Type() == fs.ModeSymlink:
			entries = append(entries, repo.Entry{Path: path, Kind: repo.Symlink})
		case entry.Type().IsRegular():
			entries = append(entries, repo.Entry{Path: path})
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", c.git.Dir, err)
	}
	slices.SortFunc(entries, func(a, b repo.Entry) int { return cmp.Compare(a.Path, b.Path) })
	return entries, nil
}

// Read implements repo.Tree.
func (c *Checkout) Read(entry repo.Entry) ([]byte, error) {
	if entry.Kind == repo.Symlink {
		target, err := c.root.Readlink(entry.Path)
		return []byte(filepath.ToSlash(target)), err
	}
	file, err := c.root.Open(entry.Path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return repo.ReadAll(file, info.Size())
}
