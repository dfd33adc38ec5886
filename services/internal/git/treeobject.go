package git

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
)

// maxEntries limits the files in a tree. Tree objects can refer to the same subtree many times, so a few objects
// can stand for billions of paths.
const maxEntries = 2_000_000

// ErrTooManyFiles means that a tree has more files than Pawl lists.
var ErrTooManyFiles = fmt.Errorf("the repository has more than %d files", maxEntries)

// These are the bits of a git file mode that give the entry's type.
const (
	modeTypeMask  = 0o170000
	modeFolder    = 0o040000
	modeSymlink   = 0o120000
	modeSubmodule = 0o160000
)

// Child is a direct entry of a git tree object. Unlike an Entry, it can be a folder.
type Child struct {
	Name     string
	Hash     string
	Kind     Kind
	IsFolder bool
	// HashOffset is the position of the child's hash in the tree object's bytes. Overwriting only the hash keeps
	// unusual modes and orders as they are, which decoding and encoding the tree would not.
	HashOffset int
}

// ParseTree returns the children of a tree object, given the object's hash and content.
func ParseTree(hash string, raw []byte) ([]Child, error) {
	hashSize := hex.DecodedLen(len(hash))
	typicalRecordSize := len("100644 name\x00") + hashSize
	children := make([]Child, 0, len(raw)/typicalRecordSize)
	// Each record is "MODE NAME", a NUL, and the hash in binary.
	for offset := 0; offset < len(raw); {
		header, rest, _ := bytes.Cut(raw[offset:], []byte{0})
		octalMode, name, _ := bytes.Cut(header, []byte(" "))
		mode, err := strconv.ParseUint(string(octalMode), 8, 32)
		if err != nil || len(rest) < hashSize {
			return nil, fmt.Errorf("tree %s is malformed", hash)
		}
		child := Child{
			Name:       string(name),
			Hash:       hex.EncodeToString(rest[:hashSize]),
			HashOffset: offset + len(header) + 1,
		}
		switch mode & modeTypeMask {
		case modeFolder:
			child.IsFolder = true
		case modeSymlink:
			child.Kind = Symlink
		case modeSubmodule:
			child.Kind = Submodule
		}
		children = append(children, child)
		offset = child.HashOffset + hashSize
	}
	return children, nil
}

// TreeReader returns the children of the tree object with a hash.
type TreeReader func(hash string) ([]Child, error)

// Change is a file that differs between two trees. Before has no Blob if the file was added, and After has no Blob
// if the file was removed.
type Change struct{ Before, After Entry }

// Diff returns the files that differ between two tree objects, in no particular order.
// The hash "" stands for an empty tree.
func (read TreeReader) Diff(before, after string) ([]Change, error) {
	diff := treeDiff{read: read}
	err := diff.compare(before, after, "")
	return diff.changes, err
}

// Entries returns all the files below a tree object, sorted by path.
func (read TreeReader) Entries(hash string) ([]Entry, error) {
	changes, err := read.Diff("", hash)
	if err != nil {
		return nil, err
	}
	if len(changes) > maxEntries {
		return nil, ErrTooManyFiles
	}
	entries := make([]Entry, len(changes))
	for i, change := range changes {
		entries[i] = change.After
	}
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Path, b.Path) })
	return entries, nil
}

// treeDiff is a comparison of two trees in progress.
type treeDiff struct {
	read TreeReader
	// visited counts the children that have been read from both trees.
	visited int
	changes []Change
}

// childKey identifies a child in a folder. A file and a folder of the same name are different children.
type childKey struct {
	name     string
	isFolder bool
}

// childPair is one child in both trees. The Child is zero for a tree that lacks it.
type childPair struct{ before, after Child }

// compare records the changes between two versions of the folder at prefix, and below that folder.
func (d *treeDiff) compare(beforeHash, afterHash, prefix string) error {
	before, err := d.children(beforeHash)
	if err != nil {
		return err
	}
	after, err := d.children(afterHash)
	if err != nil {
		return err
	}
	for key, pair := range pairChildren(trimCommonEnds(before, after)) {
		if pair.before.Hash == pair.after.Hash && pair.before.Kind == pair.after.Kind {
			continue
		}
		path := prefix + key.name
		if key.isFolder {
			if err := d.compare(pair.before.Hash, pair.after.Hash, path+"/"); err != nil {
				return err
			}
			continue
		}
		d.changes = append(d.changes, Change{
			Before: Entry{Path: path, Kind: pair.before.Kind, Blob: pair.before.Hash},
			After:  Entry{Path: path, Kind: pair.after.Kind, Blob: pair.after.Hash},
		})
	}
	return nil
}

func (d *treeDiff) children(hash string) ([]Child, error) {
	if hash == "" {
		return nil, nil
	}
	children, err := d.read(hash)
	if err != nil {
		return nil, err
	}
	d.visited += len(children)
	if d.visited > 2*maxEntries {
		return nil, ErrTooManyFiles
	}
	return children, nil
}

func pairChildren(before, after []Child) map[childKey]childPair {
	pairs := map[childKey]childPair{}
	for _, child := range before {
		pairs[childKey{name: child.Name, isFolder: child.IsFolder}] = childPair{before: child}
	}
	for _, child := range after {
		key := childKey{name: child.Name, isFolder: child.IsFolder}
		pairs[key] = childPair{before: pairs[key].before, after: child}
	}
	return pairs
}

// trimCommonEnds drops the identical children at the start and the end of two folders. Between two neighbouring
// commits that is nearly every child, which saves pairing them.
func trimCommonEnds(a, b []Child) (restOfA, restOfB []Child) {
	isSame := func(x, y Child) bool { return x.Hash == y.Hash && x.Name == y.Name && x.Kind == y.Kind }
	for len(a) > 0 && len(b) > 0 && isSame(a[0], b[0]) {
		a = a[1:]
		b = b[1:]
	}
	for len(a) > 0 && len(b) > 0 && isSame(a[len(a)-1], b[len(b)-1]) {
		a = a[:len(a)-1]
		b = b[:len(b)-1]
	}
	return a, b
}
