package renames

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// comparison is a baseline beside the fleet of today.
type comparison struct {
	baseline *pawlv1.Baseline
	fleet    []*pawlv1.ReleaseRef
	// clusters has today's digest of each cluster.
	clusters map[string]string
	// known has the objects of the baseline.
	known map[Object]bool
	held  map[Object]string
}

// Follow returns the objects that a suspension must hold although its scope does not name them, each with the reason.
func Follow(scope *pawlv1.Scope, baseline *pawlv1.Baseline, fleet []*pawlv1.ReleaseRef) map[Object]string {
	c := comparison{baseline: baseline, fleet: fleet, clusters: clusterDigests(fleet)}
	c.known = map[Object]bool{}
	c.held = map[Object]string{}
	switch {
	case baseline.GetLost():
		c.followLost(scope)
	case scope.GetRelease() == "":
		c.followCluster(scope.GetCluster())
	default:
		c.followReleases(scope)
	}
	maps.DeleteFunc(c.held, func(o Object, _ string) bool { return Covers(scope, o) })
	return c.held
}

// followLost holds everything that the suspended thing could be, as there is nothing to compare with.
func (c comparison) followLost(scope *pawlv1.Scope) {
	if CoversAny(scope, c.fleet) {
		return
	}
	_, hasCluster := c.clusters[scope.GetCluster()]
	for _, ref := range c.fleet {
		if !hasCluster || ref.GetCluster() == scope.GetCluster() {
			c.held[objectOf(ref)] = fmt.Sprintf("%s is gone, and Pawl cannot tell what it became", text.FormatScope(scope))
		}
	}
}

func (c comparison) followCluster(cluster string) {
	successors := c.successorsOf(cluster)
	change := "has changed"
	switch c.clusters[cluster] {
	case "":
		change = "is gone"
	case c.baseline.GetClusters()[cluster]:
		change = "seems to have been copied"
	}
	for _, ref := range c.fleet {
		if slices.Contains(successors, ref.GetCluster()) {
			c.held[objectOf(ref)] = fmt.Sprintf("cluster %s %s, and %s may have its releases", cluster, change, ref.GetCluster())
		}
	}
}

// successorsOf returns the clusters that may have taken over releases of a cluster of the baseline: the new
// clusters, or if it has gone and none is new, the clusters whose releases have changed. While the cluster is as
// it was, only its copies count.
func (c comparison) successorsOf(cluster string) []string {
	before := c.baseline.GetClusters()
	if before[cluster] == "" {
		return nil
	}
	var added, changed []string
	for name, digest := range c.clusters {
		if before[name] == "" {
			added = append(added, name)
		} else if before[name] != digest {
			changed = append(changed, name)
		}
	}
	if added == nil && c.clusters[cluster] == "" {
		return changed
	}
	if before[cluster] == c.clusters[cluster] {
		return slices.DeleteFunc(added, func(name string) bool { return !c.isCopy(name, cluster) })
	}
	return added
}

// isCopy reports whether a cluster has at least half of the original's releases and workloads, in any namespace.
// A rename in two commits begins with such a copy.
func (c comparison) isCopy(cluster, original string) bool {
	own := c.namesIn(cluster)
	originals := c.namesIn(original)
	shared := 0
	for name := range originals {
		if own[name] {
			shared++
		}
	}
	return 2*shared >= len(originals)
}

func (c comparison) namesIn(cluster string) map[string]bool {
	names := map[string]bool{}
	for _, ref := range c.fleet {
		if ref.GetCluster() == cluster {
			names[ref.GetName()] = true
		}
	}
	return names
}

func (c comparison) followReleases(scope *pawlv1.Scope) {
	present := map[Object]bool{}
	for _, ref := range c.fleet {
		present[objectOf(ref)] = true
	}
	for _, ref := range c.baseline.GetReleases() {
		c.known[objectOf(ref)] = true
	}
	for _, was := range c.baseline.GetReleases() {
		if Covers(scope, objectOf(was)) {
			c.followRelease(was, present[objectOf(was)])
		}
	}
}

// followRelease holds the copies of a release that is still there, or whatever one that has gone may have become.
func (c comparison) followRelease(was *pawlv1.ReleaseRef, isPresent bool) {
	why := "is gone, and this may be it"
	if isPresent {
		why = "is suspended, and this may be a copy of it"
	}
	for _, cluster := range append(c.successorsOf(was.GetCluster()), was.GetCluster()) {
		candidates, novel := c.candidatesFor(was, cluster)
		if candidates == nil && !isPresent {
			candidates = novel
		}
		for _, o := range candidates {
			c.held[o] = fmt.Sprintf("%s in %s %s", objectOf(was).fullName(), was.GetCluster(), why)
		}
	}
}

// candidatesFor returns what a release may have become in one cluster, of the objects that were not there before.
// Those that are alike have its name, chart or image. Novel ones have a chart or an image that the fleet did not have.
func (c comparison) candidatesFor(was *pawlv1.ReleaseRef, cluster string) (alike, novel []Object) {
	for _, ref := range c.fleet {
		o := objectOf(ref)
		if o.Cluster != cluster || c.known[o] {
			continue
		}
		// In a renamed cluster, the release's neighbours keep their names too.
		former := Object{was.GetCluster(), o.Namespace, o.Name}
		switch _, wasUsed := slices.BinarySearch(c.baseline.GetContents(), contentOf(ref)); {
		case former == objectOf(was), !c.known[former] && contentOf(ref) == contentOf(was):
			alike = append(alike, o)
		case !c.known[former] && !wasUsed:
			novel = append(novel, o)
		}
	}
	return alike, novel
}

// HasBecome reports whether another scope is the new name of a suspension's: it is of the same
// kind, and covers everything that the suspension has followed a rename to.
func HasBecome(scope *pawlv1.Scope, baseline *pawlv1.Baseline, fleet []*pawlv1.ReleaseRef, other *pawlv1.Scope) bool {
	isSameKind := (scope.GetRelease() == "") == (other.GetRelease() == "") && other.GetRelease()+other.GetCluster() != ""
	if !isSameKind || baseline.GetLost() {
		return false
	}
	held := Follow(scope, baseline, fleet)
	for o := range held {
		if !Covers(other, o) {
			return false
		}
	}
	return len(held) > 0
}
