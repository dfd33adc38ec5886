//go:build e2e

package embedded

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestAYearOfWavesWindowsAndReverts(t *testing.T) {
	tally := simulate(t, 2025, time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC), 365*day, "shop", "cart")
	// In April and May a version comes almost daily, and that must not starve the last wave.
	for what, least := range map[string]int{
		"published": 100, "breaking versions": 10, "restarts": 20,
		"reverts": 15, "reverts over several versions": 10, "reverts by way of a range": 3,
		"pruned archives": 10, "prunings under a breaking version": 3, "cut indexes": 10,
		"moves of shop in prod in April": 8, "moves of shop in prod in May": 8,
	} {
		if tally[what] < least {
			t.Errorf("only %d %s", tally[what], what)
		}
	}
}

// simulation is a fleet whose installation is checked against the oracle at every step.
type simulation struct {
	*installation
	random *rand.Rand
	source *peer
	charts map[string]*simChart
	zones  map[string]*time.Location
	// checked is the last commit that the oracle has seen, and sweep the last that was asked for.
	checked string
	sweep   uint64
	// isCut is true while the source serves only a part of its index.
	isCut bool
	tally map[string]int
}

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

func simulate(t *testing.T, seed uint64, start time.Time, length time.Duration, charts ...string) map[string]int {
	t.Helper()
	s := newSimulation(t, seed, start, charts)
	for _, name := range charts {
		s.releaseWithNothingToCompare(s.charts[name])
	}
	for end := start.Add(length); s.clock.Now().Before(end) && !t.Failed(); {
		s.clock.Advance(step)
		s.check()
		s.happen(charts)
	}
	// With one last good version and time enough, every cluster must get there.
	for _, name := range charts {
		clear(s.charts[name].pruned)
		s.publish(s.charts[name])
	}
	s.scan()
	for end := s.clock.Now().Add(35 * day); s.clock.Now().Before(end) && !t.Failed(); s.check() {
		s.clock.Advance(step)
	}
	for _, chart := range s.charts {
		for _, cluster := range simClusters {
			if got := chart.present(cluster.name).version; got != chart.published-1 {
				t.Errorf("%s ends at 1.%d.0 in %s, and 1.%d.0 is published", chart.name, got, cluster.name, chart.published-1)
			}
		}
	}
	t.Log(s.tally)
	return s.tally
}

func newSimulation(t *testing.T, seed uint64, start time.Time, charts []string) *simulation {
	t.Helper()
	s := &simulation{
		random: rand.New(rand.NewPCG(seed, 0)), source: newPeer(t, nil), //nolint:gosec // it must be repeatable
		installation: &installation{t: t},
		charts:       map[string]*simChart{}, zones: map[string]*time.Location{}, tally: map[string]int{},
	}
	files := map[string]string{"pawl.yaml": simPolicy()}
	for _, name := range charts {
		s.charts[name] = &simChart{
			name: name, stints: map[string][]stint{}, seen: []time.Time{start},
			barred: map[int]bool{}, breaking: map[int]bool{},
			// The first archive is gone before Pawl can keep a copy.
			pruned: map[int]bool{0: true},
		}
		s.publish(s.charts[name])
	}
	for _, cluster := range simClusters {
		zone, err := time.LoadLocation(cluster.zone)
		must(t, err)
		s.zones[cluster.name] = zone
		files["clusters/"+cluster.name+"/charts.yaml"] = fmt.Sprintf("apiVersion: source.toolkit.fluxcd.io/v1\nkind: HelmRepository\nmetadata: {name: charts}\nspec: {url: %q}\n", s.source.URL)
		for name, chart := range s.charts {
			files["clusters/"+cluster.name+"/"+name+".yaml"] = fmt.Sprintf(simRelease, name, simVersion(0))
			chart.stints[cluster.name] = []stint{{0, start}}
		}
	}
	// No scan is scheduled, so that only the clock can wake it for a window.
	s.installation = newInstallation(t, clockwork.NewFakeClockAt(start), files, "interval: 100000h").launch()
	s.checked = s.tip()
	return s
}

// happen publishes, reverts, restarts and breaks the source at random. One chart has a new version most days in spring.
func (s *simulation) happen(charts []string) {
	onceIn := func(period time.Duration) bool { return s.random.IntN(int(period/step)) == 0 }
	for i, name := range charts {
		period := 12 * day
		if month := s.clock.Now().Month(); i == 0 && month >= time.March && month <= time.May {
			period = day
		}
		if onceIn(period) {
			s.release(s.charts[name])
		}
		if onceIn(30 * day) {
			s.prune(s.charts[name], simClusters[s.random.IntN(len(simClusters))].name)
		}
		if len(s.charts[name].pruned) > 0 && onceIn(3*day) {
			s.restore(s.charts[name])
		}
		if onceIn(min(8*period, 25*day)) {
			s.revert(s.charts[name], simClusters[s.random.IntN(len(simClusters))].name)
		}
	}
	if onceIn(20 * day) {
		s.cutIndex()
	}
	if onceIn(10 * day) {
		s.tally["restarts"]++
		s.stop()
		s.clock.Advance(step * time.Duration(s.random.IntN(24)))
		if s.random.IntN(2) == 0 {
			must(s.t, os.RemoveAll(filepath.Join(s.options.DataDir, "scanner")))
		}
		s.start()
		s.scan()
	}
}

// revert takes a cluster back by up to three of its upgrades, and sometimes by way of a range.
func (s *simulation) revert(chart *simChart, cluster string) {
	stints := chart.stints[cluster]
	present := chart.present(cluster).version
	back := stints[max(len(stints)-2-s.random.IntN(3), 0)].version
	if back >= present {
		return
	}
	write := func(version string) {
		path := "clusters/" + cluster + "/" + chart.name + ".yaml"
		s.push("Go back", map[string]string{path: fmt.Sprintf(simRelease, chart.name, version)})
	}
	s.tally["reverts"]++
	if present-back > 1 {
		s.tally["reverts over several versions"]++
	}
	if s.random.IntN(3) == 0 {
		s.tally["reverts by way of a range"]++
		write("1.x")
	}
	write(simVersion(back))
	chart.goBack(cluster, back, s.clock.Now())
	s.checked = s.tip()
	s.scan()
}

func (s *simulation) scan() {
	for _, chart := range s.charts {
		for len(chart.seen) < chart.published {
			chart.seen = append(chart.seen, s.clock.Now())
		}
	}
	response, err := s.Scan(s.t.Context(), &pawlv1.ScanRequest{})
	must(s.t, err)
	s.sweep = response.GetSweep()
	s.check()
}

var simMove = regexp.MustCompile(`(?m)^(?:at (\d+)|\+\+\+ b/clusters/(.+)/(.+)\.yaml|\+ +version: 1\.(\d+)\.0)$`)

// check waits until Pawl has nothing left to do. Each of its commits must be allowed, and no pin may be left that could move.
func (s *simulation) check() {
	s.rest(s.sweep)
	now := s.clock.Now()
	if tip := s.tip(); tip != s.checked {
		s.checkVerdicts(s.checked + ".." + tip)
		var cluster, chart string
		for _, line := range simMove.FindAllStringSubmatch(s.git("log", "--reverse", "--patch", "--format=at %ct", s.checked+".."+tip), -1) {
			switch {
			case line[1] != "" && line[1] != strconv.FormatInt(now.Unix(), 10):
				s.t.Errorf("%s: a commit has the time %s", now, line[1])
			case line[2] != "":
				cluster = line[2]
				chart = line[3]
			case line[4] != "":
				version, _ := strconv.Atoi(line[4])
				s.checkMove(s.charts[chart], cluster, version)
			}
		}
		s.checked = tip
	}
	for _, cluster := range simClusters {
		for _, chart := range s.charts {
			if s.isCut || chart.mayLackEvidence(cluster, now) {
				continue
			}
			for version := chart.present(cluster.name).version + 1; version < len(chart.seen); version++ {
				if chart.obstacle(cluster, version, now) == "" && timeObstacle(cluster, s.zones[cluster.name], now) == "" {
					s.t.Errorf("%s: %s could take %s 1.%d.0, and has not", now, cluster.name, chart.name, version)
				}
			}
		}
	}
}

// checkVerdicts insists that each update was compared with the version that it replaced.
func (s *simulation) checkVerdicts(commits string) {
	for update := range strings.Lines(s.git("log", "--format=%(trailers:key=Pawl-Update,valueonly)", commits)) {
		if update != "\n" && !strings.Contains(update, `"preflight":"passed"`) {
			s.t.Errorf("%s: this was committed: %s", s.clock.Now(), update)
		}
	}
}

func (s *simulation) checkMove(chart *simChart, name string, version int) {
	now := s.clock.Now()
	for _, cluster := range simClusters {
		if cluster.name != name {
			continue
		}
		if why := timeObstacle(cluster, s.zones[name], now) + chart.obstacle(cluster, version, now); why != "" {
			s.t.Errorf("%s: %s took %s 1.%d.0, but %s", now, name, chart.name, version, why)
		}
	}
	wave, _, _ := strings.Cut(name, "-")
	s.tally["moves in "+wave]++
	s.tally[fmt.Sprintf("moves of %s in %s in %s", chart.name, wave, now.Month())]++
	chart.stints[name] = append(chart.stints[name], stint{version, now})
}
