package renames

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/internal/controls"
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
	c.known, c.held = map[Object]bool{}, map[Object]string{}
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
			c.held[objectOf(ref)] = fmt.Sprintf("%s is gone, and Pawl cannot tell what it became", controls.SpellScope(scope))
		}
	}
}

func (c comparison) followCluster(cluster string) {
	successors := c.successorsOf(cluster)
	change := "has changed"
	if c.clusters[cluster] == "" {
		change = "is gone"
	}
	for _, ref := range c.fleet {
		if slices.Contains(successors, ref.GetCluster()) {
			c.held[objectOf(ref)] = fmt.Sprintf("cluster %s %s, and %s may have its releases", cluster, change, ref.GetCluster())
		}
	}
}

// successorsOf returns the clusters that may have taken over releases of a cluster of the baseline: the new
// clusters, or if it has gone and none is new, the clusters whose releases have changed.
func (c comparison) successorsOf(cluster string) []string {
	before := c.baseline.GetClusters()
	if before[cluster] == "" || before[cluster] == c.clusters[cluster] {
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
	return added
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
		if o := objectOf(was); !Covers(scope, o) || present[o] {
			continue
		}
		for _, cluster := range append(c.successorsOf(was.GetCluster()), was.GetCluster()) {
			for _, o := range c.candidatesFor(was, cluster) {
				c.held[o] = fmt.Sprintf("%s in %s is gone, and this may be it", objectOf(was).fullName(), was.GetCluster())
			}
		}
	}
}

// candidatesFor returns what a release that has gone may have become in one cluster: the objects with its name,
// chart or image that were not there before, or else those with a chart or an image that the fleet did not have.
func (c comparison) candidatesFor(was *pawlv1.ReleaseRef, cluster string) []Object {
	var alike, novel []Object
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
	if alike != nil {
		return alike
	}
	return novel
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
