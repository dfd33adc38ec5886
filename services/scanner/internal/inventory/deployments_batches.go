package inventory

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// An old tree of a large fleet is built in batches too. Only versions are wanted, so sharing a pin does not join two
// clusters. Each batch's result is kept with its reads, and the next tree builds only the batches that it affects.

// oldBatches is what is kept of the last old tree that was built in batches.
type oldBatches struct {
	inputs  readInputs
	policy  *policy.File
	entries map[string][]gitops.Entry
	batches []*oldBatch
}

// oldBatch is what some clusters get from an old tree.
type oldBatch struct {
	// names has the batch's own entries, and dropped has the entries that it has shown to be parts of other clusters.
	names, dropped []string
	// selected has names, and the entries in whose folders the batch reads.
	selected map[string]bool
	reads    *origin.Reads
	// encoded has a Deployments message for each list of a deploymentLists. That form takes less memory.
	encoded [len(deploymentLists{})][]byte
}

// deploymentsInBatches returns what one build of a tree would give, or errNeedsWholeRead.
func (r *Reader) deploymentsInBatches(ctx context.Context, opened *openedTree) (*pawlv1.Deployments, error) {
	next := &oldBatches{inputs: opened.inputs, policy: opened.repository.Policy, entries: map[string][]gitops.Entry{}}
	for _, entry := range opened.layout.Found {
		entry.At = nil // it says only where problems are reported
		next.entries[entry.Cluster] = append(next.entries[entry.Cluster], entry)
	}
	folders := indexEntries(opened.layout.Found)
	next.batches = r.oldBatches.stillValidIn(next, folders)
	r.oldBatches = next // so that a read that runs out of time keeps the batches that it has built
	pending := maps.Clone(opened.isEntry)
	for _, batch := range next.batches {
		for _, name := range batch.names {
			delete(pending, name)
		}
	}
	var sizer batchSizer
	for names := slices.Sorted(maps.Keys(pending)); len(names) > 0; {
		size := min(sizer.next(r.batchSize), len(names))
		batch, releaseCount, err := r.buildOldBatch(ctx, opened, folders, names[:size])
		if err != nil {
			return nil, err
		}
		next.batches = append(next.batches, batch)
		sizer.add(size, releaseCount)
		names = names[size:]
		r.pruneCaches()
	}
	r.pruneCaches() // nothing has been used since the last call, so this one drops everything
	return next.deployments(opened.layout.Found)
}

// stillValidIn returns the batches that would give the same result in another tree. The receiver may be nil.
func (o *oldBatches) stillValidIn(next *oldBatches, folders entryIndex) []*oldBatch {
	hasSameSettings := o != nil && reflect.DeepEqual(o.policy, next.policy) && o.inputs.hasSameSettings(next.inputs) &&
		maps.EqualFunc(o.inputs.observed, next.inputs.observed, isSameReport)
	if !hasSameSettings {
		return nil
	}
	changed, err := changedFiles(o.inputs.entries, next.inputs.entries, mayBeEdited)
	if err != nil {
		return nil
	}
	hasSameEntries := reflect.DeepEqual(o.entries, next.entries)
	return slices.DeleteFunc(slices.Clone(o.batches), func(batch *oldBatch) bool {
		if isAffected := batch.reads.AreAffectedBy(changed); isAffected || hasSameEntries {
			return isAffected
		}
		for name := range batch.selected {
			if !reflect.DeepEqual(o.entries[name], next.entries[name]) {
				return true
			}
		}
		return len(batch.missingEntries(folders)) > 0
	})
}

// missingEntries returns the entries that the batch has not selected, although it reads in their folders.
func (b *oldBatch) missingEntries(folders entryIndex) []string {
	var names []string
	for _, file := range b.reads.Files() {
		names = append(names, folders.around(file)...)
	}
	return slices.DeleteFunc(names, func(name string) bool { return b.selected[name] })
}

// buildOldBatch builds some entries, together with those in whose folders they read.
func (r *Reader) buildOldBatch(
	ctx context.Context, opened *openedTree, folders entryIndex, names []string,
) (_ *oldBatch, releaseCount int, _ error) {
	batch := &oldBatch{names: slices.Clone(names), selected: setOf(names)}
	isSelected := func(name string) bool { return batch.selected[name] }
	for len(batch.selected) <= len(names)+fewClusters {
		reopened := opened.reopened()
		reopened.repository.Live = r.liveClusters(isSelected, noObjects)
		fleet, err := opened.layout.Build(ctx, &r.builds, reopened.repository, isSelected)
		if err != nil {
			return nil, 0, err
		}
		if fleet.DeploysAcrossClusters() {
			break
		}
		b := r.builderOf(fleet, policyFile{})
		found := b.deployments()
		if err := b.snapshot.Err(); err != nil {
			return nil, 0, err
		}
		reads := slices.Collect(maps.Values(reopened.log.ByCluster()))
		batch.reads = origin.NewReads(append(reads, reopened.log.Shared)...)
		if missing := batch.missingEntries(folders); len(missing) > 0 {
			maps.Copy(batch.selected, setOf(missing))
			continue
		}
		return batch, len(b.releases), batch.record(fleet, found)
	}
	return nil, 0, errNeedsWholeRead
}

// record stores the result of the batch's build.
func (b *oldBatch) record(fleet *gitops.Fleet, found deploymentLists) error {
	isBuilt := setOf(lists.Map(fleet.Entries(), func(entry gitops.Entry) string { return entry.Cluster }))
	for name := range b.selected {
		if !isBuilt[name] {
			b.dropped = append(b.dropped, name)
		} else if !slices.Contains(b.names, name) {
			return errNeedsWholeRead // together with other batches, this one may show that the entry is no cluster
		}
	}
	for i, list := range found {
		encoded, err := proto.Marshal(list)
		if err != nil {
			return errNeedsWholeRead
		}
		b.encoded[i] = encoded
	}
	return nil
}

// deployments returns the deployments of all the batches, in the order that one build would give them.
func (o *oldBatches) deployments(found []gitops.Entry) (*pawlv1.Deployments, error) {
	all := newDeploymentLists()
	isDropped := map[string]bool{}
	for _, batch := range o.batches {
		maps.Copy(isDropped, setOf(batch.dropped))
		for i, encoded := range batch.encoded {
			if err := (proto.UnmarshalOptions{Merge: true}).Unmarshal(encoded, all[i]); err != nil {
				return nil, err
			}
		}
	}
	position := map[string]int{}
	for i, entry := range slices.Backward(found) {
		position[entry.Cluster] = i
	}
	for i, list := range all {
		list.Clusters = slices.DeleteFunc(list.GetClusters(), func(name string) bool { return isDropped[name] })
		list.Deployments = slices.DeleteFunc(list.GetDeployments(), func(d *pawlv1.Deployment) bool {
			return isDropped[d.GetCluster()]
		})
		slices.SortStableFunc(list.GetDeployments(), func(a, b *pawlv1.Deployment) int {
			if i == ofWorkloadImages {
				return cmp.Compare(position[a.GetCluster()], position[b.GetCluster()])
			}
			return cmp.Compare(a.GetCluster(), b.GetCluster())
		})
	}
	return all.joined(), nil
}
