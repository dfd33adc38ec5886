package git

import (
	"path"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
)

// FolderListing returns the name that stands for the list of the files below a folder, where a file's path is expected.
func FolderListing(folder string) string { return path.Join(folder, "**") }

// ListedFolder returns the folder that a result of FolderListing is for. isListing is false for any other name.
func ListedFolder(name string) (folder string, isListing bool) {
	return path.Dir(name), path.Base(name) == "**"
}

// HashFolder returns a hash of the paths of the entries below a folder. The entries must be sorted.
func HashFolder(entries []Entry, folder string) string {
	prefix := folder + "/"
	if folder == "." {
		prefix = ""
	}
	var paths []string
	for _, entry := range entries {
		if inFolder, isBelow := strings.CutPrefix(entry.Path, prefix); isBelow {
			paths = append(paths, inFolder)
		}
	}
	return text.HashID(paths...)
}
