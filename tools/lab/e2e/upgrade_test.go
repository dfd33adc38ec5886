//go:build e2e

package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

const (
	oldVersion = "1.0.0"
	newVersion = "1.0.1"
)

// upgradeRow is a pair of charts with a release's values, and what becomes of the upgrade from one to the other.
//
// In every text, NAMESPACE stands for the namespace that the row runs in, and IMAGE for an image that exists.
type upgradeRow struct {
	name          string
	before, after world.Files
	values        string
	// upgrade is the HelmRelease's spec.upgrade. The helmEngine knows the flags that mean the same.
	upgrade string
	// gitCRD is in git and defines widgets. It is applied before the release.
	gitCRD string
	// gitObject is in git. It is applied after the install, and must still apply after the upgrade.
	gitObject string
	// byOCIRepository is true if the release gets its chart from an OCIRepository.
	byOCIRepository bool
	want            refusals
}

// refusals has, for each Helm, a part of the message with which the upgrade fails, or "" if the upgrade works.
type refusals struct{ helm3, helm4 string }

func refusedByBoth(message string) refusals { return refusals{helm3: message, helm4: message} }

// helmEngine is a Helm program with the flags that make it behave as one version of Flux does.
type helmEngine struct {
	name, program, fluxVersion string
	flags                      []string
	// upgradeFlags has the flags for each value of upgradeRow.upgrade that needs any.
	upgradeFlags map[string][]string
	refusal      func(refusals) string
}

var helmEngines = []helmEngine{
	{
		name:         "helm3",
		program:      "helm",
		fluxVersion:  "2.7",
		upgradeFlags: map[string][]string{force: {"--force"}, preserveValues: {"--reuse-values"}},
		refusal:      func(r refusals) string { return r.helm3 },
	},
	{
		name:        "helm4",
		program:     os.Getenv("PAWL_HELM4"),
		fluxVersion: "2.8",
		flags:       []string{"--server-side=true", "--force-conflicts"},
		// Flux ignores force when it applies on the server.
		upgradeFlags: map[string][]string{preserveValues: {"--reuse-values"}},
		refusal:      func(r refusals) string { return r.helm4 },
	},
}

// The values of upgradeRow.upgrade. The helm program never applies crds/ in an upgrade, so skipCRDs needs no flag.
const (
	force          = "{force: true}"
	preserveValues = "{preserveValues: true}"
	skipCRDs       = "{crds: Skip}"
)

// upgradeRun is one row under one Helm. Its id names its namespace, its chart, and its cluster in Pawl's fleet.
type upgradeRun struct {
	upgradeRow
	engine   helmEngine
	id       string
	registry *world.Registry
}

func (r upgradeRun) title() string { return r.name + "/" + r.engine.name }

func (r upgradeRun) expand(text string) string {
	image := strings.TrimPrefix(r.registry.Address, "oci://") + "/app:1.0.0"
	return strings.NewReplacer("NAMESPACE", r.id, "IMAGE", image).Replace(text)
}

func (r upgradeRun) archive(t *testing.T, files world.Files, version string) []byte {
	t.Helper()
	expanded := world.Files{}
	for name, content := range files {
		expanded[name] = r.expand(content)
	}
	return world.Archive(t, r.id, version, expanded)
}

// TestUpgradesAgreeWithHelm expects the same result of each row from helm upgrade on a real API server, and from Pawl.
func TestUpgradesAgreeWithHelm(t *testing.T) {
	t.Parallel()
	skipUnlessInstalled(t, append(world.KubePrograms, "helm")...)
	// The server reports its version as a managed cluster does, with a suffix that semver takes for a pre-release.
	printed := mustSucceed(t, world.Run(t, binDir, "kube-apiserver", "--version"))
	kubeVersion := strings.TrimSpace(strings.TrimPrefix(printed, "Kubernetes")) + "-eks-a1b2c3d"
	registry := world.NewRegistry(t)
	registry.PushImages("app", "1.0.0")
	var runs []upgradeRun
	for i, row := range upgradeRows() {
		for _, engine := range helmEngines {
			id := fmt.Sprintf("row%d-%s", i, engine.name)
			runs = append(runs, upgradeRun{upgradeRow: row, engine: engine, id: id, registry: registry})
		}
	}
	t.Run("Helm", func(t *testing.T) { testHelmUpgrades(t, runs, kubeVersion) })
	t.Run("Pawl", func(t *testing.T) { testPawlVerdicts(t, runs, kubeVersion) })
}

func testHelmUpgrades(t *testing.T, runs []upgradeRun, kubeVersion string) {
	t.Helper()
	kube := world.NewKube(t, "--version="+kubeVersion).Ready()
	var namespaces []string
	for _, run := range runs {
		namespaces = append(namespaces, "{apiVersion: v1, kind: Namespace, metadata: {name: "+run.id+"}}")
	}
	kube.Kubectl(t, strings.Join(namespaces, "\n---\n"), "create", "-f", "-")
	for _, run := range runs {
		t.Run(run.title(), func(t *testing.T) {
			if run.engine.program == "" {
				t.Skip("PAWL_HELM4 does not name a Helm 4")
			}
			t.Parallel()
			want := run.engine.refusal(run.want)
			got := run.upgradeOn(t, kube)
			if (got == "") != (want == "") || !strings.Contains(got, want) {
				t.Errorf("the refusal is %q, want %q", got, want)
			}
			t.Log(got)
		})
	}
}

// upgradeOn installs the old chart and upgrades it. It returns the message of the refusal, or "".
// No controller runs, so nothing waits for the objects to be ready.
func (r upgradeRun) upgradeOn(t *testing.T, kube *world.Kube) string {
	t.Helper()
	dir := t.TempDir()
	world.Files{
		"old.tgz":     string(r.archive(t, r.before, r.versionInCluster(oldVersion))),
		"new.tgz":     string(r.archive(t, r.after, r.versionInCluster(newVersion))),
		"values.yaml": r.expand(r.values),
		"crd.yaml":    r.expand(r.gitCRD),
		"object.yaml": r.expand(r.gitObject),
	}.Write(t, dir)
	run := func(program string, args ...string) world.Result {
		return world.Run(t, dir, program, append(args, "--namespace", r.id, "--kubeconfig", kube.AdminKubeconfig())...)
	}
	runHelm := func(args ...string) world.Result {
		return run(r.engine.program, append(append(args, r.engine.flags...), "--values=values.yaml")...)
	}
	applyObject := func() world.Result { return run("kubectl", "apply", "--server-side", "-f", "object.yaml") }

	// The API server takes a moment to serve a CRD as it has been written.
	if r.gitCRD != "" {
		mustSucceed(t, run("kubectl", "create", "-f", "crd.yaml"))
		world.Await(t, "widgets are served", func() bool { return run("kubectl", "get", r.expand(widgets)).Code == 0 })
	}
	mustSucceed(t, runHelm("install", "app", "old.tgz"))
	if r.gitObject != "" {
		world.Await(t, "the object in git applies", func() bool { return applyObject().Code == 0 })
	}
	result := runHelm(append([]string{"upgrade", "app", "new.tgz"}, r.engine.upgradeFlags[r.upgrade]...)...)
	if result.Code == 0 && r.gitObject != "" {
		world.Await(t, "the object in git gets the expected answer", func() bool {
			result = applyObject()
			return (result.Code == 0) == (r.engine.refusal(r.want) == "")
		})
	}
	if result.Code == 0 {
		return ""
	}
	return fmt.Sprintf("exit %d: %s", result.Code, result.Stderr)
}

// versionInCluster returns a chart's version as Flux passes it to Helm. For an OCIRepository, Flux appends the start of
// the artifact's digest.
func (r upgradeRun) versionInCluster(version string) string {
	if r.byOCIRepository {
		return version + "+0123456789ab"
	}
	return version
}

// testPawlVerdicts plans a fleet that has a cluster for each run.
func testPawlVerdicts(t *testing.T, runs []upgradeRun, kubeVersion string) {
	t.Helper()
	charts := world.NewCharts(t)
	fleet := world.Files{"pawl.yaml": "rules: [{chart: patch}]\nclusters:\n"}
	for _, run := range runs {
		fleet["pawl.yaml"] += fmt.Sprintf("  - {name: %s, fluxVersion: %q, kubeVersion: %q}\n",
			run.id, run.engine.fluxVersion, kubeVersion)
		for name, content := range run.publish(t, charts) {
			if content != "" {
				fleet[path.Join("clusters", run.id, name)] = run.expand(content)
			}
		}
	}
	dir := t.TempDir()
	fleet.Write(t, dir)
	type decision struct{ File, State, Preflight, Reason string }
	var plan struct{ Decisions []decision }
	world.Must(t, json.Unmarshal([]byte(mustSucceed(t, runPawl(t, dir, "plan", "-o", "json"))), &plan))
	byCluster := map[string]decision{}
	for _, d := range plan.Decisions {
		byCluster[path.Base(path.Dir(d.File))] = d
	}
	for _, run := range runs {
		t.Run(run.title(), func(t *testing.T) {
			want := "update, passed"
			refusal := run.engine.refusal(run.want)
			if refusal != "" {
				want = "blocked, failed"
			}
			d := byCluster[run.id]
			if got := d.State + ", " + d.Preflight; got != want {
				t.Errorf("got %s, want %s; the cluster's refusal is %q", got, want, refusal)
			}
			t.Log(d.Reason)
		})
	}
}

const (
	releaseManifest = `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: app, namespace: NAMESPACE}
spec:
  interval: 10m
  %s
  upgrade: %s
  values: %s
`
	chartFromIndex = `chart:
    spec:
      chart: NAMESPACE
      version: ` + oldVersion + `
      sourceRef: {kind: HelmRepository, name: charts, namespace: web}`
	chartFromRegistry = "chartRef: {kind: OCIRepository, name: app}"
	ociRepository     = `apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata: {name: app, namespace: NAMESPACE}
spec:
  interval: 1h
  url: %s/NAMESPACE
  insecure: true
  ref:
    tag: ` + oldVersion + "\n"
)

// publish publishes both charts, and returns the files of a cluster that runs the old chart.
func (r upgradeRun) publish(t *testing.T, charts *world.Charts) world.Files {
	t.Helper()
	for version, files := range map[string]world.Files{oldVersion: r.before, newVersion: r.after} {
		if r.byOCIRepository {
			r.registry.PushArchive(r.id, version, r.archive(t, files, version))
		} else {
			charts.PublishArchive(r.id, version, r.archive(t, files, version))
		}
	}
	source := world.HelmRepository(charts.URL)
	chart := chartFromIndex
	if r.byOCIRepository {
		source = fmt.Sprintf(ociRepository, r.registry.Address)
		chart = chartFromRegistry
	}
	return world.Files{
		"source.yaml":  source,
		"release.yaml": fmt.Sprintf(releaseManifest, chart, cmp.Or(r.upgrade, "{}"), cmp.Or(r.values, "{}")),
		"crd.yaml":     r.gitCRD,
		"object.yaml":  r.gitObject,
	}
}
