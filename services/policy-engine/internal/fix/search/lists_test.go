package search_test

import "testing"

func TestMapIntoNamedItems(t *testing.T) {
	current := chart{defaults: "env: {}", data: `{{ range $k, $v := .Values.env }}{{ $k }}: {{ $v }}, {{ end }}`}
	listAt := func(key string) chart {
		return chart{
			defaults: key + ": []",
			data:     `{{ range .Values.` + key + ` }}{{ .name }}: {{ .value }}, {{ end }}`,
		}
	}
	testUpgrades(t, map[string]upgrade{
		"in its place": {
			current: current, candidate: listAt("env"), values: "env: {B: two, A: one}",
			want: `proved: move env.A env[0].value; move env.B env[1].value; set env[0].name "A"; set env[1].name "B"`,
		},
		"under a new key": {
			current: current, candidate: listAt("extraEnv"), values: "env: {A: one}",
			want: `proved: move env.A extraEnv[0].value; set extraEnv[0].name "A"`,
		},
	})
}
