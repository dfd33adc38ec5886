package preflight_test

import (
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestRenderFailures(t *testing.T) {
	plain := configMapChart(`a: "{{ .Values.a }}"`)
	secret := &pawlv1.RenderInput{StandIns: []string{"a"}}
	testUpgrades(t, map[string]upgrade{
		"a list that became one of maps": {
			current:   configMapChart(`a: "{{ range .Values.in.hosts }}{{ . }}{{ end }}"`),
			candidate: configMapChart(`a: "{{ range .Values.in.hosts }}{{ .host }}{{ end }}"`),
			values:    "{other: 1, in: {hosts: [a.example]}}",
			want:      findings("render in.hosts[0]: template: shop/templates/main.yaml"),
		},
		"a value that is now required": {
			current:   plain,
			candidate: configMapChart(`b: {{ .Values.b.c }}`),
			want:      findings("render b.c: "),
		},
		"NOTES.txt": {
			current:   plain,
			candidate: plain.with("templates/NOTES.txt", `{{ if .Values.a }}{{ fail "a is gone" }}{{ end }}`),
			values:    "a: x",
			want:      findings("render a: "),
		},
		"only on an upgrade": {
			current:   plain,
			candidate: plain.with("templates/guard.yaml", `{{ if .Release.IsUpgrade }}{{ fail "no" }}{{ end }}`),
			want:      findings("render: "),
		},
		"output that is not YAML": {
			current:   plain,
			candidate: plain.with("templates/bad.yaml", "a: ["),
			want:      findings("render: YAML parse error on shop/templates/bad.yaml"),
		},
		"a subchart that is not there": {
			current:   plain,
			candidate: plain.with("Chart.yaml", "dependencies: [{name: db, version: 1.0.0}]"),
			want:      findings("render: the chart does not contain its subchart db"),
		},
		"a values file that is gone": {
			current:   plain.with("p.yaml", "a: 1"),
			candidate: plain,
			settings:  &pawlv1.RenderInput{ValuesFiles: []string{"p.yaml"}},
			want:      findings("render: valuesFiles names p.yaml"),
		},
		"the same failure in both": {
			current:   configMapChart(`a: {{ required "a is needed" .Values.a }}`),
			candidate: configMapChart("\n" + `a: {{ required "a is needed" .Values.a }}`),
			want:      findings("not compared: the current version fails to render in the same way"),
		},
		"another failure": {
			current:   configMapChart(`a: {{ required "a is needed" .Values.a }}`),
			candidate: configMapChart(`a: {{ fail "never" }}`),
			want:      findings("render: "),
		},
		"a failure on a stand-in": {
			current:   plain,
			candidate: configMapChart(`a: "{{ if lt (len .Values.a) 32 }}{{ fail "too short" }}{{ end }}"`),
			values:    "a: pawl-secret-1",
			settings:  secret,
			want:      findings("unverified: it fails to render with stand-ins"),
		},
		"a stand-in that is not JSON": {
			current:   plain,
			candidate: configMapChart(`a: "{{ mustFromJson .Values.a }}"`),
			values:    "a: pawl-secret-1",
			settings:  secret,
			want:      findings("unverified: it fails to render with stand-ins"),
		},
		"a guard on a Secret's key": {
			current:   plain,
			candidate: configMapChart(`a: "{{ if .Values.a }}{{ fail "a is gone" }}{{ end }}"`),
			values:    "a: pawl-secret-1",
			settings:  secret,
			want:      findings("render a: "),
		},
		"a failure on a Secret's shape": {
			current:   plain,
			candidate: configMapChart(`a: "{{ .Values.a.key }}"`),
			values:    "a: pawl-secret-1",
			settings:  secret,
			want:      findings("render a.key: "),
		},
		"an API that only a cluster knows": {
			current: plain,
			candidate: plain.with("templates/guard.yaml",
				`{{ if not (.Capabilities.APIVersions.Has "x.example/v1") }}{{ fail "install x" }}{{ end }}`),
			want: findings("unverified: it renders only if the cluster has the APIs that the chart looks for"),
		},
		"a post-renderer that no longer fits": {
			current:   plain,
			candidate: configMapChart("b: x"),
			settings: &pawlv1.RenderInput{PostRenderers: [][]byte{
				[]byte(`{"patches":[{"target":{"kind":"ConfigMap"},"patch":"- {op: remove, path: /data/a}"}]}`),
			}},
			want: findings("render: postRenderers[0]: "),
		},
	})
}
