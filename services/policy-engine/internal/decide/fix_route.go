package decide

import (
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/gate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/rollback"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/fix"
)

// hasForge reports whether the list of pull requests has been read from a forge on which Pawl can open more.
func hasForge(listing *pawlv1.PullRequests) bool {
	return listing != nil && listing.GetError() == "" && listing.GetObstacle() == "" && listing.GetCaveat() == ""
}

// conclude gives the pins of a set their fix, and their decisions on the route of fixes. isTaken is true if the set's
// pull request has gone to another set. conclude reports whether it has gone to this set.
func (f fixer) conclude(set moveSet, isTaken bool) (takes bool) {
	if set.result.Fix == nil {
		return false
	}
	listing := f.round.Fleet.PullRequestsOf(set.moves[0].lead.Pin.Repository)
	mayAllBeDrafts := !slices.ContainsFunc(set.moves, func(move groupMove) bool { return !move.mayBeDraft() })
	deservesRequest := !isUnknown(set.result) && (set.result.IsReady() || mayAllBeDrafts)
	for _, move := range set.moves {
		f.showFix(move, set.result)
		if !deservesRequest || !move.mayGoByPullRequest() {
			continue
		}
		move.lead.addDependencies(Dependencies{ReadsPullRequests: true})
		move.lead.AwaitsFix = listing == nil
		switch {
		case listing.GetError() != "":
			move.lead.FixObstacle = "the pull requests cannot be read: " + listing.GetError()
		case !hasForge(listing):
		case move.obstacle != "":
			move.lead.FixObstacle = move.obstacle
			f.addRoutes(move, &set.result)
		case isTaken && move.isDue():
			move.lead.FixObstacle = "the pull request for this release in other clusters goes first"
		default:
			f.addRoutes(move, &set.result)
			takes = takes || move.isDue()
		}
	}
	return takes
}

// showFix gives the fix to each chart of a move that needs it. The other pins only move along.
func (f fixer) showFix(move groupMove, result fix.Result) {
	for _, decided := range move.pins {
		pin := decided.Pin
		decided.AwaitsFix = result.IsPending()
		decided.IsFixUnknown = isUnknown(result)
		if pin.Kind.ReadsValues() && (move.isRemoval || move.versions[pin] != decided.takenVersion()) {
			decided.Fix = result.FixFor(pin.Kind.Label(move.versions[pin]), hasRelease(f.round.Fleet, pin))
		}
	}
}

// addRoutes gives each pin of a move its decision on the route of fixes.
func (f fixer) addRoutes(move groupMove, result *fix.Result) {
	for _, decided := range move.pins {
		pin := decided.Pin
		version := move.versions[pin]
		c := f.chooseWithFix(pin, version, *result)
		c.remarks = append(c.remarks, describeApprovals(pin, version)...)
		c.decline = objectToDeclined(pin, version, fleet.ByFix).decline
		switch label := pin.Kind.Label(version); {
		case move.obstacle != "":
			c = c.withState(pawlv1.State_STATE_BLOCKED, move.obstacle)
		case !move.timing.IsPastGates():
			c.waits = move.timing.Waits
			c.notBefore = move.timing.NotBefore()
			reason := fmt.Sprintf("%s, with an edit of the values, waits %s", label, gate.Describe(c.waits))
			if !result.IsProved() {
				reason = fmt.Sprintf("%s waits %s", label, gate.Describe(c.waits))
			}
			c = c.withState(pawlv1.State_STATE_WAITING, reason)
		case !result.IsReady():
			c = c.withState(pawlv1.State_STATE_UPDATE, label+" is due")
		}
		route := f.finishWithFix(c, pin, fleet.ByFix, result)
		route.MergeRestrictions = gate.MergeRestrictions(pin, version)
		route.Decision.Failure = decided.Commit.Decision.GetFailure()
		route.Decision.RollbackRefused = decided.Commit.Decision.GetRollbackRefused()
		route.FixKey = move.key
		route.FixSubject = move.subject
		decided.FixRoute = &route
	}
}

// chooseWithFix returns the choice of a version that is due together with a fix.
func (f fixer) chooseWithFix(pin *fleet.Pin, version *candidate.Version, result fix.Result) choice {
	preflight := assess.Result{Status: pawlv1.Preflight_PREFLIGHT_PASSED}
	for _, outcome := range f.outcomesOf(pin, result) {
		preflight = assess.Join(preflight, outcome.Result)
	}
	reason := pin.Kind.Label(version) + " passes preflight"
	if result.IsProved() {
		reason += " with an edit of the values"
	}
	if preflight.Objection != "" {
		reason = preflight.Objection
	}
	c := newChoice(pin, pawlv1.State_STATE_UPDATE, reason)
	c.policy = pin.DescribePolicy(pin.Kind.SizeOf(version))
	c.target = pin.Kind.PinText(version)
	c.targetDigest = digestOf(pin, version)
	c.plan = plan{version: version}
	c.preflight = preflight.Status
	c.findings = preflight.FirstFindings()
	c.unverified = lists.Set(preflight.Unverified)
	c.watchedNames = lists.Set(preflight.WatchedNames)
	c.remarks = preflight.Remarks()
	return c
}

func (f fixer) outcomesOf(pin *fleet.Pin, result fix.Result) []fix.Outcome {
	isOwn := hasRelease(f.round.Fleet, pin)
	return slices.DeleteFunc(slices.Clone(result.Releases), func(outcome fix.Outcome) bool {
		return !isOwn(outcome.Check.After)
	})
}

// finishWithFix returns a choice in its exported form, with the fix and the renders that a reviewer is shown.
func (f fixer) finishWithFix(c choice, pin *fleet.Pin, route fleet.Route, result *fix.Result) RouteDecision {
	decision := c.finish(pin, route, rollback.Failure{})
	if result.Fix != nil {
		decision.Fix = result
	}
	for _, outcome := range f.outcomesOf(pin, *result) {
		verdict := outcome.Verdict
		if outcome.Check.After.GetHasPrivateText() {
			verdict = withoutDiffTexts(verdict)
		}
		m := outcome.Rules.Member
		rendered := RenderedRelease{Cluster: m.Cluster, Release: m.QualifiedName(), Verdict: verdict}
		decision.Renders = append(decision.Renders, rendered)
	}
	return decision
}

// keepWaitingRequest keeps a pin's open fix request from being closed while the pin only waits, as it does for a
// cluster's report or for a gate that has closed again.
func (d *Decided) keepWaitingRequest() {
	proposed := d.Pin.OpenFixRequest()
	if proposed == nil || d.FixRoute != nil || d.IsPending {
		return
	}
	for _, route := range d.routes() {
		target := route.Decision.GetTarget()
		isForRequest := target == "" || (target == proposed.Version.GetTo() && route.HasSupersededValues)
		if route.Decision.GetState() == pawlv1.State_STATE_WAITING && isForRequest {
			d.FixRoute = &RouteDecision{Route: fleet.ByFix, Decision: route.Decision}
			return
		}
	}
}
