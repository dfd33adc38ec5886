//go:build !race

package sandbox

import "syscall"

// program is this one, even if its file has been replaced since it started.
func program() (string, error) { return "/proc/self/exe", nil }

// limitMemory has the kernel refuse what the watch would see too late: one huge allocation.
func limitMemory(bytes int64) {
	const runtimeOwn = 256 << 20
	limit := uint64(bytes) + runtimeOwn
	_ = syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: limit, Max: limit}) // a lower limit is there already
}
