package inventory

import (
	"path"
	"slices"

	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// entryIndex has the names of the entries that have each path.
type entryIndex map[string][]string

func indexEntries(found []gitops.Entry) entryIndex {
	index := entryIndex{}
	for _, entry := range found {
		for _, name := range entry.Paths {
			index[path.Clean(name)] = append(index[path.Clean(name)], entry.Cluster)
		}
	}
	return index
}

// around returns the names of the entries that have a file, or one of its folders, as a path.
func (x entryIndex) around(file string) []string {
	names := slices.Clone(x["."])
	for ; file != "." && file != "/"; file = path.Dir(file) {
		names = append(names, x[file]...)
	}
	return names
}
