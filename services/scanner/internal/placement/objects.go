package placement

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// carrierFields are the fields of a spec through which values reach a release, so that an edit may change them.
var carrierFields = map[gitops.Kind][]string{
	gitops.HelmRelease:   {"values", "valuesFrom"},
	gitops.Kustomization: {"patches", "patchesStrategicMerge", "patchesJson6902"},
}

// checkObjects checks that an edited fleet differs only in what carries values to the releases that Pawl reads. An
// anchor, a replacement or a shared file may feed something else too.
func (j *job) checkObjects(after *build) error {
	isListed := map[*gitops.Object]bool{}
	for _, r := range j.before.releases {
		isListed[r.Object()] = true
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
				return errors.New("the edit would not be applied by Flux, as " + why)
			}
			if other := bystanderOf(cluster, o, edited, isListed); other != nil {
				return fmt.Errorf("the edit would also change %s in cluster %s", other.ID, cluster.Name)
			}
		}
	}
	return nil
}

// whyNotApplied says why Flux would not apply all of a change to an object, or returns "". edited may be nil.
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
	// Nothing proves the values of a release in an ignored cluster.
	isCarrier := isListed[o] || o.ID.Kind == gitops.Kustomization
	if isCarrier && edited != nil && isSameTree(withoutCarrierFields(o), withoutCarrierFields(edited)) {
		return nil
	}
	return o
}

func isSameTree(a, b *yamltree.Node) bool { return a == b || bytes.Equal(a.JSON(), b.JSON()) }

func withoutCarrierFields(o *gitops.Object) *yamltree.Node {
	spec := yamltree.NewMap()
	if o.Spec() != nil {
		maps.Copy(spec.Fields, o.Spec().Fields)
	}
	for _, field := range carrierFields[o.ID.Kind] {
		delete(spec.Fields, field)
	}
	object := yamltree.NewMap()
	maps.Copy(object.Fields, o.Fields)
	object.Fields["spec"] = spec
	return object
}
