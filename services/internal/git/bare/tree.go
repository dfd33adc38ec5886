package bare

import (
	"errors"
	"fmt"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/storer"

	"github.com/pawl-dev/pawl/services/internal/git"
)

type tree struct {
	clone  *Clone
	commit *object.Commit
}

func (t *tree) Revision() string { return t.commit.Hash.String() }

func (t *tree) Branch() string { return t.clone.ref.Short() }

func (t *tree) Entries() ([]git.Entry, error) {
	entries, err := git.Folders(func(hash string) ([]git.Child, error) {
		_, children, err := readTree(t.clone.storage, plumbing.NewHash(hash))
		return children, err
	}).Entries(t.commit.TreeHash.String())
	if err != nil {
		return nil, t.clone.damaged(err)
	}
	return entries, nil
}

func (t *tree) Read(entry git.Entry) ([]byte, error) {
	content, err := readObject(t.clone.storage, plumbing.BlobObject, plumbing.NewHash(entry.Blob))
	if err != nil && !errors.Is(err, git.ErrTooLarge) {
		return nil, t.clone.damaged(err)
	}
	return content, err
}

// damaged drops the clone, so that the next attempt starts from a sound one.
func (c *Clone) damaged(err error) error {
	return errors.Join(fmt.Errorf("reading the clone: %w", err), c.discard())
}

func readObject(objects storer.EncodedObjectStorer, kind plumbing.ObjectType, hash plumbing.Hash) ([]byte, error) {
	stored, err := objects.EncodedObject(kind, hash)
	if err != nil {
		return nil, err
	}
	// Asking for a reader would unpack it.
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

func readTree(objects storer.EncodedObjectStorer, hash plumbing.Hash) ([]byte, []git.Child, error) {
	raw, err := readObject(objects, plumbing.TreeObject, hash)
	if err != nil {
		return nil, nil, err
	}
	children, err := git.Children(hash.String(), raw)
	return raw, children, err
}
