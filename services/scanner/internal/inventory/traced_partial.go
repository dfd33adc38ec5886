package inventory

import (
	"cmp"
	"context"
	"maps"
	"math"
	"reflect"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/layout"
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
	for _, set := range previous.sets {
		hasNewReport := slices.ContainsFunc(set.clusters, func(name string) bool { return changed.clusters[name] })
		if hasNewReport || set.reads.AreAffectedBy(changed.files) || r.haveDefaultsChanged(ctx, set.defaults) {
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
func (p *partialRead) selection() layout.Selection {
	isSelected := maps.Clone(p.isRebuilt)
	for _, set := range p.rebuilt {
		maps.Copy(isSelected, set.entries)
	}
	selection := layout.Selection{Skipped: map[string]bool{}, Unchanged: map[string]bool{}}
	for _, entry := range p.previous.found {
		selection.Skipped[entry.Cluster] = !isSelected[entry.Cluster]
		// An entry of pawl.yaml does not show that its folder looks like a cluster.
		isCandidate := entry.At.GetFile() == entry.Paths[0]
		if p.isKept[entry.Cluster] && isCandidate && len(entry.Paths) == 1 {
			selection.Unchanged[entry.Paths[0]] = true
		}
	}
	return selection
}

// filesToSearch returns the changed files, and the files that may no longer be applied.
func (p *partialRead) filesToSearch() []string {
	paths := slices.Collect(maps.Keys(p.isChanged))
	for _, set := range p.rebuilt {
		paths = slices.AppendSeq(paths, maps.Keys(set.applied))
	}
	return lists.Set(paths)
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

func (p *partialRead) hasSameClusters(part *tracedFleet) bool {
	isSameEntry := func(a, b gitops.Entry) bool {
		a.At = b.At // it follows from the paths and pawl.yaml
		return reflect.DeepEqual(a, b)
	}
	withoutKept := func(names []string) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return p.isKept[name] })
	}
	return slices.EqualFunc(p.previous.found, part.found, isSameEntry) &&
		slices.Equal(withoutKept(p.previous.built), part.built) &&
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
	for _, r := range inventory.GetReleases() {
		if len(p.previous.inputs.observed) > 0 && p.previous.omittedNames[r.GetName()] && !p.isKept[r.GetCluster()] {
			facts = append(facts, "release "+r.GetNamespace()+"/"+r.GetName())
		}
	}
	return lists.Set(facts)
}

// hasSameFleetResults compares what no set accounts for: the loose problems, and every field that is not merged.
func (p *partialRead) hasSameFleetResults(part *tracedFleet) bool {
	isSameProblem := func(a, b *pawlv1.Problem) bool { return proto.Equal(a, b) }
	for i := range part.loose {
		if !slices.EqualFunc(p.previous.loose[i], part.loose[i], isSameProblem) {
			return false
		}
	}
	return proto.Equal(unmergedFields(p.previous.inventory), unmergedFields(part.inventory))
}

// isIndependent reports whether the new sets are still apart from the kept sets.
func (p *partialRead) isIndependent(part *tracedFleet) bool {
	oldShared := p.previous.shared.Files()
	var newTies []string
	for _, set := range part.sets {
		for name := range set.entries {
			if p.isKept[name] {
				return false
			}
		}
		if set.usesAny(oldShared) {
			return false
		}
		newTies = slices.AppendSeq(newTies, maps.Keys(set.ties))
	}
	newReads := origin.NewReads(lists.Map(part.sets, func(set *clusterSet) *origin.Reads { return set.reads })...)
	newShared := part.shared.Files()
	for _, set := range p.kept {
		for file := range set.ties {
			if newReads.HasFile(file) {
				return false
			}
		}
		if slices.ContainsFunc(newTies, set.reads.HasFile) || set.usesAny(newShared) {
			return false
		}
	}
	return true
}

// hasSameUnchangedFiles catches a directory's file that was edited while it was being read.
func (p *partialRead) hasSameUnchangedFiles(part *tracedFleet) bool {
	return !slices.ContainsFunc(part.inventory.GetFiles(), func(file *pawlv1.FileState) bool {
		blob, isListed := p.previous.listedBlob(file.GetPath())
		return isListed && blob != file.GetBlob() && !p.isChanged[file.GetPath()]
	})
}
