package dashboard

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/matrix"
	"github.com/pawl-dev/pawl/internal/schedule"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// maxOpenings is how many of a window's coming openings are listed.
const maxOpenings = 3

// schedulePage is the data of the page that lists the coming windows and freezes, and what waits for them.
type schedulePage struct {
	frame
	// Gates holds the windows and the freezes, the soonest first.
	Gates []gate
	// OtherWaiting holds the updates that wait for neither a window nor a freeze.
	OtherWaiting []waitingUpdate
	// Unknowns says why there may be more windows and freezes than Gates has.
	Unknowns []string
}

// gate is a window or a freeze.
type gate struct {
	Repository string
	// Name is a window's name, or a freeze's reason.
	Name string
	// Origin is the name of a freeze. It is empty for a window.
	Origin   string
	IsFreeze bool
	// IsActive is true while a window is open or a freeze is in force.
	IsActive bool
	// ChangesIn says how long it is until IsActive changes.
	ChangesIn string
	Periods   []period
	// Covers names what the gate applies to.
	Covers  string
	Waiting []waitingUpdate

	start time.Time
}

// period is one opening of a window, or the days of a freeze.
type period struct {
	// From and Until are formatted in the gate's own time zone.
	From, Until string
	// Frozen names, for each freeze that overlaps an opening, which of the window's releases are frozen.
	Frozen []string
	// Clusters is set if a freeze has a period for each of several time zones.
	Clusters []string
}

type waitingUpdate struct {
	matrix.Reason
	Repository string
}

func (d *dashboard) serveSchedule(w http.ResponseWriter, r *http.Request) {
	p := &schedulePage{frame: d.newFrame(r, "schedule", "Schedule")}
	p.ShowsTimes = true
	now := d.clock.Now()
	for _, repo := range p.Repositories {
		if repo.RootName() != "" {
			continue // its root's layout and matrix cover the whole fleet
		}
		layout := repo.Decisions.GetLayout()
		if why := repo.WhyUndecided(); why != "" {
			p.Unknowns = append(p.Unknowns, why)
		}
		p.Unknowns = append(p.Unknowns, repo.Matrix.Unknowns()...)
		if invalid := layout.GetPolicyError(); invalid != "" {
			p.Unknowns = append(p.Unknowns, "The windows and freezes of "+repo.GetName()+" are not known: "+invalid)
			continue
		}
		for _, window := range layout.GetWindows() {
			p.Gates = append(p.Gates, newWindowGate(repo, window, now))
		}
		for _, zones := range freezesDuring(repo, func(days schedule.Span) bool { return days.End.After(now) }) {
			p.Gates = append(p.Gates, newFreezeGate(repo, zones, now))
		}
		withoutGate := waitingUpdates(repo, func(gates []string) bool { return len(gates) == 0 })
		p.OtherWaiting = append(p.OtherWaiting, withoutGate...)
	}
	slices.SortStableFunc(p.Gates, func(a, b gate) int { return a.start.Compare(b.start) })
	d.render(w, r, http.StatusOK, "schedule", p)
}

// waitingUpdates returns the waiting updates that keep accepts. keep is given the names of the windows and freezes
// that an update waits for.
func waitingUpdates(repo *repository, keep func(gates []string) bool) []waitingUpdate {
	reasons := repo.Matrix.Reasons(func(pin matrix.Pin) bool {
		if pin.State != matrix.Waiting {
			return false
		}
		namesByWait := lists.Map(pin.Decision.GetWaits(), (*pawlv1.Wait).GetNames)
		return keep(slices.Concat(namesByWait...))
	})
	return lists.Map(reasons, func(reason matrix.Reason) waitingUpdate {
		return waitingUpdate{Reason: reason, Repository: repo.GetName()}
	})
}

// newGate returns a gate without periods. next is the gate's current period, or else its next.
func newGate(repo *repository, name string, covers matrix.Coverage, next schedule.Span, now time.Time) gate {
	isActive := next.Has(now)
	nextChange := next.Start
	if isActive {
		nextChange = next.End
	}
	return gate{
		Repository: repo.GetName(),
		Name:       name,
		IsActive:   isActive,
		ChangesIn:  formatWait(nextChange.Sub(now)),
		Covers:     covers.String(),
		Waiting:    waitingUpdates(repo, func(gates []string) bool { return slices.Contains(gates, name) }),
		start:      next.Start,
	}
}

func newWindowGate(repo *repository, layout *pawlv1.WindowLayout, now time.Time) gate {
	spec := schedule.Spec{
		Cron:     layout.GetCron(),
		Duration: layout.GetDuration(),
		Zone:     layout.GetZone(),
		Margin:   layout.GetMargin(),
	}
	covers := matrix.NewCoverage(layout.GetClusters(), layout.GetParts())
	window, err := spec.Parse()
	if err != nil {
		// A newer policy-engine may accept a window that this notifier cannot parse. Show it without openings.
		return newGate(repo, layout.GetName(), covers, schedule.Span{}, now)
	}
	calendar := window.In(time.UTC)
	next := calendar.Next(now)
	g := newGate(repo, layout.GetName(), covers, next, now)
	for range maxOpenings {
		if next.IsZero() {
			break
		}
		opening := newPeriod(next, calendar.Zone)
		opening.Frozen = describeFrozen(repo, next, covers)
		if next.Has(now) {
			opening.From = "Now"
		}
		g.Periods = append(g.Periods, opening)
		next = calendar.Next(next.End)
	}
	return g
}

// zonedFreezes holds the entries that a layout has for one freeze: one for each time zone, the earliest first.
type zonedFreezes []*pawlv1.FreezeLayout

func daysOf(freeze *pawlv1.FreezeLayout) schedule.Span {
	return schedule.Span{Start: freeze.GetStart().AsTime(), End: freeze.GetEnd().AsTime()}
}

// freezesDuring returns a repository's freezes, in the time zones in which keep accepts their days.
func freezesDuring(repo *repository, keep func(days schedule.Span) bool) []zonedFreezes {
	var freezes []zonedFreezes
	for _, entry := range repo.Decisions.GetLayout().GetFreezes() {
		if !keep(daysOf(entry)) {
			continue
		}
		// Freezes that are written on one line share a name, but each of them has a zone only once.
		i := slices.IndexFunc(freezes, func(zones zonedFreezes) bool {
			hasZone := slices.Contains(lists.Map(zones, (*pawlv1.FreezeLayout).GetZone), entry.GetZone())
			return zones[0].GetName() == entry.GetName() && zones[0].GetReason() == entry.GetReason() && !hasZone
		})
		if i < 0 {
			freezes = append(freezes, zonedFreezes{entry})
		} else {
			freezes[i] = append(freezes[i], entry)
		}
	}
	return freezes
}

func (zones zonedFreezes) coverage() matrix.Coverage {
	all := matrix.Coverage{}
	for _, zone := range zones {
		maps.Copy(all, matrix.NewCoverage(zone.GetClusters(), zone.GetParts()))
	}
	return all
}

// describeFrozen names what each freeze that overlaps an opening takes out of a window.
func describeFrozen(repo *repository, opening schedule.Span, window matrix.Coverage) []string {
	overlaps := func(days schedule.Span) bool { return days.Start.Before(opening.End) && days.End.After(opening.Start) }
	var descriptions []string
	for _, zones := range freezesDuring(repo, overlaps) {
		if frozen := zones.coverage().Within(window); len(frozen) > 0 {
			descriptions = append(descriptions, frozen.String())
		}
	}
	return descriptions
}

func newFreezeGate(repo *repository, zones zonedFreezes, now time.Time) gate {
	first := zones[0]
	whole := schedule.Span{Start: daysOf(first).Start, End: daysOf(zones[len(zones)-1]).End}
	g := newGate(repo, first.GetName(), zones.coverage(), whole, now)
	g.IsFreeze = true
	g.Name = cmp.Or(first.GetReason(), "No reason given")
	g.Origin = first.GetName()
	for _, entry := range zones {
		zone, _ := schedule.ParseZone(entry.GetZone()) // For an unknown zone, the same times are shown in UTC.
		days := newPeriod(daysOf(entry), cmp.Or(zone, time.UTC))
		if len(zones) > 1 {
			days.Clusters = text.SortNames(entry.GetClusters())
		}
		g.Periods = append(g.Periods, days)
	}
	return g
}

// newPeriod formats a span. It leaves out the date of the end if that is the date of the start.
func newPeriod(span schedule.Span, zone *time.Location) period {
	start := span.Start.In(zone)
	end := span.End.In(zone)
	endLayout := timeLayout
	if start.Format(time.DateOnly) == end.Format(time.DateOnly) {
		endLayout = "15:04 MST"
	}
	return period{From: start.Format(timeLayout), Until: end.Format(endLayout)}
}

// formatWait rounds a duration to hours if it is a day or more, and otherwise to at least one minute.
func formatWait(d time.Duration) string {
	if hours := int(d.Round(time.Hour).Hours()); hours >= 24 {
		return strings.TrimSuffix(fmt.Sprintf("%dd %dh", hours/24, hours%24), " 0h")
	}
	return schedule.FormatDuration(max(d.Round(time.Minute), time.Minute))
}
