package checkout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/repo"
)

// committed is the directory as a commit has it.
type committed struct {
	revision string
	entries  []repo.Entry
	files    map[string]storedFile
	store    repo.Store
}

// storedFile is an entry of a commit or of the index.
type storedFile struct{ path, mode, object string }

// kindsByMode has git's modes of all but regular files.
var kindsByMode = map[string]repo.Kind{"120000": repo.Symlink, "160000": repo.Submodule}

func (f storedFile) entry() repo.Entry {
	entry := repo.Entry{Path: f.path, Kind: kindsByMode[f.mode]}
	// Pawl names content by SHA-1, also in a repository that uses SHA-256.
	const sha1Digits = 40
	if len(f.object) == sha1Digits {
		entry.Blob = f.object
	}
	return entry
}

func (f storedFile) read(store repo.Store) ([]byte, error) {
	content, err := store.Object(f.object)
	if errors.Is(err, repo.ErrShallow) {
		return nil, fmt.Errorf("git cannot read %s (blob %s)", f.path, f.object)
	}
	return content, err
}

// At implements repo.Branch.
func (c *Checkout) At(ctx context.Context, revision repo.Revision) (repo.Tree, error) {
	ref := cmp.Or(revision.Commit, revision.Name)
	if !belowGitDir(c.git.Dir) {
		return nil, fmt.Errorf("%s is not in a git checkout, so it has no %s", c.git.Dir, ref)
	}
	hash, err := c.git.Run(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", ref+"^{commit}")
	if err != nil {
		return nil, fmt.Errorf("this checkout has no commit %q; if it is shallow, fetch that first", ref)
	}
	return c.readCommit(ctx, hash)
}

// readCommit lists a commit. The hash "" gives an empty tree.
func (c *Checkout) readCommit(ctx context.Context, hash string) (*committed, error) {
	tree := &committed{revision: hash, files: map[string]storedFile{}}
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
		tree.files[path] = storedFile{path: path, mode: fields[0], object: fields[2]}
		tree.entries = append(tree.entries, tree.files[path].entry())
	}
	sortByPath(tree.entries)
	tree.store, err = c.Store(ctx, hash)
	return tree, err
}

func sortByPath(entries []repo.Entry) {
	slices.SortFunc(entries, func(a, b repo.Entry) int { return cmp.Compare(a.Path, b.Path) })
}

func (t *committed) Revision() string               { return t.revision }
func (*committed) Branch() string                   { return "" }
func (t *committed) Entries() ([]repo.Entry, error) { return t.entries, nil }

func (t *committed) Read(entry repo.Entry) ([]byte, error) { return t.files[entry.Path].read(t.store) }
