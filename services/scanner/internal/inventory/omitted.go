package inventory

import (
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// describeOmitted describes what exists although the inventory does not list it, so that a rule for such a thing is
// not taken for a mistake. It returns nil if nothing is omitted.
func (b *builder) describeOmitted() *pawlv1.Omitted {
	names, paths := b.omittedNames()
	omitted := &pawlv1.Omitted{Clusters: lists.Map(b.omittedClusters(names), b.newCluster)}
	// Only the patterns are passed on, never the names, because the words of a broken file may be secret.
	for _, pattern := range lists.Set(b.policy.Patterns()) {
		if slices.ContainsFunc(paths, pattern.MatchesPath) || matchesNames(pattern, names) {
			omitted.Patterns = append(omitted.Patterns, string(pattern))
		}
	}
	if len(omitted.GetClusters()) == 0 && len(omitted.GetPatterns()) == 0 {
		return nil
	}
	return omitted
}

// omittedNames returns the names and files of the objects that are left out: those of ignored clusters and of
// other branches, those that only a cluster has, and whatever a file that cannot be built may hold.
func (b *builder) omittedNames() (names, paths []string) {
	for _, cluster := range b.fleet.Clusters {
		for _, o := range cluster.Objects {
			if !b.fleet.Includes(o.Unit) || b.policy.Ignores(b.fleet.TargetCluster(o)) {
				names = append(names, o.ID.Namespace, o.ID.Name, o.Spec().Text("chart", "spec", "chart"))
				paths = append(paths, o.At().GetFile())
			}
		}
	}
	for _, cluster := range b.reader.observed {
		for _, object := range cluster.Contents.GetObjects() {
			if gitops.Kind(object.GetKind()) == gitops.HelmRelease && !b.hasRelease(object) {
				names = append(names, object.GetNamespace(), object.GetName())
			}
		}
	}
	for _, loss := range b.fleet.Losses() {
		for _, word := range loss.File.Words() {
			names = append(names, strings.Split(word, "/")...)
		}
		paths = append(paths, loss.File.Path)
	}
	return lists.Set(names), lists.Set(paths)
}

// hasRelease reports whether any cluster of the fleet has a HelmRelease with the name of a reported object.
func (b *builder) hasRelease(object *pawlv1.LiveObject) bool {
	id := gitops.ID{Kind: gitops.HelmRelease, Namespace: object.GetNamespace(), Name: object.GetName()}
	return slices.ContainsFunc(b.fleet.Clusters, func(cluster *gitops.Cluster) bool { return cluster.Find(id) != nil })
}

// matchesNames reports whether each segment of a pattern matches one of the names.
func matchesNames(pattern policy.Glob, names []string) bool {
	for segment := range strings.SplitSeq(string(pattern), "/") {
		if !slices.ContainsFunc(names, policy.Glob(segment).Matches) {
			return false
		}
	}
	return true
}

// omittedClusters returns the names of the clusters that may exist but are not listed. They include the clusters
// that need not be in git, and those that a hub's broken file may deploy to.
func (b *builder) omittedClusters(omittedNames []string) []string {
	var all []string
	for name, cluster := range b.reader.observed {
		if cluster.TakesUpdates {
			all = append(all, name)
		}
	}
	for _, cluster := range b.fleet.Clusters {
		all = append(all, cluster.Name)
		for _, o := range cluster.Objects {
			if o.ID.Kind == gitops.HelmRelease {
				all = append(all, b.fleet.TargetCluster(o))
			}
		}
	}
	for _, declared := range b.policy.Clusters {
		secretName := declared.KubeConfig[strings.LastIndex(declared.KubeConfig, "/")+1:]
		if secretName != "" && slices.Contains(omittedNames, secretName) {
			all = append(all, string(declared.Name))
		}
	}
	for _, name := range omittedNames {
		if cluster, isKubeConfig := strings.CutSuffix(name, "-kubeconfig"); isKubeConfig {
			all = append(all, cluster)
		}
	}
	listed := b.listedClusters()
	return slices.DeleteFunc(lists.Set(all), func(name string) bool { return slices.Contains(listed, name) })
}
