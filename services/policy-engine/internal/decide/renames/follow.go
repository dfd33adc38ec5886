package renames

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// comparison compares a suspension's baseline with the present fleet.
type comparison struct {
	baseline *pawlv1.Baseline
	fleet    []*pawlv1.ReleaseRef
	// clusters has the present digest of each cluster, by name.
	clusters map[string]string
	// known has the objects of the baseline.
	known map[Object]bool
	// held collects the objects that the suspension must hold, each with the reason.
	held map[Object]string
}

// Follow returns the objects that a suspension must hold although its scope does not name them, each with the reason.
func Follow(scope *pawlv1.Scope, baseline *pawlv1.Baseline, fleet []*pawlv1.ReleaseRef) map[Object]string {
	c := comparison{
		baseline: baseline,
		fleet:    fleet,
		clusters: clusterDigests(fleet),
		known:    map[Object]bool{},
		held:     map[Object]string{},
	}
	switch {
	case baseline.GetLost():
		c.followLost(scope)
	case scope.GetRelease() == "":
		c.followCluster(scope.GetCluster())
	default:
		c.followReleases(scope)
	}
	covered := coveredObjects(scope, fleet)
	maps.DeleteFunc(c.held, func(o Object, _ string) bool { return covered[o] })
	return c.held
}

// followLost handles a suspension whose release or cluster was gone before a baseline could be taken. There is nothing
// to compare with, so it holds everything that the release or cluster could have become.
func (c comparison) followLost(scope *pawlv1.Scope) {
	if CoversAny(scope, c.fleet) {
		return
	}
	_, hasCluster := c.clusters[scope.GetCluster()]
	reason := fmt.Sprintf("%s is gone, and Pawl cannot tell what it became", text.FormatScope(scope))
	for _, ref := range c.fleet {
		if !hasCluster || ref.GetCluster() == scope.GetCluster() {
			c.held[objectOf(ref)] = reason
		}
	}
}

// followCluster holds everything in the clusters that may have taken over from a suspended cluster.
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
			c.held[objectOf(ref)] = fmt.Sprintf("cluster %s %s, and %s may have its releases",
				cluster, change, ref.GetCluster())
		}
	}
}

// successorsOf returns the clusters that may have taken over releases from a cluster of the baseline:
//   - if the cluster is unchanged, the new clusters that are copies of it;
//   - if the cluster is gone and no cluster is new, the clusters whose releases have changed;
//   - otherwise, every new cluster.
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
	names := c.namesIn(cluster)
	originals := c.namesIn(original)
	shared := 0
	for name := range originals {
		if names[name] {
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

// followReleases follows each release of the baseline that the scope covers.
func (c comparison) followReleases(scope *pawlv1.Scope) {
	present := map[Object]bool{}
	for _, ref := range c.fleet {
		present[objectOf(ref)] = true
	}
	for _, ref := range c.baseline.GetReleases() {
		c.known[objectOf(ref)] = true
	}
	for _, original := range c.baseline.GetReleases() {
		if Covers(scope, original) {
			c.followRelease(original, present[objectOf(original)])
		}
	}
}

// followRelease holds the copies of a release that is still present, or whatever a release that is gone may have
// become.
func (c comparison) followRelease(original *pawlv1.ReleaseRef, isPresent bool) {
	why := "is gone, and this may be the same release under a new name"
	if isPresent {
		why = "is suspended, and this may be a copy of it"
	}
	for _, cluster := range append(c.successorsOf(original.GetCluster()), original.GetCluster()) {
		candidates, novel := c.candidatesFor(original, cluster)
		if candidates == nil && !isPresent {
			candidates = novel
		}
		for _, o := range candidates {
			c.held[o] = fmt.Sprintf("%s in %s %s", objectOf(original).fullName(), original.GetCluster(), why)
		}
	}
}

// candidatesFor returns the new objects in one cluster that a release may have become. A similar object has the
// release's name, chart or image. A novel object has a chart or an image that the fleet did not have.
func (c comparison) candidatesFor(original *pawlv1.ReleaseRef, cluster string) (similar, novel []Object) {
	for _, ref := range c.fleet {
		o := objectOf(ref)
		if o.Cluster != cluster || c.known[o] {
			continue
		}
		// In a renamed cluster, the release's neighbours keep their names too, and must not be mistaken for it.
		former := Object{Cluster: original.GetCluster(), Namespace: o.Namespace, Name: o.Name}
		hasSameName := former == objectOf(original)
		if c.known[former] && !hasSameName {
			continue
		}
		_, wasContentUsed := slices.BinarySearch(c.baseline.GetContents(), contentOf(ref))
		if hasSameName || contentOf(ref) == contentOf(original) {
			similar = append(similar, o)
		} else if !wasContentUsed {
			novel = append(novel, o)
		}
	}
	return similar, novel
}

// HasBecome reports whether other is the new name for a suspension's scope. Both scopes must name a release, or both
// only a cluster, and other must cover every object that the suspension holds because of a rename.
func HasBecome(scope *pawlv1.Scope, baseline *pawlv1.Baseline, fleet []*pawlv1.ReleaseRef, other *pawlv1.Scope) bool {
	isSameKind := (scope.GetRelease() == "") == (other.GetRelease() == "")
	coversEverything := other.GetRelease() == "" && other.GetCluster() == ""
	if !isSameKind || coversEverything || baseline.GetLost() {
		return false
	}
	held := Follow(scope, baseline, fleet)
	covered := coveredObjects(other, fleet)
	for o := range held {
		if !covered[o] {
			return false
		}
	}
	return len(held) > 0
}
