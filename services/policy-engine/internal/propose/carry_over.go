package propose

import (
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// This file handles an open pull request whose updates now belong under other keys, as after a change to a group or a
// bundle, or after an upgrade of Pawl. No update may be in two open pull requests.

const replacedReason = "Another pull request takes its place."

// carryOver gives open pull requests to the groups that go on with them, and tells the other groups which pull
// requests they replace. It returns the groups that have updates then.
func (p *proposer) carryOver(groups []*updateGroup) []*updateGroup {
	open := slices.DeleteFunc(slices.Clone(p.listing.GetRequests()), func(pullRequest *pawlv1.PullRequest) bool {
		return !fleet.IsOpen(pullRequest)
	})
	for _, pullRequest := range open {
		if ownerOf(pullRequest, groups) == nil {
			p.passOn(pullRequest, groups)
		}
	}
	for _, pullRequest := range open {
		if pullRequest.GetMarker().GetEdited() {
			groups = p.leaveInEdited(pullRequest, groups)
		}
	}
	for _, pullRequest := range open {
		if ownerOf(pullRequest, groups) != nil {
			continue
		}
		for _, group := range p.successors(pullRequest, groups) {
			group.replaces = append(group.replaces, pullRequest)
		}
	}
	return groups
}

// ownerOf returns the group whose pull request this is, or nil.
func ownerOf(pullRequest *pawlv1.PullRequest, groups []*updateGroup) *updateGroup {
	if i := slices.IndexFunc(groups, func(group *updateGroup) bool { return group.open == pullRequest }); i >= 0 {
		return groups[i]
	}
	return nil
}

// passOn gives a pull request with a wider key to its only successor, if it has no pin of another unit. The pull
// request keeps its branch, and with it its reviews.
func (p *proposer) passOn(pullRequest *pawlv1.PullRequest, groups []*updateGroup) {
	successors := p.successors(pullRequest, groups)
	if len(successors) != 1 {
		return
	}
	group := successors[0]
	isForeign := func(entry proposedPin) bool {
		return !slices.ContainsFunc(group.updates, func(u *pullRequestUpdate) bool {
			return u.pin.Unit == entry.Pin.Unit
		})
	}
	isFit := group.open == nil && !group.isBundle() && slices.Contains(group.widerKeys(), pullRequest.GetKey())
	if isFit && !slices.ContainsFunc(p.presentPins(pullRequest), isForeign) {
		group.key = pullRequest.GetKey()
		group.open = pullRequest
	}
}

// leaveInEdited moves the updates that a pull request with a person's commits has into the group of that pull request.
// Pawl never closes such a pull request, so it must open no other for them.
func (p *proposer) leaveInEdited(pullRequest *pawlv1.PullRequest, groups []*updateGroup) []*updateGroup {
	owner := ownerOf(pullRequest, groups)
	if owner == nil {
		owner = &updateGroup{key: pullRequest.GetKey(), open: pullRequest}
		groups = append(groups, owner)
	}
	isSuccessor := p.successorTest(pullRequest)
	for _, group := range groups {
		if group.open == nil {
			owner.updates = append(owner.updates, group.takeBatches(isSuccessor)...)
		}
	}
	return slices.DeleteFunc(groups, func(group *updateGroup) bool { return len(group.updates) == 0 })
}

// successors returns the groups with an update that takes the place of one of a pull request's updates.
func (p *proposer) successors(pullRequest *pawlv1.PullRequest, groups []*updateGroup) []*updateGroup {
	isSuccessor := p.successorTest(pullRequest)
	return slices.DeleteFunc(slices.Clone(groups), func(group *updateGroup) bool {
		return !slices.ContainsFunc(group.updates, isSuccessor)
	})
}

// successorTest returns a test for the updates that take the place of one of a pull request's updates.
func (p *proposer) successorTest(pullRequest *pawlv1.PullRequest) func(*pullRequestUpdate) bool {
	pins := p.presentPins(pullRequest)
	return func(update *pullRequestUpdate) bool {
		return slices.ContainsFunc(pins, update.succeeds)
	}
}

// succeeds reports whether the update is for the same pin and route as a version in a pull request.
func (u *pullRequestUpdate) succeeds(entry proposedPin) bool {
	pullRequest := entry.proposed.PullRequest
	isFix := u.route.Route == fleet.ByFix
	switch {
	case u.pin != entry.Pin:
		return false
	case u.update.GetRollback() || entry.proposed.IsRollback():
		return u.update.GetRollback() && slices.Contains(u.widerKeys, pullRequest.GetKey())
	case isFix || fleet.IsFix(pullRequest):
		return isFix && fleet.IsFix(pullRequest)
	case u.update.GetTo() == entry.proposed.Version.GetTo():
		return true
	}
	newer := u.pin.Kind.Newer()
	i := entry.proposed.IndexAmong(u.pin, newer)
	return i >= 0 && u.pin.RouteOf(newer[i]) == u.route.Route
}

// presentPins returns the pins that are in a pull request. If some of its ids have changed, it goes by the topics and
// the applications.
func (p *proposer) presentPins(pullRequest *pawlv1.PullRequest) []proposedPin {
	if p.hasAllPins(pullRequest) {
		return p.includedPins(pullRequest)
	}
	return p.matchingPins(pullRequest)
}

// firstPending returns a pin that is in a pull request and waits for an answer, or nil.
func (p *proposer) firstPending(pullRequest *pawlv1.PullRequest) *fleet.Pin {
	for _, entry := range p.presentPins(pullRequest) {
		if entry.IsPending {
			return entry.Pin
		}
	}
	return nil
}

// replaceOrKeep handles an open pull request that is no group's own. If other pull requests take over some of its
// updates, it is closed even if another of its pins is held back. That pin gets a pull request when it is due again.
func (p *proposer) replaceOrKeep(pullRequest *pawlv1.PullRequest, groups []*updateGroup) *pawlv1.Proposal {
	isSuccessor := func(group *updateGroup) bool { return slices.Contains(group.replaces, pullRequest) }
	switch {
	case !slices.ContainsFunc(groups, isSuccessor):
		return p.keepOrWithdraw(pullRequest)
	case p.firstPending(pullRequest) != nil:
		return p.keep(pullRequest, nil)
	}
	return withdrawal(pullRequest, replacedReason)
}
