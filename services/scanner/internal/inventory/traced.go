package inventory

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/layout"
)

// A reader with KeepsTraced divides the fleet into sets of clusters that have no effect on each other. It keeps each
// set's result with what the set has read. For a later tree it builds only the sets whose reads are affected, as a
// fleet of their own, and merges the result into the kept inventory. Whenever that could differ from reading the whole
// tree, it reads the whole tree.

// errNeedsWholeRead means that a tree's changes may reach beyond the sets that have read the changed files.
var errNeedsWholeRead = errors.New("the whole fleet must be read")

// tracedFleet is what is kept of one reading. It holds no parsed file and no built object, and is never changed.
type tracedFleet struct {
	inventory *pawlv1.Inventory
	inputs    readInputs
	sets      []*clusterSet

	// found has every entry that the layout has found, and built has the names of those that are clusters.
	found []gitops.Entry
	built []string
	// selected has the names of the reading's selection, and branches has the branches that its clusters follow.
	selected map[string]bool
	branches []string
	// clusterOrder has the clusters in the order of their building, which is the order of their workloads' images.
	clusterOrder []string

	// shared has the reads that were made for the fleet as a whole. discarded has the reads for an entry or a name
	// that has turned out to be no cluster.
	shared, discarded *origin.Reads
	// discardedEntries has the names of the entries in whose folders discarded has a file.
	discardedEntries []string
	// unlogged has the listed files that are neither watched nor in any log. The layout has read them.
	unlogged []string
	// loose has the problems that are in no set's files, other than those in unreached.
	loose     problemLists
	unreached []*pawlv1.Problem
	// omittedNames has the names of the objects that some set leaves out, or that only a cluster has.
	omittedNames map[string]bool
	// namedMembers has the ids of the other repositories that the fleet's sources name.
	namedMembers []string
}

// ForgetTraced makes the next Read trace the whole fleet, and store its charts and custom resources again.
func (r *Reader) ForgetTraced() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.traced = nil
}

// readAndKeep is Read for a reader with KeepsTraced.
func (r *Reader) readAndKeep(ctx context.Context, tree git.Tree) (*pawlv1.Inventory, error) {
	if r.traced == nil {
		return r.readWhole(ctx, tree)
	}
	traced, err := r.readAffected(ctx, tree, r.traced)
	if errors.Is(err, errNeedsWholeRead) {
		return r.readWhole(ctx, tree)
	}
	if err != nil {
		return nil, err
	}
	r.traced = traced
	r.wasReadWhole = false
	return shallowCopy(traced.inventory), nil
}

// readWhole reads every cluster, and keeps the result if the fleet has several sets.
func (r *Reader) readWhole(ctx context.Context, tree git.Tree) (*pawlv1.Inventory, error) {
	r.traced = nil
	inventory, traced, err := r.traceWhole(ctx, tree)
	if err != nil {
		return nil, err
	}
	r.pruneCaches()
	if traced != nil && len(traced.sets) > 1 && !inventory.GetProvisional() {
		r.traced = traced
		// A fleet whose commits keep needing whole reads is better served by its cached builds.
		if !r.wasReadWhole {
			r.pruneCaches() // nothing has been used since the first call, so this one drops everything
		}
	}
	r.wasReadWhole = true
	return shallowCopy(inventory), nil
}

// traceWhole traces every cluster, in batches if there are many. traced is nil if the result is not divided into sets.
func (r *Reader) traceWhole(
	ctx context.Context, tree git.Tree,
) (inventory *pawlv1.Inventory, traced *tracedFleet, err error) {
	opened, err := r.openTree(tree)
	if err != nil {
		return nil, nil, err
	}
	r.findLayout(opened, nil)
	whole := selection{names: maps.Clone(opened.isEntry)}
	for name := range r.observed {
		whole.names[name] = true
	}
	if r.needsBatches(opened, whole) && !r.isEntangled {
		traced, err = r.traceInBatches(ctx, opened, whole)
		if errors.Is(err, errNeedsWholeRead) {
			r.isEntangled = true
			return r.traceWhole(ctx, tree)
		}
		if err != nil {
			return nil, nil, err
		}
		return traced.inventory, traced, nil
	}
	inventory, traced, err = r.trace(ctx, opened, whole)
	if traced != nil {
		hasMost := func(set *clusterSet) bool { return len(set.clusters) > len(whole.names)/2 }
		r.isEntangled = slices.ContainsFunc(traced.sets, hasMost)
	}
	return inventory, traced, err
}

// readAffected reads the sets that a tree's changes affect, and takes the other sets from the previous reading.
func (r *Reader) readAffected(ctx context.Context, tree git.Tree, previous *tracedFleet) (*tracedFleet, error) {
	opened, err := r.openTree(tree)
	if err != nil {
		return nil, err
	}
	changed, err := previous.changesIn(tree, opened.inputs)
	if err != nil {
		return nil, err
	}
	p := r.planPartialRead(ctx, previous, changed)
	if len(p.kept) == 0 || previous.isAffectedAsAWhole(changed) {
		return nil, errNeedsWholeRead
	}
	r.findLayout(opened, p.unchangedFolders())
	if !opened.layout.IsDivisible() || !p.hasSameEntries(opened.layout.Found) {
		return nil, errNeedsWholeRead
	}

	var part *tracedFleet
	if rebuilt := p.selection(); r.needsBatches(opened, rebuilt) {
		part, err = r.traceInBatches(ctx, opened, rebuilt)
	} else {
		_, part, err = r.trace(ctx, opened, rebuilt)
	}
	if err != nil {
		return nil, err
	}
	if part == nil || !p.canMerge(part) {
		return nil, errNeedsWholeRead
	}
	if !p.isIdle {
		r.pruneCaches()
	}
	opened.repository.Members.KeepNamed(previous.namedMembers)
	return p.merge(part), nil
}

// openedTree is a tree whose policy has been read.
type openedTree struct {
	repository gitops.Repository
	policyFile policyFile
	// log is nil if the reads are not recorded.
	log    *origin.ReadLog
	inputs readInputs

	// findLayout sets these. isEntry is by name.
	layout  *layout.Layout
	isEntry map[string]bool
}

func (r *Reader) openTree(tree git.Tree) (*openedTree, error) {
	repository, err := r.openRepository(tree)
	if err != nil {
		return nil, err
	}
	opened := &openedTree{}
	if r.KeepsTraced {
		opened.log = repository.Snapshot.StartLog()
	}
	opened.repository, opened.policyFile, err = withPolicy(repository)
	opened.inputs = newReadInputs(opened.repository, r.observed)
	return opened, err
}

func (r *Reader) findLayout(opened *openedTree, unchanged map[string]bool) {
	opened.layout = layout.Find(&r.builds, opened.repository, unchanged)
	opened.isEntry = setOf(lists.Map(opened.layout.Found, func(entry gitops.Entry) string { return entry.Cluster }))
}

// reopened returns the tree with a snapshot that has read nothing, and with an empty log.
func (o *openedTree) reopened() *openedTree {
	reopened := *o
	reopened.repository.Snapshot = o.repository.Snapshot.Reopened()
	reopened.log = reopened.repository.Snapshot.StartLog()
	return &reopened
}

// selection is the part of a fleet that one reading builds.
type selection struct {
	// names has entries and observed clusters.
	names map[string]bool
	// keptClusters has the fleet's other clusters, as far as they are known.
	keptClusters []string
	// searched has the paths to which searches of every file are limited. If it is nil, they are not limited.
	searched []string
	role     batchRole
	// earlier is what the batches before the last one have omitted.
	earlier omissions
}

// batchRole is the place of a reading in a batchedRead.
type batchRole int

const (
	notInBatches batchRole = iota
	asBatch
	asLastBatch
)

// trace builds the inventory of some clusters. traced is nil if the result is not divided into sets.
func (r *Reader) trace(
	ctx context.Context, opened *openedTree, chosen selection,
) (inventory *pawlv1.Inventory, traced *tracedFleet, err error) {
	repository := opened.repository
	isSelected := func(name string) bool { return chosen.names[name] }
	repository.Live = r.liveInputs(isSelected)
	if chosen.role == asBatch {
		repository.Snapshot.LimitSearchesToRead()
	} else if chosen.searched != nil {
		repository.Snapshot.LimitSearches(chosen.searched)
	}
	fleet, err := opened.layout.Build(ctx, &r.builds, repository, isSelected)
	if err != nil {
		return nil, nil, err
	}
	b := r.builderOf(fleet, opened.policyFile)
	b.selection = chosen
	inventory, err = b.build(ctx)
	if err != nil {
		return nil, nil, err
	}
	if opened.log != nil {
		traced = b.divide(inventory, opened)
	}
	return inventory, traced, b.snapshot.Err()
}

// isAffectedAsAWhole reports whether some changes concern an input that belongs to no set.
func (t *tracedFleet) isAffectedAsAWhole(changed changes) bool {
	return t.shared.AreAffectedBy(changed.files) || t.discarded.AreAffectedBy(changed.files)
}
