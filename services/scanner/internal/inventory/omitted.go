package inventory

import (
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/flux"
)

// describeOmitted records what exists although the inventory does not list it, so that a rule
// for such a thing is not taken for a mistake.
func (s *stock) describeOmitted() {
	names, paths := s.omittedNames()
	omitted := &pawlv1.Omitted{}
	for _, name := range s.omittedClusters(names) {
		cluster := &pawlv1.Cluster{Name: name, Labels: s.labelsOf(name), OtherRevision: s.otherRevisionOf(name)}
		omitted.Clusters = append(omitted.Clusters, cluster)
	}
	// Only patterns are passed on, never the names: those of a broken file may be secret.
	for _, pattern := range lists.Set(s.repository.Policy.Patterns()) {
		if slices.ContainsFunc(paths, pattern.MatchesPath) || fitsNames(pattern, names) {
			omitted.Patterns = append(omitted.Patterns, string(pattern))
		}
	}
	if len(omitted.GetClusters())+len(omitted.GetPatterns()) > 0 {
		s.inventory.Omitted = omitted
	}
}

// omittedNames returns the names and files of the objects that are left out: those of ignored clusters and of
// other branches, those that only a cluster has, and whatever a file that cannot be built may hold.
func (s *stock) omittedNames() (names, paths []string) {
	for _, cluster := range s.fleet.Clusters {
		for _, o := range cluster.Objects {
			if !s.fleet.Shows(o.Unit) || s.repository.Policy.Ignores(s.fleet.TargetOf(o)) {
				names = append(names, o.ID.Namespace, o.ID.Name, o.Spec().Text("chart", "spec", "chart"))
				paths = append(paths, o.At().GetFile())
			}
		}
	}
	for _, cluster := range s.observed {
		for _, object := range cluster.Contents.GetObjects() {
			if flux.Kind(object.GetKind()) == flux.HelmRelease && !s.hasRelease(object) {
				names = append(names, object.GetNamespace(), object.GetName())
			}
		}
	}
	for _, loss := range s.losses() {
		for _, word := range loss.File.Words() {
			names = append(names, strings.Split(word, "/")...)
		}
		paths = append(paths, loss.File.Path)
	}
	return lists.Set(names), lists.Set(paths)
}

func (s *stock) hasRelease(object *pawlv1.LiveObject) bool {
	id := flux.ID{Kind: flux.HelmRelease, Namespace: object.GetNamespace(), Name: object.GetName()}
	return slices.ContainsFunc(s.fleet.Clusters, func(cluster *flux.Cluster) bool { return cluster.Find(id) != nil })
}

// fitsNames reports whether each segment of a pattern fits one of the names.
func fitsNames(pattern policy.Glob, names []string) bool {
	for segment := range strings.SplitSeq(string(pattern), "/") {
		if !slices.ContainsFunc(names, policy.Glob(segment).Matches) {
			return false
		}
	}
	return true
}

// omittedClusters includes the clusters that need not be in git, and those that a hub's broken file may reach.
func (s *stock) omittedClusters(omittedNames []string) []string {
	var all []string
	for name, cluster := range s.observed {
		if cluster.TakesUpdates {
			all = append(all, name)
		}
	}
	for _, cluster := range s.fleet.Clusters {
		all = append(all, cluster.Name)
		for _, o := range cluster.Objects {
			if o.ID.Kind == flux.HelmRelease {
				all = append(all, s.fleet.TargetOf(o))
			}
		}
	}
	for _, entry := range s.repository.Policy.Clusters {
		secret := entry.KubeConfig[strings.LastIndex(entry.KubeConfig, "/")+1:]
		if secret != "" && slices.Contains(omittedNames, secret) {
			all = append(all, string(entry.Name))
		}
	}
	for _, name := range omittedNames {
		if cluster, isAccess := strings.CutSuffix(name, "-kubeconfig"); isAccess {
			all = append(all, cluster)
		}
	}
	listed := lists.Map(s.inventory.GetClusters(), (*pawlv1.Cluster).GetName)
	return slices.DeleteFunc(lists.Set(all), func(name string) bool { return slices.Contains(listed, name) })
}

// otherRevisionOf names a revision of this repository that a cluster follows and that is not read, or returns "".
func (s *stock) otherRevisionOf(cluster string) string {
	for _, u := range s.fleet.Units {
		isUnread := u.IsSiblings || u.View == nil
		if u.Cluster.Name == cluster && u.Follows != "" && isUnread && !s.repository.Policy.Ignores(cluster) {
			return u.Follows
		}
	}
	return ""
}
