//go:build !linux || race

package sandbox

import "os"

func executablePath() (string, error) {
	return os.Executable()
}

// limitMemory does nothing, and leaves the limit to enforceLimits. Linux uses this version too under the race
// detector, which maps far more memory than any limit allows.
func limitMemory(int64) {}
