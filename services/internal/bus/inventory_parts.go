package bus

import (
	"cmp"
	"errors"
	"hash/crc32"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// pathsPerPart is the average number of paths in a part that lists files.
const pathsPerPart = 512

var errIndexMismatch = errors.New("its index does not match its parts")

// inventoryPart is an InventoryPart as it stands in one inventory. It is never changed once it has an id.
type inventoryPart struct {
	id string
	// size is the part's stored size.
	size int
	// content has the inventory's own messages, so its images refer to releases by releaseIndexes.
	content *pawlv1.InventoryPart
	// releaseIndexes has the index of each of the part's releases in the inventory, in ascending order.
	releaseIndexes []int32
}

// splitInventory returns an inventory's parts, and an index that lacks only their ids.
func splitInventory(inventory *pawlv1.Inventory) (*pawlv1.InventoryIndex, []*inventoryPart) {
	s := splitter{positions: map[string]uint32{}}
	index := &pawlv1.InventoryIndex{Rest: withoutLists(inventory)}
	for _, cluster := range inventory.GetClusters() {
		part := s.place(cluster.GetName(), &index.ClusterParts)
		part.content.Clusters = append(part.content.Clusters, cluster)
	}
	clusterOfPin := make(map[string]string, len(inventory.GetPins()))
	for i, release := range inventory.GetReleases() {
		part := s.place(release.GetCluster(), &index.ReleaseParts)
		part.content.Releases = append(part.content.Releases, release)
		part.releaseIndexes = append(part.releaseIndexes, int32(i))
		clusterOfPin[release.GetPinId()] = cmp.Or(clusterOfPin[release.GetPinId()], release.GetCluster())
	}
	for _, image := range inventory.GetImages() {
		cluster := image.GetCluster()
		if image.Release != nil {
			cluster = inventory.GetReleases()[image.GetRelease()].GetCluster()
		}
		part := s.place(cluster, &index.ImageParts)
		part.content.Images = append(part.content.Images, image)
		clusterOfPin[image.GetPinId()] = cmp.Or(clusterOfPin[image.GetPinId()], cluster)
	}
	for _, pin := range inventory.GetPins() {
		part := s.place(clusterOfPin[pin.GetId()], &index.PinParts)
		part.content.Pins = append(part.content.Pins, pin)
	}
	for _, files := range cutByPath(inventory.GetFiles(), (*pawlv1.FileState).GetPath) {
		s.parts = append(s.parts, &inventoryPart{content: &pawlv1.InventoryPart{Files: files}})
	}
	for _, paths := range cutByPath(inventory.GetStructure(), func(path string) string { return path }) {
		s.parts = append(s.parts, &inventoryPart{content: &pawlv1.InventoryPart{Structure: paths}})
	}
	return index, s.parts
}

// splitter collects the parts of one inventory.
type splitter struct {
	parts []*inventoryPart
	// positions has the position of each cluster's part.
	positions map[string]uint32
}

// place returns a cluster's part, and appends the part's position to one of the index's lists.
func (s *splitter) place(cluster string, order *[]uint32) *inventoryPart {
	position, exists := s.positions[cluster]
	if !exists {
		position = uint32(len(s.parts))
		s.positions[cluster] = position
		s.parts = append(s.parts, &inventoryPart{content: &pawlv1.InventoryPart{}})
	}
	*order = append(*order, position)
	return s.parts[position]
}

// cutByPath cuts a list after the paths that have certain hashes, so that a new path changes only its own stretch.
func cutByPath[T any](items []T, pathOf func(T) string) [][]T {
	var stretches [][]T
	start := 0
	for i, item := range items {
		if i == len(items)-1 || crc32.ChecksumIEEE([]byte(pathOf(item)))%pathsPerPart == 0 {
			// A copy, so that a part that is kept does not keep the whole list in memory.
			stretches = append(stretches, slices.Clone(items[start:i+1]))
			start = i + 1
		}
	}
	return stretches
}

// withoutLists returns a shallow copy of an inventory, without the lists that its parts have.
func withoutLists(inventory *pawlv1.Inventory) *pawlv1.Inventory {
	rest := &pawlv1.Inventory{}
	inventory.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		rest.ProtoReflect().Set(field, value)
		return true
	})
	rest.Clusters = nil
	rest.Releases = nil
	rest.Pins = nil
	rest.Images = nil
	rest.Files = nil
	rest.Structure = nil
	return rest
}

// hasSameMessages reports whether two clusters' parts are made of the very same messages, in the same places.
func (p *inventoryPart) hasSameMessages(other *inventoryPart) bool {
	return slices.Equal(p.content.GetClusters(), other.content.GetClusters()) &&
		slices.Equal(p.content.GetReleases(), other.content.GetReleases()) &&
		slices.Equal(p.content.GetPins(), other.content.GetPins()) &&
		slices.Equal(p.content.GetImages(), other.content.GetImages()) &&
		slices.Equal(p.releaseIndexes, other.releaseIndexes)
}

// placedAt returns the part as it stands in an inventory that has its releases at other indexes.
func (p *inventoryPart) placedAt(releaseIndexes []int32) *inventoryPart {
	if slices.Equal(p.releaseIndexes, releaseIndexes) {
		return p
	}
	content := &pawlv1.InventoryPart{
		Clusters: p.content.GetClusters(),
		Releases: p.content.GetReleases(),
		Pins:     p.content.GetPins(),
	}
	for _, image := range p.content.GetImages() {
		if i, isFound := slices.BinarySearch(p.releaseIndexes, image.GetRelease()); isFound && image.Release != nil {
			image = proto.CloneOf(image)
			image.Release = new(releaseIndexes[i])
		}
		content.Images = append(content.Images, image)
	}
	return &inventoryPart{id: p.id, size: p.size, content: content, releaseIndexes: releaseIndexes}
}

// ownIndexes returns the indexes that a stored part gives its releases.
func ownIndexes(content *pawlv1.InventoryPart) []int32 {
	indexes := make([]int32, len(content.GetReleases()))
	for i := range indexes {
		indexes[i] = int32(i)
	}
	return indexes
}

// joinInventory is the reverse of splitInventory. It replaces each part with the one that stands in the result.
func joinInventory(index *pawlv1.InventoryIndex, parts []*inventoryPart) (*pawlv1.Inventory, error) {
	inventory := withoutLists(index.GetRest())
	var releasesErr, clustersErr, pinsErr, imagesErr error
	inventory.Releases, releasesErr = gather(parts, index.GetReleaseParts(), (*pawlv1.InventoryPart).GetReleases)
	if releasesErr != nil {
		return nil, releasesErr
	}
	releaseIndexes := make([][]int32, len(parts))
	for i, position := range index.GetReleaseParts() {
		releaseIndexes[position] = append(releaseIndexes[position], int32(i))
	}
	for i, part := range parts {
		parts[i] = part.placedAt(releaseIndexes[i])
		inventory.Files = append(inventory.Files, part.content.GetFiles()...)
		inventory.Structure = append(inventory.Structure, part.content.GetStructure()...)
	}
	inventory.Clusters, clustersErr = gather(parts, index.GetClusterParts(), (*pawlv1.InventoryPart).GetClusters)
	inventory.Pins, pinsErr = gather(parts, index.GetPinParts(), (*pawlv1.InventoryPart).GetPins)
	inventory.Images, imagesErr = gather(parts, index.GetImageParts(), (*pawlv1.InventoryPart).GetImages)
	return inventory, cmp.Or(clustersErr, pinsErr, imagesErr)
}

// gather takes, for each position in order, the next item of the part at that position. It must use up every item.
func gather[T any](parts []*inventoryPart, order []uint32, listOf func(*pawlv1.InventoryPart) []T) ([]T, error) {
	remaining := make([][]T, len(parts))
	count := 0
	for i, part := range parts {
		remaining[i] = listOf(part.content)
		count += len(remaining[i])
	}
	if count != len(order) {
		return nil, errIndexMismatch
	}
	items := make([]T, len(order))
	for i, position := range order {
		if int(position) >= len(parts) || len(remaining[position]) == 0 {
			return nil, errIndexMismatch
		}
		items[i] = remaining[position][0]
		remaining[position] = remaining[position][1:]
	}
	return items, nil
}
