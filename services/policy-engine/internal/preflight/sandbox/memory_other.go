//go:build !linux || race

package sandbox

import "os"

func program() (string, error) { return os.Executable() }

// limitMemory leaves it to the watch. The race detector maps far more than any limit.
func limitMemory(int64) {}
