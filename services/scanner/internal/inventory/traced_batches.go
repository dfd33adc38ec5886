package inventory

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/layout"
)

// A release that is parsed, built and traced takes many times the memory of its part of the inventory. So a
// large fleet is read in batches of clusters, each as a fleet of its own. Sets that turn out to depend on another batch
// are deferred, and are read again with the last batch. That batch also runs the steps that concern the whole fleet.

const (
	// releasesPerBatch is about how many releases a batch has, or how many images if those are more.
	releasesPerBatch = 400
	// These limit the clusters in a batch. The first batch shows how large a cluster is.
	firstBatchSize = 4
	maxBatchSize   = 50
	// fewClusters are read at once, however many files the repository has.
	fewClusters = 16
	// A fleet is read at once if more than fewClusters, and more than one cluster in deferredShare, are deferred.
	deferredShare = 8
)

// batchedRead is a reading in batches that is in progress.
type batchedRead struct {
	reader *Reader
	opened *openedTree
	// scope is what all the batches are to read together.
	scope selection

	batches []*tracedFleet
	// deferred has the sets whose results are not used, and deferredNames has their clusters and entries.
	deferred      map[*clusterSet]bool
	deferredNames map[string]bool
	// usersOf has the sets that read each file or entry, and ownersOf has those for which it is a tie or a cluster.
	usersOf, ownersOf map[input][]*clusterSet
	// isDone has the names that some batch has selected.
	isDone map[string]bool
	sizer  batchSizer
}

// batchSizer chooses the number of clusters in a batch, from the size of the clusters so far.
type batchSizer struct{ clusters, releases int }

func (s *batchSizer) add(clusters, releases int) {
	s.clusters += clusters
	s.releases += releases
}

// next returns fixed unless that is 0.
func (s *batchSizer) next(fixed int) int {
	if fixed > 0 || s.clusters == 0 {
		return cmp.Or(fixed, firstBatchSize)
	}
	size := releasesPerBatch * s.clusters / max(s.releases, 1)
	return min(max(size, 1), maxBatchSize)
}

// input is a file's path, or the name of an entry or a cluster.
type input struct {
	name   string
	isFile bool
}

// needsBatches reports whether some clusters are too many to be read at once.
func (r *Reader) needsBatches(opened *openedTree, scope selection) bool {
	count := len(scope.names)
	if !opened.layout.IsDivisible() {
		return false
	}
	if r.batchSize > 0 {
		return count > r.batchSize
	}
	return count > layout.ManyClusters || (count > fewClusters && opened.repository.Snapshot.IsLarge())
}

// traceInBatches returns what trace would return, or errNeedsWholeRead. The opened tree cannot be traced afterwards.
func (r *Reader) traceInBatches(ctx context.Context, opened *openedTree, scope selection) (*tracedFleet, error) {
	w := &batchedRead{
		reader:        r,
		opened:        opened,
		scope:         scope,
		deferred:      map[*clusterSet]bool{},
		deferredNames: map[string]bool{},
		usersOf:       map[input][]*clusterSet{},
		ownersOf:      map[input][]*clusterSet{},
		isDone:        map[string]bool{},
	}
	if err := opened.repository.Snapshot.Err(); err != nil {
		return nil, err
	}
	var pending []string
	for _, name := range slices.Sorted(maps.Keys(scope.names)) {
		if opened.isEntry[name] {
			pending = append(pending, name)
		} else {
			w.deferredNames[name] = true
		}
	}
	for size := w.sizer.next(r.batchSize); len(pending) > size; size = w.sizer.next(r.batchSize) {
		if err := w.readBatch(ctx, pending[:size]); err != nil {
			return nil, err
		}
		pending = slices.DeleteFunc(pending, func(name string) bool { return w.isDone[name] })
	}
	last, err := w.readLast(ctx, pending)
	if err != nil {
		return nil, err
	}
	return w.combine(last)
}

// readBatch reads some clusters, and defers the sets that depend on other batches.
func (w *batchedRead) readBatch(ctx context.Context, names []string) error {
	batch, err := w.traceWithNeighbours(ctx, selection{names: setOf(names), role: asBatch})
	if err != nil {
		return err
	}
	if len(w.batches) > 0 && !haveSameProblems(w.batches[0].loose, batch.loose) {
		return errNeedsWholeRead
	}
	shareEqualParts(batch.inventory)
	w.batches = append(w.batches, batch)
	maps.Copy(w.isDone, batch.selected)
	w.sizer.add(len(batch.selected), max(len(batch.inventory.GetReleases()), len(batch.inventory.GetImages())))
	for _, set := range batch.sets {
		others := w.conflictsOf(set)
		isNoEntry := func(name string) bool { return !slices.Contains(batch.built, name) }
		if len(others) > 0 || len(set.hubsAndSpokes) > 0 || slices.ContainsFunc(set.clusters, isNoEntry) {
			w.deferSets(append(others, set))
		}
	}
	for _, set := range batch.sets {
		w.index(set)
	}
	w.reader.pruneCaches()
	if len(w.deferredNames) > w.maxDeferred() {
		return errNeedsWholeRead
	}
	return nil
}

func (w *batchedRead) maxDeferred() int { return max(fewClusters, len(w.scope.names)/deferredShare) }

// readLast reads the remaining clusters and the deferred ones, until they depend on no set that is kept.
func (w *batchedRead) readLast(ctx context.Context, pending []string) (*tracedFleet, error) {
	for len(w.deferredNames) <= w.maxDeferred() {
		last, err := w.traceWithNeighbours(ctx, w.lastSelection(pending))
		if err != nil {
			return nil, err
		}
		count := len(w.deferred)
		for _, set := range last.sets {
			w.deferSets(w.conflictsOf(set))
		}
		if len(w.deferred) == count {
			return last, nil
		}
	}
	return nil, errNeedsWholeRead
}

func (w *batchedRead) lastSelection(pending []string) selection {
	last := selection{names: setOf(pending), role: asLastBatch, keptClusters: slices.Clone(w.scope.keptClusters)}
	maps.Copy(last.names, w.deferredNames)
	kept := w.keptSets()
	for _, set := range kept {
		last.keptClusters = append(last.keptClusters, set.clusters...)
		last.earlier.add(set.omissions)
	}
	last.searched = slices.Clone(w.scope.searched)
	if last.searched == nil {
		last.searched = lists.Map(w.opened.inputs.entries, func(entry git.Entry) string { return entry.Path })
	}
	// A batch has searched the files that it applies.
	last.searched = slices.DeleteFunc(last.searched, func(file string) bool {
		applies := func(set *clusterSet) bool { return !w.deferred[set] && set.applied[file] }
		return slices.ContainsFunc(w.usersOf[input{name: file, isFile: true}], applies)
	})
	return last
}

// traceWithNeighbours traces some clusters together with the entries in whose folders they read, and with their hubs
// and spokes. Whether each of those is a cluster depends on the others.
func (w *batchedRead) traceWithNeighbours(ctx context.Context, chosen selection) (*tracedFleet, error) {
	for limit := len(chosen.names) + w.maxDeferred(); len(chosen.names) <= limit; {
		_, batch, err := w.reader.trace(ctx, w.opened.reopened(), chosen)
		if err != nil {
			return nil, err
		}
		if batch == nil {
			break
		}
		missing := slices.DeleteFunc(batch.neighbours(), func(name string) bool {
			_, isObserved := w.reader.observed[name]
			return chosen.names[name] || (!w.opened.isEntry[name] && !isObserved)
		})
		if len(missing) == 0 {
			return batch, nil
		}
		if slices.ContainsFunc(missing, func(name string) bool { return slices.Contains(w.scope.keptClusters, name) }) {
			break
		}
		maps.Copy(chosen.names, setOf(missing))
	}
	return nil, errNeedsWholeRead
}

// neighbours returns the names of the entries and clusters that a reading has had anything to do with.
func (t *tracedFleet) neighbours() []string {
	names := slices.Clone(t.discardedEntries)
	for _, set := range t.sets {
		names = append(names, set.names()...)
	}
	return names
}

// names returns the set's clusters, the entries in whose folders it reads, and the names of its hubs and spokes.
func (s *clusterSet) names() []string {
	return slices.Concat(s.clusters, slices.Collect(maps.Keys(s.entries)), s.hubsAndSpokes)
}

// inputs returns what a set uses, and the part of that which no other set may use.
func (s *clusterSet) inputs() (used, owned []input) {
	asFile := func(name string) input { return input{name: name, isFile: true} }
	asName := func(name string) input { return input{name: name} }
	used = slices.Concat(lists.Map(s.reads.Files(), asFile), lists.Map(s.names(), asName))
	owned = slices.Concat(lists.Map(slices.Collect(maps.Keys(s.ties)), asFile), lists.Map(s.clusters, asName))
	return used, owned
}

func (w *batchedRead) index(set *clusterSet) {
	used, owned := set.inputs()
	for _, key := range used {
		w.usersOf[key] = append(w.usersOf[key], set)
	}
	for _, key := range owned {
		w.ownersOf[key] = append(w.ownersOf[key], set)
	}
}

// conflictsOf returns the sets of earlier batches that would be joined with a set if they were read together.
func (w *batchedRead) conflictsOf(set *clusterSet) []*clusterSet {
	var others []*clusterSet
	used, owned := set.inputs()
	for _, key := range used {
		others = append(others, w.ownersOf[key]...)
	}
	for _, key := range owned {
		others = append(others, w.usersOf[key]...)
	}
	return others
}

func (w *batchedRead) deferSets(sets []*clusterSet) {
	for _, set := range sets {
		if !w.deferred[set] {
			w.deferred[set] = true
			maps.Copy(w.deferredNames, setOf(set.clusters))
			maps.Copy(w.deferredNames, set.entries)
		}
	}
}

// keptSets returns the sets of the batches so far that are not deferred.
func (w *batchedRead) keptSets() []*clusterSet {
	var kept []*clusterSet
	for _, batch := range w.batches {
		kept = append(kept, batch.sets...)
	}
	return slices.DeleteFunc(kept, w.isDeferred)
}

func (w *batchedRead) isDeferred(set *clusterSet) bool { return w.deferred[set] }

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

func isSameProblem(a, b *pawlv1.Problem) bool { return proto.Equal(a, b) }

func haveSameProblems(a, b problemLists) bool {
	for i := range a {
		if !slices.EqualFunc(a[i], b[i], isSameProblem) {
			return false
		}
	}
	return true
}
