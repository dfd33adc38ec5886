package bare

import (
	"errors"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/storer"

	"github.com/pawl-dev/pawl/services/internal/git"
)

// commitTree implements git.Tree for a commit in a clone.
type commitTree struct {
	clone  *Clone
	commit *object.Commit
}

func (t *commitTree) Revision() string { return t.commit.Hash.String() }

func (t *commitTree) Branch() string { return t.clone.ref.Short() }

func (t *commitTree) Entries() ([]git.Entry, error) {
	readChildren := func(hash string) ([]git.Child, error) {
		_, children, err := readTree(t.clone.storage, plumbing.NewHash(hash))
		return children, err
	}
	entries, err := t.clone.Listing.Entries(readChildren, t.commit.TreeHash.String())
	if err != nil {
		return nil, t.clone.discardDamaged(err)
	}
	return entries, nil
}

func (t *commitTree) Read(entry git.Entry) ([]byte, error) {
	content, err := readObject(t.clone.storage, plumbing.BlobObject, plumbing.NewHash(entry.Blob))
	if err != nil && !errors.Is(err, git.ErrTooLarge) {
		return nil, t.clone.discardDamaged(err)
	}
	return content, err
}

func readObject(objects storer.EncodedObjectStorer, kind plumbing.ObjectType, hash plumbing.Hash) ([]byte, error) {
	stored, err := objects.EncodedObject(kind, hash)
	if err != nil {
		return nil, err
	}
	// Check the size first, because opening a reader decompresses the whole object.
	if stored.Size() > git.MaxFileSize {
		return nil, git.ErrTooLarge
	}
	reader, err := stored.Reader()
	if err != nil {
		return nil, err
	}
	defer func() { _ = reader.Close() }()
	return git.ReadAll(reader, stored.Size())
}

// readTree returns a tree object's bytes and its children.
func readTree(objects storer.EncodedObjectStorer, hash plumbing.Hash) ([]byte, []git.Child, error) {
	raw, err := readObject(objects, plumbing.TreeObject, hash)
	if err != nil {
		return nil, nil, err
	}
	children, err := git.ParseTree(hash.String(), raw)
	return raw, children, err
}
