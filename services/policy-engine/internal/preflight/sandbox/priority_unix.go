//go:build unix

package sandbox

import (
	"os/exec"
	"syscall"
)

// niceness leaves a worker about a tenth of a core that another process wants too.
const niceness = 10

// startWithLowPriority gives the process a group of its own, because Linux sets a priority for only one thread unless
// it is given a group.
func startWithLowPriority(command *exec.Cmd) error {
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := command.Start(); err != nil {
		return err
	}
	_ = syscall.Setpriority(syscall.PRIO_PGRP, command.Process.Pid, niceness) // It fails if the priority is lower.
	return nil
}
