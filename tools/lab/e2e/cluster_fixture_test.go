//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// clusterManifestsDir has the RBAC manifests and the NATS users that Pawl ships for observed clusters.
const clusterManifestsDir = "../../../deploy/clusters/"

// cluster is a real API server with the RBAC that Pawl ships. It runs no controllers, so the test does what Flux's
// controllers would do.
type cluster struct {
	*world.Kube
	observerKubeconfig, writerKubeconfig string
}

// clusterPair is the two clusters that the subtests of TestClusters share.
type clusterPair struct{ staging, prod *cluster }

func newClusterPair(t *testing.T) clusterPair {
	t.Helper()
	skipUnlessInstalled(t, world.KubePrograms...)
	staging := &cluster{Kube: world.NewKube(t)}
	prod := &cluster{Kube: world.NewKube(t)}
	for _, c := range []*cluster{staging, prod} {
		c.Ready().Kubectl(t, "", "apply", "--validate=strict",
			"-f", clusterManifestsDir+"observer.yaml", "-f", clusterManifestsDir+"writer.yaml")
		c.Kubectl(t, "", "apply", "--validate=strict", "--namespace=web", "-f", clusterManifestsDir+"secrets.yaml")
		c.observerKubeconfig = c.AccountKubeconfig("observer")
		c.writerKubeconfig = c.AccountKubeconfig("writer")
	}
	return clusterPair{staging: staging, prod: prod}
}

// apply applies the objects to the cluster, and deletes them when the test ends.
func (c *cluster) apply(t *testing.T, objects string) {
	t.Helper()
	c.Kubectl(t, objects, "apply", "-f", "-")
	t.Cleanup(func() { c.Kubectl(t, objects, "delete", "--ignore-not-found", "--wait=false", "-f", "-") })
}

// withFluxLabels adds the labels that kustomize-controller would add to a manifest from the world package.
func withFluxLabels(manifest string) string {
	const (
		namespace = "  namespace: web\n"
		labels    = "  labels: {kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: web}\n"
	)
	return strings.Replace(manifest, namespace, namespace+labels, 1)
}

// field returns the value at a JSONPath in an object of the namespace web.
func (c *cluster) field(t *testing.T, object, path string) string {
	t.Helper()
	return c.Kubectl(t, "", "get", "--namespace=web", object, "--output=jsonpath={"+path+"}")
}

// requestsMatching returns the lines of the API server's audit log that match a regular expression.
func (c *cluster) requestsMatching(pattern string) []string {
	expression := regexp.MustCompile(pattern)
	return slices.DeleteFunc(c.AuditLog(), func(line string) bool { return !expression.MatchString(line) })
}

// setReleaseStatus writes the status that helm-controller would give a HelmRelease. reason is the reason of the
// conditions, which are true if reason ends in Succeeded. Each history entry is VERSION:STATUS, oldest first.
// The conditions' message has secretCanary, because Helm's errors can quote a Secret's values.
func (c *cluster) setReleaseStatus(t *testing.T, name, reason string, history ...string) {
	t.Helper()
	const (
		snapshotFormat = `{"name": %q, "namespace": "web", "chartName": %[1]q, "chartVersion": %q, "version": %d, ` +
			`"status": %q, "digest": "sha256:0", "configDigest": "sha256:0", ` +
			`"firstDeployed": %[5]q, "lastDeployed": %[5]q}`
		conditionFormat = `{"type": %q, "status": %q, "reason": %q, "message": "Helm quotes %s", ` +
			`"observedGeneration": %s, "lastTransitionTime": %q}`
		patchFormat = `{"status": {"observedGeneration": %s, "lastAttemptedRevision": %q, ` +
			`"conditions": [%s, %s], "history": [%s]}}`
	)
	generation := c.field(t, "helmrelease/"+name, ".metadata.generation")
	now := time.Now().UTC().Format(time.RFC3339)
	var snapshots []string
	var attempted string
	for i, entry := range history {
		version, status, _ := strings.Cut(entry, ":")
		attempted = version
		snapshots = slices.Insert(snapshots, 0, fmt.Sprintf(snapshotFormat, name, version, i+1, status, now))
	}
	conditionStatus := "False"
	if strings.HasSuffix(reason, "Succeeded") {
		conditionStatus = "True"
	}
	ready := fmt.Sprintf(conditionFormat, "Ready", conditionStatus, reason, secretCanary, generation, now)
	released := fmt.Sprintf(conditionFormat, "Released", conditionStatus, reason, secretCanary, generation, now)
	patch := fmt.Sprintf(patchFormat, generation, attempted, ready, released, strings.Join(snapshots, ","))
	c.Kubectl(t, "", "patch", "--namespace=web", "helmrelease/"+name,
		"--subresource=status", "--type=merge", "--patch", patch)
}

// countWrites returns how many writes the API server's audit log has.
func (c *cluster) countWrites() int {
	return len(c.requestsMatching(`"verb":"(patch|create|update)"`))
}
