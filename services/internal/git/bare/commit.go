package bare

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/storer"
	"github.com/go-git/go-git/v5/storage/memory"

	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/git/signing"
)

// builder makes commits in memory. The clone learns of them only from the server,
// so it never holds anything that was not pushed.
type builder struct {
	existing storer.EncodedObjectStorer
	created  *memory.Storage
	author   config.Author
	// key is nil if commits are not signed.
	key  *signing.Key
	head plumbing.Hash
	tree plumbing.Hash
}

// newBuilder starts at the last Tip.
func (c *Clone) newBuilder() (*builder, error) {
	key, err := signing.Load(c.signing)
	if err != nil {
		return nil, err
	}
	return &builder{existing: c.storage, created: memory.NewStorage(), author: c.author, key: key, head: c.tip.Hash, tree: c.tip.TreeHash}, nil
}

func (b *builder) commit(draft git.Draft) (git.Commit, error) {
	tree, err := b.replace(b.tree, draft.Files)
	if err != nil {
		return git.Commit{}, err
	}
	head, err := b.storeCommit(tree, []plumbing.Hash{b.head}, draft.Message, draft.Time)
	if err != nil {
		return git.Commit{}, err
	}
	b.tree = tree
	b.head = head
	return git.Commit{Hash: head.String(), Message: draft.Message, Time: draft.Time}, nil
}

// storeCommit signs the commit if there is a key.
func (b *builder) storeCommit(
	tree plumbing.Hash, parents []plumbing.Hash, message string, when time.Time,
) (plumbing.Hash, error) {
	signature := object.Signature{
		Name:  cmp.Or(b.author.Name, config.DefaultAuthor.Name),
		Email: cmp.Or(b.author.Email, config.DefaultAuthor.Email),
		When:  when,
	}
	commit := object.Commit{Author: signature, Committer: signature, Message: message, TreeHash: tree, ParentHashes: parents}
	content, err := encode(commit)
	if err == nil && b.key != nil {
		content, err = b.key.Sign(content, when)
	}
	if err != nil {
		return plumbing.ZeroHash, err
	}
	return b.store(plumbing.CommitObject, content)
}

func encode(commit object.Commit) ([]byte, error) {
	encoded := &plumbing.MemoryObject{}
	if err := commit.Encode(encoded); err != nil {
		return nil, err
	}
	reader, err := encoded.Reader()
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}

// replace returns a copy of a tree in which files, by path below it, have new content.
func (b *builder) replace(tree plumbing.Hash, files map[string][]byte) (plumbing.Hash, error) {
	objects := b.existing
	if b.created.HasEncodedObject(tree) == nil {
		objects = b.created
	}
	raw, entries, err := readTree(objects, tree)
	if err != nil {
		return tree, err
	}
	byChild := map[string]map[string][]byte{}
	for path, content := range files {
		child, rest, _ := strings.Cut(path, "/")
		if byChild[child] == nil {
			byChild[child] = map[string][]byte{}
		}
		byChild[child][rest] = content
	}
	for _, entry := range entries {
		below := byChild[entry.Name]
		if below == nil {
			continue
		}
		delete(byChild, entry.Name)
		var hash plumbing.Hash
		if content, isFile := below[""]; isFile {
			hash, err = b.store(plumbing.BlobObject, content)
		} else {
			hash, err = b.replace(plumbing.NewHash(entry.Hash), below)
		}
		if err != nil {
			return tree, err
		}
		copy(raw[entry.HashAt:], hash[:])
	}
	for name := range byChild {
		return tree, fmt.Errorf("tree %s has no entry %q", tree, name)
	}
	return b.store(plumbing.TreeObject, raw)
}

func (b *builder) store(kind plumbing.ObjectType, content []byte) (plumbing.Hash, error) {
	encoded := &plumbing.MemoryObject{}
	encoded.SetType(kind)
	if _, err := encoded.Write(content); err != nil {
		return plumbing.ZeroHash, err
	}
	return b.created.SetEncodedObject(encoded)
}
