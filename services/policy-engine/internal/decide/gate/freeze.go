package gate

import (
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// freezes holds a commit back while anything that it touches is frozen.
func freezes(_ *Evaluator, update Update) requirements {
	if !update.isCommit() {
		return requirements{}
	}
	return requirements{Restrictions: Restrictions{Freezes: freezesOf(update)}}
}

func freezesOf(update Update) []fleet.Freeze {
	var found []fleet.Freeze
	for _, m := range update.Pin.Touched() {
		own := m.PolicyFor(update.size()).Freezes
		if len(own) > 0 && !update.isApproved(m, pawlv1.Gate_GATE_FREEZE) {
			found = append(found, own...)
		}
	}
	return found
}
