package git

import (
	"cmp"
	"slices"
	"sync"

	"github.com/pawl-dev/pawl/services/internal/sorted"
)

// Listing remembers the entries of the tree that it has last listed, so that for another tree it reads only the folders
// that differ. The zero value is ready to use, and a nil Listing remembers nothing.
type Listing struct {
	mutex   sync.Mutex
	hash    string
	entries []Entry
}

// Entries is TreeReader's Entries. The caller must not change the result.
func (l *Listing) Entries(read TreeReader, hash string) ([]Entry, error) {
	if l == nil {
		return read.Entries(hash)
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if hash == l.hash {
		return l.entries, nil
	}
	entries, isListed := l.withChanges(read, hash)
	if !isListed {
		var err error
		entries, err = read.Entries(hash)
		if err != nil {
			return nil, err
		}
	}
	l.hash = hash
	l.entries = slices.Clip(entries)
	return l.entries, nil
}

// withChanges lists a tree from the remembered one. That fails if the clone has been replaced and lacks the old tree.
func (l *Listing) withChanges(read TreeReader, hash string) (entries []Entry, isListed bool) {
	if l.hash == "" {
		return nil, false
	}
	changes, err := read.Diff(l.hash, hash)
	if err != nil {
		return nil, false
	}
	var removed []string
	var added []Entry
	for _, change := range changes {
		removed = append(removed, change.Before.Path)
		if change.After.Blob != "" {
			added = append(added, change.After)
		}
	}
	slices.SortFunc(added, func(a, b Entry) int { return cmp.Compare(a.Path, b.Path) })
	entries = sorted.Replace(l.entries, func(entry Entry) string { return entry.Path }, removed, added)
	return entries, len(entries) <= maxEntries
}
