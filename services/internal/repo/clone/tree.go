package clone

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/storer"

	"github.com/pawl-dev/pawl/services/internal/repo"
)

// Trees can name each other so that a few objects stand for billions of paths.
const maxEntries = 2_000_000

type tree struct {
	clone  *Clone
	commit *object.Commit
}

func (t *tree) Revision() string { return t.commit.Hash.String() }

func (t *tree) Branch() string { return t.clone.ref.Short() }

func (t *tree) Entries() ([]repo.Entry, error) {
	var entries []repo.Entry
	visited := 0
	var walk func(hash plumbing.Hash, prefix string) error
	walk = func(hash plumbing.Hash, prefix string) error {
		_, children, err := readTree(t.clone.storage, hash)
		if visited += len(children); visited > maxEntries {
			return fmt.Errorf("the repository has more than %d files", maxEntries)
		}
		for i := 0; err == nil && i < len(children); i++ {
			child := children[i]
			entry := repo.Entry{Path: prefix + child.name, Blob: child.hash.String()}
			switch child.mode {
			case filemode.Dir:
				err = walk(child.hash, entry.Path+"/")
				continue
			case filemode.Symlink:
				entry.Kind = repo.Symlink
			case filemode.Submodule:
				entry.Kind = repo.Submodule
			}
			entries = append(entries, entry)
		}
		return err
	}
	if err := walk(t.commit.TreeHash, ""); err != nil {
		return nil, t.damaged(err)
	}
	slices.SortFunc(entries, func(a, b repo.Entry) int { return cmp.Compare(a.Path, b.Path) })
	return entries, nil
}

func (t *tree) Read(entry repo.Entry) ([]byte, error) {
	content, err := readObject(t.clone.storage, plumbing.BlobObject, plumbing.NewHash(entry.Blob))
	if err != nil && !errors.Is(err, repo.ErrTooLarge) {
		return nil, t.damaged(err)
	}
	return content, err
}

// damaged drops the clone, so that the next attempt starts from a sound one.
func (t *tree) damaged(err error) error {
	return errors.Join(fmt.Errorf("reading the clone: %w", err), t.clone.discard())
}

func readObject(objects storer.EncodedObjectStorer, kind plumbing.ObjectType, hash plumbing.Hash) ([]byte, error) {
	stored, err := objects.EncodedObject(kind, hash)
	if err != nil {
		return nil, err
	}
	reader, err := stored.Reader()
	if err != nil {
		return nil, err
	}
	defer func() { _ = reader.Close() }()
	return repo.ReadAll(reader, stored.Size())
}

// treeEntry keeps where its hash stands in the tree's bytes. Replacing only those
// leaves odd modes and orders as they were, which decoding and encoding would not.
type treeEntry struct {
	name   string
	mode   filemode.FileMode
	hash   plumbing.Hash
	hashAt int
}

func readTree(objects storer.EncodedObjectStorer, hash plumbing.Hash) ([]byte, []treeEntry, error) {
	raw, err := readObject(objects, plumbing.TreeObject, hash)
	if err != nil {
		return nil, nil, err
	}
	var entries []treeEntry
	for at := 0; at < len(raw); {
		header, rest, _ := bytes.Cut(raw[at:], []byte{0})
		octal, name, _ := bytes.Cut(header, []byte(" "))
		mode, err := strconv.ParseUint(string(octal), 8, 32)
		if err != nil || len(rest) < len(hash) {
			return nil, nil, fmt.Errorf("tree %s is malformed", hash)
		}
		entry := treeEntry{name: string(name), mode: filemode.FileMode(mode), hashAt: at + len(header) + 1}
		at = entry.hashAt + copy(entry.hash[:], rest)
		entries = append(entries, entry)
	}
	return raw, entries, nil
}
