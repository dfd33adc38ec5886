package inventory

import (
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/repopath"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
)

// folderStates returns the state of each folder's listing that an inventory's structure or its pins depend on.
func folderStates(inventory *pawlv1.Inventory, entries []git.Entry) []*pawlv1.FileState {
	var listings []string
	addListings := func(names []string) {
		for _, name := range names {
			if _, isListing := git.ListedFolder(name); isListing {
				listings = append(listings, name)
			}
		}
	}
	addListings(inventory.GetStructure())
	for _, pin := range inventory.GetPins() {
		addListings(pin.GetDependsOn())
	}

	var states []*pawlv1.FileState
	for _, name := range lists.Set(listings) {
		folder, _ := git.ListedFolder(name)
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
