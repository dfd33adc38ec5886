package sandbox

import (
	"os/exec"
	"syscall"
)

// belowNormalPriority is BELOW_NORMAL_PRIORITY_CLASS.
const belowNormalPriority = 0x4000

func startWithLowPriority(command *exec.Cmd) error {
	command.SysProcAttr = &syscall.SysProcAttr{CreationFlags: belowNormalPriority}
	return command.Start()
}
