//go:build e2e

package embedded

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// This file is the simulation's oracle: a second implementation of the scheduling rules, which steps through the
// calendar and shares no code with Pawl. Version N of a chart stands for 1.N.0.

const (
	// step is how far the simulation advances the clock at a time.
	step = 30 * time.Minute
	day  = 24 * time.Hour
)

// simWindow is an update window that opens at hour:minute on the given days.
type simWindow struct {
	days         []time.Weekday
	hour, minute int
	length       time.Duration
}

type simCluster struct {
	name, zone string
	// wave is an index into waveNames and soaks.
	wave int
	// window is nil if the cluster may be updated at any time.
	window *simWindow
	minAge time.Duration
}

var (
	weekdays = []time.Weekday{time.Monday, time.Tuesday, time.Wednesday, time.Thursday, time.Friday}

	office    = &simWindow{days: weekdays, hour: 9, length: 8 * time.Hour}
	overnight = &simWindow{days: []time.Weekday{time.Tuesday, time.Thursday}, hour: 22, length: 6 * time.Hour}
	weekend   = &simWindow{days: []time.Weekday{time.Saturday}, hour: 2, length: 4 * time.Hour}
	// clockChange opens at a time that daylight saving skips or repeats.
	clockChange = &simWindow{days: []time.Weekday{time.Sunday}, hour: 2, minute: 30, length: time.Hour}

	waveNames = []string{"staging", "canary", "prod"}
	soaks     = []time.Duration{day, 2 * day, 0}

	// freezes apply only to prodWave. Both dates are inclusive.
	freezes = []struct{ from, until string }{
		{"2025-03-22", "2025-03-24"},
		{"2025-06-28", "2025-07-13"},
		{"2025-11-24", "2025-12-01"},
	}

	simClusters = []simCluster{
		{name: "staging-1", zone: "UTC", wave: stagingWave},
		{name: "staging-2", zone: "Europe/Berlin", wave: stagingWave, window: office},
		{name: "staging-3", zone: "Asia/Kolkata", wave: stagingWave, minAge: 6 * time.Hour},
		{name: "canary-1", zone: "America/New_York", wave: canaryWave, window: overnight},
		{name: "canary-2", zone: "Australia/Sydney", wave: canaryWave, window: office},
		{name: "canary-3", zone: "Europe/Berlin", wave: canaryWave, window: clockChange},
		{name: "canary-4", zone: "Asia/Kolkata", wave: canaryWave, window: overnight, minAge: 3 * day},
		{name: "prod-1", zone: "Europe/Berlin", wave: prodWave, window: clockChange},
		{name: "prod-2", zone: "America/New_York", wave: prodWave, window: clockChange},
		{name: "prod-3", zone: "Australia/Sydney", wave: prodWave, window: clockChange},
		{name: "prod-4", zone: "Asia/Kolkata", wave: prodWave, window: weekend, minAge: 10 * day},
		{name: "prod-5", zone: "UTC", wave: prodWave, window: overnight},
		{name: "prod-6", zone: "Europe/Berlin", wave: prodWave, window: office},
		{name: "prod-7", zone: "America/New_York", wave: prodWave, window: weekend},
		{name: "prod-8", zone: "Australia/Sydney", wave: prodWave},
	}
)

const (
	stagingWave = iota
	canaryWave
	prodWave
)

// simPolicy returns the pawl.yaml that describes simClusters, the waves and the freezes.
func simPolicy() string {
	clusters := "clusters:\n"
	rules := "rules:\n- {chart: minor}\n"
	for _, cluster := range simClusters {
		clusters += fmt.Sprintf("- {name: %s, timezone: %s}\n", cluster.name, cluster.zone)
		rules += fmt.Sprintf("- {match: {cluster: %s}, minAge: %s}\n", cluster.name, cluster.minAge)
		if cluster.window != nil {
			rules += fmt.Sprintf("- {match: {cluster: %s}, window: '%s'}\n", cluster.name, cluster.window.asPolicy())
		}
	}
	policy := clusters + rules + "waves:\n"
	for wave, name := range waveNames {
		policy += fmt.Sprintf("- {name: %s, match: {cluster: '%[1]s-*'}, soak: %s}\n", name, soaks[wave])
	}
	policy += "freezes:\n"
	for _, freeze := range freezes {
		policy += fmt.Sprintf("- {from: %s, until: %s, match: {cluster: 'prod-*'}}\n", freeze.from, freeze.until)
	}
	return policy
}

// asPolicy formats the window as pawl.yaml has it: a cron expression and a length.
func (w *simWindow) asPolicy() string {
	var days []string
	for _, weekday := range w.days {
		days = append(days, strconv.Itoa(int(weekday)))
	}
	return fmt.Sprintf("%d %d * * %s for %s", w.minute, w.hour, strings.Join(days, ","), w.length)
}

// isOpen reports whether the window opened less than its length ago. A nil window is always open.
func (w *simWindow) isOpen(now time.Time, zone *time.Location) bool {
	if w == nil {
		return true
	}
	for t := now; now.Sub(t) < w.length; t = t.Add(-step) {
		if w.opensAt(t, zone) {
			return true
		}
	}
	return false
}

// opensAt reports whether t is the first step at which the local clock reaches the window's start, on one of its days.
func (w *simWindow) opensAt(t time.Time, zone *time.Location) bool {
	if !slices.Contains(w.days, t.In(zone).Weekday()) {
		return false
	}
	opening := fmt.Sprintf("%s %02d:%02d", t.In(zone).Format(time.DateOnly), w.hour, w.minute)
	hasReached := func(moment time.Time) bool { return moment.In(zone).Format("2006-01-02 15:04") >= opening }
	// Look back two steps, which is an hour, because the clock reaches the start twice when daylight saving ends.
	return hasReached(t) && !hasReached(t.Add(-step)) && !hasReached(t.Add(-2*step))
}

// versionPeriod is a period during which a cluster has one version. It lasts until the cluster's next period starts.
type versionPeriod struct {
	version int
	since   time.Time
}

// simChart is the oracle's record of one chart.
type simChart struct {
	name string
	// published is the number of published versions.
	published int
	// firstSeen has, for each version that has been scanned, the time of the first scan that included it.
	firstSeen []time.Time
	// periods has each cluster's versions, oldest first.
	periods     map[string][]versionPeriod
	quarantined map[int]bool
	// breaking has the versions that delete the chart's PersistentVolumeClaim.
	breaking map[int]bool
	// pruned has the versions whose archives cannot be downloaded.
	pruned map[int]bool
	// indexTruncatedAt is when the index was last truncated. A version that was missing then may seem new to Pawl.
	indexTruncatedAt time.Time
}

func (c *simChart) currentVersion(cluster string) int {
	periods := c.periods[cluster]
	return periods[len(periods)-1].version
}

func (c *simChart) recordMove(cluster string, version int, now time.Time) {
	c.periods[cluster] = append(c.periods[cluster], versionPeriod{version: version, since: now})
}

// recordRevert moves a cluster down to version. It quarantines every version above that, up to the one that was left.
func (c *simChart) recordRevert(cluster string, version int, now time.Time) {
	for higher := version + 1; higher <= c.currentVersion(cluster); higher++ {
		c.quarantined[higher] = true
	}
	c.recordMove(cluster, version, now)
}

// mayLackEvidence reports whether Pawl may skip an update that is allowed, because a failure of the source has hidden
// the current version's archive or the age of a version.
func (c *simChart) mayLackEvidence(cluster simCluster, now time.Time) bool {
	return c.pruned[c.currentVersion(cluster.name)] || now.Sub(c.indexTruncatedAt) < cluster.minAge
}

// hasSoaked reports whether the cluster has ever had the version, without a break, for its wave's soak time.
func (c *simChart) hasSoaked(cluster simCluster, version int, now time.Time) bool {
	periods := c.periods[cluster.name]
	for i, period := range periods {
		end := now
		if i+1 < len(periods) {
			end = periods[i+1].since
		}
		if period.version == version && end.Sub(period.since) >= soaks[cluster.wave] {
			return true
		}
	}
	return false
}

// timeObstacle says why a cluster may not be updated at all at this time, or returns "".
func timeObstacle(cluster simCluster, zone *time.Location, now time.Time) string {
	date := now.In(zone).Format(time.DateOnly)
	for _, freeze := range freezes {
		if cluster.wave == prodWave && freeze.from <= date && date <= freeze.until {
			return "the cluster is frozen"
		}
	}
	if !cluster.window.isOpen(now, zone) {
		return "the cluster's window is closed"
	}
	return ""
}

// versionObstacle says why a cluster may not be updated to a version, or returns "".
func (c *simChart) versionObstacle(cluster simCluster, version int, now time.Time) string {
	current := c.currentVersion(cluster.name)
	switch {
	case version <= current:
		return "the version is not newer"
	case c.quarantined[version]:
		return "the version is quarantined"
	case c.breaking[version]:
		return "the version deletes a claim"
	case c.pruned[version]:
		return "the version's archive is gone"
	case now.Sub(c.firstSeen[version]) < cluster.minAge:
		return "the version is too young"
	}
	for _, other := range simClusters {
		if other.wave < cluster.wave && !c.hasSoaked(other, version, now) {
			return "the version has not soaked in " + other.name
		}
		// A cluster keeps a version until its soak ends if a later wave is waiting for that version.
		awaitsCurrent := other.wave > cluster.wave && c.currentVersion(other.name) < current && !c.quarantined[current]
		if awaitsCurrent && !c.hasSoaked(cluster, current, now) {
			return "the current version is still soaking"
		}
	}
	return ""
}
