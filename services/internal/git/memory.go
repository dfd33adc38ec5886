package git

import (
	"bytes"
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
)

// Memory is a Tree of regular files, by path.
type Memory map[string][]byte

// Revision implements Tree.
func (Memory) Revision() string { return "" }

// Branch implements Tree.
func (Memory) Branch() string { return "" }

// Entries implements Tree.
func (m Memory) Entries() ([]Entry, error) {
	return lists.Map(slices.Sorted(maps.Keys(m)), func(path string) Entry { return Entry{Path: path} }), nil
}

// Read implements Tree.
func (m Memory) Read(entry Entry) ([]byte, error) {
	return ReadAll(bytes.NewReader(m[entry.Path]), int64(len(m[entry.Path])))
}
