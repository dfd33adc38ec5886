package inventory

import (
	"slices"

	"github.com/pawl-dev/pawl/internal/repopath"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
)

// folderStates returns the state of each folder's listing in an inventory's structure.
func folderStates(structure []string, entries []git.Entry) []*pawlv1.FileState {
	var states []*pawlv1.FileState
	for _, name := range structure {
		folder, isListing := git.ListedFolder(name)
		if !isListing {
			continue
		}
		listed := entries
		if folder == "." {
			// The members' files are not below the root's top folder.
			isInMember := func(entry git.Entry) bool { return repopath.Member(entry.Path) != "" }
			listed = slices.DeleteFunc(slices.Clone(entries), isInMember)
		}
		states = append(states, &pawlv1.FileState{Path: name, Blob: git.HashFolder(listed, folder)})
	}
	return states
}
