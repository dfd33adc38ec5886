package inventory

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
)

// combine adds the kept sets of the earlier batches to the last batch. It returns errNeedsWholeRead if reading them all
// at once might give another result.
func (w *batchedRead) combine(last *tracedFleet) (*tracedFleet, error) {
	all := append(slices.Clone(w.batches), last)
	combined := *last
	combined.sets = append(w.keptSets(), last.sets...)
	shared := lists.Map(all, func(batch *tracedFleet) *origin.Reads { return batch.shared })
	if w.opened.log != nil {
		shared = append(shared, w.opened.log.Shared)
	}
	combined.shared = origin.NewReads(shared...)
	combined.discarded = origin.NewReads(lists.Map(all, func(t *tracedFleet) *origin.Reads { return t.discarded })...)
	combined.omittedNames = omittedNamesOf(combined.sets, w.reader.observed)
	w.orderClusters(&combined, last)

	inventory := shallowCopy(last.inventory)
	combined.inventory = inventory
	w.combineLists(&combined, all)
	var haveSameFiles bool
	inventory.Files, haveSameFiles = w.combineFiles(all)
	inventory.Folders = folderStates(inventory, combined.inputs.entries)
	combined.addProblemsTo(inventory)
	combined.unlogged = unloggedFiles(&combined)
	for _, set := range combined.sets {
		set.omissions = omissions{}
	}
	if !haveSameFiles || !w.isConsistent(&combined, all) {
		return nil, errNeedsWholeRead
	}
	return &combined, nil
}

// orderClusters lists the entries' clusters in the layout's order. Only the last batch has any other clusters.
func (w *batchedRead) orderClusters(combined, last *tracedFleet) {
	isBuilt := setOf(last.built)
	maps.Copy(isBuilt, clustersOf(w.keptSets()))
	combined.built = nil
	for _, entry := range combined.found {
		if isBuilt[entry.Cluster] {
			combined.built = append(combined.built, entry.Cluster)
		}
	}
	isListed := map[string]bool{}
	combined.clusterOrder = slices.DeleteFunc(slices.Concat(combined.built, last.clusterOrder), func(name string) bool {
		wasListed := isListed[name]
		isListed[name] = true
		return wasListed
	})
}

// combineLists sets the lists of the combined inventory that are made of the sets' own items.
func (w *batchedRead) combineLists(combined *tracedFleet, all []*tracedFleet) {
	var clusters []*pawlv1.Cluster
	var releases []*pawlv1.Release
	var images []*pawlv1.Image
	releaseOf := map[*pawlv1.Image]*pawlv1.Release{}
	for _, batch := range all {
		isKept := clustersOf(slices.DeleteFunc(slices.Clone(batch.sets), w.isDeferred))
		clusters = appendKept(clusters, batch.inventory.GetClusters(), isKept, (*pawlv1.Cluster).GetName)
		releases = appendKept(releases, batch.inventory.GetReleases(), isKept, (*pawlv1.Release).GetCluster)
		images = appendKept(images, batch.inventory.GetImages(), isKept, (*pawlv1.Image).GetCluster)
		for _, image := range batch.inventory.GetImages() {
			if image.Release != nil {
				releaseOf[image] = batch.inventory.GetReleases()[image.GetRelease()]
			}
		}
		combined.inventory.Provisional = combined.inventory.GetProvisional() || batch.inventory.GetProvisional()
	}
	slices.SortFunc(clusters, func(a, b *pawlv1.Cluster) int { return cmp.Compare(a.GetName(), b.GetName()) })
	slices.SortStableFunc(releases, func(a, b *pawlv1.Release) int {
		return cmp.Compare(a.GetCluster(), b.GetCluster())
	})
	indexOf := indexesOf(releases)
	for image, r := range releaseOf {
		image.Release = new(int32(indexOf[r]))
	}
	slices.SortStableFunc(images, imageOrder(combined.clusterOrder))

	var pins []*pawlv1.Pin
	var structure []string
	for _, set := range combined.sets {
		pins = append(pins, set.pins...)
		structure = append(structure, set.structure...)
	}
	slices.SortStableFunc(pins, func(a, b *pawlv1.Pin) int {
		return problem.CompareLocations(a.GetLocation(), b.GetLocation())
	})
	combined.inventory.Clusters = clusters
	combined.inventory.Releases = releases
	combined.inventory.Images = images
	combined.inventory.Pins = pins
	combined.inventory.Structure = lists.Set(structure)
}

func appendKept[T any](kept, items []T, isKept map[string]bool, clusterOf func(T) string) []T {
	for _, item := range items {
		if isKept[clusterOf(item)] {
			kept = append(kept, item)
		}
	}
	return kept
}

func indexesOf[T comparable](items []T) map[T]int {
	indexes := make(map[T]int, len(items))
	for i, item := range items {
		indexes[item] = i
	}
	return indexes
}

// imageOrder puts the releases' images first, by cluster name. The workloads' images follow in the clusters' order.
func imageOrder(clusterOrder []string) func(a, b *pawlv1.Image) int {
	position := indexesOf(clusterOrder)
	return func(a, b *pawlv1.Image) int {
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
}

// combineFiles lists what the layout and the batches have read. areSame is false if a directory's file was edited
// between two reads.
func (w *batchedRead) combineFiles(all []*tracedFleet) (files []*pawlv1.FileState, areSame bool) {
	files = w.opened.repository.Snapshot.Listing()
	for _, batch := range all {
		files = append(files, batch.inventory.GetFiles()...)
	}
	slices.SortFunc(files, func(a, b *pawlv1.FileState) int { return cmp.Compare(a.GetPath(), b.GetPath()) })
	areSame = true
	files = slices.CompactFunc(files, func(a, b *pawlv1.FileState) bool {
		isSamePath := a.GetPath() == b.GetPath()
		areSame = areSame && (!isSamePath || a.GetBlob() == b.GetBlob())
		return isSamePath
	})
	return files, areSame
}

// isConsistent reports whether the batches agree on what concerns the whole fleet.
func (w *batchedRead) isConsistent(combined *tracedFleet, all []*tracedFleet) bool {
	isBuilt := setOf(combined.built)
	var branches []string
	mostBranches := 0
	for _, batch := range all {
		// An entry that is a part of some clusters is no cluster, even in a batch that lacks those clusters.
		for name := range batch.selected {
			if isBuilt[name] && !slices.Contains(batch.built, name) {
				return false
			}
		}
		if !containsProblems(combined.loose, batch.loose) {
			return false
		}
		branches = append(branches, batch.branches...)
		mostBranches = max(mostBranches, len(batch.branches))
	}
	// Only a batch that has all the branches can tell whether the clusters follow several.
	if len(lists.Set(branches)) > mostBranches {
		return false
	}
	shared := combined.shared.Files()
	if slices.ContainsFunc(combined.sets, func(set *clusterSet) bool { return set.usesAny(shared) }) {
		return false
	}
	// To explain why nothing was found takes all the builds.
	inventory := combined.inventory
	return len(inventory.GetReleases()) > 0 || slices.ContainsFunc(inventory.GetImages(), (*pawlv1.Image).GetWatched)
}

func containsProblems(all, wanted problemLists) bool {
	for i := range wanted {
		for _, found := range wanted[i] {
			if !slices.ContainsFunc(all[i], func(other *pawlv1.Problem) bool { return isSameProblem(found, other) }) {
				return false
			}
		}
	}
	return true
}
