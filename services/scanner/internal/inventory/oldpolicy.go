package inventory

import (
	"cmp"
	"path"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
)

// policyForOldTree adapts the current policy to an old tree, whose folders may have had other names. The tree's own
// pawl.yaml says where its clusters and sources were. The current paths apply where it says nothing and they exist.
func policyForOldTree(current *policy.File, tree *origin.Snapshot) *policy.File {
	old := &policy.File{}
	if file := tree.Lookup(policy.FileName); file != nil {
		parsed, _ := policy.ParseFile(file.Content)
		old = cmp.Or(parsed, old)
	}
	oldClusters := clustersWithPaths(old, current, tree)
	wasInOldCluster := func(dir string) bool {
		return slices.ContainsFunc(oldClusters, func(c policy.Cluster) bool { return slices.Contains(c.Paths, dir) })
	}

	adapted := *current
	adapted.Sources = slices.Concat(old.Sources, current.Sources)
	adapted.Clusters = nil
	for _, cluster := range current.Clusters {
		if hasNameOf(oldClusters, cluster) {
			cluster.Paths = nil
		}
		cluster.Paths = slices.DeleteFunc(existingPaths(cluster.Paths, tree), wasInOldCluster)
		cluster.Assume = existingPaths(cluster.Assume, tree)
		adapted.Clusters = append(adapted.Clusters, cluster)
	}
	adapted.Clusters = append(adapted.Clusters, oldClusters...)
	return &adapted
}

// clustersWithPaths returns the clusters to which the old policy gave paths. A cluster that has since been renamed,
// but has kept its paths, gets its current name.
func clustersWithPaths(old, current *policy.File, tree *origin.Snapshot) []policy.Cluster {
	var clusters []policy.Cluster
	for _, declared := range old.Clusters {
		cluster := policy.Cluster{
			Name:   declared.Name,
			Paths:  existingPaths(declared.Paths, tree),
			Assume: existingPaths(declared.Assume, tree),
		}
		if len(cluster.Paths) == 0 {
			continue
		}
		hasSamePaths := func(c policy.Cluster) bool {
			return slices.Equal(lists.Map(c.Paths, path.Clean), cluster.Paths)
		}
		if i := slices.IndexFunc(current.Clusters, hasSamePaths); i >= 0 && !hasNameOf(current.Clusters, declared) {
			cluster.Name = current.Clusters[i].Name
		}
		clusters = append(clusters, cluster)
	}
	return clusters
}

// hasNameOf reports whether any of the clusters has the same name as another.
func hasNameOf(clusters []policy.Cluster, other policy.Cluster) bool {
	return slices.ContainsFunc(clusters, func(c policy.Cluster) bool { return c.Name == other.Name })
}

// existingPaths returns the paths that a tree has, cleaned.
func existingPaths(paths []string, tree *origin.Snapshot) []string {
	return slices.DeleteFunc(lists.Map(paths, path.Clean), func(name string) bool {
		_, isFile := git.FindEntry(tree.Entries, name)
		return !isFile && len(git.EntriesBelow(tree.Entries, name)) == 0
	})
}
