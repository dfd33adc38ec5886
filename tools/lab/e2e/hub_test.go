//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

const shipped = "../../../deploy/clusters/"

// cluster is a real API server under the RBAC that Pawl ships. The test does what Flux's controllers would.
type cluster struct {
	*world.Kube
	observer, writer string
}

type pair struct{ staging, prod *cluster }

// need skips the test unless the programs are there.
func need(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip(program + " is not installed")
		}
	}
}

func newPair(t *testing.T) pair {
	t.Helper()
	need(t, world.KubePrograms...)
	staging := &cluster{Kube: world.NewKube(t)}
	prod := &cluster{Kube: world.NewKube(t)}
	for _, c := range []*cluster{staging, prod} {
		c.Ready().Kubectl(t, "", "apply", "--validate=strict", "-f", shipped+"observer.yaml", "-f", shipped+"writer.yaml")
		c.Kubectl(t, "", "apply", "--validate=strict", "--namespace=web", "-f", shipped+"secrets.yaml")
		c.observer, c.writer = c.As("observer"), c.As("writer")
	}
	return pair{staging, prod}
}

// apply leaves the cluster as it was when the test ends.
func (c *cluster) apply(t *testing.T, manifests string) {
	t.Helper()
	c.Kubectl(t, manifests, "apply", "-f", "-")
	t.Cleanup(func() { c.Kubectl(t, manifests, "delete", "--ignore-not-found", "--wait=false", "-f", "-") })
}

// owned labels a manifest of the world's as kustomize-controller would.
func owned(manifest string) string {
	return strings.Replace(manifest, "  namespace: web\n", "  namespace: web\n  labels: {kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: web}\n", 1)
}

func (c *cluster) field(t *testing.T, object, path string) string {
	t.Helper()
	return c.Kubectl(t, "", "get", "--namespace=web", object, "--output=jsonpath={"+path+"}")
}

// conclude writes the status that helm-controller gives a release. Its history is VERSION:STATUS, oldest first.
func (c *cluster) conclude(t *testing.T, name, reason string, history ...string) {
	t.Helper()
	generation := c.field(t, "helmrelease/"+name, ".metadata.generation")
	now := time.Now().UTC().Format(time.RFC3339)
	var snapshots []string
	var attempted string
	for i, entry := range history {
		version, status, _ := strings.Cut(entry, ":")
		attempted = version
		snapshots = slices.Insert(snapshots, 0, fmt.Sprintf(`{"name": %q, "namespace": "web", "chartName": %[1]q, "chartVersion": %q, "version": %d, "status": %q,
			"digest": "sha256:0", "configDigest": "sha256:0", "firstDeployed": %[5]q, "lastDeployed": %[5]q}`, name, version, i+1, status, now))
	}
	condition := func(kind string) string {
		status := map[bool]string{true: "True", false: "False"}[strings.HasSuffix(reason, "Succeeded")]
		return fmt.Sprintf(`{"type": %q, "status": %q, "reason": %q, "message": "Helm quotes %s", "observedGeneration": %s, "lastTransitionTime": %q}`, kind, status, reason, marker, generation, now)
	}
	c.Kubectl(t, "", "patch", "--namespace=web", "helmrelease/"+name, "--subresource=status", "--type=merge", "--patch", fmt.Sprintf(
		`{"status": {"observedGeneration": %s, "lastAttemptedRevision": %q, "conditions": [%s, %s], "history": [%s]}}`,
		generation, attempted, condition("Ready"), condition("Released"), strings.Join(snapshots, ",")))
}

// hub is a running Pawl, and the world around it.
type hub struct {
	t       *testing.T
	charts  *world.Charts
	remote  *world.Remote
	slack   *world.Slack
	home    string
	process *world.Process
}

// newHub has a repository with shop 1.4.2 in staging and prod, which is not started yet.
func newHub(t *testing.T, policy string) *hub {
	t.Helper()
	h := &hub{t: t, charts: world.NewCharts(t), slack: world.NewSlack(t), home: t.TempDir()}
	h.charts.Publish("shop", "1.4.2")
	files := world.Shop(h.charts.URL)
	files["pawl.yaml"] = policy
	h.remote = world.NewRemote(t, files)
	return h
}

func (h *hub) configure(clusters ...string) string {
	world.Files{"config.yaml": fmt.Sprintf("repositories: [%q]\ninterval: 1h\nslack: {webhook: %q}\nclusters: [%s]\n", h.remote.Address, h.slack.Webhook, strings.Join(clusters, ", "))}.Write(h.t, h.home)
	return filepath.Join(h.home, "config.yaml")
}

func (h *hub) up(clusters ...string) {
	process := world.Start(h.t, world.Env(h.home), filepath.Join(bin, "pawl"), "up", "--config", h.configure(clusters...), "--listen", "127.0.0.1:0")
	h.t.Cleanup(func() {
		if h.t.Failed() {
			h.t.Logf("%s\n%s", process.Log(), world.Run(h.t, bin, filepath.Join(bin, "pawl"), "status", "--server", process.Address(h.t, "api")).Stdout)
		}
	})
	h.process = process
	h.pawl("scan", "--wait")
}

// pawl returns the output, whatever the exit code.
func (h *hub) pawl(args ...string) string {
	result := h.ask(args...)
	return result.Stdout + result.Stderr
}

func (h *hub) ask(args ...string) world.Result {
	return world.Run(h.t, bin, filepath.Join(bin, "pawl"), append(args, "--server", h.process.Address(h.t, "api"))...)
}

// await waits until a decision, as "STATE PREFLIGHT RUNNING HEALTH: REASON", has all the parts.
func (h *hub) await(name, cluster string, parts ...string) {
	h.t.Helper()
	world.Await(h.t, fmt.Sprintf("%s in %s has %q", name, cluster, parts), func() bool {
		var status struct {
			Decisions []struct {
				Name, State, Preflight, Reason string
				Releases                       []struct{ Cluster, Running, Health string }
			}
		}
		_ = json.NewDecoder(strings.NewReader(h.pawl("status", "-o", "json"))).Decode(&status) // it is asked again
		for _, d := range status.Decisions {
			if r := d.Releases[0]; strings.HasSuffix(d.Name, name) && r.Cluster == cluster {
				line := fmt.Sprintf("%s %s %s %s: %s", d.State, d.Preflight, r.Running, r.Health, d.Reason)
				return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) })
			}
		}
		return false
	})
}

// sync applies what git has for a cluster's shop.
func (h *hub) sync(name string, c *cluster) {
	c.apply(h.t, owned(h.remote.File("clusters/"+name+"/shop.yaml")))
}

func (h *hub) awaitCommits(subjects ...string) {
	h.t.Helper()
	world.Await(h.t, fmt.Sprintf("there are the commits %q", subjects), func() bool { return len(h.remote.Subjects()) > len(subjects) })
	if got := h.remote.Subjects()[1:]; !slices.Equal(got, subjects) {
		h.t.Fatalf("commits = %q, want %q", got, subjects)
	}
}

func (h *hub) awaitMessage(part string) {
	h.t.Helper()
	world.Await(h.t, "Slack is told "+part, func() bool { return strings.Contains(strings.Join(h.slack.Messages(), "\n"), part) })
}

func watched(name string, c *cluster) string {
	return fmt.Sprintf("{name: %s, kubeconfig: %q}", name, c.observer)
}

func writable(staging *cluster, what string) string {
	return fmt.Sprintf("{name: staging, kubeconfig: %q, write: {kubeconfig: %q, %s}}", staging.observer, staging.writer, what)
}
