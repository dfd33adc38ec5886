// Command bench measures Pawl on the reference fleets, and optionally compares it with Renovate. It needs Linux.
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

// bench holds the settings and results of the benchmark. Its cleanups run after each row.
type bench struct {
	*world.Standalone
	bin, renovate string
	runs          int
	// sampleInterval is how often memory is sampled.
	sampleInterval time.Duration
	// standard is the cost of a cold apply of the standard fleet, which other rows are compared with.
	standard usage
	// missed counts the targets that were not met.
	missed int
}

// row is one measurement, which can be named on the command line.
type row struct {
	name    string
	measure func(*bench)
}

// defaultRows run when the command line names no rows.
var defaultRows = []row{
	{"cold", (*bench).cold},
	{"small", (*bench).small},
	{"tenfold", (*bench).tenfold},
	{"warm", (*bench).warm},
	{"running", (*bench).running},
	{"index", (*bench).index},
	{"replicas", (*bench).replicas},
	{"history", (*bench).history},
}

// optionalRows run only when the command line names them.
var optionalRows = []row{
	{"hundredfold", (*bench).hundredfold},
	{"heavy", (*bench).heavy},
}

func main() {
	b := &bench{Standalone: &world.Standalone{Name: "bench"}}
	// The built programs must outlive each row's cleanups.
	outer := &world.Standalone{Name: "bench"}
	flag.StringVar(&b.renovate, "renovate", "", "Renovate's `program`; without it, nothing is compared with it")
	flag.StringVar(&b.bin, "bin", "", "a `directory` with Pawl's programs, instead of building them")
	flag.IntVar(&b.runs, "runs", 5, "how many `times` Pawl is timed; the median counts")
	flag.Parse()
	chosen := defaultRows
	all := slices.Concat(defaultRows, optionalRows)
	if flag.NArg() > 0 {
		chosen = slices.DeleteFunc(all, func(r row) bool { return !slices.Contains(flag.Args(), r.name) })
	}
	if flag.NArg() > len(chosen) || b.runs < 1 {
		outer.Fatalf("the rows are cold, small, tenfold, warm, running, index, replicas, history, " +
			"hundredfold and heavy, and -runs must be at least 1")
	}
	if b.bin == "" {
		b.bin = outer.TempDir()
		world.Must(outer, world.BuildAll(b.bin))
	}
	fmt.Printf("%d cores, %s\n", runtime.NumCPU(), cpuModel())
	for _, r := range chosen {
		fmt.Printf("\n== %s\n", r.name)
		b.sampleInterval = 20 * time.Millisecond
		r.measure(b)
		b.RunCleanups()
	}
	outer.RunCleanups()
	if b.missed > 0 {
		fmt.Printf("\nTargets missed: %d\n", b.missed)
		os.Exit(1)
	}
}

func cpuModel() string {
	info, _ := os.ReadFile("/proc/cpuinfo")
	_, rest, _ := strings.Cut(string(info), "model name\t: ")
	name, _, _ := strings.Cut(rest, "\n")
	return name
}

func (b *bench) program(name string) string { return filepath.Join(b.bin, name) }

// expect prints a figure beside its target, and counts the target if it was missed.
func (b *bench) expect(isMet bool, target, format string, args ...any) {
	result := "met"
	if !isMet {
		result = "MISSED"
		b.missed++
	}
	fmt.Printf("  %-6s  %-58s  target: %s\n", result, fmt.Sprintf(format, args...), target)
}
