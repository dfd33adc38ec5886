package bus

import (
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// resplit is splitInventory for an inventory that has the same items as a loaded one, some of them edited. It looks
// only at the messages that are not the loaded one's own, and returns the other parts with their ids. ok is false if
// an item has come, gone or moved to another part.
func (l *loadedInventory) resplit(next *pawlv1.Inventory) (_ *pawlv1.InventoryIndex, _ []*inventoryPart, ok bool) {
	if l == nil {
		return nil, nil, false
	}
	before := l.inventory
	e := &partEditor{parts: slices.Clone(l.parts)}
	ok = slices.Equal(before.GetStructure(), next.GetStructure()) &&
		editItems(e, before.GetClusters(), next.GetClusters(), l.index.GetClusterParts(), isSameCluster, clustersIn) &&
		editItems(e, before.GetReleases(), next.GetReleases(), l.index.GetReleaseParts(), isSameRelease, releasesIn) &&
		editItems(e, before.GetImages(), next.GetImages(), l.index.GetImageParts(), isSameImage, imagesIn) &&
		editItems(e, before.GetPins(), next.GetPins(), l.index.GetPinParts(), isSamePin, pinsIn) &&
		editItems(e, before.GetFiles(), next.GetFiles(), l.fileParts(), isSameFile, filesIn)
	index := &pawlv1.InventoryIndex{
		Rest:         withoutLists(next),
		ClusterParts: l.index.GetClusterParts(),
		ReleaseParts: l.index.GetReleaseParts(),
		ImageParts:   l.index.GetImageParts(),
		PinParts:     l.index.GetPinParts(),
	}
	return index, e.parts, ok
}

// fileParts returns the position of each file's part.
func (l *loadedInventory) fileParts() []uint32 {
	positions := make([]uint32, 0, len(l.inventory.GetFiles()))
	for position, part := range l.parts {
		for range part.content.GetFiles() {
			positions = append(positions, uint32(position))
		}
	}
	return positions
}

// These compare the fields that decide an item's part.
func isSameCluster(a, b *pawlv1.Cluster) bool { return a.GetName() == b.GetName() }

func isSameRelease(a, b *pawlv1.Release) bool {
	return a.GetCluster() == b.GetCluster() && a.GetPinId() == b.GetPinId()
}

func isSameImage(a, b *pawlv1.Image) bool {
	hasSameRelease := (a.Release == nil) == (b.Release == nil) && a.GetRelease() == b.GetRelease()
	return hasSameRelease && a.GetCluster() == b.GetCluster() && a.GetPinId() == b.GetPinId()
}

func isSamePin(a, b *pawlv1.Pin) bool { return a.GetId() == b.GetId() }

func isSameFile(a, b *pawlv1.FileState) bool { return a.GetPath() == b.GetPath() }

func clustersIn(part *pawlv1.InventoryPart) *[]*pawlv1.Cluster { return &part.Clusters }

func releasesIn(part *pawlv1.InventoryPart) *[]*pawlv1.Release { return &part.Releases }

func imagesIn(part *pawlv1.InventoryPart) *[]*pawlv1.Image { return &part.Images }

func pinsIn(part *pawlv1.InventoryPart) *[]*pawlv1.Pin { return &part.Pins }

func filesIn(part *pawlv1.InventoryPart) *[]*pawlv1.FileState { return &part.Files }

// partEditor replaces the parts that it edits by copies that have no id.
type partEditor struct{ parts []*inventoryPart }

func (e *partEditor) editable(position uint32) *pawlv1.InventoryPart {
	if part := e.parts[position]; part.id != "" {
		e.parts[position] = &inventoryPart{content: shallowCopy(part.content), releaseIndexes: part.releaseIndexes}
	}
	return e.parts[position].content
}

// editItems puts the items of after in place of those of before. positions has each item's part.
func editItems[T comparable](
	e *partEditor, before, after []T, positions []uint32, isSame func(a, b T) bool,
	listIn func(*pawlv1.InventoryPart) *[]T,
) (ok bool) {
	if len(before) != len(after) {
		return false
	}
	edited := map[uint32][]T{}
	for i := range before {
		if before[i] == after[i] {
			continue
		}
		if !isSame(before[i], after[i]) {
			return false
		}
		edited[positions[i]] = nil
	}
	isEdited := make([]bool, len(e.parts))
	for position := range edited {
		isEdited[position] = true
	}
	for i, position := range positions {
		if isEdited[position] {
			edited[position] = append(edited[position], after[i])
		}
	}
	for position, items := range edited {
		*listIn(e.editable(position)) = items
	}
	return true
}
