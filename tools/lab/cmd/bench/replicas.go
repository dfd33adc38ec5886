package main

import (
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/tools/lab/internal/reference"
	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// replicas compares the preflight rate of two policy-engines with that of one. The runs alternate, because a
// machine's speed drifts, and the pair with the median ratio counts.
func (b *bench) replicas() {
	type rates struct{ one, two float64 }
	fleet := reference.New(b, reference.Shape{Clusters: 150})
	var pairs []rates
	for range b.runs {
		one := b.preflightRate(fleet, 1)
		two := b.preflightRate(fleet, 2)
		pairs = append(pairs, rates{one: one, two: two})
	}
	ratio := func(r rates) float64 { return r.two / r.one }
	middle := median(pairs, ratio)
	fmt.Printf("  The ratio ranged from %.2f to %.2f\n", ratio(pairs[0]), ratio(pairs[len(pairs)-1]))
	b.expect(ratio(middle) >= 1.7, "1.7 times",
		"%.0f preflights a second, against %.0f of one: %.2f times", middle.two, middle.one, ratio(middle))
}

// preflightRate returns the preflights per second of that many policy-engines, each pinned to a core of its own.
// NATS and the scanner are not pinned.
func (b *bench) preflightRate(fleet *reference.Fleet, replicas int) float64 {
	scope := &world.Standalone{Name: b.Name}
	defer scope.RunCleanups()
	dir := scope.TempDir()
	const config = "repositories: [%q]\ninterval: 1h\nroundTimeout: 10m\ndryRun: true\nbus: {url: %q}\n"
	world.Files{"config.yaml": fmt.Sprintf(config, fleet.Remote.Address, world.NewNATS(scope))}.Write(scope, dir)
	flags := []string{"--config", filepath.Join(dir, "config.yaml"), "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"}
	start := func(program string, args ...string) *world.Process {
		return world.Start(scope, world.Env(scope.TempDir()), program, append(args, flags...)...)
	}
	var engines []*world.Process
	for core := range replicas {
		engines = append(engines, start("taskset", "--cpu-list", strconv.Itoa(core), b.program("pawl-policy-engine")))
	}
	start(b.program("pawl-scanner"))
	addresses := lists.Map(engines, func(engine *world.Process) string { return engine.Address(scope, "http") })
	return scrapePreflightRate(scope, addresses, fleet.Releases())
}

// scrapePreflightRate polls the metrics at addresses until total preflights are done, and returns the preflights per
// second. The clock starts at the first scrape that shows a finished preflight.
func scrapePreflightRate(t world.T, addresses []string, total int) float64 {
	var started time.Time
	var doneAtStart float64
	wait := 100 * time.Millisecond
	deadline := time.Now().Add(5 * time.Minute)
	for time.Now().Before(deadline) {
		var done float64
		for _, address := range addresses {
			done += world.Scrape(t, address).Sum("pawl_preflight_duration_seconds_count")
		}
		if doneAtStart == 0 {
			started = time.Now()
			doneAtStart = done
			time.Sleep(wait)
			continue
		}
		rate := (done - doneAtStart) / time.Since(started).Seconds()
		left := float64(total) - done
		if left <= 0 {
			return rate
		}
		// Scrapes take CPU from the replicas, so they are frequent only near the end.
		waitSeconds := min(max(left/rate/2, 0.05), 1)
		wait = time.Duration(waitSeconds * float64(time.Second))
		time.Sleep(wait)
	}
	t.Fatalf("the preflights did not end")
	return 0
}
