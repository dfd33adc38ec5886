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

// withFormerPaths adapts today's rules to an old tree, whose folders may have had other names. The tree's own
// pawl.yaml says where its clusters and sources were. Today's paths count where that is silent and they exist.
func withFormerPaths(today *policy.File, old *origin.Snapshot) *policy.File {
	former := &policy.File{}
	if file := old.Lookup(policy.FileName); file != nil {
		parsed, _ := policy.ParseFile(file.Content)
		former = cmp.Or(parsed, former)
	}
	adjusted := *today
	adjusted.Sources = slices.Concat(former.Sources, today.Sources)
	adjusted.Clusters = nil
	declared := declaredClusters(former, today, old)
	for _, cluster := range today.Clusters {
		isDeclared := slices.ContainsFunc(declared, func(was policy.Cluster) bool { return was.Name == cluster.Name })
		cluster.Paths = slices.DeleteFunc(existing(cluster.Paths, old), func(dir string) bool {
			return isDeclared || slices.ContainsFunc(declared, func(was policy.Cluster) bool {
				return slices.Contains(was.Paths, dir)
			})
		})
		cluster.Assume = existing(cluster.Assume, old)
		adjusted.Clusters = append(adjusted.Clusters, cluster)
	}
	adjusted.Clusters = append(adjusted.Clusters, declared...)
	return &adjusted
}

// declaredClusters returns the clusters that had paths in the old tree. A cluster that has the same paths today
// gets today's name.
func declaredClusters(former, today *policy.File, old *origin.Snapshot) []policy.Cluster {
	var declared []policy.Cluster
	for _, was := range former.Clusters {
		cluster := policy.Cluster{Name: was.Name, Paths: existing(was.Paths, old), Assume: existing(was.Assume, old)}
		if len(cluster.Paths) == 0 {
			continue
		}
		hasSamePaths := func(now policy.Cluster) bool {
			return slices.Equal(lists.Map(now.Paths, path.Clean), cluster.Paths)
		}
		keepsName := slices.ContainsFunc(today.Clusters, func(now policy.Cluster) bool { return now.Name == was.Name })
		if i := slices.IndexFunc(today.Clusters, hasSamePaths); i >= 0 && !keepsName {
			cluster.Name = today.Clusters[i].Name
		}
		declared = append(declared, cluster)
	}
	return declared
}

// existing returns the paths that a tree has, cleaned.
func existing(paths []string, tree *origin.Snapshot) []string {
	return slices.DeleteFunc(lists.Map(paths, path.Clean), func(name string) bool {
		return !slices.ContainsFunc(tree.Entries, func(e git.Entry) bool { return origin.Within(e.Path, name) })
	})
}
