package main

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/pawl-dev/pawl/tools/lab/internal/reference"
	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// decide runs plan or apply, and insists that every release is due and has passed preflight.
func (b *bench) decide(verb string, fleet *reference.Fleet, env []string, isWatched bool) usage {
	command := exec.Command(b.program("pawl"), verb, fleet.Remote.Address, "-o", "json")
	command.Env = env
	used, out := b.run(command, isWatched)
	var plan struct {
		Decisions []struct{ State, Target, Preflight string }
	}
	world.Must(b, json.Unmarshal(out, &plan))
	passed := 0
	for _, d := range plan.Decisions {
		if d.State == "update" && d.Target == reference.Target && d.Preflight == "passed" {
			passed++
		}
	}
	if passed != fleet.Releases() {
		b.Fatalf("pawl %s passed %d of %d updates", verb, passed, fleet.Releases())
	}
	return used
}

func (b *bench) applyOnce(fleet *reference.Fleet, isWatched bool) usage {
	fleet.Reset()
	used := b.decide("apply", fleet, world.Env(b.TempDir()), isWatched)
	if fleet.Updated() != fleet.Releases() {
		b.Fatalf("git has %d of %d updates", fleet.Updated(), fleet.Releases())
	}
	return used
}

func (b *bench) apply(fleet *reference.Fleet) usage {
	used := b.repeat(func(isWatched bool) usage { return b.applyOnce(fleet, isWatched) })
	fmt.Printf("  Pawl preflighted and pushed %d updates: %s\n", fleet.Releases(), used)
	return used
}

// compare expects nothing given 0.
func (b *bench) compare(fleet *reference.Fleet, own usage, wanted float64) {
	if b.renovate == "" {
		return
	}
	if ratio := b.lookUp(fleet).wall.Seconds() / own.wall.Seconds(); wanted > 0 {
		b.expect(ratio >= wanted, fmt.Sprint(wanted, " times"), "%.1f times faster than Renovate", ratio)
	} else {
		fmt.Printf("  %.1f times faster than Renovate\n", ratio)
	}
}

func (b *bench) cold() {
	fleet := reference.New(b, reference.Standard)
	b.standard = b.apply(fleet)
	b.compare(fleet, b.standard, 15)
	b.expect(b.standard.largest <= 250, "250 MiB", "largest process: %d MiB", b.standard.largest)
	b.expect(b.standard.total < 400, "400 MiB", "all processes: %d MiB", b.standard.total)
}

func (b *bench) coldTime() time.Duration {
	if b.standard.wall == 0 {
		b.standard = b.apply(reference.New(b, reference.Standard))
	}
	return b.standard.wall
}

func (b *bench) small() {
	fleet := reference.New(b, reference.Shape{Clusters: reference.Standard.Clusters})
	b.compare(fleet, b.apply(fleet), 5)
}

func (b *bench) tenfold() {
	cold := b.coldTime()
	fleet := reference.New(b, reference.Tenfold)
	used := b.apply(fleet)
	b.compare(fleet, used, 0)
	b.expect(used.wall <= 10*cold, "10 times", "%.1f times as long as 450", used.wall.Seconds()/cold.Seconds())
	b.expect(used.largest <= 600, "600 MiB", "largest process: %d MiB", used.largest)
}

// hundredfold has one run for both time and memory, so it is watched seldom.
func (b *bench) hundredfold() {
	b.watchEvery = 2 * time.Second
	fleet := reference.New(b, reference.Shape{Clusters: 100 * reference.Standard.Clusters, BigIndex: reference.Standard.BigIndex})
	fmt.Printf("  Pawl preflighted and pushed %d updates: %s\n", fleet.Releases(), b.applyOnce(fleet, true))
}

// warm takes turns with a cold apply, as a machine's speed drifts by more than this target's margin.
func (b *bench) warm() {
	fleet := reference.New(b, reference.Standard)
	other := reference.New(b, reference.Standard)
	env := world.Env(b.TempDir())
	b.decide("plan", fleet, env, false)
	var applies []usage
	used := b.repeat(func(isWatched bool) usage {
		if !isWatched {
			applies = append(applies, b.applyOnce(other, false))
		}
		return b.decide("plan", fleet, env, isWatched)
	})
	cold := median(applies, usage.seconds).wall
	fmt.Printf("  Pawl planned them again: %s\n", used)
	b.expect(used.wall <= cold/4, "25%", "%.1f%% of the cold %.2f s", 100*used.wall.Seconds()/cold.Seconds(), cold.Seconds())
	collector := world.NewCollector(b)
	b.decide("plan", fleet, append(env, "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.HTTP), false)
	if !collector.HasMetric("pawl_judge_duration") {
		b.Fatalf("no metrics arrived")
	}
	rendered := collector.HasMetric("pawl_preflight_duration")
	b.expect(!rendered, "no render", "rendered: %t", rendered)
}

// index compares a plan of one release from a large index with the same from one of 1 MB.
func (b *bench) index() {
	plan := func(size int) usage {
		fleet := reference.New(b, reference.Shape{BigIndex: size, Clusters: 1})
		dir := b.TempDir()
		world.Files{"charts.yaml": world.HelmRepository(fleet.Repositories[0].URL), "app.yaml": world.HelmRelease("app-00", reference.Target, "chart=~1.4")}.Write(b, dir)
		return b.repeat(func(isWatched bool) usage {
			command := exec.Command(b.program("pawl"), "plan", "--exit-code", filepath.Clean(dir))
			command.Env = world.Env(b.TempDir())
			used, _ := b.run(command, isWatched)
			return used
		})
	}
	small := plan(0)
	large := plan(100_000_000)
	b.expect(large.cpu-small.cpu < time.Second, "1 s", "100 MB cost %.2f s of CPU more", (large.cpu - small.cpu).Seconds())
	b.expect(large.largest-small.largest < 100, "100 MiB", "and %d MiB more", large.largest-small.largest)
}
