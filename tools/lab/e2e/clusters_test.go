//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

const (
	soak   = 6 * time.Second
	update = "Update shop chart to 1.4.9"
)

var waves = fmt.Sprintf("waves: [{name: staging, match: {cluster: staging}, soak: %s}, {name: prod}]\n", soak)

// TestClusters shares two API servers, as each takes seconds to start.
func TestClusters(t *testing.T) {
	p := newPair(t)
	t.Run("a healthy staging promotes after its soak", p.testPromotion)
	t.Run("a failed staging is rolled back and production never moves", p.testRollback)
	t.Run("a release that was failing does not blame the new version", p.testAlreadyFailing)
	t.Run("a failed image is rolled back", p.testImageRollback)
	t.Run("a ConfigMap in the cluster blocks and unblocks", p.testLiveValues)
	t.Run("single commands", p.testSingleCommands)
	t.Run("a direct update", p.testDirectUpdate)
	t.Run("a rollback of a direct update", p.testDirectRollback)
	t.Run("a direct update by pawl apply", p.testDirectApply)
	t.Run("decisions and reconcile requests are written back", p.testWriteBacks)
	t.Run("an agent reports and no Secret leaves it", p.testAgent)
	t.Run("a restart of Pawl trusts nothing that it did not see", p.testPawlRestart)
	t.Run("a direct update changes only its field", p.testDirectImage)
	t.Run("an API server restart loses nothing", p.testRestart)
}

// upgrading has both clusters healthy at 1.4.2, and then 1.4.9 committed to staging and applied there.
func upgrading(t *testing.T, policy string, staging, prod *cluster, before string, history ...string) *hub {
	t.Helper()
	h := newHub(t, policy)
	h.sync("staging", staging)
	h.sync("prod", prod)
	staging.conclude(t, "shop", before, history...)
	prod.conclude(t, "shop", "InstallSucceeded", "1.4.2:deployed")
	h.up(watched("staging", staging), watched("prod", prod))
	h.charts.Publish("shop", "1.4.9")
	h.pawl("scan")
	world.Await(t, "staging has 1.4.9", func() bool { return strings.Contains(h.remote.File("clusters/staging/shop.yaml"), "1.4.9") })
	h.sync("staging", staging)
	return h
}

func (h *hub) awaitSoakInGit() {
	committed, err := time.Parse(time.RFC3339, h.remote.Git("log", "-1", "--format=%cI", "main"))
	world.Must(h.t, err)
	world.Await(h.t, "git alone would promote", func() bool { return time.Since(committed) > soak })
	h.pawl("scan", "--wait")
}

func (p pair) testPromotion(t *testing.T) {
	staging := p.staging
	prod := p.prod
	h := upgrading(t, waves, staging, prod, "InstallSucceeded", "1.4.2:deployed")
	h.awaitSoakInGit()
	h.await("shop", "prod", "waiting", "1.4.2 healthy", "until it has been healthy for 6s in staging; staging is not ready yet")
	if status := h.pawl("status"); !regexp.MustCompile(`(?s)staging +direct +v1\.\d+.* ok\n.*RELEASE +staging +prod\n.*web/shop +1\.4\.9\(runs:1\.4\.2,progressing\) +1\.4\.2→1\.4\.9\(waiting,healthy\)`).MatchString(status) {
		t.Errorf("status:\n%s", status)
	}
	h.awaitCommits(update)

	healthy := time.Now()
	staging.conclude(t, "shop", "UpgradeSucceeded", "1.4.2:superseded", "1.4.9+0123456789ab:deployed")
	h.awaitCommits(update, update)
	if waited := time.Since(healthy); waited < soak || !strings.Contains(h.remote.File("clusters/prod/shop.yaml"), "1.4.9") {
		t.Errorf("after %s prod has:\n%s", waited, h.remote.File("clusters/prod/shop.yaml"))
	}
}

func (p pair) testRollback(t *testing.T) {
	staging := p.staging
	prod := p.prod
	// The window is shut to everything but this first update.
	h := upgrading(t, waves+"rules: [{autoRollback: true}]\n", staging, prod, "InstallSucceeded", "1.4.2:deployed")
	h.remote.Commit("Shut the window", world.Files{"pawl.yaml": waves + "rules: [{autoRollback: true, window: '0 0 29 2 * for 1m'}]\n"})
	h.pawl("scan", "--wait")
	staging.conclude(t, "shop", "UpgradeFailed", "1.4.2:deployed", "1.4.9:failed")
	h.awaitCommits(update, "Shut the window", "Roll back shop chart to 1.4.2")
	h.awaitMessage("the upgrade to 1.4.9 failed in staging (UpgradeFailed)")

	h.remote.Commit("Open it", world.Files{"pawl.yaml": waves + "rules: [{autoRollback: true}]\n"})
	h.sync("staging", staging)
	staging.conclude(t, "shop", "UpgradeSucceeded", "1.4.2:superseded", "1.4.9:failed", "1.4.2:deployed")
	h.pawl("scan", "--wait")
	h.await("shop", "staging", "blocked", "1.4.2 healthy", "1.4.9 is quarantined")
	h.await("shop", "prod", "blocked", "after the upgrade failed (UpgradeFailed)")
	if listed := h.pawl("quarantines"); !regexp.MustCompile(`web/shop +shop +1.4.9 +1.4.2 +staging .* UpgradeFailed`).MatchString(listed) {
		t.Errorf("quarantines:\n%s", listed)
	}

	// A person who brings it back is not fought.
	h.remote.Commit("Try again", world.Files{"clusters/staging/shop.yaml": world.HelmRelease("shop", "1.4.9", "chart=~1.4")})
	h.sync("staging", staging)
	staging.conclude(t, "shop", "UpgradeFailed", "1.4.2:superseded", "1.4.9:failed", "1.4.2:deployed", "1.4.9:failed")
	h.pawl("scan", "--wait")
	h.await("shop", "staging", "is not rolled back: it has been left once")
	h.awaitCommits(update, "Shut the window", "Roll back shop chart to 1.4.2", "Open it", "Try again")
	if touched := h.remote.Git("log", "--format=%s", "main", "--", "clusters/prod"); touched != "Add the fleet" {
		t.Errorf("prod was changed by %q", touched)
	}
}

func (p pair) testAlreadyFailing(t *testing.T) {
	staging := p.staging
	prod := p.prod
	h := upgrading(t, waves+"rules: [{autoRollback: true}]\n", staging, prod, "UpgradeFailed", "1.4.2:deployed", "1.4.2:failed")
	staging.conclude(t, "shop", "UpgradeFailed", "1.4.2:deployed", "1.4.2:failed", "1.4.9:failed")
	h.await("shop", "staging", "current", "1.4.2 failed")
	h.awaitSoakInGit()
	h.await("shop", "prod", "waiting", "web/shop is failing in staging (UpgradeFailed)")
	h.awaitCommits(update)
	if !strings.Contains(h.pawl("quarantines"), "No version is quarantined") {
		t.Error(h.pawl("quarantines"))
	}
}

func (p pair) testImageRollback(t *testing.T) {
	staging := p.staging
	h := newHub(t, "rules: [{autoRollback: true, preflight: 'off'}]\n")
	registry := world.NewRegistry(t)
	registry.PushImage("api", "1.0.0", time.Now())
	h.remote.Commit("Add an image", world.Files{"clusters/staging/shop.yaml": world.HelmRelease("shop", "1.4.2", "image.api=patch") + "  values: {image: {repository: " + registry.Listener.Addr().String() + "/api, tag: 1.0.0}}\n"})
	h.sync("staging", staging)
	staging.conclude(t, "shop", "InstallSucceeded", "1.4.2:deployed")
	h.up(watched("staging", staging))
	h.await("/api", "staging", "current", "1.0.0 healthy")
	registry.PushImage("api", "1.0.1", time.Now())
	h.pawl("scan", "--wait")
	h.sync("staging", staging)
	staging.conclude(t, "shop", "UpgradeFailed", "1.4.2:deployed", "1.4.2:failed")
	h.await("/api", "staging", "blocked", "1.0.1 is quarantined", "after the upgrade failed")
	if subjects, file := h.remote.Subjects(), h.remote.File("clusters/staging/shop.yaml"); len(subjects) != 4 || !strings.Contains(file, "tag: 1.0.0") {
		t.Errorf("commits %q leave:\n%s", subjects, file)
	}
}

const takesValues = "  valuesFrom: [{kind: ConfigMap, name: shop}, {kind: Secret, name: absent, optional: true}]\n"

func configMap(values string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: shop, namespace: web}, data: {values.yaml: %q}}", values)
}

// picky has staging's shop take values that only the cluster has. Its 1.4.9 needs one of them, and an API of Flux's.
func picky(t *testing.T, staging *cluster) *hub {
	t.Helper()
	h := newHub(t, "clusters: [{name: prod, ignore: true}]\n")
	h.remote.Commit("Take values", world.Files{"clusters/staging/shop.yaml": world.HelmRelease("shop", "1.4.2", "chart=~1.4") + takesValues})
	h.charts.PublishArchive("shop", "1.4.9", world.Archive(t, "shop", "1.4.9", world.Files{
		"templates/a.yaml": `{{ if eq (.Values.mode | default "") "legacy" }}{{ fail "legacy mode is gone" }}{{ end }}
{{ if not (.Capabilities.APIVersions.Has "kustomize.toolkit.fluxcd.io/v1/Kustomization") }}{{ fail "the API is not known" }}{{ end }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: shop}}`,
	}))
	h.sync("staging", staging)
	staging.conclude(t, "shop", "InstallSucceeded", "1.4.2:deployed")
	staging.apply(t, configMap("replicas: 1\nmode: legacy"))
	return h
}

func (p pair) testLiveValues(t *testing.T) {
	staging := p.staging
	h := picky(t, staging)
	h.up(watched("staging", staging))
	h.await("shop", "staging", "blocked", "legacy mode is gone")
	if values := h.pawl("values", "shop", "--origins"); !regexp.MustCompile(`mode: legacy +# cluster:staging/ConfigMap/web/shop/values.yaml:2`).MatchString(values) {
		t.Errorf("values:\n%s", values)
	}
	h.awaitCommits("Take values")
	staging.apply(t, configMap("mode: modern"))
	h.awaitCommits("Take values", update)
	h.awaitMessage("preflight passed")
	if strings.Contains(h.remote.Git("log", "-1", "main"), "unverified") {
		t.Error(h.remote.Git("log", "-1", "main"))
	}
}

func (h *hub) once(config string, args ...string) world.Result {
	return world.Run(h.t, bin, filepath.Join(bin, "pawl"), append(args, "--config", config, "--data-dir", filepath.Join(h.home, "data"))...)
}

func (p pair) testSingleCommands(t *testing.T) {
	staging := p.staging
	h := picky(t, staging)
	config := h.configure(watched("staging", staging))
	if plan := h.once(config, "plan"); !regexp.MustCompile(`blocked +shop +1.4.2 +1.4.2 .*legacy mode is gone`).MatchString(plan.Stdout) {
		t.Errorf("plan: %+v", plan)
	}
	before := len(staging.Requests())
	if list := h.once(config, "list"); list.Code != 0 || len(staging.Requests()) != before {
		t.Errorf("list asked the cluster: %+v", list)
	}

	dir := t.TempDir()
	world.Files{"clusters/staging/charts.yaml": world.HelmRepository(h.charts.URL), "clusters/staging/shop.yaml": world.HelmRelease("shop", "1.4.x")}.Write(t, dir)
	if adopt := h.once(config, "adopt", dir); !strings.Contains(adopt.Stdout, "observed in staging") || !strings.Contains(world.ReadFiles(t, dir)["clusters/staging/shop.yaml"], "version: 1.4.2") {
		t.Errorf("adopt: %+v", adopt)
	}

	config = h.configure(fmt.Sprintf("{name: staging, kubeconfig: %q, context: nope}", staging.observer))
	if plan := h.once(config, "plan"); !regexp.MustCompile(`waiting +shop .*waits for the values that git does not hold, as cluster staging cannot be read: .*nope`).MatchString(plan.Stdout) {
		t.Errorf("plan: %+v", plan)
	}
}

func (p pair) testRestart(t *testing.T) {
	staging := p.staging
	prod := p.prod
	h := upgrading(t, waves, staging, prod, "InstallSucceeded", "1.4.2:deployed")
	staging.conclude(t, "shop", "UpgradeSucceeded", "1.4.2:superseded", "1.4.9:deployed")
	h.await("shop", "prod", "waits for its soak")
	staging.Crash()
	crashed := time.Now()
	world.Await(t, "the soak would be over", func() bool { return time.Since(crashed) > soak })
	h.pawl("scan", "--wait")
	h.await("shop", "prod", "waiting", "for wave staging, as cluster staging cannot be read")
	h.await("shop", "staging", "1.4.9 stale")
	h.awaitCommits(update)

	// Nor does a restart of Pawl, which must go by its own record: the soak is not begun again.
	h.process.Kill()
	h.up(watched("staging", staging), watched("prod", prod))
	staging.Restart()
	h.await("shop", "staging", "1.4.9 healthy")
	if decided := h.pawl("scan", "--wait"); strings.Contains(decided, "waiting") {
		t.Errorf("after the restart:\n%s", decided)
	}
	h.awaitCommits(update, update)
	staging.conclude(t, "shop", "UpgradeFailed", "1.4.9:deployed", "1.4.9:failed")
	h.await("shop", "staging", "1.4.9 failed")
}

func (p pair) testPawlRestart(t *testing.T) {
	h := upgrading(t, waves, p.staging, p.prod, "InstallSucceeded", "1.4.2:deployed")
	p.staging.conclude(t, "shop", "UpgradeSucceeded", "1.4.2:superseded", "1.4.9:deployed")
	h.await("shop", "prod", "waits for its soak")
	h.process.Kill()
	killed := time.Now()
	p.staging.conclude(t, "shop", "TestFailed", "1.4.2:superseded", "1.4.9:deployed")
	world.Await(t, "the soak would be over", func() bool { return time.Since(killed) > soak })
	h.up(watched("staging", p.staging), watched("prod", p.prod))
	h.await("shop", "prod", "1.4.9 is quarantined")
	h.awaitCommits(update)
}
