package helm_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/kubeversion"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var sampleChart = map[string]string{
	"Chart.yaml": `{apiVersion: v2, name: shop, version: 1.4.2, appVersion: "7", description: A shop,
  home: "https://a.example", icon: "https://a.example/i", sources: ["https://b.example"], keywords: [k],
  maintainers: [{name: m}], annotations: {a: b}, kubeVersion: ">=1.20", type: application, dependencies: [
  {name: db, version: 1.0.0, alias: main, condition: main.enabled,
   import-values: [{child: exported, parent: imported}]},
  {name: db, version: 1.0.0, alias: spare, tags: [spare]}]}`,
	"values.yaml": "{global: {zone: north}, gone: 1, kept: {a: 1}, tags: {spare: false}, " +
		"main: {enabled: true}, unset: null}\n---\n{second: {a: 1, b: null}}",
	"files/motd":             "Hello {{ .Release.Name }}",
	"templates/_names.tpl":   `{{ define "name" }}{{ .Release.Name }}-{{ .Chart.Name }}{{ end }}`,
	"templates/NOTES.txt":    "Not a manifest: [",
	"templates/nothing.yaml": "# only a comment",
	"templates/all.yaml": `apiVersion: v1
kind: ConfigMap
metadata: {name: {{ include "name" . }}, namespace: {{ .Release.Namespace }} }
data:
  values: {{ toJson .Values | quote }}
  chart: {{ toJson .Chart | quote }}
  helm: {{ .Capabilities.HelmVersion.Version | trunc 2 }}
  large: {{ .Values.large | quote }}
  release: {{ list .Release.IsUpgrade .Release.IsInstall .Release.Service
    .Chart.AppVersion .Template.Name | toJson | quote }}
  cluster: {{ list .Capabilities.KubeVersion.Version .Capabilities.KubeVersion.Minor
    (.Capabilities.APIVersions.Has "apps/v1") (.Capabilities.APIVersions.Has "x.example/v1") | toJson | quote }}
  file: {{ tpl (.Files.Get "files/motd") . }}
  lookup: {{ lookup "v1" "Secret" "web" "none" | toJson | quote }}
  deterministic: {{ list (keys .Values.kept | sortAlpha) (.Values.kept | values | len)
    (12 | randAlphaNum | len) (len uuidv4) | toJson | quote }}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: hook, annotations: {helm.sh/hook: pre-upgrade}}}`,
	"charts/db/Chart.yaml":  "{apiVersion: v2, name: db, version: 1.0.0}",
	"charts/db/values.yaml": "{size: 1, unset: null, exported: {port: 5432}}",
	"charts/db/templates/db.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ include "name" . }} }, ` +
		`data: {values: {{ toJson .Values | quote }} }}`,
}

func TestRendersAsHelm3Does(t *testing.T) {
	program, err := exec.LookPath("helm")
	if err != nil {
		t.Skip("the helm command is not installed")
	}
	expectSameRenders(t, helm.Helm3, program)
}

func TestRendersAsHelm4Does(t *testing.T) {
	program := os.Getenv("PAWL_HELM4")
	if program == "" {
		t.Skip("PAWL_HELM4 does not name the helm command of Helm 4")
	}
	expectSameRenders(t, helm.Helm4, program)
}

// expectSameRenders compares an engine's renders of sampleChart with those of a helm command.
func expectSameRenders(t *testing.T, engine helm.Engine, program string) {
	t.Helper()
	dir := t.TempDir()
	files := helm.Files{}
	for name, content := range sampleChart {
		files[name] = []byte(content)
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name), files[name], 0o600))
	}
	chart, err := files.LoadWith(engine)
	must(t, err)
	version, _ := kubeversion.ParseVersion("1.33")
	release := helm.Release{
		Name:        "web-shop",
		Namespace:   "web",
		Revision:    2,
		KubeVersion: version.Full,
		APIVersions: append(version.APIs(), "x.example/v1"),
	}
	// One loaded chart renders each set of values in turn, so nothing of one render may stay for the next.
	for _, valuesJSON := range []string{
		`{"gone":null,"large":12345678,"kept":{"b":2},"main":{"size":3}}`,
		`{"tags":{"spare":true},"main":{"enabled":false}}`,
		`{}`,
	} {
		command := exec.CommandContext(t.Context(), program, "template", "web-shop", dir, "--namespace", "web",
			"--is-upgrade", "--kube-version", "1.33.0", "--api-versions", "x.example/v1", "--values", "-")
		command.Stdin = strings.NewReader(valuesJSON)
		command.Env = []string{"HOME=" + t.TempDir()}
		output, err := command.Output()
		must(t, err)
		want := objectsAsJSON(t, strings.Split(string(output), "\n---\n"))

		var values helm.Values
		must(t, json.Unmarshal([]byte(valuesJSON), &values))
		prepared, err := chart.Prepare(values)
		must(t, err)
		documents, err := prepared.Render(release)
		must(t, err)
		got := objectsAsJSON(t, lists.Map(documents, func(d helm.Document) string { return d.Text }))

		if diff := cmp.Diff(want, got); diff != "" || len(want) != 3 {
			t.Errorf("%d objects with %s:\n%s", len(want), valuesJSON, diff)
		}
	}
}

// objectsAsJSON returns the JSON of each YAML document that is not empty, sorted.
func objectsAsJSON(t *testing.T, documents []string) []string {
	t.Helper()
	var objects []string
	for _, document := range documents {
		encoded, err := yaml.YAMLToJSON([]byte(document))
		must(t, err)
		if string(encoded) != "null" {
			objects = append(objects, string(encoded))
		}
	}
	return lists.Set(objects)
}
