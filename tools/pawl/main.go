// Command pawl keeps the charts and images of Flux HelmReleases up to date in git.
package main

import (
	"os"
	"runtime"

	"github.com/pawl-dev/pawl/tools/pawl/internal/cli"
)

func main() {
	// It is never touched, so it takes no memory, and it spares a short command a dozen collections of a small heap.
	ballast := make([]byte, 24<<20)
	code := cli.Main(os.Args[1:], os.Stdout, os.Stderr)
	runtime.KeepAlive(ballast)
	os.Exit(code)
}
