//go:build unix

package journeys

import (
	"fmt"
	"io"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/Masterminds/semver/v3"
	"github.com/creack/pty"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

const screenColumns, screenRows = 120, 24

// pawlOnTerminal returns the lines that a command prints on a terminal. The command must succeed.
func pawlOnTerminal(t *testing.T, dir string, args ...string) []string {
	t.Helper()
	terminal, device, err := pty.Open()
	world.Must(t, err)
	defer func() { _ = terminal.Close() }()
	world.Must(t, pty.Setsize(terminal, &pty.Winsize{Cols: screenColumns, Rows: screenRows}))
	command := exec.CommandContext(t.Context(), pawlPath(), args...)
	command.Dir = dir
	command.Env = append(world.Env(t.TempDir()), "TERM=xterm", "NO_COLOR=1")
	command.Stdout = device
	world.Must(t, command.Start())
	world.Must(t, device.Close())
	output, _ := io.ReadAll(terminal) // On Linux, the read ends with an error when the command exits.
	if err := command.Wait(); err != nil {
		t.Fatalf("pawl %q: %v\n%s", args, err, output)
	}
	return strings.Split(strings.ReplaceAll(string(output), "\r", ""), "\n")
}

// publishStandIns publishes a stand-in for each release's chart, and a later patch version of some charts. It returns
// the flags that keep Pawl from contacting any host that the fleet names.
func publishStandIns(t *testing.T, releases []listedRelease, updated ...string) []string {
	t.Helper()
	charts := world.NewCharts(t)
	registry := world.NewRegistry(t)
	flags := []string{"--mirror", "oci://=" + registry.Address + "/"}
	isPublished := map[string]bool{}
	for _, r := range releases {
		key := r.Source + " " + r.Chart + " " + r.Version
		if isPublished[key] {
			continue
		}
		isPublished[key] = true
		versions := []string{r.Version}
		if slices.Contains(updated, r.Name) {
			current := semver.MustParse(r.Version)
			versions = append(versions, fmt.Sprintf("%d.%d.99", current.Major(), current.Minor()))
		}
		address, isOCI := strings.CutPrefix(r.Source, "oci://")
		if !isOCI {
			charts.Publish(r.Chart, versions...)
			flags = append(flags, "--mirror", r.Source+"="+charts.URL)
			continue
		}
		for _, version := range versions {
			registry.Push(address, version)
			registry.Push(path.Join(address, r.Chart), version)
		}
	}
	return append(flags, "--mirror", "https://="+charts.URL+"/", "--mirror", "http://="+charts.URL+"/")
}

func TestRealFleetGetsAStagedPolicyWithoutAnEditByHand(t *testing.T) {
	t.Parallel()
	dir := copyFleet(t, "radix")
	// The chart of velero is pinned by a variable, and that of radix-operator is also marked for image automation.
	mirrors := publishStandIns(t, list(t, dir).Releases, "velero", "radix-operator")
	pawl(t, dir, 0, "init")
	pawl(t, dir, 0, append([]string{"split", "--all"}, mirrors...)...)
	initRepository(t, dir)

	lines := pawlOnTerminal(t, dir, append([]string{"plan"}, mirrors...)...)
	t.Log(strings.Join(lines, "\n"))
}
