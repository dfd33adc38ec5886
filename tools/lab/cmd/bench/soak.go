package main

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/pawl-dev/pawl/tools/lab/internal/reference"
	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

const (
	soakRounds = 2000
	// soakPeriods is how many periods the rounds are divided into. The last is compared with an earlier one.
	soakPeriods = 8
	// roundsPerUpdate is how often a round has a new version to commit, besides somebody else's commit.
	roundsPerUpdate = 10
)

// footprint is the peak memory and disk use of a period, in MiB.
type footprint struct{ memory, disk int }

// soak runs a small installation through many rounds, each after a commit. The rounds are spread over a time in which
// the bus collects its unused blobs several times.
func (b *bench) soak() {
	i := b.startInstallation(3)
	i.awaitUpdates()
	ticks := time.Tick(b.soakTime / soakRounds)
	var periods []footprint
	round := 0
	for range soakPeriods {
		stop := samplePeakMemory(i.up.ID(), 5*time.Second)
		var peak footprint
		for range soakRounds / soakPeriods {
			<-ticks
			round++
			i.touchOneCluster(round)
			if round%roundsPerUpdate == 0 {
				i.publishSolo(fmt.Sprint("1.4.", 9+round/roundsPerUpdate))
				peak.disk = max(peak.disk, diskUse(i.home))
			}
		}
		peak.memory = stop().total
		periods = append(periods, peak)
		fmt.Printf("  up to round %d: %d MiB of memory, %d MiB of disk\n", round, peak.memory, peak.disk)
	}
	last := periods[soakPeriods-1]
	earlier := periods[soakPeriods-3]
	b.expect(last.memory <= earlier.memory*11/10, "10%",
		"memory in the last 500 rounds: from %d to %d MiB", earlier.memory, last.memory)
	b.expect(last.disk <= earlier.disk*11/10, "10%",
		"disk in the last 500 rounds: from %d to %d MiB", earlier.disk, last.disk)
}

// publishSolo publishes a version of the chart that has one pin, and waits for the round that commits it.
func (i *installation) publishSolo(version string) {
	i.fleet.Repositories[reference.Repositories-1].Publish(reference.Solo, version)
	i.scanAndWait()
	world.Await(i, "the commit of "+version, func() bool { return i.hasSolo(version) })
}

// diskUse returns the size of the files in a folder, in MiB. It skips the files that vanish meanwhile.
func diskUse(dir string) int {
	var size int64
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fs.SkipDir
		}
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			size += info.Size()
		}
		return nil
	})
	return int(size >> 20)
}
