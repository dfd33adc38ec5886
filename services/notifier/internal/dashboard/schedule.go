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

// maxOpenings is how many of a window's coming openings are listed.
const maxOpenings = 3

// schedulePage is the data of the page that lists the coming windows and freezes, and what waits for them.
type schedulePage struct {
	frame
	// Gates holds the windows and the freezes, the soonest first.
	Gates []gate
	// OtherWaiting holds the updates that wait for neither a window nor a freeze.
	OtherWaiting []waitingUpdate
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
	Clusters  []string
	Waiting   []waitingUpdate

	start time.Time
}

// period is one opening of a window, or the days of a freeze.
type period struct {
	// From and Until are formatted in the gate's own time zone.
	From, Until string
	// FrozenClusters counts the window's clusters in which a freeze covers all or part of the opening.
	FrozenClusters int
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
		layout := repo.Decisions.GetLayout()
		for _, window := range layout.GetWindows() {
			p.Gates = append(p.Gates, newWindowGate(repo, window, now))
		}
		for _, freeze := range layout.GetFreezes() {
			if freeze.GetEnd().AsTime().After(now) {
				p.Gates = append(p.Gates, newFreezeGate(repo, freeze, now))
			}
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
func newGate(repo *repository, name string, clusters []string, next schedule.Span, now time.Time) gate {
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
		Clusters:   clusters,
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
	window, err := spec.Parse()
	if err != nil {
		// A newer policy-engine may accept a window that this notifier cannot parse. Show it without openings.
		return newGate(repo, layout.GetName(), layout.GetClusters(), schedule.Span{}, now)
	}
	calendar := window.In(time.UTC)
	next := calendar.Next(now)
	g := newGate(repo, layout.GetName(), layout.GetClusters(), next, now)
	for range maxOpenings {
		if next.IsZero() {
			break
		}
		opening := newPeriod(next, calendar.Zone)
		opening.FrozenClusters = countFrozenClusters(repo, next, layout.GetClusters())
		if next.Has(now) {
			opening.From = "Now"
		}
		g.Periods = append(g.Periods, opening)
		next = calendar.Next(next.End)
	}
	return g
}

// countFrozenClusters returns how many of the clusters have a freeze that overlaps an opening.
func countFrozenClusters(repo *repository, opening schedule.Span, clusters []string) int {
	frozen := map[string]bool{}
	for _, freeze := range repo.Decisions.GetLayout().GetFreezes() {
		overlaps := freeze.GetStart().AsTime().Before(opening.End) && freeze.GetEnd().AsTime().After(opening.Start)
		if !overlaps {
			continue
		}
		for _, cluster := range freeze.GetClusters() {
			if slices.Contains(clusters, cluster) {
				frozen[cluster] = true
			}
		}
	}
	return len(frozen)
}

func newFreezeGate(repo *repository, layout *pawlv1.FreezeLayout, now time.Time) gate {
	days := schedule.Span{Start: layout.GetStart().AsTime(), End: layout.GetEnd().AsTime()}
	zone, _ := schedule.ParseZone(layout.GetZone()) // For an unknown zone, the same times are shown in UTC.
	g := newGate(repo, layout.GetName(), layout.GetClusters(), days, now)
	g.IsFreeze = true
	g.Name = cmp.Or(layout.GetReason(), "No reason given")
	g.Origin = layout.GetName()
	g.Periods = []period{newPeriod(days, cmp.Or(zone, time.UTC))}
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
