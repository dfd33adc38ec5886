package git

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Trees can name each other so that a few objects stand for billions of paths.
const maxEntries = 2_000_000

// ErrTooManyFiles means that a tree is above the limit.
var ErrTooManyFiles = fmt.Errorf("the repository has more than %d files", maxEntries)

// Child is an entry of a git tree object.
type Child struct {
	Name, Hash string
	Kind       Kind
	IsFolder   bool
	// HashAt is where its hash stands in the object's bytes. Replacing only those
	// leaves odd modes and orders as they were, which decoding and encoding would not.
	HashAt int
}

// Children parses the tree object that has that hash.
func Children(hash string, raw []byte) ([]Child, error) {
	const typeBits, folder, symlink, submodule = 0o170000, 0o040000, 0o120000, 0o160000
	children := make([]Child, 0, len(raw)/(len(hash)/2+len("100644 name\x00")))
	for at, size := 0, len(hash)/2; at < len(raw); at += size {
		header, rest, _ := bytes.Cut(raw[at:], []byte{0})
		octal, name, _ := bytes.Cut(header, []byte(" "))
		mode, err := strconv.ParseUint(string(octal), 8, 32)
		if err != nil || len(rest) < size {
			return nil, fmt.Errorf("tree %s is malformed", hash)
		}
		at += len(header) + 1
		child := Child{Name: string(name), Hash: hex.EncodeToString(rest[:size]), HashAt: at}
		switch mode & typeBits {
		case folder:
			child.IsFolder = true
		case symlink:
			child.Kind = Symlink
		case submodule:
			child.Kind = Submodule
		}
		children = append(children, child)
	}
	return children, nil
}

// Folders reads tree objects. The hash "" is an empty one.
type Folders func(hash string) ([]Child, error)

// Change is a file that differs between two trees. Before or After has no Blob where it is absent.
type Change struct{ Before, After Entry }

// Diff returns the files that differ, in no order.
func (read Folders) Diff(before, after string) (changes []Change, _ error) {
	visited := 0
	var walk func(before, after, prefix string) error
	walk = func(before, after, prefix string) error {
		type name struct {
			string
			isFolder bool
		}
		var sides [2][]Child
		for side, hash := range []string{before, after} {
			if hash == "" {
				continue
			}
			children, err := read(hash)
			visited += len(children)
			if err != nil || visited > 2*maxEntries {
				return cmp.Or(err, ErrTooManyFiles)
			}
			sides[side] = children
		}
		pairs := map[name][2]Child{}
		for side, children := range withoutCommonEnds(sides[0], sides[1]) {
			for _, child := range children {
				pair := pairs[name{child.Name, child.IsFolder}]
				pair[side] = child
				pairs[name{child.Name, child.IsFolder}] = pair
			}
		}
		for name, pair := range pairs {
			switch path := prefix + name.string; {
			case pair[0].Hash == pair[1].Hash && pair[0].Kind == pair[1].Kind:
			case !name.isFolder:
				changes = append(changes, Change{Entry{path, pair[0].Kind, pair[0].Hash}, Entry{path, pair[1].Kind, pair[1].Hash}})
			default:
				if err := walk(pair[0].Hash, pair[1].Hash, path+"/"); err != nil {
					return err
				}
			}
		}
		return nil
	}
	err := walk(before, after, "")
	return changes, err
}

// withoutCommonEnds drops the children that two folders start and end with alike, which is nearly all of them.
func withoutCommonEnds(a, b []Child) [2][]Child {
	isSame := func(x, y Child) bool { return x.Hash == y.Hash && x.Name == y.Name && x.Kind == y.Kind }
	for len(a) > 0 && len(b) > 0 && isSame(a[0], b[0]) {
		a = a[1:]
		b = b[1:]
	}
	for len(a) > 0 && len(b) > 0 && isSame(a[len(a)-1], b[len(b)-1]) {
		a = a[:len(a)-1]
		b = b[:len(b)-1]
	}
	return [2][]Child{a, b}
}

// Entries returns all the files below a tree, sorted by path.
func (read Folders) Entries(hash string) ([]Entry, error) {
	changes, err := read.Diff("", hash)
	if err != nil || len(changes) > maxEntries {
		return nil, cmp.Or(err, ErrTooManyFiles)
	}
	entries := make([]Entry, len(changes))
	for i, change := range changes {
		entries[i] = change.After
	}
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Path, b.Path) })
	return entries, nil
}

// Below returns the part of a tree that is in a folder, which is "" or ends in a slash.
func Below(tree Tree, folder string) Tree {
	if folder == "" {
		return tree
	}
	return below{tree, folder}
}

type below struct {
	Tree
	folder string
}

func (b below) Entries() (inside []Entry, _ error) {
	all, err := b.Tree.Entries()
	for _, entry := range all {
		if path, isInside := strings.CutPrefix(entry.Path, b.folder); isInside {
			inside = append(inside, Entry{path, entry.Kind, entry.Blob})
		}
	}
	return inside, err
}

func (b below) Read(entry Entry) ([]byte, error) {
	entry.Path = b.folder + entry.Path
	return b.Tree.Read(entry)
}
