// Command pawl keeps the charts and images of Flux HelmReleases up to date in git.
package main

import (
	"os"

	"github.com/pawl-dev/pawl/tools/pawl/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:], os.Stdout, os.Stderr)) }
