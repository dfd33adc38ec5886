package main

import (
	"fmt"

	"github.com/pawl-dev/pawl/tools/lab/internal/reference"
	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// history compares the fleet with overlays to the same fleet after 5,000 commits.
func (b *bench) history() {
	short := reference.New(b, reference.WithOverlays)
	long := reference.New(b, reference.WithHistory)
	apply := func(fleet *reference.Fleet) usage { return b.applyOnce(fleet, timeOnly) }
	cold := b.pairedRatio("cold apply", short, long, apply)
	b.expect(cold <= 2, "2 times", "with the history, a cold run takes %.2f times as long", cold)
	envs := map[*reference.Fleet][]string{short: world.Env(b.TempDir()), long: world.Env(b.TempDir())}
	plan := func(fleet *reference.Fleet) usage { return b.runUpdates("plan", fleet, envs[fleet], timeOnly) }
	for fleet := range envs {
		fleet.Reset()
		plan(fleet)
	}
	warm := b.pairedRatio("warm plan", short, long, plan)
	b.expect(warm <= 1.1, "1.1 times", "with the history, a warm run takes %.2f times as long", warm)
}

// pairedRatio returns the median ratio of the second fleet's time to the first fleet's. The two fleets' runs
// alternate, because a machine's speed drifts.
func (b *bench) pairedRatio(what string, first, second *reference.Fleet, run func(*reference.Fleet) usage) float64 {
	var ratios []float64
	for range b.runs {
		without := run(first)
		with := run(second)
		fmt.Printf("  %s: %.2f s (%.2f s of CPU), and with the history %.2f s (%.2f s of CPU)\n",
			what, without.seconds(), without.cpu.Seconds(), with.seconds(), with.cpu.Seconds())
		ratios = append(ratios, with.seconds()/without.seconds())
	}
	return median(ratios, func(ratio float64) float64 { return ratio })
}
