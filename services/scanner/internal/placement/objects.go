package placement

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// checkObjects checks that an edited fleet differs only in what carries values to the releases that Pawl reads. An
// anchor, a replacement or a shared file may feed something else too.
func (j *job) checkObjects(after *build) error {
	isListed := map[*gitops.Object]bool{}
	for _, r := range j.before.releases {
		isListed[r.Object()] = true
		isListed[r.VersionObject] = true
	}
	haveSameSize := func(a, b *gitops.Cluster) bool { return a.Name == b.Name && len(a.Objects) == len(b.Objects) }
	if !slices.EqualFunc(j.before.fleet.Clusters, after.fleet.Clusters, haveSameSize) {
		return errors.New("the edit would change which objects the clusters get")
	}
	for i, cluster := range j.before.fleet.Clusters {
		for _, o := range cluster.Objects {
			edited := after.fleet.Clusters[i].Find(o.ID)
			if edited != nil && isSameTree(o.Node, edited.Node) {
				continue
			}
			if why := whyNotApplied(o, edited); why != "" {
				return errors.New("the edit would not reach the cluster, as " + why)
			}
			if o.HasGaps() {
				return fmt.Errorf("the edit would change %s, which may make objects that Pawl cannot see", o.ID)
			}
			if other := bystanderOf(cluster, o, edited, isListed); other != nil {
				return fmt.Errorf("the edit would also change %s in cluster %s", other.ID, cluster.Name)
			}
		}
	}
	return nil
}

// whyNotApplied says why its controller would not apply all of a change to an object, or returns "". edited may be nil.
func whyNotApplied(o, edited *gitops.Object) string {
	if marker := o.SkipMarker(); marker != "" {
		return fmt.Sprintf("%s has %s", o.ID, marker)
	}
	if edited == nil {
		return ""
	}
	before := o.IgnoredFields()
	for i, after := range edited.IgnoredFields() {
		if i >= len(before) || !slices.Equal(before[i].Node.JSON(), after.Node.JSON()) {
			return after.Rule
		}
	}
	return ""
}

// bystanderOf returns the object that suffers from a change to o, or nil if the change only carries values. edited is
// nil if o is gone, as when a generator gives a ConfigMap another hash.
func bystanderOf(cluster *gitops.Cluster, o, edited *gitops.Object, isListed map[*gitops.Object]bool) *gitops.Object {
	if o.ID.Kind == gitops.ConfigMap {
		for _, other := range cluster.Objects {
			if !isListed[other] && other.ReadsConfigMap(o) {
				return other
			}
		}
		return nil
	}
	if edited != nil && release.IsOnlyTemplate(o) && release.IsOnlyTemplate(edited) {
		return nil
	}
	// Nothing proves the values of a release in an ignored cluster.
	isCarrier := isListed[o] || o.ID.Kind == gitops.Kustomization
	if isCarrier && edited != nil && isSameTree(release.WithoutCarriers(o), release.WithoutCarriers(edited)) {
		return nil
	}
	return o
}

func isSameTree(a, b *yamltree.Node) bool { return a == b || bytes.Equal(a.JSON(), b.JSON()) }
