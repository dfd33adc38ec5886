package inventory

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
)

// merge returns the previous reading, with the rebuilt sets replaced by the sets of a new reading.
func (p *partialRead) merge(part *tracedFleet) *tracedFleet {
	merged := *p.previous
	merged.inputs = part.inputs
	merged.sets = slices.Concat(p.kept, part.sets)
	merged.shared = origin.NewReads(p.previous.shared, part.shared)
	merged.discarded = origin.NewReads(p.previous.discarded, part.discarded)
	merged.unreached = p.mergeUnreached(part, merged.sets)

	before := p.previous.inventory
	inventory := shallowCopy(part.inventory)
	inventory.Omitted = before.GetOmitted()
	inventory.Clusters = mergeByCluster(p, before.GetClusters(), inventory.GetClusters(), (*pawlv1.Cluster).GetName)
	inventory.Releases = mergeByCluster(p, before.GetReleases(), inventory.GetReleases(), (*pawlv1.Release).GetCluster)
	inventory.Images = p.mergeImages(part.inventory, inventory.GetReleases())
	inventory.Pins = p.mergePins(part.inventory)
	inventory.Structure = p.mergeStructure(part.inventory)
	inventory.Folders = folderStates(inventory, merged.inputs.entries)
	inventory.Files = p.mergeFiles(part.inventory, &merged)
	merged.addProblemsTo(inventory)
	merged.inventory = inventory
	return &merged
}

// shallowCopy returns an inventory whose fields can be set, and whose problems can be appended to, without changing
// the original.
func shallowCopy(inventory *pawlv1.Inventory) *pawlv1.Inventory {
	copied := &pawlv1.Inventory{}
	inventory.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		copied.ProtoReflect().Set(field, value)
		return true
	})
	copied.Problems = slices.Clip(copied.GetProblems())
	return copied
}

// unmergedFields returns the fields of an inventory that a reading of any of its sets must give alike.
func unmergedFields(inventory *pawlv1.Inventory) *pawlv1.Inventory {
	rest := shallowCopy(inventory)
	rest.Omitted = nil
	rest.Clusters = nil
	rest.Releases = nil
	rest.Images = nil
	rest.Pins = nil
	rest.Structure = nil
	rest.Folders = nil
	rest.Files = nil
	rest.Problems = nil
	rest.AnnotationProblems = nil
	rest.Advice = nil
	rest.Members = lists.Map(rest.GetMembers(), func(member *pawlv1.MountedRepository) *pawlv1.MountedRepository {
		member = proto.CloneOf(member)
		member.Revision = ""
		return member
	})
	return rest
}

// mergeSorted merges two sorted lists. It takes only the old items that keep accepts.
func mergeSorted[T any](old []T, keep func(T) bool, added []T, compare func(a, b T) int) []T {
	merged := make([]T, 0, len(old)+len(added))
	for _, item := range old {
		if !keep(item) {
			continue
		}
		for len(added) > 0 && compare(added[0], item) < 0 {
			merged = append(merged, added[0])
			added = added[1:]
		}
		merged = append(merged, item)
	}
	return append(merged, added...)
}

// mergeByCluster merges two lists that are sorted by cluster.
func mergeByCluster[T any](p *partialRead, old, added []T, clusterOf func(T) string) []T {
	isKept := func(item T) bool { return p.isKept[clusterOf(item)] }
	return mergeSorted(old, isKept, added, func(a, b T) int { return cmp.Compare(clusterOf(a), clusterOf(b)) })
}

// mergeImages lists the images of the merged releases in their order, and then the workloads' images by cluster.
func (p *partialRead) mergeImages(part *pawlv1.Inventory, releases []*pawlv1.Release) []*pawlv1.Image {
	before := p.previous.inventory
	firstBefore := firstReleases(before.GetReleases())
	firstInPart := firstReleases(part.GetReleases())
	firstMerged := firstReleases(releases)
	renumber := func(image *pawlv1.Image) *pawlv1.Image {
		first := firstInPart[image.GetCluster()]
		if p.isKept[image.GetCluster()] {
			first = firstBefore[image.GetCluster()]
		}
		shift := firstMerged[image.GetCluster()] - first
		if image.Release == nil || shift == 0 {
			return image
		}
		image = proto.CloneOf(image)
		image.Release = new(image.GetRelease() + shift)
		return image
	}

	position := map[string]int{}
	for i, name := range p.previous.clusterOrder {
		position[name] = i
	}
	compare := func(a, b *pawlv1.Image) int {
		switch {
		case a.Release != nil && b.Release != nil:
			return cmp.Compare(a.GetCluster(), b.GetCluster())
		case a.Release != nil:
			return -1
		case b.Release != nil:
			return 1
		}
		return cmp.Compare(position[a.GetCluster()], position[b.GetCluster()])
	}
	isKept := func(image *pawlv1.Image) bool { return p.isKept[image.GetCluster()] }
	return lists.Map(mergeSorted(before.GetImages(), isKept, part.GetImages(), compare), renumber)
}

// firstReleases returns the index of each cluster's first release.
func firstReleases(releases []*pawlv1.Release) map[string]int32 {
	first := map[string]int32{}
	for i, r := range releases {
		if i == 0 || r.GetCluster() != releases[i-1].GetCluster() {
			first[r.GetCluster()] = int32(i)
		}
	}
	return first
}

func (p *partialRead) mergePins(part *pawlv1.Inventory) []*pawlv1.Pin {
	before := p.previous.inventory
	isReplaced := map[string]bool{}
	for _, r := range before.GetReleases() {
		if !p.isKept[r.GetCluster()] {
			isReplaced[r.GetPinId()] = true
		}
	}
	for _, image := range before.GetImages() {
		if !p.isKept[image.GetCluster()] {
			isReplaced[image.GetPinId()] = true
		}
	}
	isKept := func(pin *pawlv1.Pin) bool { return !isReplaced[pin.GetId()] }
	return mergeSorted(before.GetPins(), isKept, part.GetPins(), func(a, b *pawlv1.Pin) int {
		return problem.CompareLocations(a.GetLocation(), b.GetLocation())
	})
}

func (p *partialRead) mergeStructure(part *pawlv1.Inventory) []string {
	wasRebuilt := map[string]bool{}
	for _, set := range p.rebuilt {
		for _, file := range set.structure {
			wasRebuilt[file] = true
		}
	}
	isKept := func(file string) bool {
		return !wasRebuilt[file] || slices.ContainsFunc(p.kept, func(set *clusterSet) bool {
			_, isFound := slices.BinarySearch(set.structure, file)
			return isFound
		})
	}
	return slices.Compact(mergeSorted(p.previous.inventory.GetStructure(), isKept, part.GetStructure(), cmp.Compare))
}

// mergeFiles lists the files that the new reading has read, and the unchanged files that are watched or still read.
func (p *partialRead) mergeFiles(part *pawlv1.Inventory, merged *tracedFleet) []*pawlv1.FileState {
	entries := merged.inputs.entries
	isKept := func(file *pawlv1.FileState) bool {
		if p.isChanged[file.GetPath()] {
			return false
		}
		// The files come in the order of the entries, and an unchanged file has an entry.
		entries = entries[slices.IndexFunc(entries, func(e git.Entry) bool { return e.Path == file.GetPath() }):]
		return entries[0].IsWatched() || merged.hasRead(file.GetPath())
	}
	byPath := func(a, b *pawlv1.FileState) int { return cmp.Compare(a.GetPath(), b.GetPath()) }
	files := mergeSorted(p.previous.inventory.GetFiles(), isKept, part.GetFiles(), byPath)
	return slices.CompactFunc(files, func(a, b *pawlv1.FileState) bool { return byPath(a, b) == 0 })
}

// mergeUnreached returns the warnings about the files that none of the sets applies.
func (p *partialRead) mergeUnreached(part *tracedFleet, sets []*clusterSet) []*pawlv1.Problem {
	isChanged := func(warning *pawlv1.Problem) bool { return p.isChanged[warning.GetLocation().GetFile()] }
	isApplied := func(warning *pawlv1.Problem) bool {
		file := warning.GetLocation().GetFile()
		return slices.ContainsFunc(sets, func(set *clusterSet) bool { return set.applied[file] })
	}
	unchanged := slices.DeleteFunc(slices.Clone(p.previous.unreached), isChanged)
	return problem.Sorted(slices.DeleteFunc(append(unchanged, part.unreached...), isApplied))
}

func (t *tracedFleet) addProblemsTo(inventory *pawlv1.Inventory) {
	var all problemLists
	for i := range all {
		all[i] = slices.Clone(t.loose[i])
		for _, set := range t.sets {
			all[i] = append(all[i], set.problems[i]...)
		}
	}
	inventory.Problems = problem.Sorted(slices.Concat(all[0], t.unreached))
	inventory.AnnotationProblems = problem.Sorted(all[1])
	inventory.Advice = problem.Sorted(slices.Concat(all[2], t.unreached))
}
