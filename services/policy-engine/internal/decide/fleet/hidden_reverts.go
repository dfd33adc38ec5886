package fleet

import (
	"slices"

	"github.com/pawl-dev/pawl/internal/repopath"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// A revert in any repository bars a version in the whole fleet. This file finds the pins whose release may have been
// reverted in a repository that cannot be read.

// markHiddenReverts sets Pin.HiddenRevert. The branch log tells which releases a repository has had. A repository that
// the log does not know may have any release that an incomplete cluster lacks.
func (b *builder) markHiddenReverts() {
	for _, name := range b.inputs.Unreadable {
		mayHide := b.isLackingInIncompleteCluster
		if b.inputs.BranchLog.GetMembers()[name].GetTip() != "" {
			keys := b.releasesLastSeenIn(name)
			mayHide = func(history *ReleaseHistory) bool {
				return slices.ContainsFunc(history.WithLinked(), func(h *ReleaseHistory) bool { return keys[h.Key] })
			}
		}
		for _, pin := range b.fleet.Pins {
			if slices.ContainsFunc(pin.Members, func(m *Member) bool { return mayHide(m.History) }) {
				pin.HiddenRevert = describeHiddenRevert(pin, name)
			}
		}
	}
}

// describeHiddenRevert names the repository only to the root's readers, because a tenant may not know of the others.
func describeHiddenRevert(pin *Pin, name string) string {
	repository := "another repository of the fleet"
	if pin.Repository.Name == "" {
		repository = "the repository " + name
	}
	return "cannot read " + repository + ", where a revert of this release would show"
}

func (b *builder) isLackingInIncompleteCluster(history *ReleaseHistory) bool {
	return slices.ContainsFunc(b.inputs.Inventory.GetClusters(), func(cluster *pawlv1.Cluster) bool {
		isThere := func(m *Member) bool { return m.Cluster == cluster.GetName() }
		return cluster.GetIncomplete() != nil && !slices.ContainsFunc(b.fleet.members[history], isThere)
	})
}

// releasesLastSeenIn returns the keys of the releases that an unreadable repository has defined, deployed or moved,
// and of their namesakes in other namespaces.
func (b *builder) releasesLastSeenIn(name string) map[string]bool {
	type namesake struct{ family, name string }
	log := b.inputs.BranchLog
	deployments := log.GetDeployments().GetDeployments()
	keys := map[string]bool{}
	for _, seen := range log.GetMoves() {
		if seen.GetMove().GetMember() == name {
			keys[seen.GetMove().GetLineage()] = true
		}
	}
	hidden := map[namesake]bool{}
	for _, d := range deployments {
		hasFileThere := repopath.Member(d.GetFile()) == name || repopath.Member(d.GetVersionFile()) == name
		// The repository may have had only the Kustomization that deploys the release.
		hasVanished := d.GetGone() && b.clusters[d.GetCluster()].GetIncomplete() != nil
		if hasFileThere || hasVanished {
			hidden[namesake{family: d.GetFamily(), name: d.GetName()}] = true
		}
	}
	for _, d := range deployments {
		if hidden[namesake{family: d.GetFamily(), name: d.GetName()}] {
			keys[d.GetReleaseKey()] = true
		}
	}
	return keys
}
