package propose

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/gate"
)

// This file looks after pull requests that are open and that the round does not rewrite. Missing knowledge is never a
// reason to close a pull request.

// affectedPin is a pin that one of a pull request's versions would still move.
type affectedPin struct {
	*decide.Decided
	proposed *fleet.Proposed
}

// affectedPins includes the pins that have the same topic as the pull request and are not in the pull request.
func (p *proposer) affectedPins(pullRequest *pawlv1.PullRequest) []affectedPin {
	var affected []affectedPin
	for _, version := range pullRequest.GetMarker().GetVersions() {
		proposed := &fleet.Proposed{Version: version, PullRequest: pullRequest}
		for _, decided := range p.byTopic[fleet.TopicOf(version)] {
			if proposed.WouldMove(decided.Pin) {
				affected = append(affected, affectedPin{Decided: decided, proposed: proposed})
			}
		}
	}
	return affected
}

// includedPins returns the affected pins that are in the pull request.
func (p *proposer) includedPins(pullRequest *pawlv1.PullRequest) []affectedPin {
	isLeftOut := func(a affectedPin) bool { return !a.proposed.Includes(a.Pin) }
	return slices.DeleteFunc(p.affectedPins(pullRequest), isLeftOut)
}

// firstUndecided returns a pin that is in a pull request and cannot be decided now, or nil.
func (p *proposer) firstUndecided(pullRequest *pawlv1.PullRequest) *fleet.Pin {
	for _, included := range p.includedPins(pullRequest) {
		if included.isUndecided() {
			return included.Pin
		}
	}
	return nil
}

func (a affectedPin) isUndecided() bool {
	isError := func(route decide.RouteDecision) bool { return route.Decision.GetState() == pawlv1.State_STATE_ERROR }
	return a.IsPending || isError(a.Commit) || slices.ContainsFunc(a.PullRequests, isError)
}

func (a affectedPin) isDueByPullRequest() bool {
	return slices.ContainsFunc(a.PullRequests, decide.RouteDecision.IsDue)
}

// hindrance says what keeps the pin from going by pull request for now, or returns "".
func (a affectedPin) hindrance() string {
	if hold := a.Pin.WhyHeld(); hold != "" {
		return "Held: " + hold
	}
	for _, route := range a.PullRequests {
		switch route.Decision.GetState() {
		case pawlv1.State_STATE_WAITING, pawlv1.State_STATE_BLOCKED, pawlv1.State_STATE_HELD:
			return route.Decision.GetReason()
		default:
		}
	}
	return ""
}

func notMergeable(reason string) *pawlv1.MergeStatus {
	return &pawlv1.MergeStatus{Reason: text.Line(reason)}
}

// objectionToMerge says what keeps a pull request from being merged as it stands, or returns nil.
func (p *proposer) objectionToMerge(pullRequest *pawlv1.PullRequest) *pawlv1.MergeStatus {
	included := p.includedPins(pullRequest)
	if mistake := p.mistakeInPolicy(pullRequest, included); mistake != nil {
		return notMergeable(problem.String(mistake))
	}
	var restrictions gate.Restrictions
	for _, a := range included {
		// Only a hold in git stops a rollback.
		if a.proposed.IsRollback() && a.Pin.WhyHeldInGit() == "" {
			continue
		}
		if reason := p.objectionFor(a); reason != "" {
			return notMergeable(reason)
		}
		newer := a.Pin.Kind.Newer()
		if i := a.proposed.IndexAmong(a.Pin, newer); i >= 0 {
			restrictions = restrictions.And(gate.MergeRestrictions(a.Pin, newer[i]))
		}
	}
	if status := p.mergeStatus(p.round.Gates.NextOpening(restrictions)); !status.GetClear() {
		return status
	}
	return nil
}

// objectionFor says what one pin has against its version in a pull request, or returns "".
func (p *proposer) objectionFor(a affectedPin) string {
	hindrance := a.hindrance()
	isHindered := hindrance != "" && !a.isDueByPullRequest() && !a.isUndecided()
	if isHindered || a.Pin.WhyHeld() != "" {
		return hindrance
	}
	if a.proposed.IsRollback() || !a.Pin.IsManaged {
		return ""
	}
	// A pull request that a person has edited keeps its version, whatever is due now. That version may be quarantined.
	written := &pawlv1.Pinned{Version: a.proposed.Version.GetTo(), Digest: a.proposed.Version.GetDigest()}
	return p.round.History.WhyQuarantined(a.Pin, a.Pin.Unlisted(written))
}

// mistakeInPolicy returns an error in pawl.yaml or in an annotation, which may hide a restriction on a pull request.
func (p *proposer) mistakeInPolicy(pullRequest *pawlv1.PullRequest, included []affectedPin) *pawlv1.Problem {
	repository := p.round.Fleet.Repository
	if pullRequest.GetMarker().GetRollback() {
		return repository.RollbackError
	}
	mistake := repository.PolicyError
	for _, a := range included {
		for _, m := range a.Pin.Members {
			mistake = cmp.Or(mistake, m.Problem)
		}
	}
	return mistake
}

// keep leaves a pull request as it is. If status is nil, it leaves the merge status too, unless something is known
// against the merge.
func (p *proposer) keep(pullRequest *pawlv1.PullRequest, status *pawlv1.MergeStatus) *pawlv1.Proposal {
	objection := p.objectionToMerge(pullRequest)
	return &pawlv1.Proposal{
		Key:         pullRequest.GetKey(),
		Number:      pullRequest.GetNumber(),
		MergeStatus: cmp.Or(status, objection),
	}
}

// keepOrWithdraw handles an open pull request that no update is due for.
func (p *proposer) keepOrWithdraw(pullRequest *pawlv1.PullRequest) *pawlv1.Proposal {
	hasAllPins := p.hasAllPins(pullRequest)
	// Other pins with the same topic may have come since, or may have a pull request of their own. They count only if
	// the pull request's own pins have gone, as when their ids have changed.
	affected := p.includedPins(pullRequest)
	if len(affected) == 0 && !hasAllPins {
		affected = p.affectedPins(pullRequest)
	}
	isUncertain := len(affected) == 0 && !hasAllPins && p.mayHidePins()
	why := "The branch has these versions or newer ones, or no longer has these releases."
	for _, a := range affected {
		// A rollback's pull request outlives its control, which expires before most reviews end.
		hasOutlivedControl := a.proposed.IsRollback() && a.Rollback == nil
		if hasOutlivedControl || (a.isUndecided() && a.Pin.WhyHeld() == "") {
			isUncertain = true
		} else if hindrance := a.hindrance(); hindrance != "" {
			return p.keep(pullRequest, notMergeable(hindrance))
		}
		why = fmt.Sprintf("For %s, %s.", a.Pin.Where(), a.Commit.Decision.GetReason())
		if a.isDueByPullRequest() {
			why = "Another pull request takes its place."
		}
	}
	if isUncertain {
		return p.keep(pullRequest, nil)
	}
	return &pawlv1.Proposal{
		Key:         pullRequest.GetKey(),
		Number:      pullRequest.GetNumber(),
		Withdrawal:  why,
		MergeStatus: notMergeable("No longer needed"),
	}
}

// hasAllPins reports whether the fleet still has every pin that a pull request was made for.
func (p *proposer) hasAllPins(pullRequest *pawlv1.PullRequest) bool {
	for _, version := range pullRequest.GetMarker().GetVersions() {
		pins := p.byTopic[fleet.TopicOf(version)]
		for _, id := range version.GetPins() {
			if !slices.ContainsFunc(pins, func(decided *decide.Decided) bool { return decided.Pin.ShortID() == id }) {
				return false
			}
		}
	}
	return true
}

// mayHidePins reports whether the inventory may lack pins that the repository has.
func (p *proposer) mayHidePins() bool {
	inventory := p.round.Fleet.Inputs.Inventory
	isIncomplete := func(cluster *pawlv1.Cluster) bool { return cluster.GetIncomplete() != nil }
	return p.round.Fleet.Policy == nil ||
		inventory.GetProvisional() ||
		slices.ContainsFunc(inventory.GetProblems(), (*pawlv1.Problem).GetHidesPins) ||
		slices.ContainsFunc(inventory.GetClusters(), isIncomplete)
}
