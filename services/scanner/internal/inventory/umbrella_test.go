package inventory_test

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
)

const umbrellaRelease = `apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: fleet, namespace: web}
spec: {url: "https://git.example/fleet"}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: shop, namespace: web}
spec:
  chart: {spec: {chart: charts/shop, sourceRef: {kind: GitRepository, name: fleet}}}
`

const (
	umbrellaHeader  = "apiVersion: v2\nname: shop\nversion: 0.1.0\n"
	cacheDependency = "dependencies:\n- {name: cache, version: 1.0.0, repository: 'https://charts.example'}\n"
)

func umbrellaFleet(changes files) files {
	fleet := files{
		"clusters/prod/shop.yaml": umbrellaRelease,
		"charts/shop/Chart.yaml":  umbrellaHeader + cacheDependency,
	}
	maps.Copy(fleet, changes)
	return fleet
}

// dependencyNamed returns the release of one of shop's dependencies, and its pin.
func dependencyNamed(t *testing.T, found *pawlv1.Inventory, key string) (*pawlv1.Release, *pawlv1.Pin) {
	t.Helper()
	for _, r := range found.GetReleases() {
		for _, p := range found.GetPins() {
			if r.GetName() == "shop:"+key && r.GetPinId() == p.GetId() {
				return r, p
			}
		}
	}
	t.Fatalf("there is no dependency %s; the problems are %v", key, found.GetProblems())
	return nil, nil
}

func TestPinOfADependency(t *testing.T) {
	const chart = "charts/shop/Chart.yaml"
	withRevision := strings.Replace(umbrellaRelease, "sourceRef:", "reconcileStrategy: Revision, sourceRef:", 1)
	anchored := "apiVersion: v2\nname: shop\nversion: &own 1.0.0\n"
	tests := []struct {
		name    string
		changes files
		// at is where the pin is, if that is not line 5 of Chart.yaml.
		at, unsafe, unresolved string
		keepsVersion           bool
	}{
		{name: "plain"},
		{name: "CRLF and a BOM", changes: files{
			chart: "\ufeff" + strings.ReplaceAll(umbrellaHeader+cacheDependency, "\n", "\r\n"),
		}},
		{name: "by revision", changes: files{"clusters/prod/shop.yaml": withRevision}, keepsVersion: true},
		{name: "requirements.yaml", at: "charts/shop/requirements.yaml:2", changes: files{
			chart: umbrellaHeader, "charts/shop/requirements.yaml": cacheDependency,
		}},
		{name: "the parent's version is the dependency's", at: chart + ":3", changes: files{
			chart: anchored + strings.Replace(cacheDependency, "1.0.0", "*own", 1),
		}},
		{name: "the parent's version is shared", unsafe: "a YAML alias uses that version", changes: files{
			chart: anchored + cacheDependency + "appVersion: *own\n",
		}},
		{name: "a parent without a version", unsafe: "the chart has no version", changes: files{
			chart: "apiVersion: v2\nname: shop\n\n" + cacheDependency,
		}},
		{name: "a vendored folder", unsafe: "charts/shop/charts/old is a copy", changes: files{
			"charts/shop/charts/old/Chart.yaml": "name: cache\nversion: 1.0.0\n",
		}},
		{name: "an archive in Git LFS", unsafe: "charts/shop/charts/cache-1.0.0.tgz is a copy", changes: files{
			"charts/shop/charts/cache-1.0.0.tgz": "version https://git-lfs.example/spec/v1\n",
		}},
		{name: "another chart is vendored", changes: files{
			"charts/shop/charts/cache-ui/Chart.yaml": "name: cache-ui\nversion: 1.0.0\n",
		}},
		{name: "a stale lock", unsafe: "Chart.lock cannot be used: it does not match", changes: files{
			"charts/shop/Chart.lock": cacheDependency + "digest: sha256:0\n",
		}},
		{name: "a linked requirements.yaml", at: "shared.yaml:2", unsafe: "is a link", changes: files{
			"shared.yaml": cacheDependency, "charts/shop/requirements.yaml": "-> ../../shared.yaml",
		}},
		{name: "invalid values", unsafe: "charts/shop/values.yaml:", changes: files{
			"charts/shop/values.yaml": "a: [\n",
		}},
		{name: "a named repository", unresolved: ":5: the repository of cache is the name @stable", changes: files{
			chart: umbrellaHeader + strings.Replace(cacheDependency, "https://charts.example", "@stable", 1),
		}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			r, p := dependencyNamed(t, read(t, umbrellaFleet(test.changes)), "cache")
			if test.at == "" {
				test.at = chart + ":5"
			}
			if at := problem.Where(p.GetLocation()); at != test.at || p.GetVersion().GetValue() != "1.0.0" {
				t.Errorf("the pin is %q at %s", p.GetVersion().GetValue(), at)
			}
			if !strings.Contains(p.GetUnsafe(), test.unsafe) || (p.GetUnsafe() == "") != (test.unsafe == "") {
				t.Errorf("unsafe: %q", p.GetUnsafe())
			}
			if test.unresolved != "" && !strings.Contains(problem.String(r.GetUnresolved()), test.unresolved) {
				t.Errorf("unresolved: %v", r.GetUnresolved())
			}
			if p.GetVersion().GetDependency().GetRaisesVersion() == test.keepsVersion {
				t.Errorf("the edit is %v", p.GetVersion().GetDependency())
			}
			if !slices.Contains(p.GetDependsOn(), "charts/shop/Chart.lock") {
				t.Errorf("the pin depends only on %v", p.GetDependsOn())
			}
		})
	}
}

func TestInvalidDependenciesAreReported(t *testing.T) {
	twice := umbrellaHeader + cacheDependency + "- {name: cache, version: 2.0.0}\n"
	found := read(t, umbrellaFleet(files{"charts/shop/Chart.yaml": twice}))
	expectInventory(t, found, []string{"prod web/shop  -"},
		"charts/shop/Chart.yaml:5: the chart's dependencies are not read: more than one dependency")
}

func TestADependencyFromATagIsOnAnotherRevision(t *testing.T) {
	tagged := strings.Replace(umbrellaRelease, `fleet"}`, `fleet", ref: {tag: v1}}`, 1)
	r, _ := dependencyNamed(t, read(t, umbrellaFleet(files{"clusters/prod/shop.yaml": tagged})), "cache")
	if r.GetOtherRevision() != "a tag or a commit" {
		t.Errorf("the other revision is %q", r.GetOtherRevision())
	}
}

// showsValues is a template that prints all that a chart sees.
const showsValues = "kind: Values\nname: {{ .Chart.Name }}-{{ .Chart.Version }}\nvalues: {{ toJson .Values }}\n"

const manyDependencies = `dependencies:
- name: cache
  version: 1.0.0
  repository: https://charts.example
  import-values: [shared, {child: service, parent: imported}]
- {name: cache, alias: second, version: 1.0.0, repository: "https://charts.example", condition: second.enabled}
- {name: cache, alias: unused, version: 1.0.0, repository: "https://charts.example", tags: [extras]}
- {name: common, version: 1.x, repository: "file://../common"}
`

const parentValues = `own: {kept: 1, deleted: 2}
tags: {extras: false}
global: {region: eu, zone: parent}
cache:
  size: large
  limit: 5
  probe: null
  service: {port: 81}
  exports: {shared: {user: parent}}
second: {enabled: false, size: medium}
`

const releaseValues = `{own: {deleted: null}, global: {zone: null}, second: {enabled: true},
    cache: {limit: null, service: {port: 82}}}`

var cacheChart = helm.Files{
	"Chart.yaml": []byte("apiVersion: v2\nname: cache\nversion: 1.0.0\n"),
	"values.yaml": []byte("{size: small, limit: 1, probe: {path: /}, service: {port: 80, name: tcp}, " +
		"global: {zone: own}, exports: {shared: {user: own, role: reader}}}"),
	"templates/values.yaml": []byte(showsValues),
}

func TestAnUmbrellaRendersAsInHelm(t *testing.T) {
	fleet := umbrellaFleet(files{
		"clusters/prod/shop.yaml":             umbrellaRelease + "  values: " + releaseValues,
		"charts/shop/Chart.yaml":              umbrellaHeader + manyDependencies,
		"charts/shop/values.yaml":             parentValues,
		"charts/shop/templates/values.yaml":   showsValues,
		"charts/common/Chart.yaml":            "apiVersion: v2\nname: common\nversion: 1.2.0\n",
		"charts/common/templates/values.yaml": showsValues,
	})
	var parent []byte
	reader := &inventory.Reader{StoreChart: func(_ context.Context, archive []byte) (string, error) {
		parent = archive
		return "blob", nil
	}}
	r, _ := dependencyNamed(t, readWith(t, reader, fleet), "cache")
	detail := &pawlv1.ReleaseDetail{}
	failOn(t, proto.Unmarshal(r.GetDetail(), detail))
	isSize := func(origin *pawlv1.ValueOrigin) bool {
		return problem.Where(origin.GetLocation()) == "charts/shop/values.yaml:5"
	}
	if !slices.ContainsFunc(detail.GetOrigins(), isSize) {
		t.Errorf("the parent's values.yaml is not among the origins: %v", detail.GetOrigins())
	}
	cache, err := cacheChart.Pack()
	failOn(t, err)
	assembly := helm.Assembly{Parent: parent, Dependencies: map[string][]byte{}}
	for _, dependency := range r.GetUmbrella().GetDependencies() {
		assembly.Dependencies[dependency.GetKey()] = cache
	}

	dir := t.TempDir()
	fleet["charts/shop/charts/cache-1.0.0.tgz"] = string(cache)
	fleet["release.yaml"] = releaseValues
	for name, content := range fleet {
		name = filepath.Join(dir, strings.Replace(name, "charts/common", "charts/shop/charts/common", 1))
		failOn(t, os.MkdirAll(filepath.Dir(name), 0o700))
		failOn(t, os.WriteFile(name, []byte(content), 0o600))
	}
	helm3, _ := exec.LookPath("helm")
	for engine, program := range map[helm.Engine]string{helm.Helm3: helm3, helm.Helm4: os.Getenv("PAWL_HELM4")} {
		if program == "" {
			continue
		}
		command := exec.CommandContext(t.Context(), program, "template", "charts/shop", "--values", "release.yaml")
		command.Dir = dir
		want, err := command.Output()
		failOn(t, err)
		got := renderAssembly(t, assembly, engine, detail.GetRenderInput().GetValues())
		if shownLines(got) != shownLines(string(want)) {
			t.Errorf("with %s, got:\n%s\nwant:\n%s", program, shownLines(got), shownLines(string(want)))
		}
	}
}

func renderAssembly(t *testing.T, assembly helm.Assembly, engine helm.Engine, valuesJSON []byte) string {
	t.Helper()
	chart, err := assembly.Load(engine)
	failOn(t, err)
	var values helm.Values
	failOn(t, json.Unmarshal(valuesJSON, &values))
	prepared, err := chart.Prepare(values)
	failOn(t, err)
	documents, err := prepared.Render(helm.Release{Name: "shop", Revision: 1, KubeVersion: "v1.30.0"})
	failOn(t, err)
	var rendered strings.Builder
	for _, document := range documents {
		rendered.WriteString(document.Text + "\n")
	}
	return rendered.String()
}

// shownLines returns the lines that showsValues has filled in, sorted.
func shownLines(rendered string) string {
	lines := slices.DeleteFunc(strings.Split(rendered, "\n"), func(line string) bool {
		return !strings.HasPrefix(line, "name:") && !strings.HasPrefix(line, "values:")
	})
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func failOn(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
