//go:build e2e

package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// tilt keeps Go's caches, and has no cluster, no Docker and none of the user's settings for Tilt.
func tilt(t *testing.T, args ...string) string {
	t.Helper()
	need(t, "tilt")
	home := t.TempDir()
	command := exec.CommandContext(t.Context(), "tilt", args...)
	command.Dir = checkout
	command.Env = append(os.Environ(), "TILT_DISABLE_ANALYTICS=1", "TILT_DEV_DIR="+home, "XDG_STATE_HOME="+home, "XDG_DATA_HOME="+home,
		"XDG_RUNTIME_DIR="+home, "KUBECONFIG="+os.DevNull, "DOCKER_HOST=unix://"+filepath.Join(home, "none"))
	var stderr strings.Builder
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		t.Fatalf("tilt %s: %v\n%s%s", args[0], err, output, &stderr)
	}
	return string(output)
}

// freeRow returns the first of that many free ports in a row.
func freeRow(t *testing.T, count int) string {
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
	// go build links nothing where the program is there already.
	work := t.TempDir()
	world.Must(t, os.CopyFS(filepath.Join(work, "bin"), os.DirFS(bin)))
	output := tilt(t, "ci", "--port=0", "--timeout=8m", "--", "--dir", work, "--port", freeRow(t, 9))
	if !regexp.MustCompile(`scan │ .*\d+ pins`).MatchString(output) || !strings.Contains(output, "Update shop chart to 1.4.9") {
		t.Errorf("no round was made, or no commit:\n%s", output)
	}
}

func TestTiltDeploysTheChart(t *testing.T) {
	need(t, "helm")
	work := t.TempDir()
	world.Files{"values.yaml": leastValues}.Write(t, work)
	type manifest struct {
		Name         string
		ImageTargets []json.RawMessage
		DeployTarget struct{ YAML string }
	}
	evaluate := func() (built []string, objects string) {
		var result struct{ Manifests []manifest }
		world.Must(t, json.Unmarshal([]byte(tilt(t, "alpha", "tiltfile-result", "--", "--dir", work, "--cluster", filepath.Join(work, "values.yaml"))), &result))
		for _, each := range result.Manifests {
			objects += each.DeployTarget.YAML
			if len(each.ImageTargets) == 1 {
				built = append(built, each.Name)
			}
		}
		return slices.Sorted(slices.Values(built)), objects
	}
	built, first := evaluate()
	if want := []string{"pawl-git-committer", "pawl-notifier", "pawl-policy-engine", "pawl-scanner"}; !slices.Equal(built, want) {
		t.Errorf("images are built for %q", built)
	}
	if _, second := evaluate(); first != second || !strings.Contains(first, "tls.key") {
		t.Error("it has no Secrets, or new ones each time")
	}
}
