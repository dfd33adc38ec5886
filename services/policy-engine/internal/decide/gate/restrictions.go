package gate

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/schedule"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// Restrictions allow only the times at which all the windows are open and none of the freezes is in force.
type Restrictions struct {
	Windows []*fleet.Window
	Freezes []fleet.Freeze
}

// MergeRestrictions returns the restrictions on merging a pull request that moves a pin to a candidate.
func MergeRestrictions(pin *fleet.Pin, version *candidate.Version) Restrictions {
	update := Update{Pin: pin, Version: version}
	return Restrictions{Windows: windowsOf(update), Freezes: freezesOf(update)}
}

// And returns the restrictions of both, without duplicates.
func (r Restrictions) And(other Restrictions) Restrictions {
	if other.isEmpty() {
		return r
	}
	both := Restrictions{
		Windows: distinctWindows(slices.Concat(r.Windows, other.Windows)),
		Freezes: slices.Clip(r.Freezes),
	}
	for _, freeze := range other.Freezes {
		if !slices.Contains(both.Freezes, freeze) {
			both.Freezes = append(both.Freezes, freeze)
		}
	}
	return both
}

func (r Restrictions) isEmpty() bool { return len(r.Windows)+len(r.Freezes) == 0 }

// WindowNames returns the distinct names of the windows.
func (r Restrictions) WindowNames() []string {
	return lists.Map(distinctWindows(r.Windows), func(window *fleet.Window) string { return window.Name })
}

// firstOpen returns the first span from some time on that the restrictions allow, or the zero span. It remembers its
// answers, because most pins of a fleet ask the same.
func (e *Evaluator) firstOpen(from time.Time, restrictions Restrictions) schedule.Span {
	if restrictions.isEmpty() {
		return schedule.Span{Start: from, End: Never}
	}
	closed := lists.Map(restrictions.Freezes, func(freeze fleet.Freeze) schedule.Span { return freeze.Span })
	closedNames := lists.Map(closed, func(span schedule.Span) string {
		return fmt.Sprint(span.Start.Unix(), span.End.Unix())
	})
	key := fmt.Sprint(from.UnixNano(), restrictions.WindowNames(), lists.Set(closedNames))
	open, isKnown := e.openings[key]
	if !isKnown {
		calendars := lists.Map(distinctWindows(restrictions.Windows), func(window *fleet.Window) *schedule.Calendar {
			return window.Calendar
		})
		open = schedule.NextOpen(from, calendars, closed)
		e.openings[key] = open
	}
	return open
}

// explainClosed returns the freezes and windows that account for the time between from and the opening.
func explainClosed(from time.Time, open schedule.Span, restrictions Restrictions) []delay {
	if open.Start.Equal(from) {
		return nil
	}
	var delays []delay
	opens := schedule.Earlier(open.Start, Never)
	lastFreezeEnd := from
	for _, freeze := range restrictions.Freezes {
		if freeze.Span.End.After(from) && freeze.Span.Start.Before(opens) {
			lastFreezeEnd = schedule.Later(lastFreezeEnd, freeze.Span.End)
			delays = append(delays, freezeDelay(freeze))
		}
	}
	if len(restrictions.Windows) > 0 && !lastFreezeEnd.Equal(opens) {
		delays = append(delays, windowDelay(open, restrictions))
	}
	return delays
}

func freezeDelay(freeze fleet.Freeze) delay {
	which := strings.TrimPrefix(freeze.Reason+", "+problem.Where(freeze.At), ", ")
	end := fleet.FormatTimeIn(freeze.Span.End, freeze.Zone)
	return delay{
		gate:   pawlv1.Gate_GATE_FREEZE,
		until:  freeze.Span.End,
		reason: fmt.Sprintf("for the freeze (%s) to end on %s", which, end),
		names:  []string{freeze.Name()},
	}
}

func windowDelay(open schedule.Span, restrictions Restrictions) delay {
	d := delay{
		gate:  pawlv1.Gate_GATE_WINDOW,
		until: schedule.Earlier(open.Start, Never),
		names: restrictions.WindowNames(),
	}
	names := text.List(d.names, 3)
	switch {
	case open.IsZero():
		d.reason = fmt.Sprintf("for the window %s, which has no opening in sight", names)
		d.needsPerson = true
	case len(d.names) == 1:
		zone := restrictions.Windows[0].Calendar.Zone
		d.reason = fmt.Sprintf("for the window %s to open on %s", names, fleet.FormatTimeIn(d.until, zone))
	default:
		d.reason = fmt.Sprintf("for the windows %s to be open together on %s", names, fleet.FormatTime(d.until))
	}
	return d
}
