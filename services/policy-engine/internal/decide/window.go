package decide

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/schedule"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

// window is a setting as it applies in one cluster. The zero value is none.
type window struct {
	*schedule.Calendar
	// name has the zone too, so it tells windows apart.
	name    string
	at      *pawlv1.Location
	cluster string
}

type freeze struct {
	*policy.Freeze
	span schedule.Span
	zone *time.Location
}

func (j *judge) windowFor(setting policy.Setting, cluster string) (window, *pawlv1.Problem) {
	own, err := j.policy.Window(setting)
	if err != nil {
		return window{}, problem.Error(setting.At, setting.Annotation+": "+err.Error())
	}
	if own == nil {
		return window{}, nil
	}
	calendar := own.In(j.zoneOf(cluster))
	name := calendar.String()
	if !strings.HasPrefix(name, setting.Text) {
		name = fmt.Sprintf("%s (%s)", setting.Text, name)
	}
	if j.calendars[name] == nil {
		j.calendars[name] = calendar
	}
	return window{j.calendars[name], name, setting.At, cluster}, nil
}

func (j *judge) zoneOf(cluster string) *time.Location {
	if j.zones[cluster] == nil {
		j.zones[cluster] = j.policy.ZoneOf(cluster)
	}
	return j.zones[cluster]
}

// freezesFor leaves out those that are over.
func (j *judge) freezesFor(subject policy.Subject) []freeze {
	zone := j.zoneOf(subject.Cluster)
	all := lists.Map(j.policy.Freezes(subject), func(f *policy.Freeze) freeze {
		return freeze{f, schedule.Days(f.First, f.Last, zone), zone}
	})
	return slices.DeleteFunc(all, func(f freeze) bool { return !f.span.End.After(j.Now) })
}

// touched returns all that changes with the pin, and whose windows must therefore be open.
func (c *pinCase) touched() []*member {
	all := slices.Concat(c.members, c.riders)
	for _, id := range c.pin.GetAffectedPins() {
		if other := c.cases[id]; other != c {
			all = append(all, other.members...)
		}
	}
	return all
}

func (c *pinCase) addWindows(t *timing, candidate *published) {
	for _, m := range c.touched() {
		terms := m.terms[c.sizeOf(candidate)]
		if terms.window.Calendar != nil && !c.isApproved(m, candidate, pawlv1.Gate_GATE_WINDOW) {
			t.windows = append(t.windows, terms.window)
		}
		if len(terms.freezes) > 0 && !c.isApproved(m, candidate, pawlv1.Gate_GATE_FREEZE) {
			t.freezes = append(t.freezes, terms.freezes...)
		}
	}
}

func distinct(windows []window) (kept []window) {
	for _, w := range windows {
		if w.Calendar != nil && !slices.ContainsFunc(kept, func(other window) bool { return other.name == w.name }) {
			kept = append(kept, w)
		}
	}
	return kept
}

// together remembers, as most pins of a fleet ask the same.
func (j *judge) together(from time.Time, windows []window, freezes []freeze) schedule.Span {
	if len(windows)+len(freezes) == 0 {
		return schedule.Span{Start: from, End: never}
	}
	windows = distinct(windows)
	closed := lists.Map(freezes, func(f freeze) schedule.Span { return f.span })
	key := fmt.Sprint(from.UnixNano(), lists.Map(windows, func(w window) string { return w.name }),
		lists.Set(lists.Map(closed, func(s schedule.Span) string { return fmt.Sprint(s.Start.Unix(), s.End.Unix()) })))
	open, isKnown := j.openings[key]
	if !isKnown {
		open = schedule.Together(from, lists.Map(windows, func(w window) *schedule.Calendar { return w.Calendar }), closed)
		j.openings[key] = open
	}
	return open
}

func (j *judge) findOpening(t *timing, from time.Time) {
	t.open = j.together(from, t.windows, t.freezes)
	if t.open.Start.Equal(from) {
		return
	}
	opens := schedule.Earlier(t.open.Start, never)
	thaw := from
	for _, f := range t.freezes {
		if f.span.End.After(from) && f.span.Start.Before(opens) {
			thaw = schedule.Later(thaw, f.span.End)
			t.wait(pawlv1.Gate_GATE_FREEZE, f.span.End, fmt.Sprintf("for the freeze (%s) to end on %s",
				strings.TrimPrefix(f.Reason+", "+problem.Where(f.At), ", "), spellTimeIn(f.span.End, f.zone)), f.name())
		}
	}
	windows := distinct(t.windows)
	each := lists.Map(windows, func(w window) string { return w.name })
	names := text.List(each, 3)
	switch {
	case len(windows) == 0 || thaw.Equal(opens):
	case t.open.IsZero():
		t.wait(pawlv1.Gate_GATE_WINDOW, never, fmt.Sprintf("for the window %s, which has no opening in sight", names), each...)
	case len(windows) == 1:
		t.wait(pawlv1.Gate_GATE_WINDOW, opens, fmt.Sprintf("for the window %s to open on %s", names, spellTimeIn(opens, windows[0].Zone)), each...)
	default:
		t.wait(pawlv1.Gate_GATE_WINDOW, opens, fmt.Sprintf("for the windows %s to be open together on %s", names, spellTime(opens)), each...)
	}
}

// windowFault is for windows that would keep the pin from ever moving.
func (c *pinCase) windowFault() *pawlv1.Problem {
	touched := c.touched()
	for _, size := range policy.Sizes {
		if fault := c.neverTogether(lists.Map(touched, func(m *member) window { return m.terms[size].window })); fault != nil {
			return fault
		}
	}
	return nil
}

func (c *pinCase) neverTogether(windows []window) *pawlv1.Problem {
	windows = distinct(windows)
	if len(windows) < 2 || !c.together(c.Now, windows, nil).IsZero() {
		return nil
	}
	each := lists.Map(windows, func(w window) string { return fmt.Sprintf("%s has %s (%s)", w.cluster, w.name, problem.Where(w.at)) })
	return problem.Error(c.pin.GetLocation(), "this pin needs windows that are never open together: "+text.List(each, 4)+"; make them overlap, or give each a pin of its own")
}
