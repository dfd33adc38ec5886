package decide

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/gate"
)

// decideCommitGroup decides pins that move in one commit or not at all. It returns the progress of those pins only.
func decideCommitGroup(env environment, group *fleet.CommitGroup, before groupProgress) groupProgress {
	after := make(groupProgress, len(group.Pins))
	// Each pin sees the plans of the pins that were decided before it.
	progressOf := func(pin *fleet.Pin) progress {
		if decided, isDecided := after[pin]; isDecided {
			return decided
		}
		return before[pin]
	}
	isTied := map[*fleet.Pin]bool{}
	for _, tied := range group.TiedSets() {
		var free []*fleet.Pin
		for _, pin := range tied {
			isTied[pin] = len(tied) > 1
			if stop, found := stopEarly(env.gates, pin); stop != nil {
				after[pin] = before[pin].with(*stop, found)
			} else {
				free = append(free, pin)
			}
		}
		for _, pin := range free {
			in := pinInput{environment: env, pin: pin, peers: othersThan(pin, free), progressOf: progressOf}
			chosen, depends := decidePin(in, before[pin].depends)
			after[pin] = progress{filter: before[pin].filter, choice: chosen, depends: depends, hasCandidates: true}
		}
	}
	if len(group.Pins) == 1 {
		return after
	}
	return alignOpenings(env.gates, group.Pins, holdTogether(group.Pins, isTied, after))
}

func othersThan(pin *fleet.Pin, pins []*fleet.Pin) []*fleet.Pin {
	return slices.DeleteFunc(slices.Clone(pins), func(other *fleet.Pin) bool { return other == pin })
}

// holdTogether keeps every pin of a commit group from moving if one of them cannot move.
func holdTogether(pins []*fleet.Pin, isTied map[*fleet.Pin]bool, before groupProgress) groupProgress {
	i := slices.IndexFunc(pins, func(pin *fleet.Pin) bool { return holdsOthersBack(before[pin].choice, isTied[pin]) })
	if i < 0 {
		return before
	}
	blocker := pins[i]
	blocking := before[blocker].choice
	state := text.Word(blocking.state, "STATE_")
	if blocking.state == pawlv1.State_STATE_ERROR {
		state = "in error"
	}
	return before.mapChoices(func(_ *fleet.Pin, c choice) choice {
		if !c.isDue() {
			return c
		}
		reason := fmt.Sprintf("%s is allowed, but it moves with %s (%s), which is %s: %s",
			c.target, blocker.Name(), blocker.Where(), state, blocking.reason)
		if blocking.state == pawlv1.State_STATE_WAITING {
			return c.withState(pawlv1.State_STATE_WAITING, reason)
		}
		c.heldBack = c.plan.version
		c.withheld = c.target
		c.target = ""
		c.targetDigest = ""
		return c.withState(pawlv1.State_STATE_BLOCKED, reason)
	})
}

// holdsOthersBack is given whether the pin shares its version with another pin. A pin that Pawl never moves holds the
// others back only if it does.
func holdsOthersBack(c choice, isTied bool) bool {
	switch c.state {
	case pawlv1.State_STATE_UPDATE, pawlv1.State_STATE_CURRENT:
		return false
	case pawlv1.State_STATE_EXTERNAL, pawlv1.State_STATE_FLOATING, pawlv1.State_STATE_UNMANAGED:
		return isTied
	default:
		return true
	}
}

// alignOpenings gives the pins that plan a move the first opening that suits them all, if any of them has to wait.
func alignOpenings(gates *gate.Evaluator, pins []*fleet.Pin, before groupProgress) groupProgress {
	var moving []*fleet.Pin
	var timings []gate.Timing
	var firstWaits []*pawlv1.Wait
	for _, pin := range pins {
		if planned := before[pin].choice.plan; planned.version != nil {
			moving = append(moving, pin)
			timings = append(timings, planned.timing)
			if firstWaits == nil {
				firstWaits = planned.timing.Waits
			}
		}
	}
	if len(moving) < 2 || firstWaits == nil {
		return before
	}
	joint := gates.Join(timings...)
	after := maps.Clone(before)
	for _, pin := range moving {
		c := before[pin].choice
		depends := Dependencies{ValidUntil: joint.ValidUntil}
		if conflict := gates.ConflictAmong(pin, joint.Windows); conflict != nil {
			c = newChoice(pin, pawlv1.State_STATE_ERROR, problem.String(conflict))
			depends.Problems = []*pawlv1.Problem{conflict}
		} else {
			c.plan.at = cmp.Or(joint.Open.Start, gate.Never)
			c.notBefore = joint.NotBefore()
			if c.waits == nil {
				c.waits = firstWaits
			}
		}
		after[pin] = before[pin].with(c, depends)
	}
	return after
}
