// Package manifests compares the objects that Flux and Argo CD apply at two commits, for pawl check.
//
// Compare is the entry point. It finds the objects that differ (compare.go), works out whether those that are gone
// are deleted (prune.go, applications.go), formats them without anything secret (format.go), and lists the changes
// whose effect no build shows (unseen.go).
package manifests

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// Set is the objects that one commit gives each cluster.
type Set struct {
	fleet *gitops.Fleet
	// clusters has each definition of each object, by cluster name. Several Kustomizations may apply one object.
	clusters map[string]map[gitops.ID][]*gitops.Object
	units    []*gitops.Unit
	byID     map[unitID][]*gitops.Unit
	releases []*release.Release
	// isRead has the path of each file that a build, a generator or a release reads.
	isRead map[string]bool
}

// unitID names a build in any commit. The builds of one Application have one name. owner is zero for an entry that
// has no Kustomization.
type unitID struct {
	home  string
	owner gitops.ID
}

func idOf(u *gitops.Unit) unitID {
	id := unitID{home: cmp.Or(u.Parent, u).Cluster.Name}
	if owner := u.Owner(); owner != nil {
		id.owner = owner.ID
	}
	return id
}

// NewSet indexes a fleet, which must have been built without what clusters have reported.
func NewSet(fleet *gitops.Fleet, releases []*release.Release) *Set {
	s := &Set{
		releases: releases,
		fleet:    fleet,
		clusters: map[string]map[gitops.ID][]*gitops.Object{},
		byID:     map[unitID][]*gitops.Unit{},
		isRead:   map[string]bool{},
	}
	for _, u := range fleet.Units {
		if fleet.Includes(u) {
			s.addUnit(u)
		}
	}
	for file := range fleet.FilesRead() {
		s.isRead[file.Path] = true
	}
	for _, name := range fleet.StructureFiles(gitops.SourceFiles{}) {
		s.isRead[name] = true
	}
	for _, r := range releases {
		for _, name := range slices.Concat(r.LocalChartFiles, r.Values.Paths) {
			s.isRead[name] = true
		}
	}
	return s
}

func (s *Set) addUnit(u *gitops.Unit) {
	s.units = append(s.units, u)
	s.byID[idOf(u)] = append(s.byID[idOf(u)], u)
	objects := s.clusters[u.Cluster.Name]
	if objects == nil {
		objects = map[gitops.ID][]*gitops.Object{}
		s.clusters[u.Cluster.Name] = objects
	}
	for _, o := range u.Objects() {
		// An entry of helmCharts is no object of the cluster. It is compared as a release.
		if o.ID.Kind != gitops.KustomizeChart {
			objects[o.ID] = append(objects[o.ID], o)
		}
	}
}

func (s *Set) snapshot() *origin.Snapshot { return s.fleet.Repository().Snapshot }

func (s *Set) has(cluster string, id gitops.ID) bool { return len(s.clusters[cluster][id]) > 0 }

// counterparts returns the builds that take the place of a build of another commit. An entry whose Kustomization has
// come or gone is still its cluster's entry.
func (s *Set) counterparts(other *gitops.Unit) []*gitops.Unit {
	if same := s.byID[idOf(other)]; len(same) > 0 || other.Parent != nil {
		return same
	}
	return slices.DeleteFunc(slices.Clone(s.units), func(u *gitops.Unit) bool {
		return u.Parent != nil || u.Cluster.Name != other.Cluster.Name
	})
}

// clustersNotIn returns the sorted names of the clusters that another set lacks.
func (s *Set) clustersNotIn(other *Set) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.clusters)), func(name string) bool {
		return other.clusters[name] != nil
	})
}
