package split

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// comparison compares a fleet's objects with those of an edited copy. Only the fields that take a version to another
// object may differ. The caller compares the merged values of the releases.
type comparison struct {
	fleet *gitops.Fleet
	// variableInputs has the ConfigMaps from which Flux Kustomizations take variables.
	variableInputs map[*gitops.Object]bool
	// releases has the releases with an image among the members, and valuesInputs has their valuesFrom.
	releases, valuesInputs map[*gitops.Object]bool
	// makers has the releases whose charts make objects of the fleet.
	makers map[*gitops.Object]bool
	// ignoresValuesInputs lets valuesInputs differ, as they do when an inline tag overrides a shared one.
	ignoresValuesInputs bool
}

func newComparison(s *state, shared *sharedPin) comparison {
	c := comparison{
		fleet:          s.fleet,
		variableInputs: map[*gitops.Object]bool{},
		makers:         map[*gitops.Object]bool{},
		releases:       map[*gitops.Object]bool{},
		valuesInputs:   map[*gitops.Object]bool{},
	}
	for _, u := range s.fleet.Units {
		for _, r := range s.releases {
			if r.Makes(u) {
				c.makers[r.Object()] = true
			}
		}
		for _, input := range u.VariableInputs() {
			c.variableInputs[input] = input.ID.Kind == gitops.ConfigMap
		}
	}
	for _, id := range shared.memberIDs() {
		if m := s.members[id]; m.image != nil && m.release != nil {
			c.releases[m.release.Object()] = true
			c.releases[m.release.VersionObject] = true
			for _, input := range m.release.Values.Inputs {
				c.valuesInputs[input] = true
			}
		}
	}
	return c
}

// compareFleets returns an error that names the first difference in the selected clusters.
func (c comparison) compareFleets(edited *gitops.Fleet, isSelected func(cluster string) bool) error {
	haveSameName := func(a, b *gitops.Cluster) bool { return a.Name == b.Name }
	if !slices.EqualFunc(c.fleet.Clusters, edited.Clusters, haveSameName) {
		return errors.New("the list of clusters would change")
	}
	for i, cluster := range c.fleet.Clusters {
		if isSelected(cluster.Name) && len(cluster.Objects) != len(edited.Clusters[i].Objects) {
			return fmt.Errorf("the list of objects in cluster %s would change", cluster.Name)
		}
		for _, o := range cluster.Objects {
			// A hub has objects that stand for other clusters.
			if isSelected(c.fleet.TargetCluster(o)) && !c.isSame(cluster, o, edited.Clusters[i].Find(o.ID)) {
				return fmt.Errorf("%s in cluster %s would change", o.ID, cluster.Name)
			}
		}
	}
	return nil
}

// isSame compares an object with its edited copy, which is nil if the object is gone.
func (c comparison) isSame(cluster *gitops.Cluster, o, edited *gitops.Object) bool {
	switch {
	case c.ignoresValuesInputs && c.valuesInputs[o]:
		return true
	case edited == nil:
		return false
	case o.Node == edited.Node || bytes.Equal(o.JSON(), edited.JSON()):
		return true
	case o.SkipMarker() != "":
		return false // The controller would not apply the edit.
	case release.IsOnlyTemplate(o) && release.IsOnlyTemplate(edited):
		return true
	case c.makers[o] || c.releases[o]:
		return bytes.Equal(release.WithoutCarriers(o).JSON(), release.WithoutCarriers(edited).JSON())
	case c.variableInputs[o]:
		readsObject := func(other *gitops.Object) bool { return other.ReadsConfigMap(o) }
		isRead := slices.ContainsFunc(cluster.Objects, readsObject)
		return !isRead && isSameWithout(o.Node, edited.Node, "data")
	}
	var carriers []string
	if o.ID.Kind == gitops.Kustomization {
		carriers = []string{"patches", "images", "postBuild"}
	}
	return isSameWithout(o.Node, edited.Node, "spec") && isSameWithout(o.Spec(), edited.Spec(), carriers...)
}

// isSameWithout compares two maps apart from some of their keys. Either map may be nil.
func isSameWithout(a, b *yamltree.Node, keys ...string) bool {
	without := func(n *yamltree.Node) []byte {
		rest := yamltree.NewMap()
		if n != nil {
			maps.Copy(rest.Fields, n.Fields)
		}
		for _, key := range keys {
			delete(rest.Fields, key)
		}
		return rest.JSON()
	}
	return bytes.Equal(without(a), without(b))
}
