package git

import (
	"errors"
	"maps"
	"path"
	"slices"

	"github.com/pawl-dev/pawl/internal/text"
)

// UnmergeableError means that the result of a merge cannot be known until a person brings the branch up to date.
type UnmergeableError struct{ Reason string }

func (e *UnmergeableError) Error() string {
	return e.Reason + "; rebase the branch, or merge the base branch into it"
}

// Merge returns the files that merging head into base gives, where ancestor is their merge base. All three trees must
// know their entries' blobs. The result has the revision and the branch of base.
//
// Merge takes each file whole from the side that has changed it. If both sides have changed a file in different ways,
// it returns an UnmergeableError, because it cannot know how a forge would merge the lines.
func Merge(ancestor, base, head Tree) (Tree, error) {
	original, originalErr := entriesByPath(ancestor)
	merged, baseErr := entriesByPath(base)
	wanted, headErr := entriesByPath(head)
	if err := errors.Join(originalErr, baseErr, headErr); err != nil {
		return nil, err
	}
	allPaths := maps.Clone(original)
	maps.Copy(allPaths, wanted)
	result := mergedTree{Tree: base, head: head, entries: merged, isFromHead: map[string]bool{}}
	var conflicts []string
	for name := range allPaths {
		entry, isInHead := wanted[name]
		switch {
		case entry == original[name], entry == merged[name]:
		case merged[name] != original[name]:
			conflicts = append(conflicts, name)
		case isInHead:
			merged[name] = entry
			result.isFromHead[name] = true
		default:
			delete(merged, name)
		}
	}
	conflicts = append(conflicts, filesThatAreAlsoFolders(merged)...)
	if len(conflicts) > 0 {
		slices.Sort(conflicts)
		const maxNames = 3
		names := text.List(slices.Compact(conflicts), maxNames)
		return nil, &UnmergeableError{Reason: "both branches have changed " + names}
	}
	return result, nil
}

func entriesByPath(tree Tree) (map[string]Entry, error) {
	entries, err := tree.Entries()
	byPath := make(map[string]Entry, len(entries))
	for _, entry := range entries {
		byPath[entry.Path] = entry
	}
	return byPath, err
}

func filesThatAreAlsoFolders(entries map[string]Entry) []string {
	var names []string
	for name := range entries {
		for folder := path.Dir(name); folder != "." && folder != "/"; folder = path.Dir(folder) {
			if _, isFile := entries[folder]; isFile {
				names = append(names, folder)
			}
		}
	}
	return names
}

// mergedTree is a base tree in which some entries are another tree's.
type mergedTree struct {
	Tree
	head       Tree
	entries    map[string]Entry
	isFromHead map[string]bool
}

func (t mergedTree) Entries() ([]Entry, error) {
	entries := make([]Entry, 0, len(t.entries))
	for _, name := range slices.Sorted(maps.Keys(t.entries)) {
		entries = append(entries, t.entries[name])
	}
	return entries, nil
}

func (t mergedTree) Read(entry Entry) ([]byte, error) {
	if t.isFromHead[entry.Path] {
		return t.head.Read(entry)
	}
	return t.Tree.Read(entry)
}
