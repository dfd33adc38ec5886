package inventory

import (
	"context"
	"errors"
	"maps"
	"slices"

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
	// clusterOrder has the clusters in the order of their building, which is the order of their workloads' images.
	clusterOrder []string

	// shared has the reads that were made for the fleet as a whole. discarded has the reads for an entry or a name
	// that has turned out to be no cluster.
	shared, discarded *origin.Reads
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
	reading, err := r.startReading(tree)
	if err != nil {
		return nil, err
	}
	inventory, traced, err := r.trace(ctx, reading, layout.Selection{}, nil)
	if err != nil {
		return nil, err
	}
	r.pruneCaches()
	if traced != nil && len(traced.sets) > 1 {
		r.traced = traced
		// A fleet whose commits keep needing whole reads is better served by its cached builds.
		if !r.wasReadWhole {
			r.pruneCaches() // nothing has been used since the first call, so this one drops everything
		}
	}
	r.wasReadWhole = true
	return shallowCopy(inventory), nil
}

// readAffected reads the sets that a tree's changes affect, and takes the other sets from the previous reading.
func (r *Reader) readAffected(ctx context.Context, tree git.Tree, previous *tracedFleet) (*tracedFleet, error) {
	reading, err := r.startReading(tree)
	if err != nil {
		return nil, err
	}
	changed, err := previous.changesIn(tree, reading.inputs)
	if err != nil {
		return nil, err
	}
	p := r.planPartialRead(ctx, previous, changed)
	if len(p.kept) == 0 || previous.isAffectedAsAWhole(changed) {
		return nil, errNeedsWholeRead
	}

	maps.DeleteFunc(reading.repository.Live, func(name string, _ *gitops.Live) bool { return !p.isRebuilt[name] })
	reading.repository.Snapshot.LimitSearches(p.filesToSearch())
	_, part, err := r.trace(ctx, reading, p.selection(), slices.Collect(maps.Keys(p.isKept)))
	if err != nil {
		return nil, err
	}
	if part == nil || !p.canMerge(part) {
		return nil, errNeedsWholeRead
	}
	if !p.isIdle {
		r.pruneCaches()
	}
	reading.repository.Members.KeepNamed(previous.namedMembers)
	return p.merge(part), nil
}

// loggedReading is a tree that has been opened with a log of its reads.
type loggedReading struct {
	repository gitops.Repository
	policyFile policyFile
	log        *origin.ReadLog
	inputs     readInputs
}

func (r *Reader) startReading(tree git.Tree) (loggedReading, error) {
	repository, err := r.openRepository(tree)
	if err != nil {
		return loggedReading{}, err
	}
	reading := loggedReading{log: repository.Snapshot.StartLog()}
	repository.Live = r.liveInputs()
	reading.repository, reading.policyFile, err = withPolicy(repository)
	reading.inputs = newReadInputs(reading.repository, r.observed)
	return reading, err
}

// trace builds the inventory of some clusters. traced is nil if the result cannot be divided into sets.
func (r *Reader) trace(
	ctx context.Context, reading loggedReading, selection layout.Selection, keptClusters []string,
) (inventory *pawlv1.Inventory, traced *tracedFleet, err error) {
	fleet, found, err := layout.BuildSelected(ctx, &r.builds, reading.repository, selection)
	if err != nil {
		return nil, nil, err
	}
	b := r.builderOf(fleet, reading.policyFile)
	b.keptClusters = keptClusters
	inventory, err = b.build(ctx)
	if err != nil {
		return nil, nil, err
	}
	traced = b.divide(inventory, reading, found)
	return inventory, traced, b.snapshot.Err()
}

// isAffectedAsAWhole reports whether some changes concern an input that belongs to no set.
func (t *tracedFleet) isAffectedAsAWhole(changed changes) bool {
	return t.shared.AreAffectedBy(changed.files) || t.discarded.AreAffectedBy(changed.files)
}
