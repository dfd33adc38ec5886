// Command bench measures Pawl, and Renovate beside it, on the reference fleet. It needs Linux.
package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// bench is one run. Its stage is cleared after each row.
type bench struct {
	*world.Stage
	bin, renovate string
	runs          int
	// watchEvery is how often memory is sampled.
	watchEvery time.Duration
	// standard is the cold apply of the standard fleet, which others are compared with.
	standard usage
	missed   int
}

type row struct {
	name    string
	measure func(*bench)
}

var rows = []row{
	{"cold", (*bench).cold}, {"small", (*bench).small}, {"tenfold", (*bench).tenfold}, {"warm", (*bench).warm},
	{"running", (*bench).running}, {"index", (*bench).index}, {"replicas", (*bench).replicas},
	{"history", (*bench).history},
}

// asked run only when they are named.
var asked = []row{{"hundredfold", (*bench).hundredfold}, {"heavy", (*bench).heavy}}

func main() {
	b := &bench{Stage: &world.Stage{Name: "bench"}}
	whole := &world.Stage{Name: "bench"}
	flag.StringVar(&b.renovate, "renovate", "", "Renovate's `program`; without it, nothing is compared with it")
	flag.StringVar(&b.bin, "bin", "", "a `directory` with Pawl's programs, instead of building them")
	flag.IntVar(&b.runs, "runs", 5, "how many `times` Pawl is timed; the median counts")
	flag.Parse()
	chosen := rows
	all := slices.Concat(rows, asked)
	if flag.NArg() > 0 {
		chosen = slices.DeleteFunc(all, func(r row) bool { return !slices.Contains(flag.Args(), r.name) })
	}
	if flag.NArg() > len(chosen) || b.runs < 1 {
		whole.Fatalf("the rows are cold, small, tenfold, warm, running, index, replicas, history, hundredfold and heavy, and each needs a run at least")
	}
	if b.bin == "" {
		b.bin = whole.TempDir()
		world.Must(whole, world.BuildAll(b.bin))
	}
	fmt.Printf("%d cores, %s\n", runtime.NumCPU(), processor())
	for _, r := range chosen {
		fmt.Printf("\n== %s\n", r.name)
		b.watchEvery = 20 * time.Millisecond
		r.measure(b)
		b.Clear()
	}
	whole.Clear()
	if b.missed > 0 {
		fmt.Printf("\nTargets missed: %d\n", b.missed)
		os.Exit(1)
	}
}

func processor() string {
	info, _ := os.ReadFile("/proc/cpuinfo")
	_, rest, _ := strings.Cut(string(info), "model name\t: ")
	name, _, _ := strings.Cut(rest, "\n")
	return name
}

func (b *bench) program(name string) string { return filepath.Join(b.bin, name) }

// expect prints a figure beside its target.
func (b *bench) expect(isMet bool, target, format string, args ...any) {
	verdict := "met"
	if !isMet {
		verdict = "MISSED"
		b.missed = b.missed + 1
	}
	fmt.Printf("  %-6s  %-58s  target: %s\n", verdict, fmt.Sprintf(format, args...), target)
}
