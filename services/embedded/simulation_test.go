//go:build e2e

package embedded

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestAYearOfWavesWindowsAndReverts(t *testing.T) {
	const seed = 2025
	s := newSimulation(t, seed, time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC), []string{"shop", "cart"})
	for _, name := range s.chartNames {
		s.publishWithNothingToCompare(s.charts[name])
	}
	s.runWithRandomEvents(365 * day)
	s.expectConvergence()
	t.Log(s.counts)

	// The year must have exercised each kind of event.
	minimumCounts := map[string]int{
		"published":                         100,
		"breaking versions":                 10,
		"restarts":                          20,
		"reverts":                           15,
		"reverts over several versions":     10,
		"reverts by way of a range":         3,
		"pruned archives":                   10,
		"prunings under a breaking version": 3,
		"truncated indexes":                 10,
		// In April and May a version is published almost daily, and that must not starve the last wave.
		"moves of shop in prod in April": 8,
		"moves of shop in prod in May":   8,
	}
	for event, minimum := range minimumCounts {
		if s.counts[event] < minimum {
			t.Errorf("only %d %s, want at least %d", s.counts[event], event, minimum)
		}
	}
}

// simulation runs an installation on a simulated fleet, and compares what it commits with the oracle at every step.
type simulation struct {
	*installation
	random *rand.Rand
	source *mockServer
	// chartNames fixes the order of the charts, so that the random events are repeatable.
	chartNames []string
	charts     map[string]*simChart
	// zones has each cluster's time zone.
	zones map[string]*time.Location
	// checkedCommit is the last commit that the oracle has seen.
	checkedCommit string
	// generation is the scan generation that was last requested.
	generation       uint64
	isIndexTruncated bool
	// counts says how often each kind of event has happened.
	counts map[string]int
}

const simRepository = `apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: charts}
spec: {url: %q}
`

const simRelease = `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: %[1]s}
spec:
  chart:
    spec:
      chart: %[1]s
      version: %[2]s
      sourceRef: {kind: HelmRepository, name: charts}
`

func simVersion(minor int) string { return fmt.Sprintf("1.%d.0", minor) }

func simReleasePath(cluster, chart string) string {
	return "clusters/" + cluster + "/" + chart + ".yaml"
}

// newSimulation starts an installation in which every cluster has version 0 of each chart.
func newSimulation(t *testing.T, seed uint64, begin time.Time, chartNames []string) *simulation {
	t.Helper()
	s := &simulation{
		// Publishing needs only t. The real installation replaces this one when the source has its first versions.
		installation: &installation{t: t},
		random:       rand.New(rand.NewPCG(seed, 0)), //nolint:gosec // it must be repeatable
		source:       newMockServer(t, nil),
		chartNames:   chartNames,
		charts:       map[string]*simChart{},
		zones:        map[string]*time.Location{},
		counts:       map[string]int{},
	}
	for _, name := range chartNames {
		s.charts[name] = &simChart{
			name:        name,
			firstSeen:   []time.Time{begin},
			periods:     map[string][]versionPeriod{},
			quarantined: map[int]bool{},
			breaking:    map[int]bool{},
			// The first archive is gone before Pawl can keep a copy.
			pruned: map[int]bool{0: true},
		}
		s.publish(s.charts[name])
	}
	files := map[string]string{"pawl.yaml": simPolicy()}
	for _, cluster := range simClusters {
		zone, err := time.LoadLocation(cluster.zone)
		must(t, err)
		s.zones[cluster.name] = zone
		files["clusters/"+cluster.name+"/charts.yaml"] = fmt.Sprintf(simRepository, s.source.URL)
		for name, chart := range s.charts {
			files[simReleasePath(cluster.name, name)] = fmt.Sprintf(simRelease, name, simVersion(0))
			chart.recordMove(cluster.name, 0, begin)
		}
	}
	// No scan is scheduled, so Pawl must notice by the clock alone that a window has opened.
	s.installation = newInstallation(t, begin, files, "interval: 100000h")
	s.launch()
	s.checkedCommit = s.tip()
	return s
}

func (s *simulation) runWithRandomEvents(length time.Duration) {
	end := s.clock.Now().Add(length)
	for s.clock.Now().Before(end) {
		if s.t.Failed() {
			return
		}
		s.clock.Advance(step)
		s.check()
		s.causeRandomEvents()
	}
}

// expectConvergence publishes one last good version of each chart, and expects every cluster to have it in 35 days.
func (s *simulation) expectConvergence() {
	for _, name := range s.chartNames {
		clear(s.charts[name].pruned)
		s.publish(s.charts[name])
	}
	s.scanAndCheck()
	end := s.clock.Now().Add(35 * day)
	for s.clock.Now().Before(end) {
		if s.t.Failed() {
			break
		}
		s.clock.Advance(step)
		s.check()
	}
	for _, chart := range s.charts {
		want := chart.published - 1
		for _, cluster := range simClusters {
			if got := chart.currentVersion(cluster.name); got != want {
				s.t.Errorf("%s ends at %s in %s, want %s", chart.name, simVersion(got), cluster.name, simVersion(want))
			}
		}
	}
}

// happensOnceIn returns true at random, on average once in the period if it is called at every step.
func (s *simulation) happensOnceIn(period time.Duration) bool {
	return s.random.IntN(int(period/step)) == 0
}

func (s *simulation) randomCluster() string { return simClusters[s.random.IntN(len(simClusters))].name }

// causeRandomEvents may publish versions, prune and restore archives, revert updates, truncate the index and restart
// Pawl. From March to May, the first chart has a new version on most days.
func (s *simulation) causeRandomEvents() {
	for i, name := range s.chartNames {
		chart := s.charts[name]
		publishPeriod := 12 * day
		if month := s.clock.Now().Month(); i == 0 && month >= time.March && month <= time.May {
			publishPeriod = day
		}
		if s.happensOnceIn(publishPeriod) {
			s.publishRandomVersion(chart)
		}
		if s.happensOnceIn(30 * day) {
			s.pruneArchive(chart, s.randomCluster())
		}
		if len(chart.pruned) > 0 && s.happensOnceIn(3*day) {
			s.restoreArchives(chart)
		}
		if s.happensOnceIn(min(8*publishPeriod, 25*day)) {
			s.revert(chart, s.randomCluster())
		}
	}
	if s.happensOnceIn(20 * day) {
		s.truncateIndexOnce()
	}
	if s.happensOnceIn(10 * day) {
		s.restart()
	}
}

// restart stops Pawl for less than 12 hours. Half of the time, it also deletes the scanner's caches.
func (s *simulation) restart() {
	s.counts["restarts"]++
	s.stop()
	s.clock.Advance(step * time.Duration(s.random.IntN(24)))
	if s.random.IntN(2) == 0 {
		must(s.t, os.RemoveAll(filepath.Join(s.options.DataDir, "scanner")))
	}
	s.start()
	s.scanAndCheck()
}

// revert commits an earlier version for a cluster, undoing up to three moves. Sometimes it commits a range first.
func (s *simulation) revert(chart *simChart, cluster string) {
	periods := chart.periods[cluster]
	movesToUndo := 1 + s.random.IntN(3)
	earlier := periods[max(len(periods)-1-movesToUndo, 0)].version
	current := chart.currentVersion(cluster)
	if earlier >= current {
		return
	}
	commitVersion := func(version string) {
		manifest := fmt.Sprintf(simRelease, chart.name, version)
		s.commit("Go back", map[string]string{simReleasePath(cluster, chart.name): manifest})
	}
	s.counts["reverts"]++
	if current-earlier > 1 {
		s.counts["reverts over several versions"]++
	}
	if s.random.IntN(3) == 0 {
		s.counts["reverts by way of a range"]++
		commitVersion("1.x")
	}
	commitVersion(simVersion(earlier))
	chart.recordRevert(cluster, earlier, s.clock.Now())
	s.checkedCommit = s.tip()
	s.scanAndCheck()
}

func (s *simulation) scanAndCheck() {
	for _, chart := range s.charts {
		for len(chart.firstSeen) < chart.published {
			chart.firstSeen = append(chart.firstSeen, s.clock.Now())
		}
	}
	response, err := s.Scan(s.t.Context(), &pawlv1.ScanRequest{})
	must(s.t, err)
	s.generation = response.GetSweep()
	s.check()
}

// check waits until Pawl has nothing left to do. The oracle must allow each new commit, and no further update.
func (s *simulation) check() {
	s.awaitIdle(s.generation)
	if tip := s.tip(); tip != s.checkedCommit {
		newCommits := s.checkedCommit + ".." + tip
		s.checkVerdicts(newCommits)
		s.checkCommits(newCommits)
		s.checkedCommit = tip
	}
	if !s.isIndexTruncated {
		s.checkNoUpdateIsDue()
	}
}

// checkVerdicts checks that each update in a range of commits passed its preflight.
func (s *simulation) checkVerdicts(commits string) {
	for update := range strings.Lines(s.git("log", "--format=%(trailers:key=Pawl-Update,valueonly)", commits)) {
		if update != "\n" && !strings.Contains(update, `"preflight":"passed"`) {
			s.t.Errorf("%s: an update was committed without passing preflight: %s", s.clock.Now(), update)
		}
	}
}

// logLinePattern matches three kinds of line in the log that checkCommits reads: a commit's time, the path of a changed
// release, and an added version.
var logLinePattern = regexp.MustCompile(`(?m)^(?:at (\d+)|\+\+\+ b/clusters/(.+)/(.+)\.yaml|\+ +version: 1\.(\d+)\.0)$`)

// checkCommits checks that each commit in a range has the clock's time, and that the oracle allows its updates.
func (s *simulation) checkCommits(commits string) {
	const timeGroup, clusterGroup, chartGroup, versionGroup = 1, 2, 3, 4
	now := s.clock.Now()
	log := s.git("log", "--reverse", "--patch", "--format=at %ct", commits)
	var cluster, chart string
	for _, match := range logLinePattern.FindAllStringSubmatch(log, -1) {
		switch {
		case match[timeGroup] != "":
			if match[timeGroup] != strconv.FormatInt(now.Unix(), 10) {
				s.t.Errorf("%s: a commit has the time %s", now, match[timeGroup])
			}
		case match[clusterGroup] != "":
			cluster = match[clusterGroup]
			chart = match[chartGroup]
		case match[versionGroup] != "":
			version, _ := strconv.Atoi(match[versionGroup]) // the pattern matches only digits
			s.checkMove(s.charts[chart], cluster, version)
		}
	}
}

// checkMove checks that the oracle allows an update that Pawl has committed, and records the update.
func (s *simulation) checkMove(chart *simChart, clusterName string, version int) {
	now := s.clock.Now()
	for _, cluster := range simClusters {
		if cluster.name != clusterName {
			continue
		}
		zone := s.zones[clusterName]
		obstacle := cmp.Or(timeObstacle(cluster, zone, now), chart.versionObstacle(cluster, version, now))
		if obstacle != "" {
			s.t.Errorf("%s: %s got %s %s, but %s", now, clusterName, chart.name, simVersion(version), obstacle)
		}
	}
	wave, _, _ := strings.Cut(clusterName, "-")
	s.counts["moves in "+wave]++
	s.counts[fmt.Sprintf("moves of %s in %s in %s", chart.name, wave, now.Month())]++
	chart.recordMove(clusterName, version, now)
}

// checkNoUpdateIsDue checks that Pawl has made every update that the oracle allows.
func (s *simulation) checkNoUpdateIsDue() {
	now := s.clock.Now()
	for _, cluster := range simClusters {
		zone := s.zones[cluster.name]
		for _, chart := range s.charts {
			if chart.mayLackEvidence(cluster, now) {
				continue
			}
			for version := chart.currentVersion(cluster.name) + 1; version < len(chart.firstSeen); version++ {
				if chart.versionObstacle(cluster, version, now) == "" && timeObstacle(cluster, zone, now) == "" {
					s.t.Errorf("%s: %s is due for %s %s, but Pawl has decided: %v",
						now, cluster.name, chart.name, simVersion(version), s.decisionOn(cluster.name, chart.name))
				}
			}
		}
	}
}

// decisionOn returns the latest decision on a cluster's pin of a chart.
func (s *simulation) decisionOn(cluster, chart string) *pawlv1.Decision {
	response, err := s.ListDecisions(s.t.Context(), &pawlv1.ListDecisionsRequest{RepositoryId: s.repositoryID})
	must(s.t, err)
	for _, decision := range response.GetDecisions() {
		if decision.GetLocation().GetFile() == simReleasePath(cluster, chart) {
			return decision
		}
	}
	return nil
}
