//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// versionPath is the JSONPath of a HelmRelease's chart version.
const versionPath = ".spec.chart.spec.version"

func (p clusterPair) testDirectUpdate(t *testing.T) {
	staging := p.staging
	h := newHub(t, autoRollbackRule)
	for _, chart := range []string{"cart", "till", "desk", "late"} {
		h.charts.Publish(chart, "1.0.0", "1.0.1")
	}
	brokenChart := world.Files{"templates/a.yaml": `{{ fail "broken" }}`}
	h.charts.PublishArchive("cart", "1.0.2", world.Archive(t, "cart", "1.0.2", brokenChart))
	staging.apply(t, strings.Join([]string{
		world.HelmRepository(h.charts.URL),
		world.HelmRelease("cart", "1.0.0", "chart=patch", "delivery=cluster", "hold=Not yet") +
			"  values: {kept: [1, two]}\n",
		withFluxLabels(world.HelmRelease("till", "1.0.0", "chart=patch", "delivery=cluster")),
		world.HelmRelease("desk", "1.0.0", "chart=patch"),
		world.HelmRelease("late", "1.0.0", "chart=patch", "delivery=cluster", "window=0 0 29 2 * for 1m"),
	}, "---\n"))
	staging.setReleaseStatus(t, "cart", "InstallSucceeded", "1.0.0:deployed")
	h.up(writableStagingEntry(staging, "updates: true"))
	h.awaitDecision("till", "staging", "blocked",
		"Flux Kustomization web/apps owns HelmRelease web/till, and would revert")
	h.awaitDecision("desk", "staging", "external", "with delivery: cluster")
	h.awaitDecision("late", "staging", "waiting", "for the window")
	h.awaitDecision("cart", "staging", "held")

	staging.Kubectl(t, "", "annotate", "--namespace=web", "helmrelease/cart", "pawl.dev/hold-")
	h.awaitMessage("cart 1.0.0 → 1.0.1 in staging")
	h.awaitDecision("cart", "staging", "blocked", "1.0.2 fails preflight")
	const versionsAndValues = "--output=jsonpath={.items[*]" + versionPath + "} {.items[0].spec.values}"
	got := staging.Kubectl(t, "", "get", "helmreleases", "--namespace=web", versionsAndValues)
	if got != `1.0.1 1.0.0 1.0.0 1.0.0 {"kept":[1,"two"]}` {
		t.Errorf("the cluster has %s", got)
	}

	staging.setReleaseStatus(t, "cart", "UpgradeFailed", "1.0.0:deployed", "1.0.1:failed")
	h.awaitMessage("cart 1.0.1 → 1.0.0 in staging")
	staging.setReleaseStatus(t, "cart", "UpgradeSucceeded", "1.0.0:superseded", "1.0.1:failed", "1.0.0:deployed")
	h.awaitDecision("cart", "staging", "blocked", "1.0.0 healthy")
	h.pawl("scan", "--wait")
	version := staging.field(t, "helmrelease/cart", versionPath)
	history := h.pawl("history")
	if version != "1.0.0" || strings.Count(history, "patched") != 2 || len(h.remote.Subjects()) != 1 {
		t.Errorf("the cluster has %s, after:\n%s", version, history)
	}
}

func (p clusterPair) testDirectRollback(t *testing.T) {
	staging := p.staging
	h := newHub(t, "")
	h.charts.Publish("cart", "1.0.0", "1.0.1")
	release := world.HelmRelease("cart", "1.0.0", "chart=patch", "delivery=cluster")
	staging.apply(t, world.HelmRepository(h.charts.URL)+"---\n"+release)
	staging.setReleaseStatus(t, "cart", "InstallSucceeded", "1.0.0:deployed")
	h.up(writableStagingEntry(staging, "updates: true"))
	h.awaitMessage("cart 1.0.0 → 1.0.1 in staging")
	staging.setReleaseStatus(t, "cart", "UpgradeSucceeded", "1.0.0:superseded", "1.0.1:deployed")
	h.awaitDecision("cart", "staging", "current", "1.0.1 healthy")

	result := h.run("rollback", "cart", "--reason", "It is slow")
	got := staging.field(t, "helmrelease/cart", versionPath)
	if got != "1.0.0" || result.Code != 0 || !strings.Contains(result.Stdout, "Patched in cluster staging") {
		t.Errorf("the cluster has %s, after %+v", got, result)
	}
}

func (p clusterPair) testDirectApply(t *testing.T) {
	staging := p.staging
	h := newHub(t, "")
	registry := world.NewRegistry(t)
	registry.Push("cart", "1.0.0")
	registry.Push("cart", "1.0.1")
	staging.apply(t, `apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata: {name: cart, namespace: web}
spec: {interval: 1h, url: "`+registry.Address+`/cart", ref: {tag: 1.0.0}}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: cart, namespace: web, annotations: {pawl.dev/chart: patch, pawl.dev/delivery: cluster}}
spec: {interval: 1h, chartRef: {kind: OCIRepository, name: cart}}`)
	expectApply := func(clusterEntry string, wantCode int, wantOutput, wantTag string) {
		t.Helper()
		result := h.runSingleCommand(h.writeConfig(clusterEntry), "apply")
		tag := staging.field(t, "ocirepository/cart", ".spec.ref.tag")
		if result.Code != wantCode || tag != wantTag || !matches(wantOutput, result.Stdout+result.Stderr) {
			t.Fatalf("the tag is %s, after %+v", tag, result)
		}
	}
	expectApply(observedEntry("staging", staging), 0, `blocked +cart .*turn on write.updates`, "1.0.0")
	forbidden := forbiddenStagingEntry(staging, "updates: true")
	expectApply(forbidden, 1, `cluster staging: OCIRepository web/cart: .*forbidden`, "1.0.0")

	// Git and the cluster are written in one round.
	h.charts.Publish("shop", "1.4.9")
	writable := writableStagingEntry(staging, "updates: true")
	expectApply(writable, 0, `(?s)Pushed 1 commit.*Patched in cluster staging: Update cart chart to 1.0.1`, "1.0.1")

	// A revert in the cluster holds, although Pawl was not running at the time and has lost its data directory.
	staging.Kubectl(t, "", "patch", "--namespace=web", "ocirepository/cart",
		"--type=merge", `--patch={"spec": {"ref": {"tag": "1.0.0"}}}`)
	h.home = t.TempDir()
	const quarantined = `blocked +cart .*1.0.1 is quarantined: ` +
		`staging went back from it to 1.0.0 by a change in the cluster`
	expectApply(writable, 0, quarantined, "1.0.0")
}

func (p clusterPair) testDirectImage(t *testing.T) {
	h := newHub(t, "rules: [{match: {release: cart}, images: patch, delivery: cluster, preflight: 'off'}]")
	registry := world.NewRegistry(t)
	registry.PushImages("api", "1.0.0", "1.0.1")
	h.charts.Publish("cart", "1.0.0")
	values := `{"side":[{"id":9007199254740993,"image":"` + registry.Listener.Addr().String() + `/api:1.0.0"}]}`
	release := world.HelmRelease("cart", "1.0.0") + "  values: " + values
	p.staging.apply(t, world.HelmRepository(h.charts.URL)+"---\n"+release)
	config := h.writeConfig(writableStagingEntry(p.staging, "updates: true"))
	result := h.runSingleCommand(config, "apply")
	want := strings.Replace(values, ":1.0.0", ":1.0.1", 1)
	if got := p.staging.field(t, "helmrelease/cart", ".spec.values"); got != want {
		t.Fatalf("the values are %s, after %+v", got, result)
	}

	// A commit and a patch cannot be made atomically, so Pawl refuses a group that needs both.
	registry.PushImages("api", "1.0.2")
	h.remote.Commit("Group them", world.Files{
		"pawl.yaml": "rules: [{group: all}, {match: {release: cart}, images: patch, delivery: cluster}]",
	})
	result = h.runSingleCommand(config, "apply")
	if !strings.Contains(result.Stdout, "a commit and a direct update cannot be made together") {
		t.Errorf("%+v", result)
	}
}

func (p clusterPair) testWriteBacks(t *testing.T) {
	staging := p.staging
	const (
		statusPath      = `.metadata.annotations.pawl\.dev/status`
		requestedAtPath = `.metadata.annotations.reconcile\.fluxcd\.io/requestedAt`
	)
	h := newHubWithClusterValues(t, staging)
	before := staging.countWrites()
	h.up(writableStagingEntry(staging, "status: true, reconcile: true"))
	world.Await(t, "the decision is on the release", func() bool {
		return strings.Contains(staging.field(t, "helmrelease/shop", statusPath), "state: blocked")
	})
	described := staging.Kubectl(t, "", "describe", "--namespace=web", "helmrelease/shop")
	const wantDescribed = `(?s)pawl.dev/status:.*current: 1.4.2\s+target: 1.4.9\s+latest: 1.4.9.*` +
		`Events:.*Warning +PawlBlocked .*legacy mode is gone`
	if !matches(wantDescribed, described) {
		t.Errorf("kubectl describe:\n%s", described)
	}

	// Further rounds and a restart must write nothing. The writes are counted after a later change, by which time
	// any extra write would have happened.
	h.pawl("scan", "--wait")
	h.process.Stop()
	h.up(writableStagingEntry(staging, "status: true, reconcile: true"))
	h.pawl("scan", "--wait")
	if token := staging.field(t, "helmrelease/shop", requestedAtPath); token != "" {
		t.Errorf("Flux was asked to reconcile, with %s", token)
	}
	staging.apply(t, valuesConfigMap("replicas: 2\nmode: legacy"))
	world.Await(t, "Flux is asked to reconcile", func() bool {
		return staging.field(t, "helmrelease/shop", requestedAtPath) != ""
	})
	h.pawl("scan", "--wait")
	if staging.countWrites()-before != 3 {
		t.Errorf("%d writes; want an Event, the status and the request", staging.countWrites()-before)
	}

	// Pawl notices a change that was made while Pawl was down.
	first := staging.field(t, "helmrelease/shop", requestedAtPath)
	h.process.Stop()
	staging.apply(t, "{apiVersion: v1, kind: Secret, metadata: {name: absent, namespace: web}, "+
		"stringData: {values.yaml: 'a: b'}}")
	h.up(writableStagingEntry(staging, "status: true, reconcile: true"))
	world.Await(t, "Flux is asked again", func() bool {
		return staging.field(t, "helmrelease/shop", requestedAtPath) != first
	})

	h.process.Stop()
	h.up(forbiddenStagingEntry(staging, "reconcile: true"))
	staging.apply(t, valuesConfigMap("replicas: 3\nmode: legacy"))
	world.Await(t, "a refusal shows", func() bool {
		return matches(`write-backs fail: .*forbidden`, h.pawl("status"))
	})
}
