package inventory

import (
	"maps"
	"slices"
	"sort"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/sorted"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
)

// merge returns the previous reading, with the rebuilt sets replaced by the sets of a new reading.
func (p *partialRead) merge(part *tracedFleet) *tracedFleet {
	merged := *p.previous
	merged.inputs = part.inputs
	merged.sets = slices.Concat(p.kept, part.sets)
	merged.shared = origin.NewReads(p.previous.shared, part.shared)
	merged.discarded = origin.NewReads(p.previous.discarded, part.discarded)
	merged.unlogged = part.unlogged
	merged.unreached = p.mergeUnreached(part, merged.sets)

	before := p.previous.inventory
	inventory := shallowCopy(part.inventory)
	inventory.Omitted = before.GetOmitted()
	rebuilt := slices.Collect(maps.Keys(p.isRebuilt))
	inventory.Clusters = sorted.Replace(before.GetClusters(), nameOfCluster, rebuilt, inventory.GetClusters())
	inventory.Releases = sorted.Replace(before.GetReleases(), clusterOfRelease, rebuilt, inventory.GetReleases())
	inventory.Images = p.mergeImages(part.inventory, inventory.GetReleases())
	inventory.Pins = p.mergePins(part.inventory)
	inventory.Structure = p.mergeStructure(part.inventory)
	if len(before.GetFolders())+len(inventory.GetFolders()) > 0 {
		inventory.Folders = folderStates(inventory, merged.inputs.entries)
	}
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

var (
	nameOfCluster    = (*pawlv1.Cluster).GetName
	clusterOfRelease = (*pawlv1.Release).GetCluster
	clusterOfImage   = (*pawlv1.Image).GetCluster
)

// mergeImages lists the images of the merged releases in their order, and then the workloads' images by cluster.
func (p *partialRead) mergeImages(part *pawlv1.Inventory, releases []*pawlv1.Release) []*pawlv1.Image {
	before := p.previous.inventory
	oldOfReleases, oldOfWorkloads := splitImages(before.GetImages())
	newOfReleases, newOfWorkloads := splitImages(part.GetImages())
	position := indexesOf(p.previous.clusterOrder)
	var rebuilt []string
	var rebuiltPositions []int
	movesReleases := false
	for name := range p.isRebuilt {
		rebuilt = append(rebuilt, name)
		if at, isBuilt := position[name]; isBuilt {
			rebuiltPositions = append(rebuiltPositions, at)
		}
		oldStart, oldEnd := sorted.Range(before.GetReleases(), clusterOfRelease, name)
		start, end := sorted.Range(releases, clusterOfRelease, name)
		movesReleases = movesReleases || start != oldStart || end != oldEnd
	}
	if movesReleases {
		oldOfReleases = renumbered(oldOfReleases, before.GetReleases(), releases)
	}
	newOfReleases = renumbered(newOfReleases, part.GetReleases(), releases)
	positionOf := func(image *pawlv1.Image) int { return position[image.GetCluster()] }
	return append(
		sorted.Replace(oldOfReleases, clusterOfImage, rebuilt, newOfReleases),
		sorted.Replace(oldOfWorkloads, positionOf, rebuiltPositions, newOfWorkloads)...,
	)
}

func splitImages(images []*pawlv1.Image) (ofReleases, ofWorkloads []*pawlv1.Image) {
	i := sort.Search(len(images), func(i int) bool { return images[i].Release == nil })
	return images[:i], images[i:]
}

// renumbered returns images that refer to their releases by the indexes in another list. The images are sorted by
// cluster.
func renumbered(images []*pawlv1.Image, from, to []*pawlv1.Release) []*pawlv1.Image {
	images = slices.Clone(images)
	shift := 0
	for i, image := range images {
		if i == 0 || image.GetCluster() != images[i-1].GetCluster() {
			oldStart, _ := sorted.Range(from, clusterOfRelease, image.GetCluster())
			start, _ := sorted.Range(to, clusterOfRelease, image.GetCluster())
			shift = start - oldStart
		}
		if shift != 0 {
			images[i] = proto.CloneOf(image)
			images[i].Release = new(image.GetRelease() + int32(shift))
		}
	}
	return images
}

// mergePins replaces whole files' pins, as all the pins in a file belong to one set.
func (p *partialRead) mergePins(part *pawlv1.Inventory) []*pawlv1.Pin {
	fileOf := func(pin *pawlv1.Pin) string { return pin.GetLocation().GetFile() }
	var files []string
	for _, set := range p.rebuilt {
		files = append(files, lists.Map(set.pins, fileOf)...)
	}
	return sorted.Replace(p.previous.inventory.GetPins(), fileOf, files, part.GetPins())
}

func (p *partialRead) mergeStructure(part *pawlv1.Inventory) []string {
	has := func(structure []string, file string) bool {
		_, isFound := slices.BinarySearch(structure, file)
		return isFound
	}
	var removed []string
	for _, set := range p.rebuilt {
		for _, file := range set.structure {
			keeps := func(other *clusterSet) bool { return has(other.structure, file) }
			if !has(part.GetStructure(), file) && !slices.ContainsFunc(p.kept, keeps) {
				removed = append(removed, file)
			}
		}
	}
	itself := func(file string) string { return file }
	return sorted.Replace(p.previous.inventory.GetStructure(), itself, removed, part.GetStructure())
}

// mergeFiles lists the files that the new reading has read, and the unchanged files that are watched or still read.
func (p *partialRead) mergeFiles(part *pawlv1.Inventory, merged *tracedFleet) []*pawlv1.FileState {
	pathOf := (*pawlv1.FileState).GetPath
	removed := slices.Clone(p.previous.unlogged)
	for _, set := range p.rebuilt {
		removed = append(removed, set.reads.Files()...)
	}
	removed = slices.DeleteFunc(removed, func(name string) bool {
		start, end := sorted.Range(part.GetFiles(), pathOf, name)
		return start < end || merged.isWatched(name) || merged.hasRead(name)
	})
	removed = slices.AppendSeq(removed, maps.Keys(p.isChanged))
	return sorted.Replace(p.previous.inventory.GetFiles(), pathOf, removed, part.GetFiles())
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
