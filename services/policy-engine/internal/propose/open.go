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

// proposedPin is a pin that one of a pull request's versions would still move.
type proposedPin struct {
	*decide.Decided
	proposed *fleet.Proposed
}

// matchingPins returns the pins that a pull request would move if it included every pin with the same topic
// and application.
func (p *proposer) matchingPins(pullRequest *pawlv1.PullRequest) []proposedPin {
	var pins []proposedPin
	for _, version := range pullRequest.GetMarker().GetVersions() {
		proposed := &fleet.Proposed{Version: version, PullRequest: pullRequest}
		for _, decided := range p.byTopic[fleet.TopicOf(version)] {
			if proposed.Concerns(decided.Pin) && proposed.WouldMove(decided.Pin) {
				pins = append(pins, proposedPin{Decided: decided, proposed: proposed})
			}
		}
	}
	return pins
}

// includedPins returns the matching pins that are in the pull request.
func (p *proposer) includedPins(pullRequest *pawlv1.PullRequest) []proposedPin {
	isLeftOut := func(entry proposedPin) bool { return !entry.proposed.Includes(entry.Pin) }
	return slices.DeleteFunc(p.matchingPins(pullRequest), isLeftOut)
}

// firstUndecided returns a pin that is in a pull request and cannot be decided now, or nil. A bundle goes on without
// a pin that is in error.
func (p *proposer) firstUndecided(pullRequest *pawlv1.PullRequest) *fleet.Pin {
	isBundle := pullRequest.GetMarker().GetBundle() != ""
	for _, included := range p.includedPins(pullRequest) {
		if included.IsPending || (included.isUndecided() && !isBundle) {
			return included.Pin
		}
	}
	return nil
}

func (entry proposedPin) isUndecided() bool {
	isError := func(route decide.RouteDecision) bool { return route.Decision.GetState() == pawlv1.State_STATE_ERROR }
	awaitsFix := fleet.IsFix(entry.proposed.PullRequest) && (entry.IsFixUnknown || entry.AwaitsFix)
	return entry.IsPending || awaitsFix || isError(entry.Commit) || slices.ContainsFunc(entry.PullRequests, isError)
}

// routes returns the pin's decisions on the routes that the pull request may have taken.
func (entry proposedPin) routes() []decide.RouteDecision {
	switch {
	case !fleet.IsFix(entry.proposed.PullRequest):
		return entry.PullRequests
	case entry.FixRoute == nil:
		return nil
	}
	return []decide.RouteDecision{*entry.FixRoute}
}

// isTakenOverByFix reports whether a fix is due for the version of a pull request that has no fix, and no person's
// commits.
func (entry proposedPin) isTakenOverByFix() bool {
	isDue := entry.FixRoute != nil && entry.FixRoute.IsDue()
	pullRequest := entry.proposed.PullRequest
	mayGiveWay := !fleet.IsFix(pullRequest) && !pullRequest.GetMarker().GetEdited()
	return isDue && mayGiveWay && entry.FixRoute.Decision.GetTarget() == entry.proposed.Version.GetTo()
}

func (entry proposedPin) isDueByPullRequest() bool {
	return slices.ContainsFunc(entry.routes(), decide.RouteDecision.IsDue)
}

// hasOtherPullRequest reports whether the pin is due by pull request on any route.
func (entry proposedPin) hasOtherPullRequest() bool {
	hasFix := entry.FixRoute != nil && entry.FixRoute.IsDue()
	return hasFix || slices.ContainsFunc(entry.PullRequests, decide.RouteDecision.IsDue)
}

// whyHeldBack says what keeps the pin from going by pull request for now, or returns "".
func (entry proposedPin) whyHeldBack() string {
	if hold := entry.Pin.WhyHeld(); hold != "" {
		return "Held: " + hold
	}
	for _, route := range entry.routes() {
		switch route.Decision.GetState() {
		case pawlv1.State_STATE_WAITING, pawlv1.State_STATE_BLOCKED, pawlv1.State_STATE_HELD:
			return route.Decision.GetReason()
		default:
		}
	}
	// A search that has run out of time may finish at the next try, so its pull request stays open.
	hasRunOut := entry.Fix.GetStatus() == pawlv1.FixStatus_FIX_STATUS_OUT_OF_BUDGET
	if hasRunOut && entry.FixRoute == nil && entry.proposed.PullRequest.GetMarker().GetFix() {
		return "The edit is no longer proved: " + entry.Fix.GetReason()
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
	for _, entry := range included {
		// Only a hold in git stops a rollback.
		if entry.proposed.IsRollback() && entry.Pin.WhyHeldInGit() == "" {
			continue
		}
		if reason := p.objectionFor(entry); reason != "" {
			return notMergeable(reason)
		}
		newer := entry.Pin.Kind.Newer()
		if i := entry.proposed.IndexAmong(entry.Pin, newer); i >= 0 {
			restrictions = restrictions.And(gate.MergeRestrictions(entry.Pin, newer[i]))
		}
	}
	if status := p.mergeStatus(p.round.Gates.NextOpening(restrictions)); !status.GetClear() {
		return status
	}
	return nil
}

// objectionFor says what one pin has against its version in a pull request, or returns "".
func (p *proposer) objectionFor(entry proposedPin) string {
	reason := entry.whyHeldBack()
	isHeldBack := reason != "" && !entry.isDueByPullRequest() && !entry.isUndecided()
	if isHeldBack || entry.Pin.WhyHeld() != "" {
		return reason
	}
	if entry.proposed.IsRollback() || !entry.Pin.IsManaged {
		return ""
	}
	// A pull request that a person has edited keeps its version, whatever is due now. That version may be quarantined,
	// or skip a step.
	written := &pawlv1.Pinned{Version: entry.proposed.Version.GetTo(), Digest: entry.proposed.Version.GetDigest()}
	version := entry.Pin.Unlisted(written)
	return cmp.Or(p.round.History.WhyQuarantined(entry.Pin, version), entry.Pin.Step.WhyTooFar(version))
}

// mistakeInPolicy returns an error in pawl.yaml or in an annotation, which may hide a restriction on a pull request.
func (p *proposer) mistakeInPolicy(pullRequest *pawlv1.PullRequest, included []proposedPin) *pawlv1.Problem {
	repository := p.round.Fleet.Repository
	if pullRequest.GetMarker().GetRollback() {
		return repository.RollbackError
	}
	mistake := repository.PolicyError
	for _, entry := range included {
		for _, m := range entry.Pin.Members {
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
	pins := p.includedPins(pullRequest)
	if len(pins) == 0 && !hasAllPins {
		pins = p.matchingPins(pullRequest)
	}
	isUncertain := len(pins) == 0 && !hasAllPins && p.mayHidePins()
	why := "The branch has these versions or newer ones, or no longer has these releases."
	for _, entry := range pins {
		// A rollback's pull request outlives its control, which expires before most reviews end.
		hasOutlivedControl := entry.proposed.IsRollback() && entry.Rollback == nil
		if hasOutlivedControl || (entry.isUndecided() && entry.Pin.WhyHeld() == "") {
			isUncertain = true
		} else if reason := entry.whyHeldBack(); reason != "" && !entry.isTakenOverByFix() {
			return p.keep(pullRequest, notMergeable(reason))
		}
		why = fmt.Sprintf("For %s, %s.", entry.Pin.Where(), entry.Commit.Decision.GetReason())
		if entry.hasOtherPullRequest() {
			why = replacedReason
		}
	}
	if isUncertain {
		return p.keep(pullRequest, nil)
	}
	return withdrawal(pullRequest, why)
}

func withdrawal(pullRequest *pawlv1.PullRequest, why string) *pawlv1.Proposal {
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
