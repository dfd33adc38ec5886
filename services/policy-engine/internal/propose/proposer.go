package propose

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/schedule"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/gate"
)

// proposer makes the proposals of one round.
type proposer struct {
	round   *decide.Round
	listing *pawlv1.PullRequests
	changes *changeBuilder
	byTopic map[fleet.Topic][]*decide.Decided
	// validUntil is the first time at which one of the merge statuses that have been given out changes.
	validUntil time.Time
	// releases returns the inventory's releases. Few rounds need them.
	releases func() map[releaseID]*pawlv1.Release
	// dates has the requests for the dates that the order under the limit depends on. awaitsDates is true while one of
	// them has no answer.
	dates       []*pawlv1.DigestRequest
	awaitsDates bool
}

func newProposer(round *decide.Round, changes *changeBuilder) *proposer {
	p := &proposer{
		round:   round,
		listing: round.Fleet.Inputs.PullRequests,
		changes: changes,
		byTopic: map[fleet.Topic][]*decide.Decided{},
	}
	p.releases = sync.OnceValue(func() map[releaseID]*pawlv1.Release {
		return indexReleases(round.Fleet.Inputs.Inventory)
	})
	for _, decided := range round.Pins {
		topic := decided.Pin.Topic()
		p.byTopic[topic] = append(p.byTopic[topic], decided)
	}
	return p
}

// proposeAll first sees to the open pull requests that nothing is due for, because closing those makes room under the
// limit. Only a round of all pins can tell which pull requests to close.
func (p *proposer) proposeAll(updates []*pullRequestUpdate) []*pawlv1.Proposal {
	open := map[string]*pawlv1.PullRequest{}
	for _, pullRequest := range p.listing.GetRequests() {
		if fleet.IsOpen(pullRequest) {
			open[pullRequest.GetKey()] = pullRequest
		}
	}
	groups := groupUpdates(p.round, updates, open)
	groups = p.carryOver(groups)
	sortByClaim(groups)
	var proposals []*pawlv1.Proposal
	openCount := len(open)
	reviewCount := 0
	draftCount := 0
	for _, pullRequest := range p.listing.GetRequests() {
		// Two pull requests may share a key, once a person has reopened the older.
		i := slices.IndexFunc(groups, func(group *updateGroup) bool { return group.open == pullRequest })
		switch {
		case i >= 0 && groups[i].isDraft():
			draftCount++
		case i >= 0 && groups[i].route() >= fleet.ByReview:
			reviewCount++
		case i < 0 && !p.round.IsPartial && fleet.IsOpen(pullRequest):
			proposal := p.replaceOrKeep(pullRequest, groups)
			proposals = append(proposals, proposal)
			if proposal.GetWithdrawal() != "" && open[pullRequest.GetKey()] == pullRequest {
				openCount--
			} else if proposal.GetWithdrawal() == "" && pullRequest.GetMarker().GetDraft() {
				draftCount++
			}
		}
	}
	p.requestDates(groups, openCount)
	for _, group := range groups {
		counted := openCount
		if !group.isDraft() {
			counted -= draftCount // or else drafts that nobody finishes would stop the updates that are ready
		}
		if group.route() == fleet.ByAutoMerge {
			counted -= reviewCount // or else large steps that nobody reviews would stop the small steps
		}
		if group.open == nil && !p.mayOpen(group, counted) {
			continue
		}
		proposals = append(proposals, p.propose(group))
		if group.open == nil {
			openCount++
		}
		if group.open == nil && !group.isDraft() && group.route() >= fleet.ByReview {
			reviewCount++
		}
	}
	return proposals
}

// mayOpen reports whether a new pull request may be opened for a group, given how many count against the limit.
// If not, it puts the reason in the group's decisions.
func (p *proposer) mayOpen(group *updateGroup, counted int) bool {
	for _, replaced := range group.replaces {
		if pin := p.firstPending(replaced); pin != nil {
			group.waitForPin(replaced, pin)
			return false
		}
	}
	if group.isRollback() {
		keys := append(group.widerKeys(), group.key)
		for _, closed := range p.listing.GetRequests() {
			if slices.Contains(keys, closed.GetKey()) && fleet.IsDeclined(closed) {
				group.block(fmt.Sprintf("the rollback is declined in #%d (%s)", closed.GetNumber(), closed.GetUrl()))
				return false
			}
		}
		return true
	}
	if limit := int(p.listing.GetLimit()); limit > 0 && counted >= limit {
		const format = "for another pull request to close, as only %d may be open (pullRequests.limit)"
		group.wait(fmt.Sprintf(format, limit), gate.Timing{})
		return false
	}
	if p.awaitsDates {
		group.wait("for the dates of the versions, which decide whose pull request is opened first", gate.Timing{})
		return false
	}
	return true
}

// propose returns a group's proposal, and puts the state of the pull request in the group's decisions.
func (p *proposer) propose(group *updateGroup) *pawlv1.Proposal {
	name := fleet.NamePullRequest(group.open)
	if pin := p.firstUndecided(group.open); pin != nil {
		group.waitForPin(group.open, pin)
		return p.keep(group.open, nil)
	}
	timing := p.round.Gates.NextOpening(restrictionsOf(group.updates))
	proposal := newProposal(group, p.changes)
	proposal.Review = p.review(group)
	proposal.MergeStatus = p.mergeStatus(timing)
	if group.isDraft() {
		proposal.MergeStatus = group.draftStatus()
	}
	switch {
	case group.open == nil:
		proposal.Replaces = lists.Map(group.replaces, (*pawlv1.PullRequest).GetNumber)
		proposal.WiderKeys = group.widerKeys()
		note := "a pull request is opened for it"
		if caveat := p.listing.GetCaveat(); caveat != "" {
			note += ", unless one is open or was closed: " + caveat
		}
		group.addNote(note)
	case group.open.GetMarker().GetEdited():
		p.proposeForEdited(group, proposal, timing)
	case !slices.EqualFunc(group.open.GetMarker().GetVersions(), proposal.GetMarker().GetVersions(), isSameTarget):
		group.addNote(name + " is updated with it")
	case group.isDraft():
		group.wait(fmt.Sprintf("for a person to finish %s", name), gate.Timing{})
	case proposal.GetAutoMerge():
		group.wait(fmt.Sprintf("for %s to pass its checks", name), timing)
	default:
		group.wait(fmt.Sprintf("for %s to be merged", name), timing)
	}
	return proposal
}

func isSameTarget(a, b *pawlv1.Proposed) bool {
	return fleet.TopicOf(a) == fleet.TopicOf(b) && a.GetTo() == b.GetTo() && a.GetDigest() == b.GetDigest()
}

// mergeStatus says whether windows and freezes allow a merge now, and notes when that changes.
func (p *proposer) mergeStatus(timing gate.Timing) *pawlv1.MergeStatus {
	open := timing.Open
	if !timing.IsPastGates() {
		p.validUntil = schedule.Earlier(p.validUntil, open.Start)
		return &pawlv1.MergeStatus{Reason: "Waits " + gate.Describe(timing.Waits), ByCalendar: true}
	}
	if open.End.IsZero() || open.End.Equal(gate.Never) {
		return &pawlv1.MergeStatus{Clear: true, Reason: "May be merged"}
	}
	p.validUntil = schedule.Earlier(p.validUntil, open.End)
	return &pawlv1.MergeStatus{Clear: true, Reason: "May be merged until " + fleet.FormatTime(open.End)}
}

// addNote extends the reasons of the group's decisions, which stay due.
func (g *updateGroup) addNote(note string) {
	for _, update := range g.updates {
		update.route.Decision.Reason += "; " + note
	}
}

func (g *updateGroup) block(reason string) {
	for _, update := range g.updates {
		update.route.Decision.State = pawlv1.State_STATE_BLOCKED
		update.route.Decision.Reason = reason
	}
}

// waitForPin makes the group's decisions wait for a pull request that has a pin which cannot be decided.
func (g *updateGroup) waitForPin(pullRequest *pawlv1.PullRequest, pin *fleet.Pin) {
	const format = "for %s, which stays as it is until %s (%s) can be decided"
	g.wait(fmt.Sprintf(format, fleet.NamePullRequest(pullRequest), pin.Name(), pin.Where()), gate.Timing{})
}

// wait makes the group's decisions wait for the pull request, and for the windows and freezes of its merge.
func (g *updateGroup) wait(reason string, merge gate.Timing) {
	waits := append([]*pawlv1.Wait{{Gate: pawlv1.Gate_GATE_PULL_REQUEST, Reason: reason}}, merge.Waits...)
	for _, update := range g.updates {
		decision := update.route.Decision
		decision.State = pawlv1.State_STATE_WAITING
		decision.Waits = waits
		decision.Reason = text.Line(update.label() + " waits " + gate.Describe(waits))
		if !merge.IsPastGates() && !merge.Open.IsZero() {
			decision.NotBefore = merge.NotBefore()
		}
	}
}
