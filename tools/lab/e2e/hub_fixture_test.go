//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// hub is a Pawl that observes clusters, with fakes of a chart repository, a git host and Slack.
type hub struct {
	t       *testing.T
	charts  *world.Charts
	remote  *world.Remote
	slack   *world.Slack
	home    string
	process *world.Process
}

// newHub returns a hub whose repository has shop 1.4.2 in staging and prod, and the given pawl.yaml. Pawl does not
// start until up is called.
func newHub(t *testing.T, policy string) *hub {
	t.Helper()
	h := &hub{t: t, charts: world.NewCharts(t), slack: world.NewSlack(t), home: t.TempDir()}
	h.charts.Publish("shop", "1.4.2")
	files := world.Shop(h.charts.URL)
	files["pawl.yaml"] = policy
	h.remote = world.NewRemote(t, files)
	return h
}

// writeConfig writes Pawl's configuration with the given entries under clusters, and returns the file's path.
func (h *hub) writeConfig(clusters ...string) string {
	config := fmt.Sprintf("repositories: [%q]\ninterval: 1h\nslack: {webhook: %q}\nclusters: [%s]\n",
		h.remote.Address, h.slack.Webhook, strings.Join(clusters, ", "))
	return writeConfigFile(h.t, h.home, config)
}

// up starts pawl up with the given entries under clusters, and waits for a round.
func (h *hub) up(clusters ...string) {
	process := startPawlUp(h.t, h.home, "--config", h.writeConfig(clusters...), "--listen", anyPort)
	h.t.Cleanup(func() {
		if h.t.Failed() {
			h.t.Logf("%s\n%s", process.Log(), runClient(h.t, process.Address(h.t, "api"), "status").Stdout)
		}
	})
	h.process = process
	h.pawl("scan", "--wait")
}

// pawl runs a command against the hub, and returns its standard output and standard error whatever the exit code.
func (h *hub) pawl(args ...string) string {
	result := h.run(args...)
	return result.Stdout + result.Stderr
}

func (h *hub) run(args ...string) world.Result {
	return runClient(h.t, h.process.Address(h.t, "api"), args...)
}

// awaitDecision waits until the decision for a pin in a cluster contains all the parts. The pin's name must end in
// name, and the decision is formatted as "STATE PREFLIGHT RUNNING HEALTH: REASON".
func (h *hub) awaitDecision(name, cluster string, parts ...string) {
	h.t.Helper()
	world.Await(h.t, fmt.Sprintf("%s in %s has %q", name, cluster, parts), func() bool {
		var status struct {
			Decisions []struct {
				Name, State, Preflight, Reason string
				Releases                       []struct{ Cluster, Running, Health string }
			}
		}
		output := h.pawl("status", "-o", "json")
		_ = json.NewDecoder(strings.NewReader(output)).Decode(&status) // after a failure, Await tries again
		for _, d := range status.Decisions {
			if r := d.Releases[0]; strings.HasSuffix(d.Name, name) && r.Cluster == cluster {
				line := fmt.Sprintf("%s %s %s %s: %s", d.State, d.Preflight, r.Running, r.Health, d.Reason)
				return containsAll(line, parts...)
			}
		}
		return false
	})
}

// sync applies the shop release that git has for the named cluster, as Flux would.
func (h *hub) sync(name string, c *cluster) {
	c.apply(h.t, withFluxLabels(h.remote.File("clusters/"+name+"/shop.yaml")))
}

// awaitCommits waits until the commits after the repository's first have exactly these subjects.
func (h *hub) awaitCommits(subjects ...string) {
	h.t.Helper()
	world.Await(h.t, fmt.Sprintf("there are the commits %q", subjects), func() bool {
		return len(h.remote.Subjects()) > len(subjects)
	})
	if got := h.remote.Subjects()[1:]; !slices.Equal(got, subjects) {
		h.t.Fatalf("commits = %q, want %q", got, subjects)
	}
}

func (h *hub) awaitMessage(part string) {
	h.t.Helper()
	world.Await(h.t, "Slack has a message with "+part, func() bool {
		return strings.Contains(strings.Join(h.slack.Messages(), "\n"), part)
	})
}

// observedEntry returns an entry for the configuration's clusters, for a cluster that Pawl only reads.
func observedEntry(name string, c *cluster) string {
	return fmt.Sprintf("{name: %s, kubeconfig: %q}", name, c.observerKubeconfig)
}

// writableStagingEntry returns an entry for the configuration's clusters, which turns on the given write settings.
func writableStagingEntry(staging *cluster, writeSettings string) string {
	return fmt.Sprintf("{name: staging, kubeconfig: %q, write: {kubeconfig: %q, %s}}",
		staging.observerKubeconfig, staging.writerKubeconfig, writeSettings)
}

// forbiddenStagingEntry is writableStagingEntry with the read-only kubeconfig, so the API server refuses each write.
func forbiddenStagingEntry(staging *cluster, writeSettings string) string {
	entry := writableStagingEntry(staging, writeSettings)
	return strings.Replace(entry, staging.writerKubeconfig, staging.observerKubeconfig, 1)
}

// runSingleCommand runs a command that starts its own services from the configuration file, with no server.
func (h *hub) runSingleCommand(config string, args ...string) world.Result {
	return runPawl(h.t, binDir, append(args, "--config", config, "--data-dir", filepath.Join(h.home, "data"))...)
}
