package decide

import (
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/gate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/history"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/rollback"
)

// pinInput is everything that the pipeline is given for one pin.
type pinInput struct {
	environment
	pin *fleet.Pin
	// peers has the other pins that must take the same version.
	peers []*fleet.Pin
	// progressOf returns the working state of any pin, which has its route and the move that it plans. It returns the
	// zero value for a pin of another evaluation group.
	progressOf func(*fleet.Pin) progress
}

// environment is what all the pins of an evaluation group are decided in.
type environment struct {
	forge    forgeStatus
	history  *history.Reader
	gates    *gate.Evaluator
	assessor assess.Assessor
	// restorer is nil while a group is decided for the cache.
	restorer *rollback.Restorer
}

// decidePin chooses a version for a pin that nothing stops from moving. It is given what the pin has depended on so
// far, and returns that together with what the choice depends on.
func decidePin(in pinInput, earlier Dependencies) (choice, Dependencies) {
	// 1. Candidates: the published versions that outrank the version in git.
	candidates, digests, obstacle := findCandidates(in)
	depends := earlier.and(Dependencies{Digests: digests})
	if obstacle != nil {
		return stoppedBy(in.pin, obstacle), depends
	}

	// 2. Allowed by policy.
	options, policyDepends := applyPolicy(in, candidates)

	// 3. Not quarantined.
	options = applyQuarantines(in.history, options)
	allowed, historyDepends := allowedOnRoute(in, options)
	decline := allowed.decline
	allowed = applyStep(in, options, allowed)
	depends = depends.and(policyDepends, historyDepends)

	// The pin stops here if no version is left, or if something other than the version keeps it from moving.
	allowed, refusal, readyDepends := checkReadiness(in, allowed)
	depends = depends.and(readyDepends)
	if refusal != nil {
		refusal.decline = decline
		return requireHistory(in.pin, *refusal, depends.History), depends
	}

	// 4. Past the gates: the versions in the order in which they may be committed.
	queue, gateDepends := applyGates(in, allowed.versions)
	queue, leading, orderDepends := orderBySeries(in, allowed.stepPlan, queue)

	// 5. Past preflight: the first version in that order that passes.
	found, preflightDepends := searchBySeries(in, queue, leading)
	depends = depends.and(gateDepends, orderDepends, preflightDepends)

	// 6. The decision.
	chosen := conclude(in, allowed, queue, found)
	chosen.decline = decline
	return requireHistory(in.pin, chosen, depends.History), depends
}

// findCandidates returns the versions that outrank both the version in git and the version that a less strict route
// takes, newest first. It also returns the digests that the list depends on.
func findCandidates(in pinInput) ([]*candidate.Version, []*pawlv1.DigestRequest, *candidate.Obstacle) {
	digests, obstacle := in.pin.Kind.Prerequisites()
	if obstacle != nil {
		return nil, digests, obstacle
	}
	newer := in.pin.Kind.Newer()
	newerThan := in.filter().newerThan
	for i, version := range newer {
		if version == newerThan {
			return slices.Concat(newer[:i], dueBefore(in.step(), version, newer[i:])), digests, nil
		}
	}
	return newer, digests, nil
}

const historyPending = "git's history has not been read yet"

// requireHistory returns a choice as it is if git's history has answered all that the choice depends on. Otherwise a
// revert may have been missed, so it returns a choice that moves nothing.
func requireHistory(pin *fleet.Pin, c choice, queries history.Queries) choice {
	if err := pin.Repository.HistoryError; err != "" && len(queries) > 0 {
		return newChoice(pin, pawlv1.State_STATE_ERROR, "cannot read git's history, where a revert would show: "+err)
	}
	if pin.HiddenRevert != "" && len(queries) > 0 {
		return newChoice(pin, pawlv1.State_STATE_ERROR, pin.HiddenRevert)
	}
	if !queries.ArePending() {
		return c
	}
	c.isPending = true
	c.waits = nil
	c.notBefore = nil
	c.withheld = ""
	return c.withState(pawlv1.State_STATE_WAITING, historyPending)
}

func (in pinInput) filter() routeFilter { return in.progressOf(in.pin).filter }

// forPeer returns the input from the point of view of one of the peers.
func (in pinInput) forPeer(peer *fleet.Pin) pinInput {
	peers := []*fleet.Pin{in.pin}
	for _, other := range in.peers {
		if other != peer {
			peers = append(peers, other)
		}
	}
	in.pin = peer
	in.peers = peers
	return in
}

// update returns a pin's move to one of its candidates, on the route that the pin is being decided for.
func (in pinInput) update(pin *fleet.Pin, version *candidate.Version) gate.Update {
	return gate.Update{Pin: pin, Version: version, Route: in.progressOf(pin).filter.route}
}
