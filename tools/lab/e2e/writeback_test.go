//go:build e2e

package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

const versionPath = ".spec.chart.spec.version"

func (p pair) testDirectUpdate(t *testing.T) {
	staging := p.staging
	h := newHub(t, "rules: [{autoRollback: true}]\n")
	for _, chart := range []string{"cart", "till", "desk", "late"} {
		h.charts.Publish(chart, "1.0.0", "1.0.1")
	}
	h.charts.PublishArchive("cart", "1.0.2", world.Archive(t, "cart", "1.0.2", world.Files{"templates/a.yaml": `{{ fail "broken" }}`}))
	staging.apply(t, strings.Join([]string{
		world.HelmRepository(h.charts.URL),
		world.HelmRelease("cart", "1.0.0", "chart=patch", "delivery=cluster", "hold=Not yet") + "  values: {kept: [1, two]}\n",
		owned(world.HelmRelease("till", "1.0.0", "chart=patch", "delivery=cluster")),
		world.HelmRelease("desk", "1.0.0", "chart=patch"),
		world.HelmRelease("late", "1.0.0", "chart=patch", "delivery=cluster", "window=0 0 29 2 * for 1m"),
	}, "---\n"))
	staging.conclude(t, "cart", "InstallSucceeded", "1.0.0:deployed")
	h.up(writable(staging, "updates: true"))
	h.await("till", "staging", "blocked", "Flux Kustomization web/apps owns HelmRelease web/till, and would revert")
	h.await("desk", "staging", "external", "with delivery: cluster")
	h.await("late", "staging", "waiting", "for the window")
	h.await("cart", "staging", "held")

	staging.Kubectl(t, "", "annotate", "--namespace=web", "helmrelease/cart", "pawl.dev/hold-")
	h.awaitMessage("cart 1.0.0 → 1.0.1 in staging")
	h.await("cart", "staging", "blocked", "1.0.2 fails preflight")
	if got := staging.Kubectl(t, "", "get", "helmreleases", "--namespace=web", "--output=jsonpath={.items[*]"+versionPath+"} {.items[0].spec.values}"); got != `1.0.1 1.0.0 1.0.0 1.0.0 {"kept":[1,"two"]}` {
		t.Errorf("the cluster has %s", got)
	}

	staging.conclude(t, "cart", "UpgradeFailed", "1.0.0:deployed", "1.0.1:failed")
	h.awaitMessage("cart 1.0.1 → 1.0.0 in staging")
	staging.conclude(t, "cart", "UpgradeSucceeded", "1.0.0:superseded", "1.0.1:failed", "1.0.0:deployed")
	h.await("cart", "staging", "blocked", "1.0.0 healthy")
	h.pawl("scan", "--wait")
	if got, history := staging.field(t, "helmrelease/cart", versionPath), h.pawl("history"); got != "1.0.0" || strings.Count(history, "patched") != 2 || len(h.remote.Subjects()) != 1 {
		t.Errorf("the cluster has %s, after:\n%s", got, history)
	}
}

func (p pair) testDirectRollback(t *testing.T) {
	staging := p.staging
	h := newHub(t, "")
	h.charts.Publish("cart", "1.0.0", "1.0.1")
	staging.apply(t, world.HelmRepository(h.charts.URL)+"---\n"+world.HelmRelease("cart", "1.0.0", "chart=patch", "delivery=cluster"))
	staging.conclude(t, "cart", "InstallSucceeded", "1.0.0:deployed")
	h.up(writable(staging, "updates: true"))
	h.awaitMessage("cart 1.0.0 → 1.0.1 in staging")
	staging.conclude(t, "cart", "UpgradeSucceeded", "1.0.0:superseded", "1.0.1:deployed")
	h.await("cart", "staging", "current", "1.0.1 healthy")

	result := h.ask("rollback", "cart", "--reason", "It is slow")
	if got := staging.field(t, "helmrelease/cart", versionPath); got != "1.0.0" || result.Code != 0 || !strings.Contains(result.Stdout, "Patched in cluster staging") {
		t.Errorf("the cluster has %s, after %+v", got, result)
	}
}

func (p pair) testDirectApply(t *testing.T) {
	staging := p.staging
	h := newHub(t, "")
	registry := world.NewRegistry(t)
	registry.Push("cart", "1.0.0")
	registry.Push("cart", "1.0.1")
	staging.apply(t, `{apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, metadata: {name: cart, namespace: web}, spec: {interval: 1h, url: "`+registry.Address+`/cart", ref: {tag: 1.0.0}}}
---
{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, spec: {interval: 1h, chartRef: {kind: OCIRepository, name: cart}},
  metadata: {name: cart, namespace: web, annotations: {pawl.dev/chart: patch, pawl.dev/delivery: cluster}}}`)
	expect := func(cluster string, code int, pattern, tag string) {
		t.Helper()
		result := h.once(h.configure(cluster), "apply")
		if got := staging.field(t, "ocirepository/cart", ".spec.ref.tag"); result.Code != code || got != tag || !regexp.MustCompile(pattern).MatchString(result.Stdout+result.Stderr) {
			t.Fatalf("the tag is %s, after %+v", got, result)
		}
	}
	expect(watched("staging", staging), 0, `blocked +cart .*turn on write.updates`, "1.0.0")
	expect(strings.Replace(writable(staging, "updates: true"), staging.writer, staging.observer, 1), 1, `cluster staging: OCIRepository web/cart: .*forbidden`, "1.0.0")

	// Git and the cluster are written in one round.
	h.charts.Publish("shop", "1.4.9")
	expect(writable(staging, "updates: true"), 0, `(?s)Pushed 1 commit.*Patched in cluster staging: Update cart chart to 1.0.1`, "1.0.1")

	// A revert holds, although no Pawl was there to see it, and none remembers the update.
	staging.Kubectl(t, "", "patch", "--namespace=web", "ocirepository/cart", "--type=merge", `--patch={"spec": {"ref": {"tag": "1.0.0"}}}`)
	h.home = t.TempDir()
	expect(writable(staging, "updates: true"), 0, `blocked +cart .*1.0.1 is quarantined: staging went back from it to 1.0.0 by a change in the cluster`, "1.0.0")
}

func (p pair) testDirectImage(t *testing.T) {
	h := newHub(t, "rules: [{match: {release: cart}, images: patch, delivery: cluster, preflight: 'off'}]")
	registry := world.NewRegistry(t)
	registry.PushImages("api", "1.0.0", "1.0.1")
	h.charts.Publish("cart", "1.0.0")
	values := `{"side":[{"id":9007199254740993,"image":"` + registry.Listener.Addr().String() + `/api:1.0.0"}]}`
	p.staging.apply(t, world.HelmRepository(h.charts.URL)+"---\n"+world.HelmRelease("cart", "1.0.0")+"  values: "+values)
	result := h.once(h.configure(writable(p.staging, "updates: true")), "apply")
	if got := p.staging.field(t, "helmrelease/cart", ".spec.values"); got != strings.Replace(values, ":1.0.0", ":1.0.1", 1) {
		t.Fatalf("the values are %s, after %+v", got, result)
	}

	// Nothing could make a commit and a patch one step.
	registry.PushImages("api", "1.0.2")
	h.remote.Commit("Group them", world.Files{"pawl.yaml": "rules: [{group: all}, {match: {release: cart}, images: patch, delivery: cluster}]"})
	if result := h.once(h.configure(writable(p.staging, "updates: true")), "apply"); !strings.Contains(result.Stdout, "a commit and a direct update cannot be made as one") {
		t.Errorf("%+v", result)
	}
}

func (c *cluster) writes() int {
	return len(slices.DeleteFunc(c.Requests(), func(line string) bool { return !regexp.MustCompile(`"verb":"(patch|create|update)"`).MatchString(line) }))
}

func (p pair) testWriteBacks(t *testing.T) {
	staging := p.staging
	const status, requested = `.metadata.annotations.pawl\.dev/status`, `.metadata.annotations.reconcile\.fluxcd\.io/requestedAt`
	h := picky(t, staging)
	before := staging.writes()
	h.up(writable(staging, "status: true, reconcile: true"))
	world.Await(t, "the decision is on the release", func() bool { return strings.Contains(staging.field(t, "helmrelease/shop", status), "state: blocked") })
	described := staging.Kubectl(t, "", "describe", "--namespace=web", "helmrelease/shop")
	if !regexp.MustCompile(`(?s)pawl.dev/status:.*current: 1.4.2\s+target: 1.4.9\s+latest: 1.4.9.*Events:.*Warning +PawlBlocked .*legacy mode is gone`).MatchString(described) {
		t.Errorf("kubectl describe:\n%s", described)
	}

	// Neither further rounds nor a restart write anything, which the next write is there to show.
	h.pawl("scan", "--wait")
	h.process.Stop()
	h.up(writable(staging, "status: true, reconcile: true"))
	h.pawl("scan", "--wait")
	if token := staging.field(t, "helmrelease/shop", requested); token != "" {
		t.Errorf("Flux was asked to reconcile, with %s", token)
	}
	staging.apply(t, configMap("replicas: 2\nmode: legacy"))
	world.Await(t, "Flux is asked to reconcile", func() bool { return staging.field(t, "helmrelease/shop", requested) != "" })
	h.pawl("scan", "--wait")
	if staging.writes()-before != 3 {
		t.Errorf("%d writes; want an Event, the status and the request", staging.writes()-before)
	}

	// What changes while Pawl is down is not missed.
	first := staging.field(t, "helmrelease/shop", requested)
	h.process.Stop()
	staging.apply(t, "{apiVersion: v1, kind: Secret, metadata: {name: absent, namespace: web}, stringData: {values.yaml: 'a: b'}}")
	h.up(writable(staging, "status: true, reconcile: true"))
	world.Await(t, "Flux is asked again", func() bool { return staging.field(t, "helmrelease/shop", requested) != first })

	h.process.Stop()
	h.up(strings.Replace(writable(staging, "reconcile: true"), staging.writer, staging.observer, 1))
	staging.apply(t, configMap("replicas: 3\nmode: legacy"))
	world.Await(t, "a refusal shows", func() bool { return regexp.MustCompile(`write-backs fail: .*forbidden`).MatchString(h.pawl("status")) })
}
