package preflight_test

import "testing"

func TestEachValueThatSatisfiesAGuardIsCompared(t *testing.T) {
	guard := guardChart(`{{ if not (or .Values.url .Values.dsn .Values.password) }}{{ fail "no login" }}{{ end }}`)
	unlessExternal := func(object string) chart {
		return guard.with("templates/a.yaml", `{{ if not (or .Values.url .Values.dsn) }}`+object+`{{ end }}`)
	}
	sized := unlessExternal(`{apiVersion: v1, kind: ConfigMap, metadata: {name: db}, data: {a: "{{ .Values.size }}"}}`)
	fixed := unlessExternal(`{apiVersion: v1, kind: ConfigMap, metadata: {name: db}, data: {a: small}}`)
	url := unverifiedPlaceholder + "url"
	password := unverifiedPlaceholder + "password"
	testUpgrades(t, map[string]upgrade{
		"a claim is dropped": {
			current:   unlessExternal(claim),
			candidate: guard,
			settings:  unknownValues,
			want:      findings("data-loss", url, password),
		},
		"a value is lost": {
			current:   sized,
			candidate: fixed,
			values:    "size: large",
			settings:  unknownValues,
			want:      findings("lost-value size", url, password),
		},
		"nothing changes": {
			current:   sized,
			candidate: sized,
			values:    "size: large",
			settings:  unknownValues,
			want:      findings(url, password),
		},
	})
}
