package world

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// Disk is a small in-memory file system. It is mounted in a mount namespace of its own, so only the programs that
// Disk.Start starts can see it. It needs Linux, unshare and nsenter.
type Disk struct {
	// Dir is the mount point.
	Dir string

	t T
	// holder is a sleeping process that keeps the namespace alive.
	holder *Process
}

const diskSize = 128 << 20

// NewDisk returns an empty disk.
func NewDisk(t T) *Disk {
	t.Helper()
	d := &Disk{Dir: t.TempDir(), t: t}
	script := fmt.Sprintf(`mount -t tmpfs -o size=%d tmpfs "$0" && echo mounted && exec sleep infinity`, diskSize)
	d.holder = Start(t, Env(d.Dir), "unshare", "--map-root-user", "--mount", "sh", "-c", script, d.Dir)
	Await(t, "the small disk is mounted", func() bool {
		d.holder.expectRunning(t)
		return strings.Contains(d.holder.Log(), "mounted")
	})
	return d
}

// Start starts a program that sees the disk.
func (d *Disk) Start(env []string, program string, args ...string) *Process {
	d.t.Helper()
	enter := []string{"--target", strconv.Itoa(d.holder.ID()), "--user", "--mount", "--preserve-credentials", program}
	return Start(d.t, env, "nsenter", append(enter, args...)...)
}

// fillerPath returns the path, as seen from outside the namespace, of the file that Fill writes.
func (d *Disk) fillerPath() string {
	return fmt.Sprintf("/proc/%d/root%s/filler", d.holder.ID(), d.Dir)
}

// Fill uses up the disk's free space, except for spare bytes.
func (d *Disk) Fill(spare int64) {
	d.t.Helper()
	if err := os.WriteFile(d.fillerPath(), make([]byte, diskSize+1), 0o600); !errors.Is(err, syscall.ENOSPC) {
		d.t.Fatalf("filling the small disk: got %v, want a lack of space", err)
	}
	info, err := os.Stat(d.fillerPath())
	Must(d.t, err)
	Must(d.t, os.Truncate(d.fillerPath(), info.Size()-spare))
}

// Free releases the space that Fill used up.
func (d *Disk) Free() {
	d.t.Helper()
	Must(d.t, os.Remove(d.fillerPath()))
}
