package preflight_test

import (
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// serviceIf returns a chart that renders the Service extra under a condition, beside a ConfigMap.
func serviceIf(condition string) chart {
	return configMapChart("").with("templates/extra.yaml", "{{ if "+condition+" }}\n"+
		"{apiVersion: v1, kind: Service, metadata: {name: extra}, spec: {ports: [{port: 80}]}}\n{{ end }}")
}

func TestAValueDoesNotHideAnotherInItsGroup(t *testing.T) {
	named := func(name, data string) chart {
		return chart{"templates/a.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: "` + name + `"}, ` +
			`data: { v: x, ` + data + ` }}`}
	}
	const (
		switchedName = `shop{{ if .Values.suffix }}-main{{ end }}`
		claimIfWeb   = "{{ if .Values.web }}" + claim + "{{ end }}"
		numberedName = `shop-{{ .Values.shard }}`
	)
	testUpgrades(t, map[string]upgrade{
		"loses a switch, and another value that is probed in the same group renames the object": {
			current:   named(switchedName, `{{ if .Values.debug }}debug: "on"{{ end }}`),
			candidate: named(switchedName, `debug: "on"`),
			values:    "{suffix: false, debug: false}",
			want:      findings("lost-value debug: it has no effect any more; it used to keep out data.debug"),
		},
		"the same, where clearing renames it too": {
			current:   named(numberedName, `{{ if ne (toString .Values.mode) "quiet" }}debug: "on"{{ end }}`),
			candidate: named(numberedName, `debug: "on"`),
			values:    "{shard: 1, mode: quiet}",
			want:      findings("lost-value mode: "),
		},
		"another switch turns the object off": {
			current:   serviceIf("and .Values.web (not .Values.skip)").with("templates/b.yaml", claimIfWeb),
			candidate: serviceIf(".Values.web").with("templates/b.yaml", claimIfWeb),
			values:    "{web: true, skip: true}",
			want:      findings("lost-value skip: ", "note resource-added"),
		},
		"another switch turns its block off": {
			current:   named("shop", `{{ if .Values.tls }}{{ if .Values.redirect }}r: "on"{{ end }}{{ end }}`),
			candidate: named("shop", `{{ if .Values.tls }}r: "on"{{ end }}`),
			values:    "{tls: true, redirect: false}",
			want:      findings("lost-value redirect: "),
		},
	})
}

func TestASwitchThatTheCurrentChartRefusesToFlip(t *testing.T) {
	refusing := func(condition string) chart {
		return serviceIf(".Values.canary").
			with("templates/guard.txt", `# {{ if `+condition+` }}{{ fail "the canary needs more" }}{{ end }}`)
	}
	needsMonitoring := refusing("and .Values.canary (not .Values.monitoring)")
	lost := findings("lost-value canary: it has no effect any more; it used to keep out Service extra",
		"note resource-added")
	testUpgrades(t, map[string]upgrade{
		"loses a switch that the current chart refuses to have flipped": {
			current:   needsMonitoring.with("values.yaml", "canary: true"),
			candidate: serviceIf("true"),
			values:    "{a: true, canary: false, monitoring: false}",
			want:      lost,
		},
		"the switch that it needs is a default": {
			current:   needsMonitoring.with("values.yaml", "{canary: false, monitoring: false}"),
			candidate: serviceIf("true"),
			values:    "canary: false",
			want:      lost,
		},
		"the feature is gone": {
			current:   needsMonitoring,
			candidate: configMapChart("v: z"),
			values:    "{canary: false, monitoring: false}",
		},
		"no other switch allows it": {
			current:   refusing(".Values.canary"),
			candidate: serviceIf("true"),
			values:    "{canary: false, monitoring: false}",
			want:      findings("note resource-added", "unverified: the new chart does not read canary, and"),
		},
	})
}

func TestARetiredKey(t *testing.T) {
	flags := configMapChart(`args: "--port=80 --max={{ .Values.max }}"`).with("values.yaml", "max: 3")
	const retired = "note default-changed: the chart retires max, whose value only repeated the default; " +
		"it used to set data.args of ConfigMap shop"
	testUpgrades(t, map[string]upgrade{
		"retires a key whose value only repeated the old default": {
			current:   flags,
			candidate: configMapChart(`args: "--port=81"`),
			values:    "max: 3",
			want:      findings(retired),
		},
		"its whole field goes": {
			current:   flags,
			candidate: configMapChart(""),
			values:    "max: 3",
			want:      findings(retired),
		},
		"the value was the user's own": {
			current:   flags,
			candidate: configMapChart(`args: "--port=80"`),
			values:    "max: 4",
			want:      findings("lost-value max: "),
		},
		"the chart now sets something else": {
			current:   flags,
			candidate: configMapChart(`args: "--port=80 --max=9"`),
			values:    "max: 3",
			want:      findings("lost-value max: "),
		},
		"the chart still offers the key": {
			current:   flags,
			candidate: configMapChart(`args: "--port=80"`).with("values.yaml", "max: 3"),
			values:    "max: 3",
			want:      findings("lost-value max: "),
		},
		"the key has moved, and is off there": {
			current:   serviceIf(".Values.metrics").with("values.yaml", "metrics: true"),
			candidate: serviceIf(".Values.web.metrics").with("values.yaml", "web: {metrics: false}"),
			values:    "metrics: true",
			want:      findings("lost-value metrics: ", "note resource-removed", "note default-changed: web.metrics"),
		},
	})
}

func TestTextThatComesOutQuoted(t *testing.T) {
	file := func(content string) chart { return objectChart("v1", "ConfigMap", "data:\n  conf: |"+content) }
	secret := func(expression string) chart {
		return objectChart("v1", "Secret", "data: {conf: {{ "+expression+" | b64enc }} }")
	}
	asText := file("{{ .Values.config | nindent 4 }}")
	asMap := file("{{ toYaml .Values.config | nindent 4 }}").with("values.yaml", "config: {}")
	nestedText := file("\n    app:{{ .Values.config | nindent 6 }}")
	nestedMap := file("\n    app:{{ toYaml .Values.config | nindent 6 }}")
	const settings = `config: "level: debug\nport: 80\n"`
	reshaped := findings("lost-value config: its effect has changed shape: the chart now writes this text as one " +
		"quoted string in data.conf of ")
	testUpgrades(t, map[string]upgrade{
		"expects a map where the user has text": {current: asText, candidate: asMap, values: settings, want: reshaped},
		"the text is not YAML": {
			current: asText, candidate: asMap, values: `config: "[main]\nlevel = debug\n"`, want: reshaped,
		},
		"the text is one line of JSON": {
			current: asText, candidate: asMap, values: `config: '{"level": "debug"}'`, want: reshaped,
		},
		"as JSON in a Secret": {
			current: secret(".Values.config"), candidate: secret("toJson .Values.config"),
			values: settings, want: reshaped,
		},
		"in a section of a file": {current: nestedText, candidate: nestedMap, values: settings, want: reshaped},
		"the values become a map with it": {
			current: asText, candidate: asMap, values: settings, newValues: "config: {level: debug, port: 80}",
		},
		"it was quoted before": {
			current:   asMap,
			candidate: file("\n    # generated{{ toYaml .Values.config | nindent 4 }}"),
			values:    settings,
		},
		"toYaml writes the field itself": {
			current:   asText,
			candidate: objectChart("v1", "ConfigMap", "data:\n  v: z\n  conf: {{ toYaml .Values.config | nindent 4 }}"),
			values:    settings,
		},
		"a script moves into a file of settings": {
			current: asText, candidate: nestedMap, values: `config: "echo a\necho b\n"`,
		},
		"the text is a stand-in": {
			current: asText, candidate: asMap, values: settings,
			settings: &pawlv1.RenderInput{StandIns: []string{"config"}},
		},
	})
}

func TestEmptyLabelsInTheDifference(t *testing.T) {
	const before = "spec: {template: {metadata: {name: a}}}"
	const after = "spec: {template: {metadata: {name: a, labels: null}}}"
	const onlyVolatile = `spec: {template: {metadata: {name: a, labels: {helm.sh/chart: shop}}}}`
	for name, c := range map[string]struct{ apiVersion, kind, after, want string }{
		"adds labels: null deep inside a custom object": {"x.example/v1", "Pool", after, "+      labels: null\n"},
		"in a built-in object":                          {"apps/v1", "Deployment", after, ""},
		"only a volatile label in a custom object":      {"x.example/v1", "Pool", onlyVolatile, ""},
	} {
		t.Run(name, func(t *testing.T) {
			u := upgrade{
				current:   objectChart(c.apiVersion, c.kind, before),
				candidate: objectChart(c.apiVersion, c.kind, c.after),
			}
			var got strings.Builder
			for _, diff := range u.run(t).GetDiffs() {
				got.WriteString(diff.GetText())
			}
			if !strings.Contains(got.String(), c.want) || (got.Len() == 0) != (c.want == "") {
				t.Errorf("got %q, want %q", got.String(), c.want)
			}
		})
	}
}
