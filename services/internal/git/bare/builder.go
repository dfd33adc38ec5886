package bare

import (
	"cmp"
	"io"
	"slices"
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

// commitBuilder makes a chain of commits in memory. The clone gets those commits only by fetching them from the
// server, so the clone never holds anything that was not pushed.
type commitBuilder struct {
	// existing has the clone's objects, and created has the new objects, which are to be pushed.
	existing storer.EncodedObjectStorer
	created  *memory.Storage
	author   config.Author
	// key is nil if commits are not signed.
	key *signing.Key
	// head is the last commit of the chain, and tree is the tree of that commit.
	head plumbing.Hash
	tree plumbing.Hash
}

// newBuilder returns a builder whose chain starts at the last fetched tip.
func (c *Clone) newBuilder() (*commitBuilder, error) {
	key, err := signing.Load(c.signing)
	if err != nil {
		return nil, err
	}
	return &commitBuilder{
		existing: c.storage,
		created:  memory.NewStorage(),
		author:   c.author,
		key:      key,
		head:     c.tip.Hash,
		tree:     c.tip.TreeHash,
	}, nil
}

// commit adds a commit to the chain.
func (b *commitBuilder) commit(draft git.Draft) (git.Commit, error) {
	tree, err := b.replaceFiles(b.tree, draft.Files)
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

// storeCommit creates a commit object, which it signs if there is a key.
func (b *commitBuilder) storeCommit(
	tree plumbing.Hash, parents []plumbing.Hash, message string, when time.Time,
) (plumbing.Hash, error) {
	signature := object.Signature{
		Name:  cmp.Or(b.author.Name, config.DefaultAuthor.Name),
		Email: cmp.Or(b.author.Email, config.DefaultAuthor.Email),
		When:  when,
	}
	content, err := encodeCommit(object.Commit{
		Author:       signature,
		Committer:    signature,
		Message:      message,
		TreeHash:     tree,
		ParentHashes: parents,
	})
	if err != nil {
		return plumbing.ZeroHash, err
	}
	if b.key != nil {
		content, err = b.key.Sign(content, when)
		if err != nil {
			return plumbing.ZeroHash, err
		}
	}
	return b.storeObject(plumbing.CommitObject, content)
}

func encodeCommit(commit object.Commit) ([]byte, error) {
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

// replaceFiles creates a copy of a tree in which files have new contents, and returns the copy's hash. The keys of
// files are paths relative to the tree. It adds the files and the folders that the tree lacks.
func (b *commitBuilder) replaceFiles(tree plumbing.Hash, files map[string][]byte) (plumbing.Hash, error) {
	objects := b.existing
	if b.created.HasEncodedObject(tree) == nil {
		objects = b.created
	}
	raw, children, err := readTree(objects, tree)
	if err != nil {
		return tree, err
	}
	pending := groupByChild(files)
	for _, child := range children {
		childFiles := pending[child.Name]
		if childFiles == nil {
			continue
		}
		delete(pending, child.Name)
		var hash plumbing.Hash
		if content, isFile := childFiles[""]; isFile {
			hash, err = b.storeObject(plumbing.BlobObject, content)
		} else {
			hash, err = b.replaceFiles(plumbing.NewHash(child.Hash), childFiles)
		}
		if err != nil {
			return tree, err
		}
		copy(raw[child.HashOffset:], hash[:])
	}
	return b.storeTreeWith(raw, children, pending)
}

// storeTreeWith stores a tree object that has the existing children in raw, and a new child for each group in added.
func (b *commitBuilder) storeTreeWith(
	raw []byte, existing []git.Child, added map[string]map[string][]byte,
) (plumbing.Hash, error) {
	records := treeRecords(raw, existing)
	for name, files := range added {
		record, err := b.storeChild(name, files)
		if err != nil {
			return plumbing.ZeroHash, err
		}
		// The existing records keep their order, even if the program that wrote them did not sort as git does.
		i := slices.IndexFunc(records, func(other treeRecord) bool { return other.sortKey > record.sortKey })
		if i < 0 {
			i = len(records)
		}
		records = slices.Insert(records, i, record)
	}
	var content []byte
	for _, record := range records {
		content = append(content, record.encoded...)
	}
	return b.storeObject(plumbing.TreeObject, content)
}

// treeRecord is one child as a tree object has it.
type treeRecord struct {
	// sortKey is the child's name. Git sorts a folder as if its name ended in a slash.
	sortKey string
	encoded []byte
}

func treeRecords(raw []byte, children []git.Child) []treeRecord {
	records := make([]treeRecord, len(children))
	start := 0
	for i, child := range children {
		end := child.HashOffset + len(plumbing.ZeroHash)
		records[i] = treeRecord{sortKey: child.Name, encoded: raw[start:end]}
		if child.IsFolder {
			records[i].sortKey += "/"
		}
		start = end
	}
	return records
}

// storeChild stores a new file or a new folder. files is one group of groupByChild.
func (b *commitBuilder) storeChild(name string, files map[string][]byte) (treeRecord, error) {
	if content, isFile := files[""]; isFile {
		hash, err := b.storeObject(plumbing.BlobObject, content)
		return treeRecord{sortKey: name, encoded: append([]byte("100644 "+name+"\x00"), hash[:]...)}, err
	}
	hash, err := b.storeTreeWith(nil, nil, groupByChild(files))
	return treeRecord{sortKey: name + "/", encoded: append([]byte("40000 "+name+"\x00"), hash[:]...)}, err
}

// groupByChild groups files by the first segment of their paths. Within a group, each file's key is the rest of its
// path, which is "" if the child is the file itself.
func groupByChild(files map[string][]byte) map[string]map[string][]byte {
	groups := map[string]map[string][]byte{}
	for path, content := range files {
		child, rest, _ := strings.Cut(path, "/")
		if groups[child] == nil {
			groups[child] = map[string][]byte{}
		}
		groups[child][rest] = content
	}
	return groups
}

func (b *commitBuilder) storeObject(kind plumbing.ObjectType, content []byte) (plumbing.Hash, error) {
	encoded := &plumbing.MemoryObject{}
	encoded.SetType(kind)
	if _, err := encoded.Write(content); err != nil {
		return plumbing.ZeroHash, err
	}
	return b.created.SetEncodedObject(encoded)
}
