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

	"github.com/pawl-dev/pawl/tools/lab/internal/reference"
	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// bench holds the settings and results of the benchmark. Its cleanups run after each row.
type bench struct {
	*world.Standalone
	bin, renovate string
	// baseline is a pawl program of the release 1f96fb6, or "".
	baseline string
	// soakTime is how long the row soak takes.
	soakTime time.Duration
	runs     int
	// largeShape is the fleet of the row large.
	largeShape reference.Shape
	// sampleInterval is how often memory is sampled.
	sampleInterval time.Duration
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
	{"flat", (*bench).flat},
	{"overlays", (*bench).overlays},
	{"history", (*bench).history},
	{"tenfold", (*bench).tenfold},
	{"warm", (*bench).warm},
	{"running", (*bench).running},
	{"index", (*bench).index},
	{"replicas", (*bench).replicas},
}

// optionalRows run only when the command line names them.
var optionalRows = []row{
	{"kustomization", (*bench).kustomization},
	{"list", (*bench).list},
	{"heavy", (*bench).heavy},
	{"large", (*bench).large},
	{"soak", (*bench).soak},
}

func main() {
	b := &bench{Standalone: &world.Standalone{Name: "bench"}}
	// The built programs must outlive each row's cleanups.
	outer := &world.Standalone{Name: "bench"}
	flag.StringVar(&b.renovate, "renovate", "", "Renovate's `program`; without it, nothing is compared with it")
	flag.StringVar(&b.bin, "bin", "", "a `directory` with Pawl's programs, instead of building them")
	flag.StringVar(&b.baseline, "baseline", "", "the pawl `program` of the release 1f96fb6, for list and heavy")
	flag.DurationVar(&b.soakTime, "soak", 80*time.Minute, "the `time` over which soak spreads its rounds")
	flag.IntVar(&b.runs, "runs", 5, "how many `times` Pawl is timed; the median counts")
	flag.IntVar(&b.largeShape.Clusters, "clusters", 1500, "the `number` of clusters in the row large")
	flag.BoolVar(&b.largeShape.HasOverlays, "overlays", false, "give the fleet of the row large overlays")
	flag.Parse()
	chosen := defaultRows
	all := slices.Concat(defaultRows, optionalRows)
	var names []string
	for _, r := range all {
		names = append(names, r.name)
	}
	if flag.NArg() > 0 {
		chosen = slices.DeleteFunc(all, func(r row) bool { return !slices.Contains(flag.Args(), r.name) })
	}
	if flag.NArg() > len(chosen) || b.runs < 1 {
		outer.Fatalf("the rows are %s, and -runs must be at least 1", strings.Join(names, ", "))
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

func (b *bench) baselineProgram() string {
	if b.baseline == "" {
		b.Fatalf("this row needs -baseline")
	}
	return b.baseline
}

// expect prints a figure beside its target, and counts the target if it was missed.
func (b *bench) expect(isMet bool, target, format string, args ...any) {
	result := "met"
	if !isMet {
		result = "MISSED"
		b.missed++
	}
	fmt.Printf("  %-6s  %-58s  target: %s\n", result, fmt.Sprintf(format, args...), target)
}
