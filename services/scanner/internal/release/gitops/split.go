package gitops

import (
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
)

// Entries returns the entries that the fleet was built from.
func (f *Fleet) Entries() []Entry { return f.builder.entries }

// IsDivisible reports whether building some clusters without the others may give the same result for those clusters.
// A file that cannot be built may hide a use of any cluster's pin, for example.
func (f *Fleet) IsDivisible() bool {
	if f.wasSearched || f.hasApplications || len(f.onSeveralBranches) > 0 {
		return false
	}
	hasGaps := slices.ContainsFunc(f.Units, func(u *Unit) bool { return len(u.Gaps()) > 0 })
	return !f.hasSeveralBranches && !f.isUnstable && len(f.Losses()) == 0 && !hasGaps
}

// Split returns count fleets, among which it divides the clusters and their units. indexOf is by cluster name.
func (f *Fleet) Split(indexOf map[string]int, count int) []*Fleet {
	parts := make([]*Fleet, count)
	for i := range parts {
		part := *f
		part.Clusters = nil
		part.Units = nil
		part.Assumed = nil
		parts[i] = &part
	}
	for _, cluster := range f.Clusters {
		part := parts[indexOf[cluster.Name]]
		part.Clusters = append(part.Clusters, cluster)
	}
	for _, u := range f.Units {
		part := parts[indexOf[u.Cluster.Name]]
		part.Units = append(part.Units, u)
	}
	for _, u := range f.Assumed {
		part := parts[indexOf[u.Cluster.Name]]
		part.Assumed = append(part.Assumed, u)
	}
	return parts
}

// HubsAndSpokes returns the sorted names of the clusters that have a kubeConfig, and the names that those kubeConfigs
// lead to or suggest. A spoke's name depends on all of them.
func (f *Fleet) HubsAndSpokes() []string {
	var names []string
	add := func(objects []*Object) {
		for _, o := range objects {
			if ref := kubeConfigOf(o); ref.name != "" {
				names = append(names, ref.hub, ref.shortName(), f.TargetCluster(o))
			}
		}
	}
	for _, u := range f.Units {
		add(u.objects)
	}
	for _, cluster := range f.Clusters {
		add(cluster.Objects)
	}
	return lists.Set(names)
}

// AssumedBranches returns the sorted branches that a checkout's clusters follow.
func (f *Fleet) AssumedBranches() []string {
	var branches []string
	for _, u := range slices.DeleteFunc(slices.Clone(f.Units), func(u *Unit) bool { return !f.Includes(u) }) {
		branches = append(branches, u.assumedBranch)
		if u.from.assumedBranch != "" {
			branches = append(branches, u.from.assumedBranch+" of "+u.from.member.Name)
		}
	}
	return lists.Set(branches)
}

// SearchAllClusters returns the clusters, for a step whose result for one cluster depends on all the others. The fleet
// is then no longer divisible.
func (f *Fleet) SearchAllClusters() []*Cluster {
	f.wasSearched = true
	return f.Clusters
}

// DeploysAcrossClusters reports whether what some cluster gets may depend on the objects of another cluster.
func (f *Fleet) DeploysAcrossClusters() bool {
	return f.hasApplications || f.isUnstable || len(f.HubsAndSpokes()) > 0
}
