package git

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
)

// Tree is a repository's files at one moment.
type Tree interface {
	// Revision returns the commit's hash, or "" outside git.
	Revision() string
	// Branch returns the branch that was fetched, or "" for a directory.
	Branch() string
	// Entries returns all entries, sorted by path. The caller must not change them.
	Entries() ([]Entry, error)
	// Read returns the content of a regular file, or the target of a symbolic link.
	Read(entry Entry) ([]byte, error)
}

// Memory is a Tree of regular files that is held in memory. It maps paths to contents.
type Memory map[string][]byte

// Revision implements Tree.
func (Memory) Revision() string { return "" }

// Branch implements Tree.
func (Memory) Branch() string { return "" }

// Entries implements Tree.
func (m Memory) Entries() ([]Entry, error) {
	paths := slices.Sorted(maps.Keys(m))
	return lists.Map(paths, func(path string) Entry { return Entry{Path: path} }), nil
}

// Read implements Tree.
func (m Memory) Read(entry Entry) ([]byte, error) {
	content := m[entry.Path]
	return ReadAll(bytes.NewReader(content), int64(len(content)))
}

// Below returns the part of a tree that is in a folder, with paths relative to that folder.
// The folder is "" or ends in a slash.
func Below(tree Tree, folder string) Tree {
	if folder == "" {
		return tree
	}
	return subtree{parent: tree, folder: folder}
}

type subtree struct {
	parent Tree
	folder string
}

func (s subtree) Revision() string { return s.parent.Revision() }

func (s subtree) Branch() string { return s.parent.Branch() }

func (s subtree) Entries() ([]Entry, error) {
	all, err := s.parent.Entries()
	var inside []Entry
	for _, entry := range all {
		if path, isInside := strings.CutPrefix(entry.Path, s.folder); isInside {
			entry.Path = path
			inside = append(inside, entry)
		}
	}
	return inside, err
}

func (s subtree) Read(entry Entry) ([]byte, error) {
	entry.Path = s.folder + entry.Path
	return s.parent.Read(entry)
}
