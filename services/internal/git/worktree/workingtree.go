package worktree

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/git"
)

// workingTree implements git.Tree for the directory as it is on disk.
type workingTree struct {
	checkout *Checkout
	// ignored has the untracked paths that git ignores. They are left out, because Flux never sees them.
	ignored map[string]bool
	// sparse has the files that a sparse checkout leaves out. They are read from git, because Flux does see them.
	sparse map[string]storedFile
	// store reads the files in sparse. storeErr is the reason why the store could not be opened.
	store    git.Store
	storeErr error
}

func (c *Checkout) workingTree(ctx context.Context) *workingTree {
	tree := &workingTree{checkout: c, ignored: map[string]bool{}, sparse: map[string]storedFile{}}
	// Errors from git are ignored, so that a directory can be read even where git does not work.
	ignored, _ := c.git.Run(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	for _, path := range splitNUL(ignored) {
		tree.ignored[strings.TrimSuffix(path, "/")] = true
	}
	flagged, _ := c.flaggedFiles(ctx)
	for _, file := range flagged {
		if file.isSparse() {
			tree.sparse[file.path] = file.storedFile
		}
	}
	if len(tree.sparse) > 0 {
		tree.store, tree.storeErr = c.Store(ctx, c.head)
	}
	return tree
}

// Revision implements git.Tree.
func (t *workingTree) Revision() string { return t.checkout.head }

// Branch implements git.Tree. It returns "", because the checked-out branch stands for whichever branch it will be
// merged into.
func (*workingTree) Branch() string { return "" }

// Entries implements git.Tree.
func (t *workingTree) Entries() ([]git.Entry, error) {
	if t.storeErr != nil {
		return nil, t.storeErr
	}
	c := t.checkout
	var entries []git.Entry
	err := fs.WalkDir(c.root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		if entry.Name() == ".git" || t.ignored[path] {
			if entry.IsDir() {
				return fs.SkipDir
			}
			return nil
		}
		switch {
		case entry.IsDir() && c.inGit && exists(filepath.Join(c.git.Dir, path, ".git")):
			entries = append(entries, git.Entry{Path: path, Kind: git.Submodule})
			return fs.SkipDir
		case entry.Type() == fs.ModeSymlink:
			entries = append(entries, git.Entry{Path: path, Kind: git.Symlink})
		case entry.Type().IsRegular():
			entries = append(entries, git.Entry{Path: path})
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", c.git.Dir, err)
	}
	for _, file := range t.sparse {
		entries = append(entries, file.entry())
	}
	sortByPath(entries)
	return entries, nil
}

// Read implements git.Tree.
func (t *workingTree) Read(entry git.Entry) ([]byte, error) {
	if file, isSparse := t.sparse[entry.Path]; isSparse {
		return file.read(t.store)
	}
	if entry.Kind == git.Symlink {
		target, err := t.checkout.root.Readlink(entry.Path)
		return []byte(filepath.ToSlash(target)), err
	}
	file, err := t.checkout.root.Open(entry.Path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return git.ReadAll(file, info.Size())
}
