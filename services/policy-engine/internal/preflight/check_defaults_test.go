package preflight_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestChangedDefaults(t *testing.T) {
	reads := configMapChart(`a: "{{ .Values.web.snippets }}", b: {{ toJson .Values.limits | quote }}`)
	with := func(defaults string) chart { return reads.with("values.yaml", defaults) }
	inSubchart := func(defaults string) chart {
		return chart{
			"charts/db/Chart.yaml":       "{apiVersion: v2, name: db, version: 1.0.0}",
			"charts/db/values.yaml":      defaults,
			"charts/db/templates/a.yaml": configMapChart(`a: "{{ .Values.tls }}"`)["templates/main.yaml"],
		}
	}
	const note = "note default-changed: "
	testUpgrades(t, map[string]upgrade{
		"flips a boolean default that the release does not set": {
			current:   with("web: {snippets: true, unread: true, port: 1}"),
			candidate: with("web: {snippets: false, unread: false, port: 2}"),
			values:    "web: {other: 1}",
			want: findings(note + "the default of web.snippets changes from true to false, and the release does " +
				"not set it; that affects data.a of ConfigMap shop"),
		},
		"the release sets it": {
			current:   with("{web: {snippets: true}}"),
			candidate: with("{web: {snippets: false}}").with("templates/b.yaml", claim),
			values:    "web: {snippets: true}",
			want:      findings("note resource-added"),
		},
		"an empty map is filled": {
			current:   with("{web: {}, limits: {}}"),
			candidate: with("{web: {}, limits: {memory: 1Gi}}"),
			want:      findings(note + `the default of limits changes from nothing to {"memory":"1Gi"}`),
		},
		"a default is dropped": {
			current:   with("{web: {}, limits: {cpu: 1, memory: 1Gi}}"),
			candidate: with("{web: {}, limits: {cpu: 1}}"),
			want:      findings(note + "the default of limits.memory changes from 1Gi to nothing"),
		},
		"in a subchart": {
			current:   inSubchart("tls: false"),
			candidate: inSubchart("tls: true"),
			want:      findings(note + "the default of db.tls changes from false to true"),
		},
		"a new switch": {
			current:   configMapChart("v: x"),
			candidate: configMapChart(`v: x, mount: "{{ .Values.mount }}"`).with("values.yaml", "mount: false"),
			want:      findings(note + "mount is new and defaults to false"),
		},
		"a new switch for what was always there": {
			current: configMapChart("a: x, b: x, c: x"),
			candidate: configMapChart("{{ if .Values.create }}a: x, b: x, c: z{{ end }}").
				with("values.yaml", "create: true"),
		},
		"an image's tag has a note of its own": {
			current:   deploymentChart("app:{{ .Values.version }}").with("values.yaml", "version: v1"),
			candidate: deploymentChart("app:{{ .Values.version }}").with("values.yaml", "version: v2"),
			want:      findings("note image-changed"),
		},
		"turns an object into a hook": {
			current: chart{"templates/a.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"},
			candidate: chart{"templates/a.yaml": "{apiVersion: v1, kind: ConfigMap, " +
				"metadata: {name: a, annotations: {helm.sh/hook: pre-upgrade}}}"},
			want: findings("note resource-removed", note+"ConfigMap a turns into a hook (pre-upgrade)"),
		},
	})
}

func TestManyChangedDefaultsAreCountedAndNotProbed(t *testing.T) {
	withDefaults := func(content int) chart {
		var defaults strings.Builder
		for i := range 100 {
			fmt.Fprintf(&defaults, "k%d: %d\n", i, content)
		}
		return configMapChart(`{{ range $k, $v := .Values }}{{ $k }}: "{{ $v }}",{{ end }}`).
			with("values.yaml", defaults.String())
	}
	got := summarize(upgrade{current: withDefaults(1), candidate: withDefaults(2)}.run(t))
	const last = "note default-changed: more defaults change, and may take effect: "
	if len(got) != 5 || !strings.HasPrefix(got[len(got)-1], last) {
		t.Errorf("got:\n%s", strings.Join(got, "\n"))
	}
}

func TestANoteShowsNoDefaultThatGoesIntoASecret(t *testing.T) {
	secret := objectChart("v1", "Secret", "stringData: {a: {{ .Values.password }} }")
	testUpgrades(t, map[string]upgrade{
		"a password": {
			current:   secret.with("values.yaml", "password: hunter2a"),
			candidate: secret.with("values.yaml", "password: hunter2b"),
			want: findings("note default-changed: the default of password changes, and the release does not set it; " +
				"that affects data.a of Secret shop"),
		},
	})
}
