//go:build e2e

package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// tilt runs Tilt and returns its standard output. Tilt shares the user's Go caches, but gets no cluster, no Docker
// and none of the user's Tilt settings.
func tilt(t *testing.T, args ...string) string {
	t.Helper()
	skipUnlessInstalled(t, "tilt")
	home := t.TempDir()
	command := exec.CommandContext(t.Context(), "tilt", args...)
	command.Dir = repoRoot
	command.Env = append(os.Environ(),
		"TILT_DISABLE_ANALYTICS=1",
		"TILT_DEV_DIR="+home,
		"XDG_STATE_HOME="+home,
		"XDG_DATA_HOME="+home,
		"XDG_RUNTIME_DIR="+home,
		"KUBECONFIG="+os.DevNull,
		"DOCKER_HOST=unix://"+filepath.Join(home, "none"),
	)
	var stderr strings.Builder
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		t.Fatalf("tilt %s: %v\n%s%s", args[0], err, output, &stderr)
	}
	return string(output)
}

// freePortRange returns the first of count consecutive free ports.
func freePortRange(t *testing.T, count int) string {
	t.Helper()
	port := func(address string) int {
		number, err := strconv.Atoi(address[strings.LastIndex(address, ":")+1:])
		world.Must(t, err)
		return number
	}
	for {
		if row := world.FreeAddresses(t, count); port(row[count-1])-port(row[0]) == count-1 {
			return strconv.Itoa(port(row[0]))
		}
	}
}

func TestTiltCI(t *testing.T) {
	// Copying the built programs saves time, because go build does not link a program that is up to date.
	work := t.TempDir()
	world.Must(t, os.CopyFS(filepath.Join(work, "bin"), os.DirFS(binDir)))
	output := tilt(t, "ci", "--port=0", "--timeout=8m", "--", "--dir", work, "--port", freePortRange(t, 9))
	if !matches(`scan │ .*\d+ pins`, output) || !strings.Contains(output, updateSubject) {
		t.Errorf("no round was made, or no commit:\n%s", output)
	}
}

func TestTiltDeploysTheChart(t *testing.T) {
	skipUnlessInstalled(t, "helm")
	work := t.TempDir()
	world.Files{"values.yaml": minimalValues}.Write(t, work)
	type manifest struct {
		Name         string
		ImageTargets []json.RawMessage
		DeployTarget struct{ YAML string }
	}
	evaluate := func() (built []string, objects string) {
		var result struct{ Manifests []manifest }
		output := tilt(t, "alpha", "tiltfile-result",
			"--", "--dir", work, "--cluster", filepath.Join(work, "values.yaml"))
		world.Must(t, json.Unmarshal([]byte(output), &result))
		for _, resource := range result.Manifests {
			objects += resource.DeployTarget.YAML
			if len(resource.ImageTargets) == 1 {
				built = append(built, resource.Name)
			}
		}
		return slices.Sorted(slices.Values(built)), objects
	}
	built, first := evaluate()
	want := []string{"pawl-git-committer", "pawl-notifier", "pawl-policy-engine", "pawl-scanner"}
	if !slices.Equal(built, want) {
		t.Errorf("images are built for %q", built)
	}
	if _, second := evaluate(); first != second || !strings.Contains(first, "tls.key") {
		t.Error("the Tiltfile makes no Secrets, or new Secrets each time")
	}
}
