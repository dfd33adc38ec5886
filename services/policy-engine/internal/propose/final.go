package propose

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// FinalRound is a round whose decisions take account of the state of the pull requests.
type FinalRound struct {
	// Pins is in the order of the round's pins.
	Pins []FinalPin
	decide.Needs
	proposals []*pawlv1.Proposal
	// validUntil is when the clock alone changes whether a pull request may be merged. It is zero for never.
	validUntil time.Time
	// dates and awaitsDates are those of the proposer.
	dates       []*pawlv1.DigestRequest
	awaitsDates bool
	// parts has the round of each repository, if the fleet has several. This round then has no proposals.
	parts map[*fleet.Repository]FinalRound
}

// FinalPin is a pin with the one decision that people see.
type FinalPin struct {
	*decide.Decided
	// Shown is the decision of the route that has most to report. Its reason mentions the other routes.
	Shown *decide.RouteDecision
	// Proposed has the decisions for the routes by pull request, with the state of their pull requests.
	Proposed []*decide.RouteDecision
	// draft is the decision about the pin's draft, or nil. A draft does not change the pin's state.
	draft *decide.RouteDecision
}

// Finalize merges each pin's decisions into one.
func Finalize(round *decide.Round) FinalRound { return finalize(round, newChangeBuilder(round.Fleet)) }

func finalize(round *decide.Round, changes *changeBuilder) FinalRound {
	var final FinalRound
	if len(round.Fleet.Repositories) > 1 {
		final = withPullRequestsByRepository(round, changes)
	} else {
		final = withPullRequests(round, changes)
	}
	for i, pin := range final.Pins {
		if !pin.IsIdle() {
			final.Pins[i] = withDecline(withFix(pin))
		}
	}
	return final
}

func withPullRequests(round *decide.Round, changes *changeBuilder) FinalRound {
	final := FinalRound{Pins: make([]FinalPin, len(round.Pins)), Needs: round.Needs()}
	for i, decided := range round.Pins {
		final.Pins[i] = FinalPin{Decided: decided, Shown: &decided.Commit}
		if decided.IsIdle() {
			continue
		}
		for j := range decided.PullRequests {
			final.Pins[i].Proposed = append(final.Pins[i].Proposed, &decided.PullRequests[j])
		}
	}
	listing := round.Fleet.Inputs.PullRequests
	hasRoute := func(decided *decide.Decided) bool { return decided.FixRoute != nil || len(decided.PullRequests) > 0 }
	usesPullRequests := round.Fleet.UsesPullRequests || slices.ContainsFunc(round.ActivePins(), hasRoute)
	if round.IsAdoption || (!usesPullRequests && len(listing.GetRequests()) == 0) {
		return final
	}
	// Until the pull requests have been read, one may be open that is not needed any more.
	if !round.IsPartial && (listing == nil || listing.GetError() != "") {
		final.PullRequests = true
		final.Incomplete = final.Incomplete || listing == nil
	}
	// If the base branch requires Pawl's status, other people's pull requests need it even while no update is due.
	final.PullRequests = final.PullRequests || (round.Fleet.UsesPullRequests && !round.IsPartial)
	proposed, updates := pullRequestUpdates(round)
	p := newProposer(round, changes)
	proposals := p.proposeAll(updates)
	p.addWarnings(proposals)
	p.applyHeadChecks(proposals)
	p.withholdPrivateText(proposals)
	if listing.GetError() == "" {
		final.proposals = proposals
	} else {
		final.proposals = onlyObjections(proposals)
	}
	final.validUntil = p.validUntil
	final.addDates(p.dates, p.awaitsDates)
	for i, decided := range round.Pins {
		final.Pins[i] = mergeRoutes(decided, proposed[decided])
	}
	return final
}

// addDates makes the round ask for the dates that the order under the limit depends on.
func (f *FinalRound) addDates(dates []*pawlv1.DigestRequest, areAwaited bool) {
	f.dates = append(f.dates, dates...)
	f.Digests = append(f.Digests, dates...)
	if areAwaited {
		f.awaitsDates = true
		f.Incomplete = true
		f.AwaitsOnlyEdits = false
	}
}

// notableStates is the order in which the state of one route is shown before the state of another.
var notableStates = []pawlv1.State{
	pawlv1.State_STATE_UPDATE,
	pawlv1.State_STATE_ERROR,
	pawlv1.State_STATE_WAITING,
	pawlv1.State_STATE_BLOCKED,
	pawlv1.State_STATE_HELD,
}

// notability is lower for a decision that has more to report. It is len(notableStates) if there is nothing to report.
func notability(route *decide.RouteDecision) int {
	if i := slices.Index(notableStates, route.Decision.GetState()); i >= 0 {
		return i
	}
	return len(notableStates)
}

// mergeRoutes makes one decision of a pin's routes.
func mergeRoutes(decided *decide.Decided, proposed []*decide.RouteDecision) FinalPin {
	open := openPullRequests(decided.Pin)
	if len(proposed)+len(open) == 0 {
		return FinalPin{Decided: decided, Shown: &decided.Commit}
	}
	var draft *decide.RouteDecision
	if i := slices.IndexFunc(proposed, isDraft); i >= 0 {
		draft = proposed[i]
	}
	// withFix reports a draft, and a fix that is kept from its pull request.
	proposed = slices.DeleteFunc(slices.Clone(proposed), func(route *decide.RouteDecision) bool {
		return route == draft || (route.Route == fleet.ByFix && decided.FixObstacle != "")
	})
	routes := append([]*decide.RouteDecision{&decided.Commit}, proposed...)
	shown := *slices.MinFunc(routes, func(a, b *decide.RouteDecision) int {
		return cmp.Compare(notability(a), notability(b))
	})
	decision := proto.CloneOf(shown.Decision)
	decision.PullRequests = open
	decision.JudgedAt = decided.Commit.Decision.GetJudgedAt()
	for _, other := range routes {
		decision.Quarantined = cmp.Or(decision.GetQuarantined(), other.Decision.GetQuarantined())
		reason := other.Decision.GetReason()
		if notability(other) == len(notableStates) || strings.Contains(decision.GetReason(), reason) {
			continue
		}
		if other.IsDue() {
			reason = other.Decision.GetTarget() + " goes by pull request"
		}
		decision.Reason += "; " + reason
	}
	if !strings.Contains(decision.GetReason(), decision.GetFailure()) {
		decide.MentionFailure(decision)
	}
	shown.Decision = decision
	// No one route has considered the versions of the merged decision.
	shown.Considered = nil
	return FinalPin{Decided: decided, Shown: &shown, Proposed: proposed, draft: draft}
}

// withDecline makes a pin's final decision name the pull request that declines its update, if there is one.
func withDecline(final FinalPin) FinalPin {
	decline := final.Shown.Decision.GetDeclined()
	if final.FixRoute != nil {
		decline = cmp.Or(decline, final.FixRoute.Decision.GetDeclined())
	}
	if decline == nil {
		return final
	}
	shown := *final.Shown
	shown.Decision = proto.CloneOf(shown.Decision)
	shown.Decision.Declined = decline
	if shown.Decision.GetState() == pawlv1.State_STATE_CURRENT {
		shown.Decision.State = pawlv1.State_STATE_DECLINED
	}
	if description := decide.DescribeDecline(decline); !strings.Contains(shown.Decision.GetReason(), description) {
		shown.Decision.Reason += "; " + description
	}
	final.Shown = &shown
	return final
}

func openPullRequests(pin *fleet.Pin) []*pawlv1.PullRequestRef {
	var refs []*pawlv1.PullRequestRef
	for _, proposed := range pin.Proposed {
		if proposed.IsOpenFor(pin) {
			refs = append(refs, &pawlv1.PullRequestRef{
				Number:  proposed.PullRequest.GetNumber(),
				Url:     proposed.PullRequest.GetUrl(),
				Version: proposed.Version.GetTo(),
			})
		}
	}
	return refs
}
