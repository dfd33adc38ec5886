//go:build !race

package sandbox

import "syscall"

// executablePath names the running program, even if its file has been replaced since it started.
func executablePath() (string, error) {
	return "/proc/self/exe", nil
}

// limitMemory has the kernel refuse what enforceLimits would see too late: one huge allocation.
func limitMemory(bytes int64) {
	const runtimeOverhead = 256 << 20
	limit := uint64(bytes) + runtimeOverhead
	// This fails only if a lower limit is in force already.
	_ = syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: limit, Max: limit})
}
