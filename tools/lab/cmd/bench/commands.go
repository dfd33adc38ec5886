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

// runUpdates runs pawl plan or pawl apply, and fails unless every release is due and has passed preflight.
func (b *bench) runUpdates(verb string, fleet *reference.Fleet, env []string, mode sampling) usage {
	command := exec.Command(b.program("pawl"), verb, fleet.Remote.Address, "-o", "json")
	command.Env = env
	used, out := b.run(command, mode)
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

// applyOnce resets the fleet, runs pawl apply with no cache, and fails unless git has every update.
func (b *bench) applyOnce(fleet *reference.Fleet, mode sampling) usage {
	fleet.Reset()
	used := b.runUpdates("apply", fleet, world.Env(b.TempDir()), mode)
	if fleet.Updated() != fleet.Releases() {
		b.Fatalf("git has %d of %d updates", fleet.Updated(), fleet.Releases())
	}
	return used
}

func (b *bench) apply(fleet *reference.Fleet) usage {
	used := b.repeat(func(mode sampling) usage { return b.applyOnce(fleet, mode) })
	fmt.Printf("  Pawl preflighted and pushed %d updates: %s\n", fleet.Releases(), used)
	return used
}

// compareWithRenovate measures a cold pawl apply of a fleet, and checks that it is at least wanted times faster than
// Renovate's look-ups.
func (b *bench) compareWithRenovate(shape reference.Shape, wanted float64) usage {
	fleet := reference.New(b, shape)
	used := b.apply(fleet)
	if b.renovate != "" {
		ratio := b.runRenovate(fleet).seconds() / used.seconds()
		b.expect(ratio >= wanted, fmt.Sprint(wanted, " times"), "%.1f times faster than Renovate", ratio)
	}
	return used
}

func (b *bench) flat() {
	used := b.compareWithRenovate(reference.Flat, 15)
	b.expect(used.largest <= 250, "250 MiB", "largest process: %d MiB", used.largest)
}

func (b *bench) overlays() { b.compareWithRenovate(reference.WithOverlays, 5) }

func (b *bench) history() { b.compareWithRenovate(reference.WithHistory, 4) }

// tenfold compares the fleet with overlays to one that has ten times as many clusters.
func (b *bench) tenfold() {
	shape := reference.WithOverlays
	small := reference.New(b, shape)
	shape.Clusters *= 10
	large := reference.New(b, shape)
	ratio := b.pairedRatio(
		contender{"4,500 releases", func() usage { return b.applyOnce(large, timeOnly) }},
		contender{"450 releases", func() usage { return b.applyOnce(small, timeOnly) }},
	)
	b.expect(ratio <= 10, "10 times", "ten times the releases take %.1f times as long", ratio)
}

// warm measures pawl plan with a filled cache. Its runs alternate with cold applies, because a machine's speed drifts
// by more than this target's margin.
func (b *bench) warm() {
	fleet := reference.New(b, reference.Flat)
	other := reference.New(b, reference.Flat)
	env := world.Env(b.TempDir())
	b.runUpdates("plan", fleet, env, timeOnly)
	var applies []usage
	used := b.repeat(func(mode sampling) usage {
		if mode == timeOnly {
			applies = append(applies, b.applyOnce(other, timeOnly))
		}
		return b.runUpdates("plan", fleet, env, mode)
	})
	cold := median(applies, usage.seconds).wall
	fmt.Printf("  Pawl planned them again: %s\n", used)
	percent := 100 * used.wall.Seconds() / cold.Seconds()
	b.expect(used.wall <= cold/4, "25%", "%.1f%% of the cold %.2f s", percent, cold.Seconds())
	collector := world.NewCollector(b)
	b.runUpdates("plan", fleet, append(env, "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.HTTP), timeOnly)
	if !collector.HasMetric("pawl_judge_duration") {
		b.Fatalf("no metrics arrived")
	}
	rendered := collector.HasMetric("pawl_preflight_duration")
	b.expect(!rendered, "no render", "rendered: %t", rendered)
}

// index compares the plan of one release from a 100 MB index with the same plan from a 1 MB index.
func (b *bench) index() {
	small := b.planFromIndex(0)
	large := b.planFromIndex(100_000_000)
	extraCPU := large.cpu - small.cpu
	extraMemory := large.largest - small.largest
	b.expect(extraCPU < time.Second, "1 s", "100 MB cost %.2f s of CPU more", extraCPU.Seconds())
	b.expect(extraMemory < 100, "100 MiB", "and %d MiB more", extraMemory)
}

// planFromIndex measures the plan of one up-to-date release whose index is padded to size bytes.
func (b *bench) planFromIndex(size int) usage {
	fleet := reference.New(b, reference.Shape{IndexSize: size, Clusters: 1})
	dir := b.TempDir()
	world.Files{
		"charts.yaml": world.HelmRepository(fleet.Repositories[0].URL),
		"app.yaml":    world.HelmRelease("app-00", reference.Target, "chart=~1.4"),
	}.Write(b, dir)
	return b.repeat(func(mode sampling) usage {
		command := exec.Command(b.program("pawl"), "plan", "--exit-code", filepath.Clean(dir))
		command.Env = world.Env(b.TempDir())
		used, _ := b.run(command, mode)
		return used
	})
}
