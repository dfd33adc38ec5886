package history

import (
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/observation"
)

// maxListedCommits bounds the list of one repository's commits in an answer.
const maxListedCommits = 10_000

// listRecentCommits returns the recent commits of each part, by which the policy-engine places a reported commit among
// the moves. It returns nil if no cluster reports commits in place of versions.
func listRecentCommits(parts []*part, tip *pawlv1.Inventory) map[string]*pawlv1.CommitList {
	isByCommit := func(release *pawlv1.Release) bool { return release.GetReportedAs().GetByCommit() }
	isNeeded := slices.ContainsFunc(tip.GetReleases(), isByCommit) ||
		slices.ContainsFunc(tip.GetImages(), (*pawlv1.Image).GetIsReportedByCommit)
	if !isNeeded {
		return nil
	}
	byMember := map[string]*pawlv1.CommitList{}
	for _, p := range parts {
		list := &pawlv1.CommitList{}
		for _, c := range p.commits[max(0, len(p.commits)-maxListedCommits):] {
			list.Ids = append(list.Ids, observation.ShortCommit(c.Hash))
		}
		byMember[p.member] = list
	}
	return byMember
}
