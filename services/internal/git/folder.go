package git

import (
	"path"
	"sort"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
)

// FolderListing returns the name that stands for the list of the files below a folder, where a file's path is expected.
func FolderListing(folder string) string { return path.Join(folder, "**") }

// ListedFolder returns the folder that a result of FolderListing is for. isListing is false for any other name.
func ListedFolder(name string) (folder string, isListing bool) {
	return path.Dir(name), path.Base(name) == "**"
}

// FolderPrefix returns what the paths below a folder begin with.
func FolderPrefix(folder string) string {
	if folder == "." {
		return ""
	}
	return folder + "/"
}

// EntriesBelow returns the stretch of some sorted entries that is below a folder.
func EntriesBelow(entries []Entry, folder string) []Entry {
	prefix := FolderPrefix(folder)
	start := sort.Search(len(entries), func(i int) bool { return entries[i].Path >= prefix })
	rest := entries[start:]
	count := sort.Search(len(rest), func(i int) bool { return !strings.HasPrefix(rest[i].Path, prefix) })
	return rest[:count:count]
}

// FindEntry returns the one of some sorted entries that has a path.
func FindEntry(entries []Entry, name string) (entry Entry, isFound bool) {
	i := sort.Search(len(entries), func(i int) bool { return entries[i].Path >= name })
	if i == len(entries) || entries[i].Path != name {
		return Entry{}, false
	}
	return entries[i], true
}

// HashFolder returns a hash of the paths of the entries below a folder. The entries must be sorted.
func HashFolder(entries []Entry, folder string) string {
	prefix := FolderPrefix(folder)
	var paths []string
	for _, entry := range EntriesBelow(entries, folder) {
		paths = append(paths, entry.Path[len(prefix):])
	}
	return text.HashID(paths...)
}
