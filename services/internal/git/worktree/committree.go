package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/git"
)

// commitTree implements git.Tree for the directory as it is in a commit.
type commitTree struct {
	revision string
	entries  []git.Entry
	files    map[string]storedFile
	store    git.Store
}

// storedFile is an entry of a commit or of the index.
type storedFile struct {
	path string
	// mode is git's file mode, in octal.
	mode string
	// object is the hash of the file's object.
	object string
}

// kindsByMode maps git's file modes to kinds. Every other mode is a regular file.
var kindsByMode = map[string]git.Kind{"120000": git.Symlink, "160000": git.Submodule}

func (f storedFile) entry() git.Entry {
	entry := git.Entry{Path: f.path, Kind: kindsByMode[f.mode]}
	// Pawl identifies content by SHA-1, so a hash from a repository that uses SHA-256 is of no use as Blob.
	const sha1Digits = 40
	if len(f.object) == sha1Digits {
		entry.Blob = f.object
	}
	return entry
}

func (f storedFile) read(store git.Store) ([]byte, error) {
	content, err := store.Object(f.object)
	if errors.Is(err, git.ErrShallow) {
		return nil, fmt.Errorf("git cannot read %s (blob %s)", f.path, f.object)
	}
	return content, err
}

// At implements git.Branch.
func (c *Checkout) At(ctx context.Context, revision git.Revision) (git.Tree, error) {
	ref := cmp.Or(revision.Commit, revision.Name)
	if !isInsideRepository(c.git.Dir) {
		return nil, fmt.Errorf("%s is not in a git checkout, so it has no %s", c.git.Dir, ref)
	}
	hash, err := c.git.Run(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", ref+"^{commit}")
	if err != nil {
		return nil, fmt.Errorf("this checkout has no commit %q; if it is shallow, fetch that first", ref)
	}
	return c.readCommit(ctx, hash)
}

// readCommit lists the directory's files in a commit. The hash "" gives an empty tree.
func (c *Checkout) readCommit(ctx context.Context, hash string) (*commitTree, error) {
	tree := &commitTree{revision: hash, files: map[string]storedFile{}}
	if hash == "" {
		return tree, nil
	}
	listing, err := c.git.Run(ctx, "ls-tree", "-r", "-z", hash)
	if err != nil {
		return nil, err
	}
	for _, record := range splitNUL(listing) {
		details, path, _ := strings.Cut(record, "\t")
		fields := strings.Fields(details) // mode, type, object
		if len(fields) != 3 {
			return nil, fmt.Errorf("git ls-tree said %q", record)
		}
		file := storedFile{path: path, mode: fields[0], object: fields[2]}
		tree.files[path] = file
		tree.entries = append(tree.entries, file.entry())
	}
	sortByPath(tree.entries)
	tree.store, err = c.Store(ctx, hash)
	return tree, err
}

func sortByPath(entries []git.Entry) {
	slices.SortFunc(entries, func(a, b git.Entry) int { return cmp.Compare(a.Path, b.Path) })
}

func (t *commitTree) Revision() string              { return t.revision }
func (*commitTree) Branch() string                  { return "" }
func (t *commitTree) Entries() ([]git.Entry, error) { return t.entries, nil }

func (t *commitTree) Read(entry git.Entry) ([]byte, error) { return t.files[entry.Path].read(t.store) }
