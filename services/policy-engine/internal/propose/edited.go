package propose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/gate"
)

// This file gives the merge status of a pull request that has a person's commits. The head check says whether the
// branch passes preflight. Everything else is decided on the base branch, so the branch cannot loosen its own gates.

// proposeForEdited gives a due group's proposal the status that the base branch allows, and puts the state of the pull
// request in the group's decisions. applyHeadChecks completes the status.
func (p *proposer) proposeForEdited(group *updateGroup, proposal *pawlv1.Proposal, timing gate.Timing) {
	// The branch stays as it was, with any pins that have left the group since.
	proposal.MergeStatus = cmp.Or(p.objectionToMerge(group.open), p.objectionToLead(group), p.mergeStatus(timing))
	const format = "for %s, which has a person's commits, so Pawl no longer updates it"
	group.wait(fmt.Sprintf(format, fleet.NamePullRequest(group.open)), timing)

	result := p.headCheckOf(group.open)
	switch objection := p.objectionToBranch(group.open); {
	case result == nil:
		group.addNote("Pawl has yet to preflight its branch")
	case objection != "":
		group.addNote("its branch does not pass: " + objection)
	default:
		group.addNote("its branch passes preflight, and a person must merge it")
	}
}

// objectionToLead objects if a pull request has a higher version than the version that is due now, as when an earlier
// wave has stopped being healthy. Pawl would rebuild its own commit with the lower version.
func (p *proposer) objectionToLead(group *updateGroup) *pawlv1.MergeStatus {
	for _, entry := range p.includedPins(group.open) {
		format := entry.Pin.Primary().Format
		proposed := entry.proposed.Version.GetTo()
		for _, due := range group.updates {
			if due.pin != entry.Pin || entry.proposed.IsRollback() || due.update.GetTo() == proposed {
				continue
			}
			onBranch := &pawlv1.Pinned{Version: format.Apply(proposed)}
			if entry.Pin.Kind.Outranks(onBranch, &pawlv1.Pinned{Version: format.Apply(due.update.GetTo())}) {
				return notMergeable(fmt.Sprintf("%s is no longer due, only %s is", proposed, due.label()))
			}
		}
	}
	return nil
}

// headCheckOf returns the result of a pull request's head check, or nil while that is still to come.
func (p *proposer) headCheckOf(pullRequest *pawlv1.PullRequest) *pawlv1.HeadCheckResult {
	return p.round.Fleet.Inputs.HeadChecks[pullRequest.GetCommit()]
}

// applyHeadChecks ties the proposal of each pull request that has a person's commits to its head commit, and makes its
// status follow the check of that commit.
func (p *proposer) applyHeadChecks(proposals []*pawlv1.Proposal) {
	for _, pullRequest := range p.listing.GetRequests() {
		if !fleet.NeedsHeadCheck(pullRequest) {
			continue
		}
		for _, proposal := range proposals {
			if proposal.GetNumber() == pullRequest.GetNumber() {
				proposal.HeadCommit = pullRequest.GetCommit()
				proposal.HeadCheck = withoutDiffs(p.headCheckOf(pullRequest))
				proposal.MergeStatus = p.statusOfEdited(pullRequest, proposal)
			}
		}
	}
}

// statusOfEdited combines the status that the base branch allows, which the proposal has, with the head check.
func (p *proposer) statusOfEdited(pullRequest *pawlv1.PullRequest, proposal *pawlv1.Proposal) *pawlv1.MergeStatus {
	allowed := proposal.GetMergeStatus()
	switch objection := p.objectionToBranch(pullRequest); {
	case proposal.GetWithdrawal() != "":
		return allowed
	case objection != "":
		return notMergeable(objection)
	case allowed != nil && !allowed.GetClear():
		return allowed
	case p.headCheckOf(pullRequest) == nil:
		return &pawlv1.MergeStatus{Pending: true, Reason: "Waits for the preflight of this commit"}
	}
	_, restrictions := p.gatesOfOtherMoves(pullRequest)
	status := p.mergeStatus(p.round.Gates.NextOpening(restrictions))
	switch {
	case !status.GetClear(), allowed == nil && pullRequest.GetMarker().GetRollback():
		return status
	case allowed == nil:
		// The status that the commit has may be the failure of an earlier check, or may rest on an earlier base.
		return &pawlv1.MergeStatus{Pending: true, Reason: "Passes preflight, and waits until its pins can be decided"}
	}
	return allowed
}

// objectionToBranch says what is known to be wrong with a pull request's branch, or returns "".
func (p *proposer) objectionToBranch(pullRequest *pawlv1.PullRequest) string {
	objection, _ := p.gatesOfOtherMoves(pullRequest)
	return cmp.Or(firstFailure(p.headCheckOf(pullRequest)), objection)
}

// firstFailure returns the first reason why a head check has not passed, or "". The most telling part comes first,
// because a forge shows only 140 characters.
func firstFailure(result *pawlv1.HeadCheckResult) string {
	if result.GetError() != "" {
		return "Not preflighted: " + result.GetError()
	}
	if problems := result.GetProblems(); len(problems) > 0 {
		return problem.String(problems[0])
	}
	for _, comparison := range result.GetComparisons() {
		release := comparison.GetRelease()
		where := release.GetName() + " in " + release.GetCluster()
		findings := comparison.GetFindings()
		switch blocking := slices.IndexFunc(findings, (*pawlv1.Finding).GetBlocking); {
		case comparison.GetError() != "":
			return where + " is not preflighted: " + comparison.GetError()
		case !comparison.GetRefused():
		case blocking >= 0:
			finding := findings[blocking]
			what := strings.TrimSuffix(finding.GetCheck()+" at "+finding.GetPath(), " at ")
			return fmt.Sprintf("%s fails preflight: %s: %s", where, what, finding.GetMessage())
		default:
			return where + " is unverified: " + strings.Join(comparison.GetUnverified(), "; ")
		}
	}
	return ""
}

// gatesOfOtherMoves judges the chart versions that a person has put on a branch, beyond those that Pawl proposed.
// A managed pin may take such a version only if that version is due for it, which means that it is past the pin's
// range, quarantines, minimum age and waves. The restrictions are the windows and freezes of those versions.
func (p *proposer) gatesOfOtherMoves(pullRequest *pawlv1.PullRequest) (objection string, _ gate.Restrictions) {
	var restrictions gate.Restrictions
	included := p.includedPins(pullRequest)
	for _, comparison := range p.headCheckOf(pullRequest).GetComparisons() {
		to := comparison.GetTo()
		if to == "" || to == comparison.GetFrom() {
			continue
		}
		decided, member := p.chartOf(comparison.GetRelease())
		isProposed := slices.ContainsFunc(included, func(entry proposedPin) bool {
			return entry.Decided == decided && entry.proposed.Gives(member.Format, &pawlv1.Pinned{Version: to})
		})
		if isProposed || decided == nil || !decided.Pin.IsManaged {
			continue
		}
		routes := append([]decide.RouteDecision{decided.Commit}, decided.PullRequests...)
		if decided.FixRoute != nil {
			routes = append(routes, *decided.FixRoute)
		}
		i := slices.IndexFunc(routes, func(route decide.RouteDecision) bool {
			return route.IsDue() && route.Planned != nil && member.Format.Apply(route.Decision.GetTarget()) == to
		})
		if i < 0 {
			const format = "The branch moves %s in %s to %s, which is not due there"
			return fmt.Sprintf(format, member.Name, member.Cluster, to), gate.Restrictions{}
		}
		restrictions = restrictions.And(gate.MergeRestrictions(decided.Pin, routes[i].Planned))
	}
	return "", restrictions
}

// chartOf returns the pin of a release's chart and the release's member. Both are nil if the base has no such pin.
func (p *proposer) chartOf(release *pawlv1.ReleaseRef) (*decide.Decided, *fleet.Member) {
	for _, decided := range cmp.Or(p.round.Whole, p.round).Pins {
		for _, m := range decided.Pin.Members {
			hasSameName := m.Namespace == release.GetNamespace() && m.Name == release.GetName()
			if m.Image == nil && m.Cluster == release.GetCluster() && hasSameName {
				return decided, m
			}
		}
	}
	return nil, nil
}

func withoutDiffs(result *pawlv1.HeadCheckResult) *pawlv1.HeadCheckResult {
	result = proto.CloneOf(result)
	for _, comparison := range result.GetComparisons() {
		comparison.Diffs = nil
	}
	return result
}
