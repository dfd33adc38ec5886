package preflight_test

import (
	"strings"
	"testing"
)

func TestWhatMustNotBlock(t *testing.T) {
	random := `p: {{ randAlphaNum 20 | quote }}, ` +
		`c: {{ (genSignedCert .Values.host nil nil 1 (genCA "ca" 1)).Cert | quote }}, ` +
		`t: {{ now | date "150405" | quote }}, u: {{ uuidv4 }}, `
	const monitor = "{apiVersion: x.example/v1, kind: Monitor, metadata: {name: m}}\n{{ end }}"
	guarded := func(more string) chart {
		return objectChart("v1", "Secret",
			`{{ $old := lookup "v1" "Secret" .Release.Namespace .Release.Name }}`+
				`{{ if and .Release.IsUpgrade (not $old) }}{{ fail "give the password" }}{{ end }}
stringData: {p: {{ randAlpha 9 }}, `+more+`}`)
	}
	job := func(name string) chart {
		return chart{"templates/job.yaml": `{apiVersion: batch/v1, kind: Job, metadata: {` + name + `}, ` +
			`spec: {template: {spec: {version: "{{ .Chart.Version }}"}}}}`}
	}
	hook := chart{"templates/hook.yaml": jobWith("name: j, annotations: {helm.sh/hook: pre-upgrade}",
		"args: [v{{ .Chart.Version }}]")}
	testUpgrades(t, map[string]upgrade{
		"a key that neither reads": {
			current:   configMapChart("a: x"),
			candidate: configMapChart("a: z"),
			values:    "{stray: {k: 1, b: true, s: x}}",
		},
		"a free-form map": {
			current:   objectChart("v1", "ConfigMap", "data: {{ toJson .Values.env }}"),
			candidate: objectChart("v1", "ConfigMap", "data: {v: z, all: {{ toYaml .Values.env | quote }} }"),
			values:    `env: {A: "1", B: x, C: ""}`,
		},
		"a new default that equals it": {
			current:   configMapChart(`a: "{{ .Values.k }}", v: x`),
			candidate: configMapChart(`a: "{{ .Values.renamed }}", v: z`).with("values.yaml", "renamed: 3"),
			values:    "k: 3",
		},
		"a value that is now fixed, in a line that changes": {
			current:   deploymentChart("{{ .Values.registry }}/app:{{ .Chart.AppVersion }}"),
			candidate: deploymentChart("registry.example/app:{{ .Chart.AppVersion }}"),
			values:    "registry: registry.example",
			want:      findings("note image-changed: registry.example/app:1.0.0 becomes registry.example/app:1.1.0"),
		},
		"a switch that is now always on": {
			current:   configMapChart(`{{ if .Values.x }}a: x, b: x, c: x{{ end }}`),
			candidate: configMapChart("a: x, b: x, c: z"),
			values:    "x: true",
		},
		"a switch that was off, and is gone": {
			current:   configMapChart(`v: x, {{ if .Values.x }}a: x{{ end }}`),
			candidate: configMapChart("v: z"),
			values:    "x: false",
		},
		"a word that is only compared": {
			current:   configMapChart(`a: "{{ .Values.mode }}"`),
			candidate: configMapChart(`{{ if eq .Values.mode "ha" }}b: x{{ end }}`),
			values:    "mode: ha",
		},
		"random passwords and certificates": {
			current:   configMapChart(random + "v: x"),
			candidate: configMapChart(random + "v: z"),
			values:    "{host: a.example, stray: 1}",
		},
		"randomness that tpl is given": {
			current:   configMapChart(`p: {{ tpl .Values.p . }}, v: x`),
			candidate: configMapChart(`p: {{ tpl .Values.p . }}, v: z`),
			values:    `{p: "{{ randAlpha 9 }}", stray: 1}`,
		},
		"a password that lookup keeps": {
			current:   guarded("v: x"),
			candidate: guarded("v: z"),
		},
		"a job that is a hook": {
			current:   hook,
			candidate: hook,
		},
		"a job with a name of its own": {
			current:   job("name: j-{{ randAlpha 5 }}"),
			candidate: job("name: j-{{ randAlpha 5 }}"),
		},
		"a test hook": {
			current:   job(`name: "t{{ .Values.a }}", annotations: {helm.sh/hook: test}`),
			candidate: chart{},
			values:    "a: x",
		},
		"the default registry, spelled out": {
			current:   deploymentChart("{{ .Values.image.repository }}"),
			candidate: deploymentChart("docker.io/{{ .Values.image.repository }}"),
			values:    "image: {repository: team/app}",
			want:      findings("note image-changed"),
		},
		"a new test for an API that it already uses": {
			current: chart{"templates/a.yaml": "{{ if .Values.x }}\n" + monitor},
			values:  "x: true",
			candidate: chart{
				"templates/a.yaml": `{{ if and .Values.x (.Capabilities.APIVersions.Has "x.example/v1") }}` +
					"\n" + monitor,
			},
		},
		"a new test for an API that only a cluster knows": {
			current: configMapChart(`a: "{{ .Values.a }}"`),
			candidate: configMapChart(`{{ if .Capabilities.APIVersions.Has "x.example/v1" }}` +
				`a: "{{ .Values.a }}"{{ end }}`),
			values: "a: x",
			want:   findings("unverified: the value of a now has an effect only if"),
		},
		"a default of the API server's": {
			current:   objectChart("v1", "Service", "spec: {type: {{ .Values.type }} }"),
			candidate: objectChart("v1", "Service", "spec: {}"),
			values:    "type: ClusterIP",
		},
		"a flag that became a variable": {
			current:   configMapChart(`args: "--log={{ .Values.log }}"`),
			candidate: configMapChart("LOG: info"),
			values:    "log: info",
		},
		"both the old key and the new": {
			current:   configMapChart(`args: "--workers={{ .Values.workers }}"`),
			candidate: configMapChart(`N: "{{ .Values.pool.workerCount }}"`),
			values:    "{workers: 4, pool: {workerCount: 4}}",
		},
		"values that were migrated with it": {
			current:   configMapChart(`a: "{{ .Values.old }}"`),
			candidate: configMapChart(`a: "{{ .Values.new }}"`),
			values:    "old: x",
			newValues: "{new: x}",
		},
	})
}

func TestDiffHidesNoiseAndSecrets(t *testing.T) {
	withSecret := func(password string) chart {
		return configMapChart("a: x").
			with("templates/s.yaml",
				"{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {same: hunter1, other: "+password+"}}")
	}
	u := upgrade{current: withSecret("hunter2"), candidate: withSecret("hunter3"), values: "a: 1", newValues: "a: 2"}
	diffs := u.run(t).GetDiffs()
	const want = "-  other: (hidden)\n+  other: (hidden, changed)\n   same: (hidden)\n"
	if len(diffs) != 1 {
		t.Fatalf("diffs: %v", diffs)
	}
	if strings.Contains(diffs[0].GetText(), "hunter") || !strings.Contains(diffs[0].GetText(), want) {
		t.Errorf("diffs: %v", diffs)
	}
}
