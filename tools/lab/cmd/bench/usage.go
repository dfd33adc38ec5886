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

// usage is the time and memory that a program and all its children used.
type usage struct {
	wall, cpu time.Duration
	memory
}

// memory is peak memory use, in MiB.
type memory struct {
	// largest is the largest resident set of any one process. total is the sum of all proportional set sizes.
	largest, total int
}

func (u usage) String() string {
	return fmt.Sprintf("%.2f s, %.2f s of CPU; largest process %d MiB, all together %d MiB",
		u.wall.Seconds(), u.cpu.Seconds(), u.largest, u.total)
}

// sampling says whether a run's memory is sampled. Sampling takes CPU from the program, so timed runs go without it.
type sampling int

const (
	timeOnly sampling = iota
	sampleMemory
)

// run runs a command that must succeed, and returns its usage and its output.
func (b *bench) run(command *exec.Cmd, mode sampling) (usage, []byte) {
	var stdout, stderr bytes.Buffer
	command.Stdout = &stdout
	command.Stderr = &stderr
	// Finish the set-up's garbage collection and disk writes, so that they do not take a core from the program.
	debug.FreeOSMemory()
	syscall.Sync()
	started := time.Now()
	world.Must(b, command.Start())
	stop := func() memory { return memory{} }
	if mode == sampleMemory {
		stop = samplePeakMemory(command.Process.Pid, b.sampleInterval)
	}
	err := command.Wait()
	used := usage{wall: time.Since(started), cpu: command.ProcessState.UserTime() + command.ProcessState.SystemTime()}
	used.memory = stop()
	if err != nil {
		b.Fatalf("%s: %v\n%s%s", command, err, stderr.Bytes(), stdout.Bytes()[:min(stdout.Len(), 2000)])
	}
	return used, stdout.Bytes()
}

// repeat returns the time of the median of b.runs timed runs, with the memory of one further run.
func (b *bench) repeat(once func(sampling) usage) usage {
	var runs []usage
	for range b.runs {
		runs = append(runs, once(timeOnly))
	}
	used := median(runs, usage.seconds)
	used.memory = once(sampleMemory).memory
	return used
}

// contender is one side of a comparison.
type contender struct {
	name string
	run  func() usage
}

// pairedRatio returns the median ratio of the first contender's time to the second's. Their runs alternate, because a
// machine's speed drifts.
func (b *bench) pairedRatio(first, second contender) float64 {
	var ratios []float64
	var firstRuns, secondRuns []usage
	for i := range b.runs {
		firstRuns = append(firstRuns, first.run())
		secondRuns = append(secondRuns, second.run())
		ratios = append(ratios, firstRuns[i].seconds()/secondRuns[i].seconds())
	}
	printMedian(first.name, firstRuns)
	printMedian(second.name, secondRuns)
	return median(ratios, func(ratio float64) float64 { return ratio })
}

func printMedian(name string, runs []usage) {
	used := median(runs, usage.seconds)
	if used.cpu == 0 {
		fmt.Printf("  %s: %.2f s\n", name, used.seconds())
		return
	}
	fmt.Printf("  %s: %.2f s, %.2f s of CPU\n", name, used.seconds(), used.cpu.Seconds())
}

func (u usage) seconds() float64 { return u.wall.Seconds() }

// median sorts runs in place, and returns the middle element.
func median[T any](runs []T, by func(T) float64) T {
	slices.SortFunc(runs, func(a, b T) int { return cmp.Compare(by(a), by(b)) })
	return runs[len(runs)/2]
}

// samplePeakMemory samples a process and its descendants until stop is called.
func samplePeakMemory(pid int, every time.Duration) (stop func() memory) {
	done := make(chan struct{})
	result := make(chan memory)
	go func() {
		var peak memory
		ticks := time.Tick(every)
		for {
			total := 0
			for _, process := range processTree(strconv.Itoa(pid)) {
				peak.largest = max(peak.largest, kibibytes(process, "status", "VmHWM:")>>10)
				total += kibibytes(process, "smaps_rollup", "Pss:")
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

// processTree returns the ids of a process and its descendants. It reads the parent of every process, because not
// every kernel lists a process's children.
func processTree(root string) []string {
	children := map[string][]string{}
	stats, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, file := range stats {
		stat, _ := os.ReadFile(file)
		// The state and the parent's id follow the program's name, which is in parentheses.
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(fields) > 1 {
			parent := fields[1]
			children[parent] = append(children[parent], filepath.Base(filepath.Dir(file)))
		}
	}
	all := []string{root}
	for i := 0; i < len(all); i++ {
		for _, child := range children[all[i]] {
			// A child that has not called exec yet would count its parent's memory a second time.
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

// kibibytes reads a size from a file in /proc/PID. It returns 0 for a process that has just ended.
func kibibytes(pid, file, field string) (n int) {
	content, _ := os.ReadFile(filepath.Join("/proc", pid, file))
	_, rest, _ := strings.Cut(string(content), "\n"+field)
	_, _ = fmt.Sscan(rest, &n)
	return n
}
