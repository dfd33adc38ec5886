package preflight_test

import (
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

const (
	claim      = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}}"
	lookUpDB   = `{{ $s := lookup "v1" "Secret" "other" "db" }}`
	helperFile = "templates/_helpers.tpl"
)

var unknownValues = &pawlv1.RenderInput{HasUnknownValues: true}

func guardedBy(guard string) chart { return chart{"templates/guard.txt": "# " + guard} }

func TestPlaceholdersLetBothVersionsRender(t *testing.T) {
	atTarget := &pawlv1.RenderInput{UnknownTargets: []string{"db.password"}}
	for name, c := range map[string]struct {
		chart  chart
		values string
		setup  *pawlv1.RenderInput
	}{
		"required":              {chart: guardedBy(`{{ required "give it" .Values.db.password }}`), setup: unknownValues},
		"required, piped":       {chart: guardedBy(`{{ .Values.a | required "x" | b64enc }}{{ required "y" $.Values.b }}`), setup: unknownValues},
		"a targetPath":          {chart: guardedBy(`{{ required "give it" .Values.db.password }}`), setup: atTarget},
		"in a list":             {chart: guardedBy(`{{ range .Values.l }}{{ required "x" .key }}{{ end }}`), values: "l: [{name: a}]", setup: &pawlv1.RenderInput{UnknownTargets: []string{"l[0].key"}}},
		"a nil pointer":         {chart: guardedBy(`{{ .Values.a.b.c }}`), setup: unknownValues},
		"a function on nil":     {chart: guardedBy(`{{ .Values.token | b64enc }}`), setup: unknownValues},
		"a fail guard":          {chart: guardedBy(`{{ if not .Values.token }}{{ fail "no way to log in" }}{{ end }}`), setup: unknownValues},
		"a guard on two values": {chart: guardedBy(`{{ if not (and .Values.a .Values.b) }}{{ fail "both" }}{{ end }}`), setup: unknownValues},
		"each entry of a map":   {chart: guardedBy(`{{ range .Values.m }}{{ required "x" .pw }}{{ end }}`), values: "m: {a: {u: a}, b: {u: b}}", setup: unknownValues},
		"a switch":              {chart: guardedBy(`{{ if not .Values.ok }}{{ fail "read the terms" }}{{ end }}`).and("values.yaml", "ok: false"), setup: unknownValues},
		"a bad default":         {chart: guardedBy(`{{ if eq .Values.p "changeme" }}{{ fail "change it" }}{{ end }}`).and("values.yaml", "p: changeme"), setup: unknownValues},
		"with":                  {chart: guardedBy(`{{ with .Values.db }}{{ required "x" .password }}{{ end }}`), values: "db: {host: h}", setup: unknownValues},
		"a variable":            {chart: guardedBy("{{ $db := .Values.db }}\n# {{ required \"x\" $db.password }}"), values: "db: {host: h}", setup: unknownValues},
		"index":                 {chart: guardedBy(`{{ required "x" (index .Values "api-key") }}`), setup: unknownValues},
		"a list is wanted":      {chart: guardedBy(`{{ range required "x" .Values.hosts }}{{ . }}{{ end }}`), setup: unknownValues},
		"a version":             {chart: guardedBy(`{{ semverCompare ">0" (required "x" .Values.v) }}`), setup: unknownValues},
		"a helper": {
			chart:  guardedBy(`{{ include "pw" (dict "db" .Values.db) }}`).and(helperFile, `{{ define "pw" }}{{ required "a password is needed" .db.password }}{{ end }}`),
			values: "db: {host: h}", setup: unknownValues,
		},
		"a helper that is given the dot": {
			chart: guardedBy(`{{ with .Values.hook }}{{ include "image" . }}{{ end }}`).
				and(helperFile, `{{ define "image" }}{{ if empty .tag }}{{ fail "give a tag" }}{{ end }}{{ end }}`),
			values: "hook: {name: h}", setup: unknownValues,
		},
		"a helper's result": {
			chart: guardedBy(`{{ required "x" (include "pw" .) }}`).and(helperFile, `{{ define "pw" }}{{ .Values.pw | default "" }}{{ end }}`), setup: unknownValues,
		},
		"parentheses":        {chart: guardedBy(`{{ required "x" (.Values.a).b }}`), setup: unknownValues},
		"nested parentheses": {chart: guardedBy(`{{ required "x" (((.Values.a).b).c) }}`), setup: unknownValues},
		"a default map":      {chart: guardedBy(`{{ required "x" (.Values.a | default dict).b }}`), setup: unknownValues},
		"dig":                {chart: guardedBy(`{{ dig "a" "b" "" .Values.AsMap | required "x" }}`), setup: unknownValues},
		"dig in a map": {
			chart: guardedBy(`{{ required "x" (dig "b" nil .Values.a) }}`), values: "a: {}", setup: unknownValues,
		},
		"dig, piped": {
			chart: guardedBy(`{{ .Values.a | dig "b" "" | required "x" }}`), values: "a: {}", setup: unknownValues,
		},
		"a path as a text": {
			chart: guardedBy(`{{ include "pw" (dict "key" "auth.password" "context" $) }}`).and(helperFile,
				`{{ define "pw" }}{{ $v := .context.Values }}{{ range splitList "." .key }}{{ $v = index $v . }}{{ end }}`+
					`{{ required "a password is needed" $v }}{{ end }}`).and("values.yaml", `auth: {password: ""}`),
			setup: unknownValues,
		},
		"a computed key": {chart: guardedBy(lookUpDB + `{{ index $s.data (printf "%s-password" .Release.Name) | b64dec }}`)},
		"a uid":          {chart: guardedBy(`{{ (lookup "v1" "Namespace" "" "kube-system").metadata.uid | sha256sum }}`)},
		"an annotation": {
			chart: guardedBy(`{{ index (lookup "v1" "Namespace" "" "web").metadata.annotations "a.io/b" | required "x" }}`),
		},
		"a cluster IP": {chart: guardedBy(`{{ required "x" (lookup "v1" "Service" "kube-system" "dns").spec.clusterIP }}`)},
		"a subchart": {
			chart: chart{"charts/db/Chart.yaml": "{apiVersion: v2, name: db, version: 1.0.0}", "charts/db/templates/a.txt": `# {{ required "x" .Values.pw }}`},
			setup: unknownValues,
		},
		"a stand-in's form":     {chart: guardedBy(`{{ mustFromJson .Values.a }}`), values: "a: pawl-secret-1", setup: &pawlv1.RenderInput{StandIns: []string{"a"}}},
		"a Secret's key":        {chart: guardedBy(lookUpDB + `{{ required "x" $s.data.password | b64dec }}`)},
		"a key from the values": {chart: guardedBy(lookUpDB + `{{ required "x" (index $s.data .Values.key) }}`), values: "key: tls.key"},
		"a Secret's presence":   {chart: guardedBy(lookUpDB + `{{ if not $s }}{{ fail "create it first" }}{{ end }}`)},
		"a ConfigMap's key":     {chart: guardedBy(`{{ required "x" (get (lookup "v1" "ConfigMap" "" "c").data "a-b") }}`)},
		"a value and a Secret":  {chart: guardedBy(`{{ required "x" (lookup "v1" "Secret" "" (required "y" .Values.name)).data.k }}`), setup: unknownValues},
	} {
		t.Run(name, func(t *testing.T) {
			withClaim := c.chart.and("templates/claim.yaml", claim)
			harmless := upgrade{old: withClaim, new: withClaim, values: c.values, setup: c.setup}.run(t)
			if len(harmless.GetFindings()) > 0 || harmless.GetNotCompared() != "" || len(harmless.GetUnverified()) == 0 {
				t.Errorf("a harmless upgrade must be compared and unverified: %v", harmless)
			}
			harmful := upgrade{old: withClaim, new: c.chart, values: c.values, setup: c.setup}.run(t)
			if !slices.ContainsFunc(harmful.GetFindings(), func(f *pawlv1.Finding) bool { return f.GetCheck() == "data-loss" }) {
				t.Errorf("the loss of the claim was not found: %v", harmful)
			}
		})
	}
}

func TestWhatPlaceholdersMustNotDo(t *testing.T) {
	const withPlaceholder = "unverified: it was rendered with a placeholder for a"
	needsA := data(`a: "{{ required "a is needed" .Values.a }}"`)
	optionalClaim := `{{ if not .Values.existingClaim }}{{ if not .Values.a }}{{ fail "no a" }}{{ end }}` + claim + `{{ end }}`
	try(t, map[string]upgrade{
		"count as lost where another value would do": {
			old: data(`a: "{{ required "x" (or .Values.a .Values.b) }}"`), new: data(`a: "{{ .Values.b }}"`),
			setup: unknownValues, want: is(withPlaceholder),
		},
		"hide a lost value": {
			old: data(`a: "{{ required "x" .Values.a }}", b: "{{ .Values.b }}"`), new: needsA, values: "b: mine", setup: unknownValues,
			want: is("lost-value b: ", withPlaceholder),
		},
		"supply what only the candidate requires": {
			old: needsA, new: data(`a: "{{ .Values.a }}", b: "{{ required "b is needed" .Values.b }}"`), setup: unknownValues,
			want: is("render", withPlaceholder),
		},
		"supply a key that only the candidate looks up": {
			old: guardedBy(lookUpDB + `{{ required "x" $s.data.password }}`), new: guardedBy(lookUpDB + `{{ required "x" $s.data.token }}`),
			want: is("render", "unverified: it was rendered with a placeholder for the Secret db"),
		},
		"stand for an input that cannot hold the value": {
			old: needsA, new: needsA, setup: &pawlv1.RenderInput{UnknownTargets: []string{"other"}},
			want: is("unverified: it was rendered with a placeholder for other", "not compared: the current version fails to render in the same way"),
		},
		"get round a guard by turning a claim off": {
			old: chart{"templates/a.yaml": optionalClaim}, new: chart{}, setup: unknownValues,
			want: is("data-loss", "note resource-removed", withPlaceholder),
		},
		"get round a guard on what git sets": {
			old: guardedBy(`{{ if .Values.a }}{{ fail "never" }}{{ end }}`), new: data(""), values: "a: true", setup: unknownValues,
			want: is("not compared: the current version does not render"),
		},
		"fail a schema by their type": {
			old: needsA, new: needsA.and("values.schema.json", `{"properties": {"a": {"type": "integer"}}}`), setup: unknownValues,
			want: is(withPlaceholder, "unverified: the value of a is a stand-in"),
		},
		"miss what the current schema requires": {
			old: data("").and("values.schema.json", `{"required": ["a"]}`), new: needsA, setup: unknownValues, want: is(withPlaceholder),
		},
		"miss a targetPath that only the candidate requires": {
			old: data(""), new: needsA, setup: &pawlv1.RenderInput{UnknownTargets: []string{"a"}}, want: is(withPlaceholder),
		},
	})
}

func TestTheSearchForPlaceholdersIsBoundedAndRepeatable(t *testing.T) {
	// Each content leads to a failure that has not been seen.
	endless := guardedBy(`{{ fail (print .Values.a .Values.b .Values.c .Values.d .Values.e .Values.f) }}`)
	u := upgrade{old: endless, new: endless, setup: unknownValues}
	verdict := u.run(t)
	if !strings.HasPrefix(verdict.GetNotCompared(), "the current version fails") || !proto.Equal(verdict, u.run(t)) {
		t.Errorf("verdict %v", verdict)
	}
}
