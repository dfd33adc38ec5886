package inventory

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// partialRead is a reading of only some sets of a previous reading.
type partialRead struct {
	previous      *tracedFleet
	changed       changes
	rebuilt, kept []*clusterSet
	// isRebuilt and isKept are by cluster name, and isChanged is by path.
	isRebuilt, isKept, isChanged map[string]bool
	// isIdle is true if the changes affect no set.
	isIdle bool
}

// planPartialRead chooses the sets to build again.
func (r *Reader) planPartialRead(ctx context.Context, previous *tracedFleet, changed changes) *partialRead {
	p := &partialRead{previous: previous, changed: changed, isChanged: map[string]bool{}}
	for _, change := range changed.files {
		p.isChanged[change.Path] = true
	}
	hasChanged := r.defaultsTest(ctx)
	for _, set := range previous.sets {
		hasNewReport := slices.ContainsFunc(set.clusters, func(name string) bool { return changed.clusters[name] })
		if hasNewReport || set.reads.AreAffectedBy(changed.files) || hasChanged(set.defaults) {
			p.rebuilt = append(p.rebuilt, set)
		} else {
			p.kept = append(p.kept, set)
		}
	}
	if len(p.rebuilt) == 0 {
		// The steps that concern the whole fleet must still run, and they take a fleet without clusters for a mistake.
		p.isIdle = true
		smallest := slices.MinFunc(p.kept, func(a, b *clusterSet) int { return cmp.Compare(a.effort(), b.effort()) })
		p.rebuilt = []*clusterSet{smallest}
		p.kept = slices.DeleteFunc(p.kept, func(set *clusterSet) bool { return set == smallest })
	}
	p.isRebuilt = clustersOf(p.rebuilt)
	p.isKept = clustersOf(p.kept)
	return p
}

// effort ranks the sets by the work of building them. A set without pins comes last, as it may have no release.
func (s *clusterSet) effort() int {
	if len(s.ties) == 0 {
		return math.MaxInt
	}
	return len(s.applied) * len(s.clusters)
}

func clustersOf(sets []*clusterSet) map[string]bool {
	clusters := map[string]bool{}
	for _, set := range sets {
		for _, name := range set.clusters {
			clusters[name] = true
		}
	}
	return clusters
}

// selection has the rebuilt clusters, and the entries that were taken for parts of them. Building those entries again
// shows whether they still are parts.
func (p *partialRead) selection() selection {
	names := maps.Clone(p.isRebuilt)
	for _, set := range p.rebuilt {
		maps.Copy(names, set.entries)
	}
	return selection{names: names, keptClusters: slices.Collect(maps.Keys(p.isKept)), searched: p.filesToSearch()}
}

// unchangedFolders returns the folders of the kept clusters.
func (p *partialRead) unchangedFolders() map[string]bool {
	unchanged := make(map[string]bool, len(p.isKept))
	for _, entry := range p.previous.found {
		// An entry of pawl.yaml does not show that its folder looks like a cluster.
		isCandidate := entry.At.GetFile() == entry.Paths[0]
		if p.isKept[entry.Cluster] && isCandidate && len(entry.Paths) == 1 {
			unchanged[entry.Paths[0]] = true
		}
	}
	return unchanged
}

// filesToSearch returns the changed files, and the files that may no longer be applied.
func (p *partialRead) filesToSearch() []string {
	paths := slices.Collect(maps.Keys(p.isChanged))
	for _, set := range p.rebuilt {
		paths = slices.AppendSeq(paths, maps.Keys(set.applied))
	}
	return append([]string{}, lists.Set(paths)...) // nil would stand for every file
}

// canMerge reports whether the reading of the rebuilt sets gives what a reading of the whole fleet would give for
// them, and would have no effect on the kept sets.
func (p *partialRead) canMerge(part *tracedFleet) bool {
	return !part.isAffectedAsAWhole(p.changed) &&
		p.hasSameClusters(part) &&
		p.hasSameFacts(part) &&
		p.hasSameFleetResults(part) &&
		p.isIndependent(part) &&
		p.hasSameUnchangedFiles(part)
}

// hasSameEntries ignores where an entry's problems are reported, which follows from its paths and pawl.yaml.
func (p *partialRead) hasSameEntries(found []gitops.Entry) bool {
	return slices.EqualFunc(p.previous.found, found, func(a, b gitops.Entry) bool {
		return a.Cluster == b.Cluster && slices.Equal(a.Paths, b.Paths) && a.SyncFile == b.SyncFile
	})
}

func (p *partialRead) hasSameClusters(part *tracedFleet) bool {
	withoutKept := func(names []string) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return p.isKept[name] })
	}
	return slices.Equal(withoutKept(p.previous.built), part.built) &&
		slices.Equal(withoutKept(p.previous.clusterOrder), part.clusterOrder)
}

func (p *partialRead) hasSameFacts(part *tracedFleet) bool {
	return slices.Equal(p.factsOf(p.rebuilt, p.previous.inventory), p.factsOf(part.sets, part.inventory))
}

// factsOf returns the facts of the rebuilt clusters, in one of the two readings.
func (p *partialRead) factsOf(sets []*clusterSet, inventory *pawlv1.Inventory) []string {
	var facts []string
	for _, set := range sets {
		facts = append(facts, set.facts...)
	}
	// A release that a cluster reports counts as omitted unless some cluster, any cluster, has it in git.
	if len(p.previous.inputs.observed) == 0 {
		return lists.Set(facts)
	}
	for _, r := range inventory.GetReleases() {
		if p.previous.omittedNames[r.GetName()] && !p.isKept[r.GetCluster()] {
			facts = append(facts, "release "+r.GetNamespace()+"/"+r.GetName())
		}
	}
	return lists.Set(facts)
}

// hasSameFleetResults compares what no set accounts for: the loose problems, and every field that is not merged.
func (p *partialRead) hasSameFleetResults(part *tracedFleet) bool {
	return haveSameProblems(p.previous.loose, part.loose) &&
		proto.Equal(unmergedFields(p.previous.inventory), unmergedFields(part.inventory))
}

// isIndependent reports whether the new sets are still apart from the kept sets.
func (p *partialRead) isIndependent(part *tracedFleet) bool {
	isKept := func(name string) bool { return p.isKept[name] }
	oldShared := p.previous.shared.Files()
	for _, set := range part.sets {
		if set.usesAny(oldShared) || slices.ContainsFunc(set.names(), isKept) {
			return false
		}
	}
	// What the rebuilt sets had before is known to be apart from the kept sets.
	oldReads, oldTies := filesOf(p.rebuilt)
	reads, ties := filesOf(part.sets)
	newReads := slices.DeleteFunc(slices.Collect(maps.Keys(reads)), func(file string) bool { return oldReads[file] })
	newTies := slices.DeleteFunc(slices.Collect(maps.Keys(ties)), func(file string) bool { return oldTies[file] })
	newShared := slices.DeleteFunc(part.shared.Files(), p.previous.shared.HasFile)
	return !slices.ContainsFunc(p.kept, func(set *clusterSet) bool {
		isTie := func(file string) bool { return set.ties[file] }
		return slices.ContainsFunc(newReads, isTie) || slices.ContainsFunc(newTies, set.reads.HasFile) ||
			set.usesAny(newShared)
	})
}

// filesOf returns the files that some sets read, and those of them that are ties.
func filesOf(sets []*clusterSet) (reads, ties map[string]bool) {
	reads = map[string]bool{}
	ties = map[string]bool{}
	for _, set := range sets {
		maps.Copy(reads, setOf(set.reads.Files()))
		maps.Copy(ties, set.ties)
	}
	return reads, ties
}

// hasSameUnchangedFiles catches a directory's file that was edited while it was being read.
func (p *partialRead) hasSameUnchangedFiles(part *tracedFleet) bool {
	return !slices.ContainsFunc(part.inventory.GetFiles(), func(file *pawlv1.FileState) bool {
		blob, isListed := p.previous.listedBlob(file.GetPath())
		return isListed && blob != file.GetBlob() && !p.isChanged[file.GetPath()]
	})
}
