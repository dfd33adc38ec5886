package main

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// usage is what a program took, with all its children.
type usage struct {
	wall, cpu time.Duration
	memory
}

// memory is at its peak, in MiB.
type memory struct {
	// largest is one process's resident set, and total the sum of all their proportional sets.
	largest, total int
}

func (u usage) String() string {
	return fmt.Sprintf("%.2f s, %.2f s of CPU; largest process %d MiB, all together %d MiB", u.wall.Seconds(), u.cpu.Seconds(), u.largest, u.total)
}

// run returns a program's output. Watching its memory takes CPU from it, so a run that counts for time goes unwatched.
func (b *bench) run(command *exec.Cmd, isWatched bool) (usage, []byte) {
	var stdout, stderr bytes.Buffer
	command.Stdout = &stdout
	command.Stderr = &stderr
	// What the set-up has left to do must not take a core from the program.
	debug.FreeOSMemory()
	syscall.Sync()
	started := time.Now()
	world.Must(b, command.Start())
	stop := func() memory { return memory{} }
	if isWatched {
		stop = watch(command.Process.Pid, b.watchEvery)
	}
	err := command.Wait()
	used := usage{time.Since(started), command.ProcessState.UserTime() + command.ProcessState.SystemTime(), stop()}
	if err != nil {
		b.Fatalf("%s: %v\n%s%s", command, err, stderr.Bytes(), stdout.Bytes()[:min(stdout.Len(), 2000)])
	}
	return used, stdout.Bytes()
}

// repeat takes the median run's time, and the memory of one more.
func (b *bench) repeat(once func(isWatched bool) usage) usage {
	var runs []usage
	for range b.runs {
		runs = append(runs, once(false))
	}
	used := median(runs, usage.seconds)
	used.memory = once(true).memory
	return used
}

func (u usage) seconds() float64 { return u.wall.Seconds() }

// median leaves runs sorted.
func median[T any](runs []T, by func(T) float64) T {
	slices.SortFunc(runs, func(a, b T) int { return cmp.Compare(by(a), by(b)) })
	return runs[len(runs)/2]
}

// watch samples a process and its descendants until it is stopped.
func watch(pid int, every time.Duration) (stop func() memory) {
	done := make(chan struct{})
	result := make(chan memory)
	go func() {
		var peak memory
		for ticks := time.Tick(every); ; {
			total := 0
			for _, each := range family(strconv.Itoa(pid)) {
				peak.largest = max(peak.largest, kibibytes(each, "status", "VmHWM:")>>10)
				total = total + kibibytes(each, "smaps_rollup", "Pss:")
			}
			peak.total = max(peak.total, total>>10)
			select {
			case <-ticks:
			case <-done:
				result <- peak
				return
			}
		}
	}()
	return func() memory {
		close(done)
		return <-result
	}
}

// family looks through all processes, as not every kernel lists a process's children.
func family(root string) []string {
	children := map[string][]string{}
	stats, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, file := range stats {
		stat, _ := os.ReadFile(file)
		if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) > 1 {
			children[fields[1]] = append(children[fields[1]], filepath.Base(filepath.Dir(file)))
		}
	}
	all := []string{root}
	for i := 0; i < len(all); i++ {
		for _, child := range children[all[i]] {
			// Until it has called exec, a child is its parent's memory over again.
			if !bytes.Equal(commandLine(child), commandLine(all[i])) {
				all = append(all, child)
			}
		}
	}
	return all
}

func commandLine(pid string) []byte {
	line, _ := os.ReadFile(filepath.Join("/proc", pid, "cmdline"))
	return line
}

// kibibytes is 0 for a process that has just ended.
func kibibytes(pid, file, field string) (n int) {
	content, _ := os.ReadFile(filepath.Join("/proc", pid, file))
	_, rest, _ := strings.Cut(string(content), "\n"+field)
	_, _ = fmt.Sscan(rest, &n)
	return n
}
