package preflight_test

import (
	"slices"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestPlaceholdersLetBothVersionsRender(t *testing.T) {
	atTarget := &pawlv1.RenderInput{UnknownTargets: []string{"db.password"}}
	for name, c := range map[string]struct {
		chart    chart
		values   string
		settings *pawlv1.RenderInput
	}{
		"required": {
			chart:    guardChart(`{{ required "give it" .Values.db.password }}`),
			settings: unknownValues,
		},
		"required, piped": {
			chart:    guardChart(`{{ .Values.a | required "x" | b64enc }}{{ required "y" $.Values.b }}`),
			settings: unknownValues,
		},
		"a targetPath": {
			chart:    guardChart(`{{ required "give it" .Values.db.password }}`),
			settings: atTarget,
		},
		"in a list": {
			chart:    guardChart(`{{ range .Values.l }}{{ required "x" .key }}{{ end }}`),
			values:   "l: [{name: a}]",
			settings: &pawlv1.RenderInput{UnknownTargets: []string{"l[0].key"}},
		},
		"a nil pointer": {
			chart:    guardChart(`{{ .Values.a.b.c }}`),
			settings: unknownValues,
		},
		"a function on nil": {
			chart:    guardChart(`{{ .Values.token | b64enc }}`),
			settings: unknownValues,
		},
		"a fail guard": {
			chart:    guardChart(`{{ if not .Values.token }}{{ fail "no way to log in" }}{{ end }}`),
			settings: unknownValues,
		},
		"a guard on two values": {
			chart:    guardChart(`{{ if not (and .Values.a .Values.b) }}{{ fail "both" }}{{ end }}`),
			settings: unknownValues,
		},
		"each entry of a map": {
			chart:    guardChart(`{{ range .Values.m }}{{ required "x" .pw }}{{ end }}`),
			values:   "m: {a: {u: a}, b: {u: b}}",
			settings: unknownValues,
		},
		"a switch": {
			chart: guardChart(`{{ if not .Values.ok }}{{ fail "read the terms" }}{{ end }}`).
				with("values.yaml", "ok: false"),
			settings: unknownValues,
		},
		"a bad default": {
			chart: guardChart(`{{ if eq .Values.p "changeme" }}{{ fail "change it" }}{{ end }}`).
				with("values.yaml", "p: changeme"),
			settings: unknownValues,
		},
		"with": {
			chart:    guardChart(`{{ with .Values.db }}{{ required "x" .password }}{{ end }}`),
			values:   "db: {host: h}",
			settings: unknownValues,
		},
		"a variable": {
			chart:    guardChart("{{ $db := .Values.db }}\n# {{ required \"x\" $db.password }}"),
			values:   "db: {host: h}",
			settings: unknownValues,
		},
		"index": {
			chart:    guardChart(`{{ required "x" (index .Values "api-key") }}`),
			settings: unknownValues,
		},
		"a list is wanted": {
			chart:    guardChart(`{{ range required "x" .Values.hosts }}{{ . }}{{ end }}`),
			settings: unknownValues,
		},
		"a version": {
			chart:    guardChart(`{{ semverCompare ">0" (required "x" .Values.v) }}`),
			settings: unknownValues,
		},
		"a helper": {
			chart: guardChart(`{{ include "pw" (dict "db" .Values.db) }}`).
				with(helperFile, `{{ define "pw" }}{{ required "a password is needed" .db.password }}{{ end }}`),
			values:   "db: {host: h}",
			settings: unknownValues,
		},
		"a helper that is given the dot": {
			chart: guardChart(`{{ with .Values.hook }}{{ include "image" . }}{{ end }}`).
				with(helperFile, `{{ define "image" }}{{ if empty .tag }}{{ fail "give a tag" }}{{ end }}{{ end }}`),
			values:   "hook: {name: h}",
			settings: unknownValues,
		},
		"a helper's result": {
			chart: guardChart(`{{ required "x" (include "pw" .) }}`).
				with(helperFile, `{{ define "pw" }}{{ .Values.pw | default "" }}{{ end }}`),
			settings: unknownValues,
		},
		"parentheses": {
			chart:    guardChart(`{{ required "x" (.Values.a).b }}`),
			settings: unknownValues,
		},
		"nested parentheses": {
			chart:    guardChart(`{{ required "x" (((.Values.a).b).c) }}`),
			settings: unknownValues,
		},
		"a default map": {
			chart:    guardChart(`{{ required "x" (.Values.a | default dict).b }}`),
			settings: unknownValues,
		},
		"dig": {
			chart:    guardChart(`{{ dig "a" "b" "" .Values.AsMap | required "x" }}`),
			settings: unknownValues,
		},
		"dig in a map": {
			chart:    guardChart(`{{ required "x" (dig "b" nil .Values.a) }}`),
			values:   "a: {}",
			settings: unknownValues,
		},
		"dig, piped": {
			chart:    guardChart(`{{ .Values.a | dig "b" "" | required "x" }}`),
			values:   "a: {}",
			settings: unknownValues,
		},
		"a path as a text": {
			chart: guardChart(`{{ include "pw" (dict "key" "auth.password" "context" $) }}`).with(helperFile,
				`{{ define "pw" }}{{ $v := .context.Values }}{{ range splitList "." .key }}`+
					`{{ $v = index $v . }}{{ end }}`+
					`{{ required "a password is needed" $v }}{{ end }}`).with("values.yaml", `auth: {password: ""}`),
			settings: unknownValues,
		},
		"a computed key": {
			chart: guardChart(lookUpDB + `{{ index $s.data (printf "%s-password" .Release.Name) | b64dec }}`),
		},
		"a uid": {
			chart: guardChart(`{{ (lookup "v1" "Namespace" "" "kube-system").metadata.uid | sha256sum }}`),
		},
		"an annotation": {
			chart: guardChart(`{{ index (lookup "v1" "Namespace" "" "web").metadata.annotations ` +
				`"a.io/b" | required "x" }}`),
		},
		"a cluster IP": {
			chart: guardChart(`{{ required "x" (lookup "v1" "Service" "kube-system" "dns").spec.clusterIP }}`),
		},
		"a subchart": {
			chart: chart{
				"charts/db/Chart.yaml":      "{apiVersion: v2, name: db, version: 1.0.0}",
				"charts/db/templates/a.txt": `# {{ required "x" .Values.pw }}`,
			},
			settings: unknownValues,
		},
		"a stand-in's form": {
			chart:    guardChart(`{{ mustFromJson .Values.a }}`),
			values:   "a: pawl-secret-1",
			settings: &pawlv1.RenderInput{StandIns: []string{"a"}},
		},
		"a Secret's key": {
			chart: guardChart(lookUpDB + `{{ required "x" $s.data.password | b64dec }}`),
		},
		"a key from the values": {
			chart:  guardChart(lookUpDB + `{{ required "x" (index $s.data .Values.key) }}`),
			values: "key: tls.key",
		},
		"a Secret's presence": {
			chart: guardChart(lookUpDB + `{{ if not $s }}{{ fail "create it first" }}{{ end }}`),
		},
		"a ConfigMap's key": {
			chart: guardChart(`{{ required "x" (get (lookup "v1" "ConfigMap" "" "c").data "a-b") }}`),
		},
		"a value and a Secret": {
			chart:    guardChart(`{{ required "x" (lookup "v1" "Secret" "" (required "y" .Values.name)).data.k }}`),
			settings: unknownValues,
		},
	} {
		t.Run(name, func(t *testing.T) {
			withClaim := c.chart.with("templates/claim.yaml", claim)
			harmless := upgrade{current: withClaim, candidate: withClaim, values: c.values, settings: c.settings}.run(t)
			isUnverified := len(harmless.GetUnverified()) > 0
			if len(harmless.GetFindings()) > 0 || harmless.GetNotCompared() != "" || !isUnverified {
				t.Errorf("a harmless upgrade must be compared and unverified: %v", harmless)
			}
			harmful := upgrade{current: withClaim, candidate: c.chart, values: c.values, settings: c.settings}.run(t)
			isDataLoss := func(f *pawlv1.Finding) bool { return f.GetCheck() == "data-loss" }
			if !slices.ContainsFunc(harmful.GetFindings(), isDataLoss) {
				t.Errorf("the loss of the claim was not found: %v", harmful)
			}
		})
	}
}
