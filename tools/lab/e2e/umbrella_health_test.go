//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

const umbrellaRelease = `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: shop
  namespace: web
spec:
  interval: 1h
  chart: {spec: {chart: ./charts/wrapper, sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}}}
`

// reportUmbrella does what Flux would for a commit: it builds the chart at a version, and deploys it.
func (c *cluster) reportUmbrella(t *testing.T, commit, version, reason string, history ...string) {
	t.Helper()
	const chartStatus = `{"status": {"observedSourceArtifactRevision": "main@sha1:%s", "conditions": [` +
		`{"type": "Ready", "status": "True", "reason": "Packaged", "message": "", "lastTransitionTime": %[2]q}], ` +
		`"artifact": ` +
		`{"revision": %[3]q, "digest": "sha256:0", "path": "p", "url": "u", "lastUpdateTime": %[2]q}}}`
	patch := func(object, status string) {
		c.Kubectl(t, "", "patch", "--namespace=web", object, "--subresource=status", "--type=merge", "--patch", status)
	}
	patch("helmchart/web-shop", fmt.Sprintf(chartStatus, commit, "2020-01-01T00:00:00Z", version))
	patch("helmrelease/shop", `{"status": {"helmChart": "web/web-shop"}}`)
	c.setReleaseStatus(t, "shop", reason, history...)
}

func (p clusterPair) testFluxUmbrella(t *testing.T) {
	staging := p.staging
	h := newHub(t, "rules: [{match: {cluster: staging, chart: shop}, chart: patch, autoRollback: true}]\n")
	h.remote.Commit("Wrap the chart", world.Files{
		"clusters/staging/shop.yaml": umbrellaRelease,
		"clusters/prod/shop.yaml":    world.HelmRelease("shop", "1.4.2"),
		"charts/wrapper/Chart.yaml": fmt.Sprintf("apiVersion: v2\nname: wrapper\nversion: 0.1.0\n"+
			"dependencies:\n- {name: shop, version: 1.4.2, repository: %q}\n", h.charts.URL),
	})
	h.sync("staging", staging)
	staging.apply(t, "{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmChart, "+
		"metadata: {name: web-shop, namespace: web}, "+
		"spec: {interval: 1h, chart: ./charts/wrapper, sourceRef: {kind: GitRepository, name: flux-system}}}")
	staging.reportUmbrella(t, h.tip(), "0.1.0", "InstallSucceeded", "0.1.0:deployed")
	h.up(observedEntry("staging", staging))
	h.publishUpdate()

	// Flux has fetched the commit, and has yet to deploy it.
	h.awaitDecision("shop", "staging", "current", "1.4.2 healthy")
	staging.reportUmbrella(t, h.tip(), "0.1.1", "UpgradeFailed", "0.1.0:deployed", "0.1.1:failed")
	h.awaitSubjects("Update", "Roll back")
	h.awaitMessage("the upgrade to 1.4.9 failed in staging (UpgradeFailed)")
	if chart := h.remote.File("charts/wrapper/Chart.yaml"); !strings.Contains(chart, "version: 1.4.2") {
		t.Errorf("the chart is:\n%s", chart)
	}
}
