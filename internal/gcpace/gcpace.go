// Package gcpace sets the garbage collector up for a process that keeps running.
//
// By default, Go lets the heap double between collections. That suits a small fleet, but nearly all of a large fleet's
// heap is the fleet itself, and a round adds little to it. So a large heap is collected sooner.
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
)

// Run adapts the collector to the size of the heap until ctx ends. It returns at once if the user has tuned it.
func Run(ctx context.Context) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	current := maxPercent
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		metrics.Read(live)
		// Setting the percentage pauses the program, so it is done only for a change.
		if percent := percentFor(live[0].Value.Uint64()); percent != current {
			debug.SetGCPercent(percent)
			current = percent
		}
	}
}

func percentFor(liveBytes uint64) int {
	return max(int(min(100*growthBytes/max(liveBytes, 1), maxPercent)), minPercent)
}
