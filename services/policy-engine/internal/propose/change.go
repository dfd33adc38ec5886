package propose

import (
	"maps"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/editedfiles"
	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/observation"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// structureKeywords occur in a new file that may make a pin feed more releases without naming any of the pin's objects.
var structureKeywords = []string{
	"kustomize.toolkit.fluxcd.io/", "ArtifactGenerator", "argoproj.io/v1alpha1", "argocd.argoproj.io/secret-type",
}

// changeBuilder gives updates their preconditions.
type changeBuilder struct {
	fleet *fleet.Fleet
	// listings has the inventory's files by repository. It is nil until a change for one of several is built.
	listings map[*fleet.Repository][]*pawlv1.FileState
}

func newChangeBuilder(f *fleet.Fleet) *changeBuilder { return &changeBuilder{fleet: f} }

// build returns the change that makes some updates with their fixes, or nil if there are no updates. The updates must
// all be for one repository.
func (b *changeBuilder) build(updates []*pawlv1.Update, fixes fixesByPin) *pawlv1.Change {
	if len(updates) == 0 {
		return nil
	}
	inventory := b.fleet.Inputs.Inventory
	fixPaths, fixNames := b.addFixes(updates, fixes)
	paths := slices.Concat(b.policyPaths(), fixPaths)
	names := slices.Concat(structureKeywords, fixNames)
	isMoving := map[*fleet.Pin]bool{}
	for _, update := range updates {
		isMoving[b.fleet.Pin(update.GetPinId())] = true
		// A manifest that arrives before the push may refer to something that the update removes.
		names = append(names, update.GetWatchedNames()...)
		if update.GetGroup() != "" {
			names = append(names, "HelmRelease", "pawl.dev/group")
		}
		paths = append(paths, editedfiles.Of(update.GetEdits())...)
	}
	// The same release may be reverted in any other cluster before the change is pushed.
	related := b.sameReleases(isMoving)
	isListed := map[*fleet.Pin]bool{}
	for _, m := range related {
		if !isListed[m.Pin] {
			isListed[m.Pin] = true
			paths = append(paths, m.Pin.Spec.GetLocation().GetFile())
			paths = append(paths, m.Pin.Spec.GetDependsOn()...)
			names = append(names, m.Pin.Spec.GetObjectNames()...)
		}
	}
	change := &pawlv1.Change{
		Updates: updates,
		Preconditions: &pawlv1.Preconditions{
			Files:    b.fileStates(union(inventory.GetStructure(), paths)),
			Listing:  inventory.GetFiles(),
			Names:    lists.Set(names),
			Clusters: clusterPreconditions(related, isMoving),
		},
	}
	if len(b.fleet.Repositories) > 1 {
		b.splitByRepository(change, fixes)
	}
	return change
}

func (b *changeBuilder) policyPaths() []string {
	return lists.Map(b.fleet.Repositories, (*fleet.Repository).PolicyPath)
}

// sameReleases returns the members of some pins, and the members for the same releases in every other cluster.
func (b *changeBuilder) sameReleases(pins map[*fleet.Pin]bool) []*fleet.Member {
	var members []*fleet.Member
	isAdded := map[*fleet.ReleaseHistory]bool{}
	for pin := range pins {
		for _, m := range pin.Members {
			for _, history := range m.History.WithLinked() {
				if !isAdded[history] {
					isAdded[history] = true
					members = append(members, b.fleet.MembersOf(history)...)
				}
			}
		}
	}
	return members
}

// union returns the distinct paths of two lists, sorted. It merges them, because the first is long and usually sorted.
func union(many, few []string) []string {
	if !slices.IsSorted(many) {
		many = lists.Set(many)
	}
	merged := make([]string, 0, len(many)+len(few))
	for _, path := range lists.Set(few) {
		earlier, _ := slices.BinarySearch(many, path)
		merged = append(merged, many[:earlier]...)
		merged = append(merged, path)
		many = many[earlier:]
	}
	return slices.Compact(append(merged, many...))
}

// fileStates returns the states of some sorted paths. They are the inventory's own messages where it has them, which
// lets the bus recognise an unchanged list.
func (b *changeBuilder) fileStates(paths []string) []*pawlv1.FileState {
	files := b.fleet.Inputs.Inventory.GetFiles()
	comparePath := func(file *pawlv1.FileState, path string) int { return strings.Compare(file.GetPath(), path) }
	states := make([]*pawlv1.FileState, len(paths))
	for i, path := range paths {
		// Most paths come soon after the previous one, so the search is in a window that doubles until it has the path.
		window := 1
		for window < len(files) && files[window-1].GetPath() < path {
			window *= 2
		}
		position, isListed := slices.BinarySearchFunc(files[:min(window, len(files))], path, comparePath)
		files = files[position:]
		if isListed {
			states[i] = files[0]
		} else {
			states[i] = b.unlistedState(path)
		}
	}
	return states
}

// unlistedState returns the state of a folder, or of a file that does not exist.
func (b *changeBuilder) unlistedState(path string) *pawlv1.FileState {
	for _, folder := range b.fleet.Inputs.Inventory.GetFolders() {
		if folder.GetPath() == path {
			return folder
		}
	}
	return &pawlv1.FileState{Path: path}
}

// clusterPreconditions has what the clusters have reported of some members' health. For a cluster in which a pin
// moves, it also has the cluster's contents.
func clusterPreconditions(members []*fleet.Member, isMoving map[*fleet.Pin]bool) []*pawlv1.ClusterPreconditions {
	byName := map[string]*pawlv1.ClusterPreconditions{}
	for _, m := range members {
		observed := m.Observation
		if observed == nil {
			continue
		}
		cluster := byName[observed.Cluster]
		if cluster == nil {
			cluster = &pawlv1.ClusterPreconditions{
				Cluster:       observed.Cluster,
				Fresh:         observed.StaleReason == "",
				ReleaseHealth: map[string]string{},
			}
			byName[observed.Cluster] = cluster
		}
		if m.IsRendered {
			cluster.ReleaseHealth[observed.ReportedName] = observation.Hash(observed.Reported)
		}
		if isMoving[m.Pin] {
			cluster.ContentsBlob = new(observed.ContentsBlob)
		}
	}
	return lists.Map(slices.Sorted(maps.Keys(byName)), func(name string) *pawlv1.ClusterPreconditions {
		return byName[name]
	})
}
