//go:build e2e

package e2e

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

var argoPolicy = wavesPolicy + "rules: [{match: {chart: shop}, chart: patch}, {autoRollback: true}]\n"

// TestArgoCDHealth runs its subtests on one API server, which is the hub of the clusters staging and prod.
func TestArgoCDHealth(t *testing.T) {
	a := newArgoCluster(t)
	t.Run("only a synced and healthy version soaks", a.testSoak)
	t.Run("a degraded version is quarantined and rolled back", a.testDegraded)
	t.Run("a tag in a values file is known by its commit", a.testValuesFile)
	t.Run("an umbrella's dependency is known by its commit", a.testUmbrella)
	t.Run("an agent reports the registered clusters and no credential", a.testClusterSecrets)
	if writes := a.countWrites(); writes > 0 {
		t.Errorf("the observer has tried %d writes", writes)
	}
}

func packagedShop(h *hub, cluster string) world.Files {
	source := fmt.Sprintf("source: {repoURL: %q, chart: shop, targetRevision: 1.4.2, helm: {releaseName: shop}}",
		h.charts.URL)
	return world.Files{"apps/" + cluster + ".yaml": shopApplication(cluster, source)}
}

// publishUpdate publishes shop 1.4.9 once staging is known to be healthy, and waits for staging's commit.
func (h *hub) publishUpdate() {
	h.awaitDecision("shop", "staging", "current", "1.4.2 healthy")
	h.charts.Publish("shop", "1.4.9")
	h.pawl("scan")
	h.awaitSubjects("Update")
}

// expectPromotionAfterSoak reports staging as healthy, and checks that prod's commit comes a whole soak later.
func (a argoCluster) expectPromotionAfterSoak(h *hub, revision string) {
	healthy := time.Now()
	a.report(h.t, "staging", syncedAt(revision))
	h.awaitSubjects("Update", "Update")
	if waited := time.Since(healthy); waited < soakTime {
		h.t.Errorf("prod was updated after %s", waited)
	}
}

func (a argoCluster) testSoak(t *testing.T) {
	h := newArgoHub(t, argoPolicy, packagedShop)
	a.start(h, "1.4.2")
	h.publishUpdate()
	a.applySpec(h, "staging")
	h.awaitDecision("shop", "prod", "waiting", "staging is not ready yet (Refreshing)")
	a.report(t, "staging", argoStatus{sync: "OutOfSync", health: "Healthy", revisions: []string{"1.4.9"}})
	h.awaitDecision("shop", "staging", "1.4.2 progressing")
	h.awaitSoakInGit()
	h.awaitDecision("shop", "prod", "waiting", "staging is not ready yet (OutOfSync)")
	a.report(t, "staging", argoStatus{sync: "Unknown", health: "Healthy", revisions: []string{"1.4.9"}})
	h.awaitDecision("shop", "prod", "waiting", "in staging is unknown (SyncUnknown)")
	h.awaitSubjects("Update")
	if status := h.pawl("status"); !matches(`in-cluster +direct +v1\.\d+.* ok\n`, status) {
		t.Errorf("status:\n%s", status)
	}
	a.expectPromotionAfterSoak(h, "1.4.9")
	if requests := a.requestsMatching(`"resource":"secrets"`); len(requests) > 0 {
		t.Errorf("Secrets were requested without clusterSecrets: %q", requests)
	}
}

func (a argoCluster) testDegraded(t *testing.T) {
	h := newArgoHub(t, argoPolicy, packagedShop)
	a.start(h, "1.4.2")
	h.publishUpdate()
	a.applySpec(h, "staging")
	a.report(t, "staging", degradedAt("1.4.9"))
	h.awaitSubjects("Update", "Roll back")
	h.awaitMessage("the upgrade to 1.4.9 failed in staging (Degraded)")
	a.applySpec(h, "staging")
	a.report(t, "staging", syncedAt("1.4.2"))
	h.awaitDecision("shop", "staging", "blocked", "1.4.2 healthy", "1.4.9 is quarantined")
	h.awaitDecision("shop", "prod", "blocked", "after the upgrade failed (Degraded)")
	h.awaitSubjects("Update", "Roll back")
}

func (a argoCluster) testValuesFile(t *testing.T) {
	registry := world.NewRegistry(t)
	registry.PushImage("api", "1.0.0", time.Now())
	values := fmt.Sprintf("image: {repository: %s/api, tag: 1.0.0}\n", registry.Listener.Addr())
	policy := wavesPolicy + "rules: [{images: patch, autoRollback: true, preflight: 'off'}]\n"
	h := newArgoHub(t, policy, func(h *hub, cluster string) world.Files {
		sources := fmt.Sprintf("sources: [{repoURL: %q, chart: shop, targetRevision: 1.4.2, "+
			"helm: {releaseName: shop, valueFiles: [$git/values/%s.yaml]}}, {repoURL: %q, ref: git}]",
			h.charts.URL, cluster, h.remote.Address)
		return world.Files{
			"apps/" + cluster + ".yaml":   shopApplication(cluster, sources),
			"values/" + cluster + ".yaml": values,
		}
	})
	a.start(h, "1.4.2", h.tip())
	h.awaitDecision("/api", "staging", "current", "1.0.0 healthy")
	registry.PushImage("api", "1.0.1", time.Now())
	h.pawl("scan")
	h.awaitSubjects("Update")
	h.awaitDecision("/api", "prod", "waiting", "staging runs 1.0.0")
	failed := argoStatus{sync: "OutOfSync", health: "Healthy", phase: "Failed", revisions: []string{"1.4.2", h.tip()}}
	a.report(t, "staging", failed)
	h.awaitSubjects("Update", "Roll back")
	// The rollback leaves nothing to sync, so the failed sync stays in the status.
	a.report(t, "staging", argoStatus{sync: "Synced", health: "Healthy", revisions: []string{"1.4.2", h.tip()}})
	h.awaitDecision("/api", "staging", "blocked", "1.0.0 healthy", "1.0.1 is quarantined")
}

func umbrellaShop(h *hub, cluster string) world.Files {
	source := fmt.Sprintf("source: {repoURL: %q, path: charts/%s, helm: {releaseName: shop}}",
		h.remote.Address, cluster)
	return world.Files{
		"apps/" + cluster + ".yaml": shopApplication(cluster, source),
		"charts/" + cluster + "/Chart.yaml": fmt.Sprintf("apiVersion: v2\nname: wrapper\nversion: 1.4.9\n"+
			"dependencies:\n- {name: shop, version: 1.4.2, repository: %q}\n", h.charts.URL),
	}
}

func (a argoCluster) testUmbrella(t *testing.T) {
	h := newArgoHub(t, argoPolicy, umbrellaShop)
	a.start(h, h.tip())
	h.publishUpdate()
	h.awaitSoakInGit()
	h.awaitDecision("shop", "prod", "waiting", "staging runs 1.4.2")
	a.expectPromotionAfterSoak(h, h.tip())

	a.report(t, "prod", degradedAt(h.tip()))
	h.awaitSubjects("Update", "Update", "Roll back")
	if chart := h.remote.File("charts/prod/Chart.yaml"); !strings.Contains(chart, "version: 1.4.2") {
		t.Errorf("prod has:\n%s", chart)
	}
}

// clusterSecrets registers the cluster edge. kubectl apply copies the token into an annotation.
var clusterSecrets = strings.ReplaceAll(`
apiVersion: v1
kind: Secret
metadata: {name: edge, namespace: argocd, labels: {argocd.argoproj.io/secret-type: cluster, env: edge}}
stringData: {name: edge, server: "https://edge.example", config: '{"bearerToken": "@"}'}
---
apiVersion: v1
kind: Secret
metadata: {name: other, namespace: argocd, labels: {env: edge}}
stringData: {name: "@", server: "https://other.example"}`, "@", secretCanary)

const repoServer = `
apiVersion: apps/v1
kind: Deployment
metadata:
  name: repo-server
  namespace: argocd
  labels: {app.kubernetes.io/part-of: argocd, app.kubernetes.io/component: repo-server}
spec:
  selector: {matchLabels: {a: b}}
  template:
    metadata: {labels: {a: b}}
    spec: {containers: [{name: server, image: "registry.example/argocd:v3.777.0"}]}`

const shopSetFormat = `apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: cart, namespace: argocd}
spec:
  generators: [{clusters: {selector: {matchLabels: {env: edge}}}}]
  template:
    metadata: {name: 'shop-{{name}}', annotations: {pawl.dev/chart: patch}}
    spec:
      project: default
      destination: {server: '{{server}}', namespace: web}
      source: {repoURL: %q, chart: shop, targetRevision: 1.4.2}
`

func (a argoCluster) testClusterSecrets(t *testing.T) {
	t.Setenv("HUB_PASSWORD", "for-the-hub")
	t.Setenv("PROD_PASSWORD", "for-prod")
	address := world.NewNATSWith(t, clusterManifestsDir+"nats-users.conf")
	listener, err := nats.Connect(address, nats.UserInfo("hub", "for-the-hub"))
	world.Must(t, err)
	defer listener.Close()
	everything, err := listener.SubscribeSync(">")
	world.Must(t, errors.Join(err, listener.Flush()))

	// The hub is prod, which has a HelmRelease in git too.
	i := install(t, "nats://hub:for-the-hub@"+address, "clusters: [{name: prod, agent: true}]\n")
	h := &hub{t: t, charts: i.charts, remote: i.remote, slack: i.slack, home: t.TempDir()}
	h.process = i.processes["notifier"]
	h.remote.Commit("Add a set", world.Files{"clusters/prod/set.yaml": fmt.Sprintf(shopSetFormat, h.charts.URL)})
	a.apply(t, clusterSecrets)
	a.apply(t, repoServer)
	source := fmt.Sprintf("source: {repoURL: %q, chart: shop, targetRevision: 1.4.2}", h.charts.URL)
	a.apply(t, shopApplication("edge", source))
	a.report(t, "edge", syncedAt("1.4.2"))
	config := writeConfigFile(t, h.home, fmt.Sprintf("bus: {url: %q, username: prod, password: for-prod}", address))
	agent := world.Start(t, world.Env(h.home), serviceBinary("scanner"), "--config", config,
		"--cluster", "prod", "--kubeconfig", a.observerKubeconfig, "--cluster-secrets", "argocd")
	world.Await(t, "the status says that the Secrets are forbidden", func() bool {
		return matches(`prod +agent .*watching secrets: .*forbidden`, h.pawl("status"))
	})

	a.Kubectl(t, "", "apply", "--validate=strict", "--namespace=argocd",
		"-f", clusterManifestsDir+"argocd.yaml", "-f", clusterManifestsDir+"secrets.yaml")
	h.awaitDecision("shop", "edge", "current", "1.4.2 healthy")
	h.charts.Publish("shop", "1.4.9")
	h.pawl("scan")
	h.awaitMessage("edge")
	seen := map[string]string{"logs": agent.Log(), "output": h.pawl("status", "-o", "json") + h.pawl("list")}
	i.collectSentData(seen, listener, everything)
	config64 := base64.StdEncoding.EncodeToString([]byte(`{"bearerToken": "` + secretCanary + `"}`))
	for place, content := range seen {
		if strings.Contains(content, secretCanary) || strings.Contains(content, config64) {
			t.Errorf("a credential is in %s", place)
		}
	}
	if !containsAll(seen["the bus"], "https://edge.example", "3.777") {
		t.Error("the bus lacks the cluster's server or the version of Argo CD")
	}
	isUnselected := func(request string) bool { return !strings.Contains(request, "secret-type%3Dcluster") }
	if requests := a.requestsMatching(`"resource":"secrets"`); slices.ContainsFunc(requests, isUnselected) {
		t.Errorf("other Secrets were requested: %q", requests)
	}
}
