//go:build e2e

package embedded

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// This file states the rules of the schedule a second time, by stepping through the calendar, and shares no code with Pawl.

const (
	step = 30 * time.Minute
	day  = 24 * time.Hour
)

type simWindow struct {
	days         []time.Weekday
	hour, minute int
	length       time.Duration
}

type simCluster struct {
	name, zone string
	wave       int
	// window is nil for none.
	window *simWindow
	minAge time.Duration
}

var (
	weekdays    = []time.Weekday{time.Monday, time.Tuesday, time.Wednesday, time.Thursday, time.Friday}
	office      = &simWindow{weekdays, 9, 0, 8 * time.Hour}
	overnight   = &simWindow{[]time.Weekday{time.Tuesday, time.Thursday}, 22, 0, 6 * time.Hour}
	clockChange = &simWindow{[]time.Weekday{time.Sunday}, 2, 30, time.Hour}
	weekend     = &simWindow{[]time.Weekday{time.Saturday}, 2, 0, 4 * time.Hour}

	soaks     = []time.Duration{day, 2 * day, 0}
	waveNames = []string{"staging", "canary", "prod"}
	// Freezes are for the last wave.
	freezes = [][2]string{{"2025-03-22", "2025-03-24"}, {"2025-06-28", "2025-07-13"}, {"2025-11-24", "2025-12-01"}}

	simClusters = []simCluster{
		{"staging-1", "UTC", 0, nil, 0}, {"staging-2", "Europe/Berlin", 0, office, 0}, {"staging-3", "Asia/Kolkata", 0, nil, 6 * time.Hour},
		{"canary-1", "America/New_York", 1, overnight, 0}, {"canary-2", "Australia/Sydney", 1, office, 0},
		{"canary-3", "Europe/Berlin", 1, clockChange, 0}, {"canary-4", "Asia/Kolkata", 1, overnight, 3 * day},
		{"prod-1", "Europe/Berlin", 2, clockChange, 0}, {"prod-2", "America/New_York", 2, clockChange, 0}, {"prod-3", "Australia/Sydney", 2, clockChange, 0},
		{"prod-4", "Asia/Kolkata", 2, weekend, 10 * day}, {"prod-5", "UTC", 2, overnight, 0}, {"prod-6", "Europe/Berlin", 2, office, 0},
		{"prod-7", "America/New_York", 2, weekend, 0}, {"prod-8", "Australia/Sydney", 2, nil, 0},
	}
)

func simPolicy() string {
	clusters := "clusters:\n"
	rules := "rules:\n- {chart: minor}\n"
	for _, c := range simClusters {
		clusters += fmt.Sprintf("- {name: %s, timezone: %s}\n", c.name, c.zone)
		rules += fmt.Sprintf("- {match: {cluster: %s}, minAge: %s}\n", c.name, c.minAge)
		if w := c.window; w != nil {
			days := strings.Trim(strings.ReplaceAll(fmt.Sprintf("%d", w.days), " ", ","), "[]")
			rules += fmt.Sprintf("- {match: {cluster: %s}, window: '%d %d * * %s for %s'}\n", c.name, w.minute, w.hour, days, w.length)
		}
	}
	written := clusters + rules + "waves:\n"
	for rank, name := range waveNames {
		written += fmt.Sprintf("- {name: %s, match: {cluster: '%[1]s-*'}, soak: %s}\n", name, soaks[rank])
	}
	written += "freezes:\n"
	for _, dates := range freezes {
		written += fmt.Sprintf("- {from: %s, until: %s, match: {cluster: 'prod-*'}}\n", dates[0], dates[1])
	}
	return written
}

// isOpen looks for a step at which the clock first reached the start on a day of the window.
func (w *simWindow) isOpen(now time.Time, zone *time.Location) bool {
	if w == nil {
		return true
	}
	hasReached := func(t time.Time, date string) bool {
		return t.In(zone).Format("2006-01-02 15:04") >= fmt.Sprintf("%s %02d:%02d", date, w.hour, w.minute)
	}
	for t := now; now.Sub(t) < w.length; t = t.Add(-step) {
		date := t.In(zone).Format(time.DateOnly)
		if slices.Contains(w.days, t.In(zone).Weekday()) && hasReached(t, date) && !hasReached(t.Add(-step), date) && !hasReached(t.Add(-2*step), date) {
			return true
		}
	}
	return false
}

// stint is a cluster's time at version 1.N.0.
type stint struct {
	version int
	since   time.Time
}

// simChart is what has happened to one chart.
type simChart struct {
	name string
	// seen has the time of the scan that first had each version. published counts them, seen or not.
	seen      []time.Time
	published int
	stints    map[string][]stint
	barred    map[int]bool
	// breaking has the versions that delete the chart's claim, and pruned those whose archives cannot be downloaded.
	breaking, pruned map[int]bool
	// cutAt is when its index was last cut short. A version that was then missing may seem new since.
	cutAt time.Time
}

// goBack bars every version above the one that a cluster goes back to, up to the one that it leaves.
func (c *simChart) goBack(cluster string, version int, now time.Time) {
	for barred := version + 1; barred <= c.present(cluster).version; barred++ {
		c.barred[barred] = true
	}
	c.stints[cluster] = append(c.stints[cluster], stint{version, now})
}

// mayLackEvidence reports whether Pawl may leave a version that has no obstacle, as a fault has hidden something.
func (c *simChart) mayLackEvidence(cluster simCluster, now time.Time) bool {
	return c.pruned[c.present(cluster.name).version] || now.Sub(c.cutAt) < cluster.minAge
}

func (c *simChart) present(cluster string) stint { return c.stints[cluster][len(c.stints[cluster])-1] }

func (c *simChart) hasSoaked(cluster simCluster, version int, now time.Time) bool {
	all := c.stints[cluster.name]
	for i, s := range all {
		end := now
		if i+1 < len(all) {
			end = all[i+1].since
		}
		if s.version == version && end.Sub(s.since) >= soaks[cluster.wave] {
			return true
		}
	}
	return false
}

// timeObstacle says what keeps a cluster from moving at all, or returns "".
func timeObstacle(cluster simCluster, zone *time.Location, now time.Time) string {
	date := now.In(zone).Format(time.DateOnly)
	if cluster.wave == 2 && slices.ContainsFunc(freezes, func(f [2]string) bool { return f[0] <= date && date <= f[1] }) {
		return "it is frozen"
	}
	if !cluster.window.isOpen(now, zone) {
		return "its window is closed"
	}
	return ""
}

// obstacle says what keeps a cluster from taking a version, or returns "".
func (c *simChart) obstacle(cluster simCluster, version int, now time.Time) string {
	present := c.present(cluster.name)
	switch {
	case version <= present.version:
		return "it is not newer"
	case c.barred[version]:
		return "it is quarantined"
	case c.breaking[version]:
		return "it deletes a claim"
	case c.pruned[version]:
		return "its archive is gone"
	case now.Sub(c.seen[version]) < cluster.minAge:
		return "it is too young"
	}
	for _, other := range simClusters {
		if other.wave < cluster.wave && !c.hasSoaked(other, version, now) {
			return "it has not soaked in " + other.name
		}
		if other.wave > cluster.wave && c.present(other.name).version < present.version && !c.barred[present.version] && !c.hasSoaked(cluster, present.version, now) {
			return "its present version is still soaking"
		}
	}
	return ""
}
