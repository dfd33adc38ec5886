// Package gate says when an allowed version may be committed. The gates are the minimum age (age.go), waves with their
// soak (wave.go), the wait between two steps (step.go), windows (window.go) and freezes (freeze.go).
//
// # Adding a gate
//
//  1. Add a value to the enum Gate in proto/pawl/v1/decision.proto, and run make generate.
//  2. Add the value to text.ApprovableGates. The API and pawl approve take their gates from that list, and
//     pawl explain suggests an approval for every gate that a version waits for.
//  3. If the gate has a setting, add a key in package policy and in internal/schema/pawl.schema.json, and add the key
//     to explainedKeys in package explain. A search for KeyMinAge finds the places in the code.
//  4. Write a function of the type gate in a file of its own, and add it to the list gates below. The function must
//     skip each member for which update.isApproved is true. age.go is a short example.
//  5. Describe the gate in docs/schedule.md, and name it among the gates in docs/controls.md and docs/glossary.md.
//     Describe its setting in docs/policy.md and docs/annotations.md.
//  6. Add cases to gates_test.go in package decide.
//
// A gate that returns delays holds back both a commit and the opening of a pull request. A gate that opens and closes
// by the calendar returns Restrictions instead, which must also be added in MergeRestrictions to hold back a merge.
//
// A gate reads its settings and facts from the update's pin. If it needs a new fact, add a field in package fleet.
// The decision cache takes account of the field by itself, and decides again when a delay ends.
package gate

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/schedule"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/history"
)

// gates has every gate, in the order in which a reason names them.
var gates = []gate{minimumAge, waves, steps, windows, freezes}

// gate returns what one gate requires of an update.
type gate func(e *Evaluator, update Update) requirements

// requirements is what an update must wait for at one gate. The zero value lets the update pass.
type requirements struct {
	// delays are for a gate that opens once and then stays open.
	delays []delay
	// Restrictions are for a gate that opens and closes by the calendar.
	Restrictions
}

// delay holds an update back until some time.
type delay struct {
	gate pawlv1.Gate
	// until is Never if the time is not known.
	until time.Time
	// reason completes "1.2.3 waits ...".
	reason string
	// names has the names of the windows or the freeze, as in pawlv1.Layout.
	names []string
	// awaitedPins and needsPerson are as in pawlv1.Wait.
	awaitedPins []string
	needsPerson bool
}

// Never is later than any opening.
var Never = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// Update is a pin's move to one of its candidates.
type Update struct {
	Pin     *fleet.Pin
	Version *candidate.Version
	// Route is the route that the pin is being decided for. The update takes a stricter route if its size asks for it.
	Route fleet.Route
}

func (u Update) size() policy.Size { return u.Pin.Kind.SizeOf(u.Version) }

func (u Update) isApproved(m *fleet.Member, gate pawlv1.Gate) bool {
	return u.Pin.IsApproved(m, u.Version, gate)
}

// isCommit is false for an update that goes by pull request. Windows and freezes restrict the merge of a pull request,
// and not its opening.
func (u Update) isCommit() bool { return max(u.Route, u.Pin.RouteOf(u.Version)) == fleet.ByCommit }

// Evaluator applies the gates at one moment. It remembers what many pins ask, and its answers depend on nothing but
// their arguments and that moment.
type Evaluator struct {
	now       time.Time
	history   *history.Reader
	openings  map[string]schedule.Span
	isSoaking map[*fleet.Member]bool
}

// NewEvaluator returns an Evaluator for one round.
func NewEvaluator(now time.Time, reader *history.Reader) *Evaluator {
	return &Evaluator{
		now:       now,
		history:   reader,
		openings:  map[string]schedule.Span{},
		isSoaking: map[*fleet.Member]bool{},
	}
}

// Timing is when an update may be committed.
type Timing struct {
	// Waits is nil if the update is due now.
	Waits []*pawlv1.Wait
	Restrictions
	// ready is when the last delay ends.
	ready time.Time
	// Open is the first span from then on that the restrictions allow. It is zero if there is no such span.
	Open schedule.Span
	// ValidUntil is when the clock alone changes the timing. It is zero for never.
	ValidUntil time.Time
}

// Evaluate returns the timing of some updates that are made together.
func (e *Evaluator) Evaluate(updates ...Update) Timing {
	var timing Timing
	for _, update := range updates {
		for _, apply := range gates {
			required := apply(e, update)
			timing.Restrictions = timing.And(required.Restrictions)
			for _, d := range required.delays {
				timing.Waits = addWait(timing.Waits, d)
				timing.ready = schedule.Later(timing.ready, d.until)
			}
		}
	}
	return e.withOpening(timing)
}

// Join returns the first opening that suits all of some timings. Its Waits has only the windows and freezes.
func (e *Evaluator) Join(timings ...Timing) Timing {
	var joint Timing
	for _, timing := range timings {
		joint.ready = schedule.Later(joint.ready, timing.ready)
		joint.Windows = append(joint.Windows, timing.Windows...)
		joint.Freezes = append(joint.Freezes, timing.Freezes...)
	}
	return e.withOpening(joint)
}

// NextOpening returns the timing of something that only windows and freezes restrict, such as a merge.
func (e *Evaluator) NextOpening(restrictions Restrictions) Timing {
	return e.withOpening(Timing{Restrictions: restrictions})
}

// withOpening completes a timing that has its delays and restrictions.
func (e *Evaluator) withOpening(timing Timing) Timing {
	if !timing.ready.Equal(Never) {
		from := schedule.Later(e.now, timing.ready)
		timing.Open = e.firstOpen(from, timing.Restrictions)
		for _, d := range explainClosed(from, timing.Open, timing.Restrictions) {
			timing.Waits = addWait(timing.Waits, d)
		}
	}
	var changes []time.Time
	for _, wait := range timing.Waits {
		if wait.GetUntil() != nil {
			changes = append(changes, wait.GetUntil().AsTime())
		}
	}
	if timing.IsPastGates() && !timing.isEmpty() {
		changes = append(changes, timing.Open.End)
	}
	for _, change := range changes {
		if change.After(e.now) {
			timing.ValidUntil = schedule.Earlier(timing.ValidUntil, change)
		}
	}
	return timing
}

// addWait adds a delay to a list, unless the list has the same reason already.
func addWait(waits []*pawlv1.Wait, d delay) []*pawlv1.Wait {
	if slices.ContainsFunc(waits, func(other *pawlv1.Wait) bool { return other.GetReason() == d.reason }) {
		return waits
	}
	wait := &pawlv1.Wait{
		Gate:        d.gate,
		Reason:      d.reason,
		Names:       d.names,
		AwaitedPins: d.awaitedPins,
		NeedsPerson: d.needsPerson,
	}
	if !d.until.Equal(Never) {
		wait.Until = timestamppb.New(d.until)
	}
	return append(waits, wait)
}

// IsPastGates reports whether every gate is open now.
func (t Timing) IsPastGates() bool { return t.Waits == nil }

// Opening returns when the update may be committed: the zero time for now, and Never if that is not known.
func (t Timing) Opening() time.Time {
	if t.IsPastGates() {
		return time.Time{}
	}
	return cmp.Or(t.Open.Start, Never)
}

// NotBefore returns the start of the opening for a decision, or nil if there is no opening.
func (t Timing) NotBefore() *timestamppb.Timestamp {
	if t.Open.IsZero() {
		return nil
	}
	return timestamppb.New(t.Open.Start)
}

// Describe completes "1.2.3 waits ...".
func Describe(waits []*pawlv1.Wait) string {
	return strings.Join(lists.Map(waits, (*pawlv1.Wait).GetReason), ", and ")
}
