package preview

import (
	"fmt"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

// limitContacts keeps the releases of an untrusted inventory from making Pawl fetch more than those of the base do.
func limitContacts(untrusted, base *pawlv1.Inventory, merge *pawlv1.Merge) {
	removeNewSources(untrusted, base)
	if merge.GetFork() {
		removeNewCharts(untrusted, base)
	}
	removeUnresolvedDependencies(untrusted)
	forbidNewSigstoreCalls(untrusted, base)
}

// removeUnresolvedDependencies keeps the render of an umbrella chart from fetching a dependency whose own release has
// lost its source.
func removeUnresolvedDependencies(merged *pawlv1.Inventory) {
	type chartID struct{ source, name string }
	isAllowed := map[chartID]bool{}
	for _, release := range merged.GetReleases() {
		isAllowed[chartID{release.GetSource().GetId(), release.GetChart()}] = true
	}
	for _, release := range merged.GetReleases() {
		for _, dependency := range release.GetUmbrella().GetDependencies() {
			id := chartID{dependency.GetSource().GetId(), dependency.GetChart()}
			if dependency.GetSource() != nil && !isAllowed[id] {
				dependency.Obstacle = "Pawl does not download it, as the base branch has no such chart"
				dependency.Source = nil
			}
		}
	}
}

// removeNewSources makes a release of the merged inventory unresolved if no release of the base has its source.
// Otherwise whoever can push a branch could have Pawl call any server, and log in to it.
func removeNewSources(merged, base *pawlv1.Inventory) {
	isKnown := map[string]bool{}
	for _, release := range base.GetReleases() {
		isKnown[release.GetSource().GetId()] = true
	}
	for _, release := range merged.GetReleases() {
		if release.GetSource() == nil || isKnown[release.GetSource().GetId()] {
			continue
		}
		const format = "Pawl does not contact %s, as the base branch has no chart from there"
		unresolve(release, fmt.Sprintf(format, release.GetSource().GetAddress()))
	}
}

// removeNewCharts makes a release of the merged inventory unresolved if no release of the base has its chart.
// Otherwise whoever can open a pull request could read any chart of a private repository in the comment.
func removeNewCharts(merged, base *pawlv1.Inventory) {
	type chartID struct{ source, name string }
	isKnown := map[chartID]bool{}
	for _, release := range base.GetReleases() {
		isKnown[chartID{release.GetSource().GetId(), release.GetChart()}] = true
	}
	for _, release := range merged.GetReleases() {
		if release.GetSource() != nil && !isKnown[chartID{release.GetSource().GetId(), release.GetChart()}] {
			unresolve(release, "for a fork, Pawl downloads only the charts that the base branch uses")
		}
	}
}

func unresolve(release *pawlv1.Release, message string) {
	release.Unresolved = problem.Error(release.GetLocation(), message)
	release.Source = nil
}

// forbidNewSigstoreCalls keeps a branch from making Pawl download Sigstore's trusted root, unless the base does so too.
func forbidNewSigstoreCalls(merged, base *pawlv1.Inventory) {
	if slices.ContainsFunc(base.GetReleases(), needsSigstore) {
		return
	}
	for _, release := range merged.GetReleases() {
		if needsSigstore(release) {
			release.Verification.Obstacle = "Pawl does not contact Sigstore, as nothing on the base branch needs it"
		}
	}
}

func needsSigstore(release *pawlv1.Release) bool {
	wanted := release.GetVerification()
	hasOwnTrust := wanted.GetKeySecret() != "" || len(wanted.GetSealedTrustedRoot()) > 0
	return wanted != nil && wanted.GetObstacle() == "" && !hasOwnTrust
}
