package search_test

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight"
)

var (
	readsColor = chart{defaults: "color: red", data: `color: "{{ .Values.color }}"`}
	readsTint  = chart{defaults: "ui: {tint: red}", data: `color: "{{ .Values.ui.tint }}"`}
)

// serviceIf returns a template that renders a Service under a condition.
func serviceIf(condition string) string {
	return "{{ if " + condition + " }}\n" +
		"{apiVersion: v1, kind: Service, metadata: {name: shop}, spec: {ports: [{port: 80}]}}\n{{ end }}"
}

func deployment(selector, image string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: shop}, spec: {
  selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: app, image: "%[2]s"}]}}}}`, selector, image)
}

func claim(name string) string {
	return `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: "` + name + `"}, ` +
		"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}"
}

func TestMoves(t *testing.T) {
	testUpgrades(t, map[string]upgrade{
		"to a key with an unrelated name": {
			current: readsColor, candidate: readsTint, values: "color: blue",
			want: "proved: move color ui.tint",
		},
		"to a key that only a template names": {
			current: readsColor, values: "color: blue",
			candidate: chart{
				data: `color: "{{ include "tint" .Values.ui }}"`,
				more: `{{ define "tint" }}{{ with . }}{{ .tint }}{{ end }}{{ end }}`,
			},
			want: "proved: move color ui.tint",
		},
		"to the key that feeds the field, and not to its namesake": {
			current: readsColor, values: "color: blue",
			candidate: chart{
				defaults: "{ui: {tint: red}, log: {color: red}}",
				data:     `color: "{{ .Values.ui.tint }}", log: "{{ .Values.log.color }}"`,
			},
			want: "proved: move color ui.tint",
		},
		"a whole subtree, with a value that does nothing yet": {
			current: chart{
				defaults: "db: {host: a, port: 1}",
				data:     `db: "{{ .Values.db.host }}:{{ .Values.db.port }}"`,
			},
			candidate: chart{
				defaults: "sql: {host: a, port: 1}",
				data:     `db: "{{ .Values.sql.host }}:{{ .Values.sql.port }}"`,
			},
			values: "db: {host: orders, port: 5432, pool: 3}",
			want:   "proved: move db sql",
		},
		"a list with one item": {
			current:   chart{defaults: "rules: []", data: `rules: {{ toJson .Values.rules | quote }}`},
			candidate: chart{defaults: "policy: []", data: `rules: {{ toJson .Values.policy | quote }}`},
			values:    "rules: [1]",
			want:      "proved: move rules policy",
		},
		"a free-form map": {
			current:   chart{defaults: "env: {}", data: `env: {{ toJson .Values.env | quote }}`},
			candidate: chart{defaults: "app: {variables: {}}", data: `env: {{ toJson .Values.app.variables | quote }}`},
			values:    "env: {A: one, B: two}",
			want:      "proved: move env app.variables",
		},
		"a subtree in which a key is renamed too": {
			current: chart{
				defaults: "db: {host: a, user: b}",
				data:     `h: {{ .Values.db.host }}, u: {{ .Values.db.user }}`,
			},
			candidate: chart{
				defaults: "sql: {host: a, as: b}",
				data:     `h: {{ .Values.sql.host }}, u: {{ .Values.sql.as }}`,
			},
			values: "db: {host: orders, user: clerk}",
			want:   "proved: move db.host sql.host; move db.user sql.as",
		},
		"a key in every item of a list": {
			current:   chart{data: `hosts: "{{ range .Values.hosts }}{{ .name }}:{{ .port }} {{ end }}"`},
			candidate: chart{data: `hosts: "{{ range .Values.hosts }}{{ .host }}:{{ .port }} {{ end }}"`},
			values:    "hosts: [{name: one, port: 1}, {name: two, port: 2}]",
			want:      "proved: move hosts[0].name hosts[0].host; move hosts[1].name hosts[1].host",
		},
		"behind a new switch": {
			current: readsColor, values: "color: blue",
			candidate: chart{
				defaults: "ui: {enabled: false, color: red}",
				data:     `{{ if .Values.ui.enabled }}color: "{{ .Values.ui.color }}"{{ end }}`,
			},
			want: "proved: move color ui.color; set ui.enabled true",
		},
		"keys that the chart refuses one at a time": {
			current: chart{data: `a: {{ .Values.a }}, b: {{ .Values.b }}, c: {{ .Values.c }}`},
			candidate: chart{
				defaults: "new: {a: x, b: x, c: x}",
				data:     `a: {{ .Values.new.a }}, b: {{ .Values.new.b }}, c: {{ .Values.new.c }}`,
				more: `{{ range list "a" "b" "c" }}{{ if hasKey $.Values . }}{{ fail (print . " is gone") }}` +
					"{{ end }}{{ end }}",
			},
			values: "{a: one, b: two, c: three}",
			want:   "proved: move a new.a; move b new.b; move c new.c",
		},
		"to a key that the chart requires": {
			current: readsColor, values: "color: blue",
			candidate: chart{data: `color: {{ required "tint is required" .Values.tint }}`},
			want:      "proved: move color tint",
		},
		"a refused value that repeats the default": {
			current: readsColor, values: "color: red",
			candidate: chart{defaults: readsTint.defaults, data: readsTint.data, schema: "properties: {color: false}"},
			want:      "proved: move color ui.tint",
		},
		"a value from a Secret": {
			current: readsColor, candidate: readsTint, values: "color: pawl-secret-1", standIns: []string{"color"},
			want: "proved: move color ui.tint",
		},
		"a variable that stands for a number": {
			current:   chart{defaults: "size: 1", data: `size: "{{ .Values.size }}"`},
			candidate: chart{defaults: "count: 1", data: `size: "{{ .Values.count }}"`},
			values:    "size: pawl-unknown-1", standIns: []string{"size"},
			want: "proved: move size count",
		},
		"a text to a key whose default is a number": {
			current:   chart{defaults: "cpu: 1", data: `cpu: "{{ .Values.cpu }}"`},
			candidate: chart{defaults: "limit: 1", data: `cpu: "{{ .Values.limit }}"`},
			values:    "cpu: 500m",
			want:      "proved: move cpu limit",
		},
		"with a finding that no value can mend": {
			current:   chart{defaults: readsColor.defaults, data: readsColor.data, more: deployment("old", "app:1")},
			candidate: chart{defaults: readsTint.defaults, data: readsTint.data, more: deployment("new", "app:1")},
			values:    "color: blue",
			want:      "proved: move color ui.tint but immutable",
		},
	})
}

func TestReshapes(t *testing.T) {
	testUpgrades(t, map[string]upgrade{
		"a switch into a map": {
			current:   chart{defaults: "service: false", more: serviceIf(".Values.service")},
			candidate: chart{defaults: "service: {enabled: false}", more: serviceIf(".Values.service.enabled")},
			values:    "service: true",
			want:      "proved: move service service.enabled",
		},
		"an inverted switch": {
			current:   chart{defaults: "headless: false", more: serviceIf("not .Values.headless")},
			candidate: chart{defaults: "service: {enabled: true}", more: serviceIf(".Values.service.enabled")},
			values:    "headless: true",
			want:      "proved: move headless service.enabled invert",
		},
		"a scalar into a list": {
			current: readsColor, values: "color: blue",
			candidate: chart{defaults: "colors: [red]", data: `color: "{{ join "," .Values.colors }}"`},
			want:      "proved: move color colors[0]",
		},
		"a scalar into a list in its place": {
			current: readsColor, values: "color: blue",
			candidate: chart{defaults: "color: []", data: `color: "{{ range .Values.color }}{{ . }}{{ end }}"`},
			want:      "proved: move color color[0]",
		},
		"a scalar into a map": {
			current: readsColor, values: "color: blue",
			candidate: chart{defaults: "color: {name: red}", data: `color: "{{ .Values.color.name }}"`},
			want:      "proved: move color color.name",
		},
		"a list of scalars into a list of maps": {
			current:   chart{data: `hosts: "{{ range .Values.hosts }}{{ . }} {{ end }}"`},
			candidate: chart{data: `hosts: "{{ range .Values.hosts }}{{ .name }} {{ end }}"`},
			values:    "hosts: [one, two]",
			want:      "proved: move hosts[0] hosts[0].name; move hosts[1] hosts[1].name",
		},
		"a number into a text": {
			current:   chart{data: `port: "{{ .Values.port }}"`},
			candidate: chart{data: `port: "{{ .Values.port }}"`, schema: "properties: {port: {type: string}}"},
			values:    "port: 80",
			want:      "proved: move port port to-string",
		},
		"a repository into a registry and a repository": {
			current: chart{
				defaults: "image: {repository: ghcr.io/a/b}",
				more:     deployment("a", "{{ .Values.image.repository }}:1"),
			},
			candidate: chart{
				defaults: "image: {registry: ghcr.io, repository: a/b}",
				more:     deployment("a", "{{ .Values.image.registry }}/{{ .Values.image.repository }}:2"),
			},
			values: "image: {repository: mirror.example.org/a/b}",
			want: "proved: move image.repository image.registry registry; " +
				"move image.repository image.repository repository",
		},
	})
}

func TestDeletesAndSets(t *testing.T) {
	const onlyColor = "{additionalProperties: false, properties: {color: {}}}"
	testUpgrades(t, map[string]upgrade{
		"a refused key that had no effect": {
			current: readsColor, values: "{color: blue, stray: 1}",
			candidate: chart{data: readsColor.data, schema: onlyColor},
			want:      "proved: delete stray",
		},
		"a refused key that had an effect stays": {
			current: chart{more: serviceIf(".Values.expose")}, values: "expose: true",
			candidate: chart{schema: onlyColor},
			want:      "none", reason: "the new chart refuses expose",
		},
		"a required key gets what the old chart rendered": {
			current:   chart{data: "mode: Fast"},
			candidate: chart{data: `mode: {{ required "set mode" .Values.mode }}`},
			want:      `proved: set mode "Fast"`,
		},
		"a key that the schema requires": {
			current: chart{data: `size: "3"`},
			candidate: chart{
				data:   `size: "{{ .Values.size }}"`,
				schema: "{required: [size], properties: {size: {type: integer}}}",
			},
			want: "proved: set size 3",
		},
		"a required key is not made up": {
			current: readsColor, values: "{color: blue, users: {admin: {}}}",
			candidate: chart{data: readsColor.data + `, token: {{ required "set token" .Values.token }}`},
			want:      "none", reason: "the new chart requires token",
		},
		"a required key is not copied from a Secret": {
			current: chart{more: "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {key: hunter2}}"},
			candidate: chart{
				more: `{apiVersion: v1, kind: Secret, metadata: {name: a}, ` +
					`stringData: {key: {{ required "key" .Values.key }} }}`,
			},
			want: "none", reason: "the new chart requires key",
		},
		"a required key is not made from a stand-in": {
			current:   chart{data: `sum: x{{ sha1sum .Values.token }}`},
			candidate: chart{data: `sum: {{ required "set sum" .Values.sum }}`},
			values:    "token: pawl-secret-1", standIns: []string{"token"},
			want: "none",
		},
		"a switch that now gates a value": {
			current: readsColor, values: "color: blue",
			candidate: chart{
				defaults: "themes: false",
				data:     "{{ if .Values.themes }}" + readsColor.data + "{{ end }}",
			},
			want: "proved: set themes true",
		},
		"a new part that cannot run with the release's values": {
			current: readsColor, values: "color: blue",
			candidate: chart{
				defaults: "canary: {enabled: true}", data: readsColor.data,
				more: `{{ if and .Values.canary.enabled .Values.color }}{{ fail "the canary has no colors" }}{{ end }}`,
			},
			want: "proved: set canary.enabled false",
		},
		"a chart's own safeguard stays on": {
			current: readsColor, values: "color: blue",
			candidate: chart{
				defaults: "{checks: true, migrated: false}", data: readsColor.data,
				more: `{{ if and .Values.checks (not .Values.migrated) }}{{ fail "set migrated to true" }}{{ end }}`,
			},
			want: "none",
		},
		"a claim keeps its name": {
			current:   chart{more: claim("shop-data")},
			candidate: chart{defaults: `suffix: ""`, more: claim("shop{{ with .Values.suffix }}-{{ . }}{{ end }}")},
			want:      `proved: set suffix "data"`,
		},
		"a new layout that would delete a claim is turned off": {
			current: chart{more: claim("data")},
			candidate: chart{
				defaults: "remote: true",
				more:     serviceIf(".Values.remote") + "{{ if not .Values.remote }}\n" + claim("data") + "{{ end }}",
			},
			want: "proved: set remote false",
		},
		"a changed default that blocks nothing stays changed": {
			current: chart{defaults: "{color: red, size: s}", data: readsColor.data + ", size: {{ .Values.size }}"},
			candidate: chart{
				defaults: "{ui: {tint: red}, size: m}",
				data:     readsTint.data + ", size: {{ .Values.size }}",
			},
			values: "color: blue",
			want:   "proved: move color ui.tint",
		},
	})
}

func TestUnprovedResults(t *testing.T) {
	testUpgrades(t, map[string]upgrade{
		"two keys that each take the value": {
			current: readsColor, values: "color: blue",
			candidate: chart{
				defaults: `{hue: "", tint: ""}`,
				data:     `color: "{{ .Values.hue | default .Values.tint }}"`,
			},
			want:   "ambiguous: move color hue | move color tint",
			reason: "2 different edits each restore what the values did: move color to hue; or move color to tint",
		},
		"one value of two has no new key": {
			current:   chart{defaults: readsColor.defaults, data: readsColor.data + ", size: {{ .Values.size }}"},
			candidate: readsTint, values: "{color: blue, size: large}",
			want: "partial: move color ui.tint", reason: "size",
		},
		"a move that breaks an image is not suggested": {
			current: chart{more: deployment("a", "{{ .Values.image }}")}, values: "image: app:1",
			candidate: chart{defaults: "name: other", more: deployment("a", "{{ .Values.name }}:2")},
			want:      "none",
		},
		"a switch whose object only has a look-alike": {
			current: chart{data: readsColor.data, more: serviceIf(".Values.expose")},
			candidate: chart{
				defaults: readsTint.defaults, data: readsTint.data,
				more: strings.Replace(serviceIf("true"), "shop", "reports", 1),
			},
			values: "{color: blue, expose: true}",
			want:   "partial: move color ui.tint", reason: "expose",
		},
		"a move that restores a little by chance is not suggested": {
			current: chart{data: `{{ if .Values.full }}a: x, b: x, c: x{{ end }}`}, values: "full: true",
			candidate: chart{defaults: "other: false", data: `{{ if .Values.other }}a: x{{ end }}`},
			want:      "none", reason: "full",
		},
		"a feature is gone": {
			current: readsColor, candidate: chart{data: "other: x"}, values: "color: blue",
			want: "none", reason: "color",
		},
		"a chart that never renders": {
			current: readsColor, candidate: chart{more: `{{ fail "no" }}`}, values: "color: blue",
			want: "none", reason: "makes the new chart render",
		},
	})
}

// manyRenames returns an upgrade that renames some keys, so that no new name hints at the old one.
func manyRenames(count int) upgrade {
	var u upgrade
	for i := range count {
		u.values += fmt.Sprintf("old%d: text%dx\n", i, i)
		u.current.data += fmt.Sprintf("k%d: '{{ .Values.old%d }}', ", i, i)
		u.candidate.data += fmt.Sprintf("k%d: '{{ .Values.new%d }}', ", i, count-i)
	}
	return u
}

func TestSameUpgradeGivesSameResult(t *testing.T) {
	u := manyRenames(20)
	first := preflight.Run(u.input(t)).GetFixSearch()
	second := preflight.Run(u.input(t)).GetFixSearch()
	if len(first.GetEdits()) != 20 || first.GetStatus() != pawlv1.FixStatus_FIX_STATUS_PROVED {
		t.Errorf("got %s (%s), want 20 proved moves", describe(first), first.GetReason())
	}
	if !proto.Equal(first, second) {
		t.Errorf("got %v and then %v", first, second)
	}
}

func TestBudgetOfRenders(t *testing.T) {
	// Each value is compared with 64 keys, none of which takes it.
	u := manyRenames(60)
	u.candidate.data = "a: b"
	for i := range 64 {
		u.candidate.defaults += fmt.Sprintf("new%d: x\n", i)
	}
	result := preflight.Run(u.input(t)).GetFixSearch()
	isOut := result.GetStatus() == pawlv1.FixStatus_FIX_STATUS_OUT_OF_BUDGET
	if !isOut || result.GetRenders() > 2000 || !strings.Contains(result.GetReason(), "2000 renders") {
		t.Errorf("got %s (%s) after %d renders", describe(result), result.GetReason(), result.GetRenders())
	}
}

func TestBudgetOfTime(t *testing.T) {
	input := manyRenames(20).input(t)
	renders := 0
	input.BeforeRender = func(preflight.Stage) { renders++ }
	budget := preflight.CPUBudget{IsSpent: func() bool { return renders > 300 }, Reason: "it took too long"}
	result := preflight.RunWithinBudget(input, budget).GetFixSearch()
	if result.GetStatus() != pawlv1.FixStatus_FIX_STATUS_OUT_OF_BUDGET || len(result.GetEdits()) > 0 {
		t.Errorf("got %s (%s)", describe(result), result.GetReason())
	}
}
