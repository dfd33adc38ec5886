package inventory

import (
	"maps"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// omissions is what some clusters add to the description of what is omitted.
type omissions struct {
	names, paths []string
	// clusters has the listed clusters and the others.
	clusters, listed []string
	// revisions has the result of unreadRevision, by cluster.
	revisions map[string]string
	// releases has the reported HelmReleases that git has for these clusters.
	releases map[gitops.ID]bool
}

func (o *omissions) add(other omissions) {
	if o.revisions == nil {
		o.revisions = map[string]string{}
		o.releases = map[gitops.ID]bool{}
	}
	o.names = append(o.names, other.names...)
	o.paths = append(o.paths, other.paths...)
	o.clusters = append(o.clusters, other.clusters...)
	o.listed = append(o.listed, other.listed...)
	maps.Copy(o.revisions, other.revisions)
	maps.Copy(o.releases, other.releases)
}

// omissions returns what the builder's clusters add. reported has the HelmReleases that any cluster has reported.
func (b *builder) omissions(reported map[gitops.ID]bool) omissions {
	found := omissions{listed: b.listedClusters(), revisions: map[string]string{}, releases: map[gitops.ID]bool{}}
	found.names, found.paths = b.omittedInGit()
	for _, cluster := range b.fleet.Clusters {
		found.clusters = append(found.clusters, cluster.Name)
		found.revisions[cluster.Name] = b.unreadRevision(cluster.Name)
	}
	for id := range reported {
		if b.hasRelease(id) {
			found.releases[id] = true
		}
	}
	return found
}

// describeOmitted describes what exists although the inventory does not list it, so that a rule for such a thing is
// not taken for a mistake. It returns nil if nothing is omitted.
func (b *builder) describeOmitted() *pawlv1.Omitted {
	if b.selection.role == asBatch {
		return nil
	}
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
	names, paths = b.omittedInGit()
	earlier := b.selection.earlier
	for id := range reportedReleases(b.reader.observed) {
		if !earlier.releases[id] && !b.hasRelease(id) {
			names = append(names, id.Namespace, id.Name)
		}
	}
	return lists.Set(append(names, earlier.names...)), lists.Set(append(paths, earlier.paths...))
}

// reportedReleases returns the HelmReleases that any of some clusters has reported.
func reportedReleases(observed map[string]Observed) map[gitops.ID]bool {
	ids := map[gitops.ID]bool{}
	for _, cluster := range observed {
		for _, object := range cluster.Contents.GetObjects() {
			if gitops.Kind(object.GetKind()) == gitops.HelmRelease {
				id := gitops.ID{Kind: gitops.HelmRelease, Namespace: object.GetNamespace(), Name: object.GetName()}
				ids[id] = true
			}
		}
	}
	return ids
}

// omittedInGit is omittedNames for the builder's own clusters, without what only a cluster has.
func (b *builder) omittedInGit() (names, paths []string) {
	for _, cluster := range b.fleet.Clusters {
		for _, o := range cluster.Objects {
			if !b.fleet.Includes(o.Unit) || b.policy.Ignores(b.fleet.TargetCluster(o)) {
				names = append(names, o.ID.Namespace, o.ID.Name, o.Spec().Text("chart", "spec", "chart"))
				paths = append(paths, o.At().GetFile())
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
func (b *builder) hasRelease(id gitops.ID) bool {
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
	all := slices.Clone(b.selection.earlier.clusters)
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
	isListed := setOf(append(b.listedClusters(), b.selection.earlier.listed...))
	return slices.DeleteFunc(lists.Set(all), func(name string) bool { return isListed[name] })
}
