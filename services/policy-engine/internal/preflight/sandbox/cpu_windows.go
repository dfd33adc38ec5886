package sandbox

import (
	"syscall"
	"time"
)

// cpuTime returns the CPU time that this process has used.
func cpuTime() time.Duration {
	var created, exited, kernel, user syscall.Filetime
	self, _ := syscall.GetCurrentProcess()
	_ = syscall.GetProcessTimes(self, &created, &exited, &kernel, &user)
	return filetimeDuration(kernel) + filetimeDuration(user)
}

// filetimeDuration converts a Filetime that counts elapsed ticks of 100 nanoseconds.
func filetimeDuration(t syscall.Filetime) time.Duration {
	ticks := time.Duration(t.HighDateTime)<<32 | time.Duration(t.LowDateTime)
	return 100 * ticks
}
