//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

const (
	soakTime      = 6 * time.Second
	updateSubject = "Update shop chart to 1.4.9"
	// autoRollbackRule is the part of a policy that turns automatic rollbacks on.
	autoRollbackRule = "rules: [{autoRollback: true}]\n"
)

// wavesPolicy updates prod after the update has soaked in staging.
var wavesPolicy = fmt.Sprintf("waves: [{name: staging, match: {cluster: staging}, soak: %s}, {name: prod}]\n", soakTime)

// TestClusters runs its subtests on the same two API servers, because an API server takes seconds to start.
func TestClusters(t *testing.T) {
	p := newClusterPair(t)
	t.Run("a healthy staging promotes after its soak", p.testPromotion)
	t.Run("a failed staging is rolled back and production never moves", p.testRollback)
	t.Run("a release that was failing does not blame the new version", p.testAlreadyFailing)
	t.Run("a failed image is rolled back", p.testImageRollback)
	t.Run("a failed dependency of an umbrella chart is rolled back", p.testFluxUmbrella)
	t.Run("a ConfigMap in the cluster blocks and unblocks", p.testLiveValues)
	t.Run("a CRD in the cluster blocks and unblocks", p.testObservedCRD)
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

// startStagingUpgrade starts Pawl with both clusters at 1.4.2, waits until Pawl has committed 1.4.9 for staging, and
// applies that commit to staging. Before the upgrade prod is healthy, and staging has the status that stagingReason
// and stagingHistory give, as for setReleaseStatus.
func (p clusterPair) startStagingUpgrade(t *testing.T, policy, stagingReason string, stagingHistory ...string) *hub {
	t.Helper()
	h := newHub(t, policy)
	h.sync("staging", p.staging)
	h.sync("prod", p.prod)
	p.staging.setReleaseStatus(t, "shop", stagingReason, stagingHistory...)
	p.prod.setReleaseStatus(t, "shop", "InstallSucceeded", "1.4.2:deployed")
	h.up(observedEntry("staging", p.staging), observedEntry("prod", p.prod))
	h.charts.Publish("shop", "1.4.9")
	h.pawl("scan")
	world.Await(t, "staging has 1.4.9", func() bool {
		return strings.Contains(h.remote.File("clusters/staging/shop.yaml"), "1.4.9")
	})
	h.sync("staging", p.staging)
	return h
}

// awaitSoakInGit waits until the last commit is older than soakTime, and then runs a round.
func (h *hub) awaitSoakInGit() {
	committed, err := time.Parse(time.RFC3339, h.remote.Git("log", "-1", "--format=%cI", "main"))
	world.Must(h.t, err)
	world.Await(h.t, "git alone would promote", func() bool { return time.Since(committed) > soakTime })
	h.pawl("scan", "--wait")
}

func (p clusterPair) testPromotion(t *testing.T) {
	staging := p.staging
	h := p.startStagingUpgrade(t, wavesPolicy, "InstallSucceeded", "1.4.2:deployed")
	h.awaitSoakInGit()
	h.awaitDecision("shop", "prod", "waiting", "1.4.2 healthy",
		"until it has been healthy for 6s in staging; staging is not ready yet")
	const wantStatus = `(?s)staging +direct +v1\.\d+.* ok\n.*RELEASE +staging +prod\n.*` +
		`web/shop +1\.4\.9\(runs:1\.4\.2,progressing\) +1\.4\.2→1\.4\.9\(waiting,healthy\)`
	if status := h.pawl("status"); !matches(wantStatus, status) {
		t.Errorf("status:\n%s", status)
	}
	h.awaitCommits(updateSubject)

	healthy := time.Now()
	staging.setReleaseStatus(t, "shop", "UpgradeSucceeded", "1.4.2:superseded", "1.4.9+0123456789ab:deployed")
	h.awaitCommits(updateSubject, updateSubject)
	waited := time.Since(healthy)
	if file := h.remote.File("clusters/prod/shop.yaml"); waited < soakTime || !strings.Contains(file, "1.4.9") {
		t.Errorf("after %s prod has:\n%s", waited, file)
	}
}

func (p clusterPair) testRollback(t *testing.T) {
	staging := p.staging
	h := p.startStagingUpgrade(t, wavesPolicy+autoRollbackRule, "InstallSucceeded", "1.4.2:deployed")
	// The window closes after the first update, and the rollback must not wait for the window.
	h.remote.Commit("Shut the window", world.Files{
		"pawl.yaml": wavesPolicy + "rules: [{autoRollback: true, window: '0 0 29 2 * for 1m'}]\n",
	})
	h.pawl("scan", "--wait")
	staging.setReleaseStatus(t, "shop", "UpgradeFailed", "1.4.2:deployed", "1.4.9:failed")
	h.awaitCommits(updateSubject, "Shut the window", "Roll back shop chart to 1.4.2")
	h.awaitMessage("the upgrade to 1.4.9 failed in staging (UpgradeFailed)")

	h.remote.Commit("Open it", world.Files{"pawl.yaml": wavesPolicy + autoRollbackRule})
	h.sync("staging", staging)
	staging.setReleaseStatus(t, "shop", "UpgradeSucceeded", "1.4.2:superseded", "1.4.9:failed", "1.4.2:deployed")
	h.pawl("scan", "--wait")
	h.awaitDecision("shop", "staging", "blocked", "1.4.2 healthy", "1.4.9 is quarantined")
	h.awaitDecision("shop", "prod", "blocked", "after the upgrade failed (UpgradeFailed)")
	if listed := h.pawl("quarantines"); !matches(`web/shop +shop +1.4.9 +1.4.2 +staging .* UpgradeFailed`, listed) {
		t.Errorf("quarantines:\n%s", listed)
	}

	// If a person commits the failed version again, Pawl does not roll it back a second time.
	h.remote.Commit("Try again", world.Files{
		"clusters/staging/shop.yaml": world.HelmRelease("shop", "1.4.9", "chart=~1.4"),
	})
	h.sync("staging", staging)
	staging.setReleaseStatus(t, "shop", "UpgradeFailed",
		"1.4.2:superseded", "1.4.9:failed", "1.4.2:deployed", "1.4.9:failed")
	h.pawl("scan", "--wait")
	h.awaitDecision("shop", "staging", "is not rolled back: the cluster has left this version before")
	h.awaitCommits(updateSubject, "Shut the window", "Roll back shop chart to 1.4.2", "Open it", "Try again")
	if touched := h.remote.Git("log", "--format=%s", "main", "--", "clusters/prod"); touched != "Add the fleet" {
		t.Errorf("prod was changed by %q", touched)
	}
}

func (p clusterPair) testAlreadyFailing(t *testing.T) {
	staging := p.staging
	h := p.startStagingUpgrade(t, wavesPolicy+autoRollbackRule, "UpgradeFailed", "1.4.2:deployed", "1.4.2:failed")
	staging.setReleaseStatus(t, "shop", "UpgradeFailed", "1.4.2:deployed", "1.4.2:failed", "1.4.9:failed")
	h.awaitDecision("shop", "staging", "current", "1.4.2 failed")
	h.awaitSoakInGit()
	h.awaitDecision("shop", "prod", "waiting", "web/shop is failing in staging (UpgradeFailed)")
	h.awaitCommits(updateSubject)
	if !strings.Contains(h.pawl("quarantines"), "No version is quarantined") {
		t.Error(h.pawl("quarantines"))
	}
}

func (p clusterPair) testImageRollback(t *testing.T) {
	staging := p.staging
	h := newHub(t, "rules: [{autoRollback: true, preflight: 'off'}]\n")
	registry := world.NewRegistry(t)
	registry.PushImage("api", "1.0.0", time.Now())
	values := "  values: {image: {repository: " + registry.Listener.Addr().String() + "/api, tag: 1.0.0}}\n"
	h.remote.Commit("Add an image", world.Files{
		"clusters/staging/shop.yaml": world.HelmRelease("shop", "1.4.2", "image.api=patch") + values,
	})
	h.sync("staging", staging)
	staging.setReleaseStatus(t, "shop", "InstallSucceeded", "1.4.2:deployed")
	h.up(observedEntry("staging", staging))
	h.awaitDecision("/api", "staging", "current", "1.0.0 healthy")
	registry.PushImage("api", "1.0.1", time.Now())
	h.pawl("scan", "--wait")
	h.sync("staging", staging)
	staging.setReleaseStatus(t, "shop", "UpgradeFailed", "1.4.2:deployed", "1.4.2:failed")
	h.awaitDecision("/api", "staging", "blocked", "1.0.1 is quarantined", "after the upgrade failed")
	subjects := h.remote.Subjects()
	file := h.remote.File("clusters/staging/shop.yaml")
	if len(subjects) != 4 || !strings.Contains(file, "tag: 1.0.0") {
		t.Errorf("commits %q leave:\n%s", subjects, file)
	}
}

// valuesConfigMap returns the manifest of the ConfigMap that newHubWithClusterValues has shop take values from.
func valuesConfigMap(values string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: shop, namespace: web}, "+
		"data: {values.yaml: %q}}", values)
}

// newHubWithClusterValues returns a hub in which staging's shop takes values from a ConfigMap that is not in git.
// Version 1.4.9 of the chart fails to render while the ConfigMap has mode: legacy, as it does at first, or if the
// cluster's Flux APIs are not known.
func newHubWithClusterValues(t *testing.T, staging *cluster) *hub {
	t.Helper()
	h := newHub(t, "clusters: [{name: prod, ignore: true}]\n")
	const valuesFrom = "  valuesFrom: [{kind: ConfigMap, name: shop}, {kind: Secret, name: absent, optional: true}]\n"
	h.remote.Commit("Take values", world.Files{
		"clusters/staging/shop.yaml": world.HelmRelease("shop", "1.4.2", "chart=~1.4") + valuesFrom,
	})
	const template = `{{ if eq (.Values.mode | default "") "legacy" }}{{ fail "legacy mode is gone" }}{{ end }}
{{ if not (.Capabilities.APIVersions.Has "kustomize.toolkit.fluxcd.io/v1/Kustomization") }}` +
		`{{ fail "the API is not known" }}{{ end }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: shop}}`
	archive := world.Archive(t, "shop", "1.4.9", world.Files{"templates/a.yaml": template})
	h.charts.PublishArchive("shop", "1.4.9", archive)
	h.sync("staging", staging)
	staging.setReleaseStatus(t, "shop", "InstallSucceeded", "1.4.2:deployed")
	staging.apply(t, valuesConfigMap("replicas: 1\nmode: legacy"))
	return h
}

func (p clusterPair) testLiveValues(t *testing.T) {
	staging := p.staging
	h := newHubWithClusterValues(t, staging)
	h.up(observedEntry("staging", staging))
	h.awaitDecision("shop", "staging", "blocked", "legacy mode is gone")
	values := h.pawl("values", "shop", "--origins")
	if !matches(`mode: legacy +# cluster:staging/ConfigMap/web/shop/values.yaml:2`, values) {
		t.Errorf("values:\n%s", values)
	}
	h.awaitCommits("Take values")
	staging.apply(t, valuesConfigMap("mode: modern"))
	h.awaitCommits("Take values", updateSubject)
	h.awaitMessage("preflight passed")
	if strings.Contains(h.remote.Git("log", "-1", "main"), "unverified") {
		t.Error(h.remote.Git("log", "-1", "main"))
	}
}

func (p clusterPair) testSingleCommands(t *testing.T) {
	staging := p.staging
	h := newHubWithClusterValues(t, staging)
	config := h.writeConfig(observedEntry("staging", staging))
	plan := h.runSingleCommand(config, "plan")
	if !matches(`blocked +shop +1.4.2 +1.4.2 .*legacy mode is gone`, plan.Stdout) {
		t.Errorf("plan: %+v", plan)
	}
	before := len(staging.AuditLog())
	if list := h.runSingleCommand(config, "list"); list.Code != 0 || len(staging.AuditLog()) != before {
		t.Errorf("list asked the cluster: %+v", list)
	}

	dir := t.TempDir()
	world.Files{
		"clusters/staging/charts.yaml": world.HelmRepository(h.charts.URL),
		"clusters/staging/shop.yaml":   world.HelmRelease("shop", "1.4.x"),
	}.Write(t, dir)
	adopt := h.runSingleCommand(config, "adopt", dir)
	adopted := world.ReadFiles(t, dir)["clusters/staging/shop.yaml"]
	if !strings.Contains(adopt.Stdout, "observed in staging") || !strings.Contains(adopted, "version: 1.4.2") {
		t.Errorf("adopt: %+v", adopt)
	}

	config = h.writeConfig(fmt.Sprintf("{name: staging, kubeconfig: %q, context: nope}", staging.observerKubeconfig))
	plan = h.runSingleCommand(config, "plan")
	const waiting = `waiting +shop .*waits for the values that git does not hold, ` +
		`as cluster staging cannot be read: .*nope`
	if !matches(waiting, plan.Stdout) {
		t.Errorf("plan: %+v", plan)
	}
}

func (p clusterPair) testRestart(t *testing.T) {
	staging := p.staging
	prod := p.prod
	h := p.startStagingUpgrade(t, wavesPolicy, "InstallSucceeded", "1.4.2:deployed")
	staging.setReleaseStatus(t, "shop", "UpgradeSucceeded", "1.4.2:superseded", "1.4.9:deployed")
	h.awaitDecision("shop", "prod", "waits for its soak")
	staging.Crash()
	crashed := time.Now()
	world.Await(t, "the soak would be over", func() bool { return time.Since(crashed) > soakTime })
	h.pawl("scan", "--wait")
	h.awaitDecision("shop", "prod", "waiting", "for wave staging, as cluster staging cannot be read")
	h.awaitDecision("shop", "staging", "1.4.9 stale")
	h.awaitCommits(updateSubject)

	// A restart of Pawl loses nothing either. Pawl must use its stored health history, and not start the soak again.
	h.process.Kill()
	h.up(observedEntry("staging", staging), observedEntry("prod", prod))
	staging.Restart()
	h.awaitDecision("shop", "staging", "1.4.9 healthy")
	if decided := h.pawl("scan", "--wait"); strings.Contains(decided, "waiting") {
		t.Errorf("after the restart:\n%s", decided)
	}
	h.awaitCommits(updateSubject, updateSubject)
	staging.setReleaseStatus(t, "shop", "UpgradeFailed", "1.4.9:deployed", "1.4.9:failed")
	h.awaitDecision("shop", "staging", "1.4.9 failed")
}

func (p clusterPair) testPawlRestart(t *testing.T) {
	h := p.startStagingUpgrade(t, wavesPolicy, "InstallSucceeded", "1.4.2:deployed")
	p.staging.setReleaseStatus(t, "shop", "UpgradeSucceeded", "1.4.2:superseded", "1.4.9:deployed")
	h.awaitDecision("shop", "prod", "waits for its soak")
	h.process.Kill()
	killed := time.Now()
	p.staging.setReleaseStatus(t, "shop", "TestFailed", "1.4.2:superseded", "1.4.9:deployed")
	world.Await(t, "the soak would be over", func() bool { return time.Since(killed) > soakTime })
	h.up(observedEntry("staging", p.staging), observedEntry("prod", p.prod))
	h.awaitDecision("shop", "prod", "1.4.9 is quarantined")
	h.awaitCommits(updateSubject)
}
