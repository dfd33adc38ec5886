package preflight_test

import (
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestLostValues(t *testing.T) {
	withSubchart := func(name string) chart {
		template := configMapChart(`a: "{{ .Values.a }}"`)["templates/main.yaml"]
		return chart{}.
			with("charts/"+name+"/Chart.yaml", "{apiVersion: v2, name: "+name+", version: 1.0.0}").
			with("charts/"+name+"/templates/a.yaml", template)
	}
	gated := func(condition string) chart {
		return configMapChart("").
			with("templates/extra.yaml",
				"{{ if "+condition+" }}\n{apiVersion: v1, kind: Service, metadata: {name: extra}, "+
					"spec: {ports: [{port: 80}]}}\n{{ end }}")
	}
	testUpgrades(t, map[string]upgrade{
		"a renamed key": {
			current:   configMapChart(`a: "{{ .Values.in.class }}"`),
			candidate: configMapChart(`a: "{{ .Values.in.className }}"`),
			values:    "in: {class: nginx}",
			want: findings("lost-value in.class: it has no effect any more; " +
				"it used to set data.a of ConfigMap shop"),
		},
		"deep in a list": {
			current:   configMapChart(`a: "{{ range .Values.l }}{{ .x }}{{ .m.z }}{{ end }}"`),
			candidate: configMapChart(`a: "{{ range .Values.l }}{{ .x }}{{ end }}"`),
			values:    "l: [{x: p, m: {z: q}}]",
			want:      findings("lost-value l[0].m.z: "),
		},
		"a value that equalled the old default": {
			current:   configMapChart(`a: "{{ .Values.k }}"`).with("values.yaml", "k: 1"),
			candidate: configMapChart(`a: "2"`),
			values:    "k: 1",
			want:      findings("lost-value k: "),
		},
		"a switch that turned something on": {
			current:   gated(".Values.x"),
			candidate: gated("false"),
			values:    "x: true",
			want: findings(
				"lost-value x: it has no effect any more; it used to set Service extra",
				"note resource-removed",
			),
		},
		"a switch that kept something out": {
			current:   gated(".Values.x"),
			candidate: gated("true"),
			values:    "x: false",
			want: findings(
				"lost-value x: it has no effect any more; it used to keep out Service extra",
				"note resource-added",
			),
		},
		"a null that removed a default": {
			current:   gated(".Values.x").with("values.yaml", "x: true"),
			candidate: gated("true"),
			values:    "x: null",
			want:      findings("lost-value x: ", "note resource-added"),
		},
		"a number that another flag happens to have": {
			current:   configMapChart(`a: "--max={{ .Values.max }}"`),
			candidate: configMapChart(`a: "--max=10 --retries=3"`),
			values:    "max: 3",
			want:      findings("lost-value max: "),
		},
		"a value that is checked, and not used": {
			current: configMapChart(`a: "{{ .Values.mode }}"`),
			values:  "mode: ha",
			want:    findings("lost-value mode: "),
			candidate: configMapChart(`a: single{{ if not (has .Values.mode (list "ha" "single")) }}`+
				`{{ fail "no" }}{{ end }}`).
				with("values.yaml", "mode: single"),
		},
		"a line of a file, in a Secret": {
			current: objectChart("v1", "Secret",
				`data: {f: {{ printf "a=1\nb=%s\nc=%s" .Values.b (randAlpha 9) | b64enc }} }`),
			values:    "b: hello",
			candidate: objectChart("v1", "Secret", `data: {f: {{ printf "a=2\nb=\nc=%s" (randAlpha 9) | b64enc }} }`),
			want:      findings("lost-value b: "),
		},
		"a value that only the notes still read": {
			current:   configMapChart(`a: "{{ .Values.a }}"`),
			candidate: configMapChart("").with("templates/NOTES.txt", "{{ .Values.a }}"),
			values:    "a: x",
			want:      findings("lost-value a: "),
		},
		"a subchart that has another name": {
			current:   withSubchart("db"),
			candidate: withSubchart("pg"),
			values:    "db: {a: x}",
			want:      findings("lost-value db.a: "),
		},
	})
}

func TestAnUnknownValueThatMustBeSetCanBeLost(t *testing.T) {
	atTarget := &pawlv1.RenderInput{UnknownTargets: []string{"password"}}
	reads := func(key string) chart { return configMapChart(`a: "{{ .Values.` + key + ` | default "changeme" }}"`) }
	withDefault := func(key string) chart { return reads(key).with("values.yaml", key+": changeme") }
	const assumed = unverifiedPlaceholder + "password"
	lost := findings("lost-value password: it has no effect any more", assumed)
	testUpgrades(t, map[string]upgrade{
		"at a targetPath": {
			current:   reads("password"),
			candidate: reads("token"),
			settings:  atTarget,
			want:      lost,
		},
		"with the same default": {
			current:   withDefault("password"),
			candidate: withDefault("token"),
			settings:  atTarget,
			want:      lost,
		},
		"behind required": {
			current:   configMapChart(`a: "{{ required "x" .Values.password }}"`),
			candidate: reads("token"),
			settings:  unknownValues,
			want:      lost,
		},
		"forbidden by the schema": {
			current:   withDefault("password"),
			candidate: reads("password").with("values.schema.json", `{"additionalProperties": false}`),
			settings:  atTarget,
			want:      findings("schema password: the schema has no such key", assumed),
		},
		"still read": {
			current:   withDefault("password"),
			candidate: reads("password"),
			settings:  atTarget,
			want:      findings(assumed),
		},
		"never was read": {
			current:   configMapChart("a: b"),
			candidate: configMapChart("a: c"),
			settings:  atTarget,
			want:      findings(assumed),
		},
	})
}
