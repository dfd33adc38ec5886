package gate

import (
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// windows lets a commit through only while the window of everything that it touches is open.
func windows(_ *Evaluator, update Update) requirements {
	if !update.isCommit() {
		return requirements{}
	}
	return requirements{Restrictions: Restrictions{Windows: windowsOf(update)}}
}

func windowsOf(update Update) []*fleet.Window {
	var found []*fleet.Window
	for _, m := range update.Pin.Touched() {
		own := m.PolicyFor(update.size()).Windows
		if len(own) > 0 && !update.isApproved(m, pawlv1.Gate_GATE_WINDOW) {
			found = append(found, own...)
		}
	}
	return found
}

// distinctWindows keeps the first window of each name.
func distinctWindows(all []*fleet.Window) []*fleet.Window {
	var kept []*fleet.Window
	for _, window := range all {
		if !slices.ContainsFunc(kept, func(other *fleet.Window) bool { return other.Name == window.Name }) {
			kept = append(kept, window)
		}
	}
	return kept
}

// WindowConflict returns a problem if a pin's windows would keep it from ever making some size of update.
func (e *Evaluator) WindowConflict(pin *fleet.Pin) *pawlv1.Problem {
	touched := pin.Touched()
	for _, size := range policy.Sizes {
		var needed []*fleet.Window
		for _, m := range touched {
			needed = append(needed, m.PolicyFor(size).Windows...)
		}
		if conflict := e.ConflictAmong(pin, needed); conflict != nil {
			return conflict
		}
	}
	return nil
}

// ConflictAmong returns a problem for a pin if the windows that it needs are never open together.
func (e *Evaluator) ConflictAmong(pin *fleet.Pin, needed []*fleet.Window) *pawlv1.Problem {
	needed = distinctWindows(needed)
	if len(needed) < 2 || e.AreEverOpenTogether(needed) {
		return nil
	}
	described := lists.Map(needed, func(window *fleet.Window) string {
		return fmt.Sprintf("%s has %s (%s)", window.Cluster, window.Name, problem.Where(window.Location))
	})
	return problem.Error(pin.Spec.GetLocation(), "this pin needs windows that are never open together: "+
		text.List(described, 4)+"; make the windows overlap, or give each release a pin of its own")
}

// AreEverOpenTogether reports whether some windows have a common opening in sight.
func (e *Evaluator) AreEverOpenTogether(all []*fleet.Window) bool {
	return !e.firstOpen(e.now, Restrictions{Windows: all}).IsZero()
}
