package preview

import (
	"fmt"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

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
		message := fmt.Sprintf("Pawl does not contact %s, as the base branch has no chart from there",
			release.GetSource().GetAddress())
		release.Unresolved = problem.Error(release.GetLocation(), message)
		release.Source = nil
	}
}
