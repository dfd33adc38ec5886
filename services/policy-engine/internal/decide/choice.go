package decide

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/gate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/rollback"
)

// choice is what deciding a pin on one route comes to. It is a value: a step that qualifies a choice returns another.
type choice struct {
	// These fields are those of pawlv1.Decision.
	state                pawlv1.State
	reason               string
	policy               string
	target, targetDigest string
	withheld             string
	quarantined          *pawlv1.BarredVersion
	preflight            pawlv1.Preflight
	findings             []*pawlv1.Finding
	unverified           []string
	waits                []*pawlv1.Wait
	notBefore            *timestamppb.Timestamp
	isRollback           bool
	decline              *pawlv1.PullRequestRef

	// isLeftToPullRequest is true for the commit's choice of a rollback that goes by pull request.
	isLeftToPullRequest bool
	// isForced is true for a rollback that a person has forced.
	isForced bool
	// restored is the preflight of a rollback that also edits values. It is nil for any other choice.
	restored *rollback.Assessment
	// isPending is true if the choice waits for an answer that has been requested.
	isPending bool
	// remarks qualify the target in a commit message.
	remarks []string
	// watchedNames are the names that the target takes out of the releases.
	watchedNames []string
	plan         plan
	// heldBack and hasSupersededValues are those of RouteDecision.
	heldBack            *candidate.Version
	hasSupersededValues bool
	// considered has the versions that came as far as the gates, and rejected those that preflight turned down.
	considered []*candidate.Version
	rejected   []Rejection
}

// plan is the move that the other pins of the same releases take a pin to be making. The zero value is no move.
type plan struct {
	version *candidate.Version
	timing  gate.Timing
	// at is when the move is made. It is zero for now.
	at time.Time
}

// newChoice returns a choice that has no target.
func newChoice(pin *fleet.Pin, state pawlv1.State, reason string) choice {
	c := choice{policy: pin.DescribePolicy(policy.Sizes...), preflight: pawlv1.Preflight_PREFLIGHT_SKIPPED}
	return c.withState(state, reason)
}

func stoppedBy(pin *fleet.Pin, obstacle *candidate.Obstacle) choice {
	c := newChoice(pin, obstacle.State, obstacle.Reason)
	c.isPending = obstacle.IsPending
	return c
}

// withState returns the choice with another state and reason. Only a target that is due or waiting remains planned.
func (c choice) withState(state pawlv1.State, reason string) choice {
	c.state = state
	c.reason = text.Line(reason)
	if state != pawlv1.State_STATE_UPDATE && state != pawlv1.State_STATE_WAITING {
		c.plan = plan{}
	}
	return c
}

func (c choice) isDue() bool { return c.state == pawlv1.State_STATE_UPDATE }

// stopEarly returns the choice of a pin that cannot move to any version, with the first state that fits, and the
// problems that it has found. It returns nil for a pin that goes through the pipeline.
func stopEarly(gates *gate.Evaluator, pin *fleet.Pin) (*choice, Dependencies) {
	stop := func(state pawlv1.State, reason string) *choice { return new(newChoice(pin, state, reason)) }
	if unusable := pin.WhyUnusable(); unusable != "" {
		for _, m := range pin.Fed() {
			if m.Image.GetAwaitsChart() == unusable {
				return stop(pawlv1.State_STATE_WAITING, unusable), Dependencies{}
			}
		}
		return stop(pawlv1.State_STATE_ERROR, unusable), Dependencies{}
	}
	if pin.IsManaged {
		if conflict := gates.WindowConflict(pin); conflict != nil {
			found := Dependencies{Problems: []*pawlv1.Problem{conflict}}
			return stop(pawlv1.State_STATE_ERROR, problem.String(conflict)), found
		}
	}
	if hold := pin.WhyHeld(); hold != "" {
		return stop(pawlv1.State_STATE_HELD, hold), Dependencies{}
	}
	if pin.External != "" {
		return stop(pawlv1.State_STATE_EXTERNAL, pin.External), Dependencies{}
	}
	if floating := pin.Kind.WhyFloating(); floating != "" {
		return stop(pawlv1.State_STATE_FLOATING, floating), Dependencies{}
	}
	if !pin.IsManaged {
		return stop(pawlv1.State_STATE_UNMANAGED, pin.WhyUnmanaged()), Dependencies{}
	}
	return nil, Dependencies{}
}

// finish returns the choice in its exported form.
func (c choice) finish(pin *fleet.Pin, route fleet.Route, failure rollback.Failure) RouteDecision {
	byPullRequest := route != fleet.ByCommit || c.isLeftToPullRequest
	decision := &pawlv1.Decision{
		Id:              pin.ID(),
		Kind:            pin.Spec.GetKind(),
		Name:            pin.Name(),
		Source:          pin.Primary().Source.GetUrl(),
		Location:        pin.Spec.GetLocation(),
		Current:         pin.Current(),
		CurrentDigest:   pin.CurrentDigest(),
		Latest:          pin.Kind.Latest(),
		Releases:        pin.Refs(),
		Wave:            fleet.LastWave(pin).Name,
		Ungated:         gate.IsUngated(pin),
		State:           c.state,
		Reason:          c.reason,
		Policy:          c.policy,
		Target:          c.target,
		TargetDigest:    c.targetDigest,
		Withheld:        c.withheld,
		Quarantined:     c.quarantined,
		Preflight:       c.preflight,
		Findings:        c.findings,
		Unverified:      c.unverified,
		Waits:           c.waits,
		NotBefore:       c.notBefore,
		Rollback:        c.isRollback,
		ByRequest:       byPullRequest && c.target != "",
		Declined:        c.decline,
		Failure:         failure.Description,
		RollbackRefused: failure.IsRollbackRefused,
	}
	finished := RouteDecision{
		Route:        route,
		Decision:     decision,
		Remarks:      c.remarks,
		WatchedNames: c.watchedNames,
		IsForced:     c.isForced,
		Planned:      c.plan.version,
		Considered:   c.considered,
		Rejected:     c.rejected,
		HeldBack:     c.heldBack,

		HasSupersededValues: c.hasSupersededValues,
	}
	if c.restored != nil && c.isDue() {
		finished.Fix = c.restored.Fix
		finished.FixKey = c.restored.FixKey
		finished.FixPins = c.restored.FixPins
	}
	return finished
}
