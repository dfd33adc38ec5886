//go:build unix

package journeys

import (
	"fmt"
	"io"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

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

// builderDefaults names the images of which the radix fleet sets only the tags.
const builderDefaults = `radixImageBuilder: {image: {repository: registry.example/builder, tag: ""}}
radixBuildKitImageBuilder: {image: {repository: registry.example/buildkit, tag: ""}}
`

// publishStandIns publishes a stand-in for each release's chart, and a later patch version of some charts. It returns
// the flags that keep Pawl from contacting any host that the fleet names.
func publishStandIns(t *testing.T, releases []listedRelease, updated ...string) []string {
	t.Helper()
	charts := world.NewCharts(t)
	registry := world.NewRegistry(t)
	flags := []string{"--mirror", "oci://=" + registry.Address + "/"}
	registry.PushImages("registry.example/builder", "1.0.0")
	registry.PushImages("registry.example/buildkit", "1.0.1")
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
			archive := world.Archive(t, r.Chart, version, world.Files{"values.yaml": builderDefaults})
			registry.PushArchive(address, version, archive)
			registry.PushArchive(path.Join(address, r.Chart), version, archive)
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
	screen := strings.Join(lines[:min(len(lines), screenRows)], "\n")
	for _, want := range []string{
		`^2 updates are due( \(\d+ pins\))?\. +\d+ are waiting( \(\d+ pins\))?\.\n`,
		`\nupdate +radix-operator +1\.126\.1 +1\.126\.99 +development\b`,
		`\nupdate +velero +12\.1\.0 +12\.1\.99 +development\b`,
		`\nwaiting +blob-csi-driver +1\.27\.8 +1\.27\.9 `,
	} {
		if !regexp.MustCompile(want).MatchString(screen) {
			t.Errorf("the first screen does not match %s:\n%s", want, screen)
		}
	}
	for _, line := range strings.Split(screen, "\n") {
		if utf8.RuneCountInString(line) > screenColumns {
			t.Errorf("this line is wider than the screen: %s", line)
		}
	}
}
