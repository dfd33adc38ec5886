package layout_test

import (
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/services/internal/helm"
)

const localChartVersion = "0.0.1"

const appsTemplate = `{{- range $name, $app := .Values.apps }}
{{- if eq $app.state "on" }}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: {{ include "name" (dict "name" $name "root" $) }}
spec:
  destination: {{- toYaml $.Values.destination | nindent 4 }}
  source:
    repoURL: {{ tpl $.Values.repository $ }}
    chart: shop
    targetRevision: {{ $app.version | default "0.1.0" | quote }}
{{- end }}
{{- end }}
`

var appsChart = files{
	"apps/Chart.yaml":            "{apiVersion: v2, name: apps, version: " + localChartVersion + "}\n",
	"apps/templates/apps.yaml":   appsTemplate,
	"apps/templates/_helper.tpl": `{{ define "name" -}} {{ .name | trunc 63 | lower }} {{- end }}`,
	"apps/values.yaml": `destination: {name: in-cluster}
host: charts.example
repository: https://{{ .Values.host }}
apps:
  web: {state: "on", version: 1.0.0}
  db: {state: "off", version: 5.0.0}
`,
}

func TestChartsThatMakeApplications(t *testing.T) {
	const web = "in-cluster web 1.0.0 apps/values.yaml:5"
	const newer = "apps: {web: {version: 2.0.0}}"
	literal := strings.Replace(chart("dns"), "name: dns", "name: {{ .Release.Name }}-dns", 1)
	checkAll(t, map[string]scenario{
		"nothing applies it": {files: appsChart, releases: []string{web}},
		"a values file for each cluster": {
			files: appsChart.with(files{"apps/values-prod.yaml": "{}\n", "apps/values-staging.yaml": newer + "\n"}),
			releases: []string{
				"prod web 1.0.0 apps/values.yaml:5", "staging web 2.0.0 apps/values-staging.yaml:1",
			},
		},
		"the parent sets the version": {
			files:    appsChart.with(files{"root.yaml": folder("root", "apps", "helm: {valuesObject: {"+newer+"}}")}),
			releases: []string{"in-cluster web 2.0.0 root.yaml:6"},
		},
		"the parent turns an Application on": {
			files: appsChart.with(files{
				"root.yaml": folder("root", "apps", "helm: {parameters: [{name: apps.db.state, value: 'on'}]}"),
			}),
			releases: []string{"in-cluster db 5.0.0 apps/values.yaml:6", web},
		},
		"a version in a template, with CRLF": {
			files: appsChart.with(files{
				"root.yaml":               folder("root", "apps"),
				"apps/templates/dns.yaml": strings.ReplaceAll(literal, "\n", "\r\n"),
			}),
			releases: []string{"in-cluster root-dns 1.0.0 apps/templates/dns.yaml:6", web},
		},
		"it applies itself with other values": {
			files: appsChart.with(files{
				"apps/templates/root.yaml": folder("root", "apps", "helm: {valueFiles: [live.yaml]}"),
				"apps/live.yaml":           newer + "\n",
			}),
			releases: []string{"in-cluster web 2.0.0 apps/live.yaml:1"},
		},
	})
}

func TestAVersionInATemplateOrInValuesCanBeEdited(t *testing.T) {
	found := scenario{files: appsChart.with(files{"apps/templates/dns.yaml": chart("dns")})}.read(t)
	if len(found.GetPins()) != 2 {
		t.Fatalf("the pins are %v", found.GetPins())
	}
	for _, pin := range found.GetPins() {
		if pin.GetVersion().GetText() != "1.0.0" || pin.GetUnsafe() != "" {
			t.Errorf("the pin is %s", pin)
		}
	}
}

func TestAFailingChartCostsOnlyItsOwnApplications(t *testing.T) {
	const limit = "above the limit on work"
	endless, err := helm.Files{
		"Chart.yaml":       []byte("{apiVersion: v2, name: sub, version: 1.0.0}"),
		"templates/a.yaml": []byte(`{{ range 100000000000 }}` + strings.Repeat("x", 1<<16) + `{{ end }}`),
	}.Pack()
	if err != nil {
		t.Fatal(err)
	}
	failing := func(name, content, want string) scenario {
		return scenario{
			files:    appsChart.with(files{"other/dns.yaml": chart("dns"), "apps/" + name: content}),
			releases: []string{"in-cluster dns 1.0.0 other/dns.yaml:6"},
			problems: []string{want},
		}
	}
	template := func(text, want string) scenario { return failing("templates/bad.yaml", text, want) }
	checkAll(t, map[string]scenario{
		"syntax": template("a: 1\n{{ if }}\n", "apps/templates/bad.yaml:2: this template does not parse"),
		"required": template("a: 1\n\nb: {{ required \"set b\" .Values.b }}\n",
			"apps/templates/bad.yaml:3: the Applications that this chart makes are not read: set b"),
		"a long text":   template(`{{ repeat 100000000000 "x" }}`, limit),
		"a random text": template(`{{ randAlpha 100000000000 }}`, limit),
		"a loop in tpl": template(
			`{{ tpl "{{ range 100000 }}{{ $_ := repeat 100000 \"x\" }}{{ end }}" . }}`, limit),
		"a value that contains itself": template(`{{ $a := dict }}{{ $_ := set $a "a" $a }}{{ toYaml $a }}`, limit),
		"a loop in an archive":         failing("charts/sub-1.0.0.tgz", string(endless), limit),
	})
}
