package dashboard

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/matrix"
	"github.com/pawl-dev/pawl/internal/schedule"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

const nextOpenings = 3

type schedulePage struct {
	frame
	// Gates has the windows and the freezes, the soonest first.
	Gates []gate
	// Others wait for neither.
	Others []waiter
}

// gate is a window or a freeze.
type gate struct {
	Repository, Name, Origin string
	IsFreeze                 bool
	// IsNow is true while it is open, or in force. In says how long until that changes.
	IsNow    bool
	In       string
	Spans    []span
	Clusters []string
	Waiting  []waiter

	start time.Time
}

// span is spelled in the gate's own zone.
type span struct {
	From, Until string
	// Frozen counts the gate's clusters that a freeze keeps it shut for, in whole or in part.
	Frozen int
}

type waiter struct {
	matrix.Reason
	Repository string
}

func (d *dashboard) serveSchedule(w http.ResponseWriter, r *http.Request) {
	p := &schedulePage{frame: d.frame(r, "schedule", "Schedule")}
	now := d.clock.Now()
	p.Timely = true
	for _, each := range p.Repositories {
		layout := each.Judgement.GetLayout()
		for _, window := range layout.GetWindows() {
			p.Gates = append(p.Gates, windowGate(each, window, now))
		}
		for _, freeze := range layout.GetFreezes() {
			if freeze.GetEnd().AsTime().After(now) {
				p.Gates = append(p.Gates, freezeGate(each, freeze, now))
			}
		}
		p.Others = append(p.Others, waitersOf(each, func(names []string) bool { return len(names) == 0 })...)
	}
	slices.SortStableFunc(p.Gates, func(a, b gate) int { return a.start.Compare(b.start) })
	d.render(w, r, http.StatusOK, "schedule", p)
}

// waitersOf returns what waits, if the names of its windows and freezes fit.
func waitersOf(r *repository, fits func(names []string) bool) []waiter {
	return lists.Map(r.Matrix.Reasons(func(p matrix.Pin) bool {
		return p.State == matrix.Waiting && fits(slices.Concat(lists.Map(p.Decision.GetWaits(), (*pawlv1.Wait).GetNames)...))
	}), func(reason matrix.Reason) waiter { return waiter{reason, r.GetName()} })
}

func newGate(r *repository, name string, clusters []string, next schedule.Span, now time.Time) gate {
	g := gate{Repository: r.GetName(), Name: name, Clusters: clusters, IsNow: next.Has(now), start: next.Start, In: spellWait(next.Start.Sub(now))}
	if g.IsNow {
		g.In = spellWait(next.End.Sub(now))
	}
	g.Waiting = waitersOf(r, func(names []string) bool { return slices.Contains(names, name) })
	return g
}

func windowGate(r *repository, layout *pawlv1.WindowLayout, now time.Time) gate {
	window, err := schedule.Spec{Cron: layout.GetCron(), Duration: layout.GetDuration(), Zone: layout.GetZone(), Margin: layout.GetMargin()}.Parse()
	if err != nil {
		// A newer policy-engine may read what this cannot.
		return newGate(r, layout.GetName(), layout.GetClusters(), schedule.Span{}, now)
	}
	calendar := window.In(time.UTC)
	next := calendar.Next(now)
	g := newGate(r, layout.GetName(), layout.GetClusters(), next, now)
	for ; !next.IsZero() && len(g.Spans) < nextOpenings; next = calendar.Next(next.End) {
		s := spellSpan(next, calendar.Zone)
		s.Frozen = frozen(r, next, layout.GetClusters())
		if next.Has(now) {
			s.From = "Now"
		}
		g.Spans = append(g.Spans, s)
	}
	return g
}

func frozen(r *repository, open schedule.Span, clusters []string) int {
	var all []string
	for _, f := range r.Judgement.GetLayout().GetFreezes() {
		if f.GetStart().AsTime().Before(open.End) && f.GetEnd().AsTime().After(open.Start) {
			all = append(all, f.GetClusters()...)
		}
	}
	return len(slices.DeleteFunc(lists.Set(all), func(c string) bool { return !slices.Contains(clusters, c) }))
}

func freezeGate(r *repository, layout *pawlv1.FreezeLayout, now time.Time) gate {
	days := schedule.Span{Start: layout.GetStart().AsTime(), End: layout.GetEnd().AsTime()}
	zone, _ := schedule.ParseZone(layout.GetZone()) // the times are right in any
	g := newGate(r, layout.GetName(), layout.GetClusters(), days, now)
	g.IsFreeze = true
	g.Name = cmp.Or(layout.GetReason(), "No reason given")
	g.Origin = layout.GetName()
	g.Spans = []span{spellSpan(days, cmp.Or(zone, time.UTC))}
	return g
}

func spellSpan(s schedule.Span, zone *time.Location) span {
	start := s.Start.In(zone)
	end := s.End.In(zone)
	layout := timeLayout
	if start.Format(time.DateOnly) == end.Format(time.DateOnly) {
		layout = "15:04 MST"
	}
	return span{From: start.Format(timeLayout), Until: end.Format(layout)}
}

func spellWait(d time.Duration) string {
	if hours := int(d.Round(time.Hour).Hours()); hours >= 24 {
		return strings.TrimSuffix(fmt.Sprintf("%dd %dh", hours/24, hours%24), " 0h")
	}
	return schedule.SpellDuration(max(d.Round(time.Minute), time.Minute))
}
