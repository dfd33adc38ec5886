package fleet

import (
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// NeedsHeadCheck reports whether a pull request's branch has to be preflighted as it stands. That is so once it has a
// person's commits, because the preflight of Pawl's own commit says nothing about those.
func NeedsHeadCheck(pullRequest *pawlv1.PullRequest) bool {
	return IsOpen(pullRequest) && pullRequest.GetMarker().GetEdited()
}

// AwaitsHeadCheck reports whether the result of some pull request's head check is still to come.
func (in Inputs) AwaitsHeadCheck() bool {
	all, _ := in.AllPullRequests()
	return slices.ContainsFunc(all, func(pullRequest *pawlv1.PullRequest) bool {
		return NeedsHeadCheck(pullRequest) && in.HeadChecks[pullRequest.GetCommit()] == nil
	})
}
