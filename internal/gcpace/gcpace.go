// Package gcpace sets the garbage collector up for a process that keeps running.
//
// By default, Go lets the heap double between collections. That suits a small fleet, but nearly all of a large fleet's
// heap is the fleet itself, and a round adds little to it. So a large heap is collected sooner. Go is also
// slow to give memory back after a peak, such as the first read of a fleet, so that is done once the work has ended.
package gcpace

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// growthBytes is how much the heap may grow between collections, within the two limits in percent.
	growthBytes = 96 << 20
	minPercent  = 20
	maxPercent  = 100

	interval = time.Second

	// peakBytes is how much must have been allocated before memory is given back again, which takes a full collection.
	peakBytes = 2 << 30
	// The process is quiet once it has allocated less than quietBytes in each of quietIntervals intervals in a row.
	quietBytes     = 4 << 20
	quietIntervals = 3
)

// Run adapts the collector to the size of the heap until ctx ends. It returns at once if the user has tuned it.
func Run(ctx context.Context) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	var peaks peakFinder
	current := maxPercent
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		metrics.Read(samples)
		// Setting the percentage pauses the program, so it is done only for a change.
		if percent := percentFor(samples[0].Value.Uint64()); percent != current {
			debug.SetGCPercent(percent)
			current = percent
		}
		if peaks.hasEnded(samples[1].Value.Uint64()) {
			debug.FreeOSMemory()
		}
	}
}

// peakFinder follows the total of the bytes that the process has ever allocated.
type peakFinder struct {
	previousTotal, totalAtLastPeak uint64
	quietCount                     int
}

// hasEnded takes the total after each interval. It returns true once for each peak, when the process has become quiet.
func (p *peakFinder) hasEnded(total uint64) bool {
	if total-p.previousTotal < quietBytes {
		p.quietCount++
	} else {
		p.quietCount = 0
	}
	p.previousTotal = total
	if p.quietCount < quietIntervals || total-p.totalAtLastPeak < peakBytes {
		return false
	}
	p.totalAtLastPeak = total
	return true
}

func percentFor(liveBytes uint64) int {
	return max(int(min(100*growthBytes/max(liveBytes, 1), maxPercent)), minPercent)
}
