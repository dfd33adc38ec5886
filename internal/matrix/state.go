package matrix

import (
	"slices"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// State is a decision's state in lower case, or one of the derived states Unhealthy, Proposed and Stuck.
type State string

// The states of a decision.
const (
	Error     State = "error"
	Blocked   State = "blocked"
	Held      State = "held"
	Waiting   State = "waiting"
	Declined  State = "declined"
	Update    State = "update"
	Floating  State = "floating"
	External  State = "external"
	Unmanaged State = "unmanaged"
	Current   State = "current"
)

// The derived states.
const (
	// Unhealthy means that a release has failed, is not ready or is missing, or that its cluster is silent.
	Unhealthy State = "unhealthy"
	// Proposed means that a release has an open pull request.
	Proposed State = "pull-request"
	// Stuck means that time alone will not move a release. It covers Error, Unhealthy, Blocked, Held and Declined, and
	// an update that is Waiting or due but cannot go on until a person acts.
	Stuck State = "stuck"
)

// States lists every state: Stuck, and then the others with the most urgent first.
var States = []State{
	Stuck, Error, Unhealthy, Blocked, Held, Declined, Waiting, Update, Proposed,
	Floating, External, Unmanaged, Current,
}

// statesByUrgency puts an update that is only Stuck after the states that may be its cause.
var statesByUrgency = []State{
	Error, Unhealthy, Blocked, Held, Declined, Stuck, Waiting, Update, Proposed,
	Floating, External, Unmanaged, Current,
}

// StateOf returns a decision's state.
func StateOf(decision *pawlv1.Decision) State { return State(text.Word(decision.GetState(), "STATE_")) }

// compareUrgency returns a negative number if a is more urgent than b.
func compareUrgency(a, b State) int {
	return slices.Index(statesByUrgency, a) - slices.Index(statesByUrgency, b)
}
