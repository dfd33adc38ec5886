//go:build e2e

package embedded

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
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
	for what, least := range map[string]int{"published": 100, "reverts": 15, "restarts": 20, "moves of shop in prod in April": 8, "moves of shop in prod in May": 8} {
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
	tally   map[string]int
}

const simRelease = `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: %[1]s}
spec:
  chart:
    spec:
      chart: %[1]s
      version: 1.%[2]d.0
      sourceRef: {kind: HelmRepository, name: charts}
`

func simulate(t *testing.T, seed uint64, start time.Time, length time.Duration, charts ...string) map[string]int {
	t.Helper()
	s := newSimulation(t, seed, start, charts)
	for end := start.Add(length); s.clock.Now().Before(end) && !t.Failed(); {
		s.clock.Advance(step)
		s.check()
		s.happen(charts)
	}
	// With one last good version and time enough, every cluster must get there.
	for _, name := range charts {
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
		charts: map[string]*simChart{}, zones: map[string]*time.Location{}, tally: map[string]int{},
	}
	files := map[string]string{"pawl.yaml": simPolicy()}
	for _, name := range charts {
		s.charts[name] = &simChart{name: name, stints: map[string][]stint{}, barred: map[int]bool{}, seen: []time.Time{start}}
		s.publish(s.charts[name])
	}
	for _, cluster := range simClusters {
		zone, err := time.LoadLocation(cluster.zone)
		must(t, err)
		s.zones[cluster.name] = zone
		files["clusters/"+cluster.name+"/charts.yaml"] = fmt.Sprintf("apiVersion: source.toolkit.fluxcd.io/v1\nkind: HelmRepository\nmetadata: {name: charts}\nspec: {url: %q}\n", s.source.URL)
		for name, chart := range s.charts {
			files["clusters/"+cluster.name+"/"+name+".yaml"], chart.stints[cluster.name] = fmt.Sprintf(simRelease, name, 0), []stint{{0, start}}
		}
	}
	// No scan is scheduled, so that only the clock can wake it for a window.
	s.installation = newInstallation(t, clockwork.NewFakeClockAt(start), files, "interval: 100000h").launch()
	s.checked = s.tip()
	return s
}

func (s *simulation) publish(chart *simChart) {
	chart.published++
	listing := "apiVersion: v1\nentries:\n"
	for name, each := range s.charts {
		listing += "  " + name + ":\n"
		for version := range each.published {
			listing += fmt.Sprintf("  - {name: %s, version: 1.%d.0}\n", name, version)
		}
	}
	s.source.become(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, listing) })
}

// happen publishes, reverts and restarts at random. One chart has a new version most days in spring.
func (s *simulation) happen(charts []string) {
	onceIn := func(period time.Duration) bool { return s.random.IntN(int(period/step)) == 0 }
	for i, name := range charts {
		period := 12 * day
		if month := s.clock.Now().Month(); i == 0 && month >= time.March && month <= time.May {
			period = day
		}
		if onceIn(period) {
			s.tally["published"]++
			s.publish(s.charts[name])
			s.scan()
		}
		if onceIn(min(8*period, 25*day)) {
			s.revert(s.charts[name], simClusters[s.random.IntN(len(simClusters))].name)
		}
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

func (s *simulation) revert(chart *simChart, cluster string) {
	stints := chart.stints[cluster]
	if n := len(stints); n < 2 || stints[n-2].version > stints[n-1].version {
		return
	}
	s.tally["reverts"]++
	back := stints[len(stints)-2].version
	chart.barred[chart.present(cluster).version], chart.stints[cluster] = true, append(stints, stint{back, s.clock.Now()})
	s.push("Go back", map[string]string{"clusters/" + cluster + "/" + chart.name + ".yaml": fmt.Sprintf(simRelease, chart.name, back)})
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
		var cluster, chart string
		for _, line := range simMove.FindAllStringSubmatch(s.git("log", "--reverse", "--patch", "--format=at %ct", s.checked+".."+tip), -1) {
			switch {
			case line[1] != "" && line[1] != strconv.FormatInt(now.Unix(), 10):
				s.t.Errorf("%s: a commit has the time %s", now, line[1])
			case line[2] != "":
				cluster, chart = line[2], line[3]
			case line[4] != "":
				version, _ := strconv.Atoi(line[4])
				s.checkMove(s.charts[chart], cluster, version)
			}
		}
		s.checked = tip
	}
	for _, cluster := range simClusters {
		for _, chart := range s.charts {
			for version := chart.present(cluster.name).version + 1; version < len(chart.seen); version++ {
				if chart.obstacle(cluster, version, now) == "" && timeObstacle(cluster, s.zones[cluster.name], now) == "" {
					s.t.Errorf("%s: %s could take %s 1.%d.0, and has not", now, cluster.name, chart.name, version)
				}
			}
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
