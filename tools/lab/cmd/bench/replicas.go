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

// replicas runs one and two in turns, as warm does, and takes the pair with the median ratio.
func (b *bench) replicas() {
	type rates struct{ one, two float64 }
	fleet := reference.New(b, reference.Tenfold)
	pairs := []rates(nil)
	for range b.runs {
		pairs = append(pairs, rates{b.preflightRate(fleet, 1), b.preflightRate(fleet, 2)})
	}
	ratio := func(r rates) float64 { return r.two / r.one }
	middle := median(pairs, ratio)
	fmt.Printf("  The ratio ranged from %.2f to %.2f\n", ratio(pairs[0]), ratio(pairs[len(pairs)-1]))
	b.expect(ratio(middle) >= 1.7, "1.7 times", "%.0f preflights a second, against %.0f of one: %.2f times", middle.two, middle.one, ratio(middle))
}

// preflightRate holds each replica to a core of its own. NATS and the scanner run wherever there is room.
func (b *bench) preflightRate(fleet *reference.Fleet, replicas int) float64 {
	stage := &world.Stage{Name: b.Name}
	defer stage.Clear()
	dir := stage.TempDir()
	world.Files{"config.yaml": fmt.Sprintf("repositories: [%q]\ninterval: 1h\nroundTimeout: 10m\ndryRun: true\nbus: {url: %q}\n", fleet.Remote.Address, world.NewNATS(stage))}.Write(stage, dir)
	start := func(program string, args ...string) *world.Process {
		args = append(args, "--config", filepath.Join(dir, "config.yaml"), "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0")
		return world.Start(stage, world.Env(stage.TempDir()), program, args...)
	}
	var engines []*world.Process
	for core := range replicas {
		engines = append(engines, start("taskset", "--cpu-list", strconv.Itoa(core), b.program("pawl-policy-engine")))
	}
	start(b.program("pawl-scanner"))
	addresses := lists.Map(engines, func(engine *world.Process) string { return engine.Address(stage, "http") })
	// The clock starts with the first that are seen to be done.
	var first time.Time
	var doneAtFirst float64
	for giveUp, wait := time.Now().Add(5*time.Minute), 100*time.Millisecond; time.Now().Before(giveUp); <-time.After(wait) {
		var done float64
		for _, address := range addresses {
			done += world.Scrape(stage, address).Sum("pawl_preflight_duration_seconds_count")
		}
		if doneAtFirst == 0 {
			first = time.Now()
			doneAtFirst = done
			continue
		}
		rate := (done - doneAtFirst) / time.Since(first).Seconds()
		left := float64(fleet.Releases()) - done
		if left <= 0 {
			return rate
		}
		// Scrapes take CPU from the replicas, so they come often only near the end.
		wait = time.Duration(min(max(left/rate/2, 0.05), 1) * float64(time.Second))
	}
	stage.Fatalf("the preflights did not end")
	return 0
}
