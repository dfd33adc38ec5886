package inventory_test

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
	"github.com/pawl-dev/pawl/services/scanner/internal/secret"
)

func readValues(t *testing.T, tree files, options values.Options, all bool) *pawlv1.Values {
	t.Helper()
	reader := &inventory.Reader{Options: options}
	query := inventory.Query{GetValuesRequest: &pawlv1.GetValuesRequest{Release: "shop", All: all}}
	answer, err := reader.Values(t.Context(), tree, query)
	if answer.NeededChart != nil {
		query.Chart = &inventory.FetchedChart{Files: map[string][]byte{
			"Chart.yaml": []byte("{apiVersion: v2, name: shop, version: 1.0.0}"),
			"values.yaml": []byte(
				"{logLevel: info, up: false, s: '', i: 0, f: 0, b: false, e: '', l: [], apiKeys: {}}",
			),
		}}
		answer, err = reader.Values(t.Context(), tree, query)
	}
	if err != nil || answer.Response == nil {
		t.Fatalf("%v; answer %v", err, answer)
	}
	return answer.Response.GetValues()
}

func shopWithSpec(spec string, others ...string) files {
	return files{
		"shop.yaml":   helmRelease("shop", "1.0.0", spec),
		"charts.yaml": charts,
		"in.yaml":     documents(others...),
	}
}

func helmOperatorShop(spec string, others ...string) files {
	return files{
		"shop.yaml": "{apiVersion: helm.fluxcd.io/v1, kind: HelmRelease, metadata: {name: shop, namespace: web}, " +
			"spec: {chart: {git: 'git@git.example:fleet', path: chart}, " + spec + "}}",
		"in.yaml":                documents(others...),
		"chart/Chart.yaml":       "{apiVersion: v2, name: shop, version: 1.0.0}",
		"chart/prod.yaml":        "file: 1",
		"chart/templates/a.yaml": "a: {{ .Values.a }}",
	}
}

const (
	fromMap    = "valuesFrom: [{kind: ConfigMap, name: in}]"
	fromSecret = "valuesFrom: [{kind: Secret, name: in}]"
)

var standIn = regexp.MustCompile(`pawl-secret-[0-9a-f]{16}|pawl-key-[0-9a-f]{12}|\b\d{6}\b`)

func TestValues(t *testing.T) {
	atPath := func(kind, more string) string {
		return "valuesFrom: [{kind: " + kind + ", name: in, valuesKey: k, targetPath: a.b" + more + "}]"
	}
	for name, c := range map[string]struct {
		files   files
		options values.Options
		// want has # for a stand-in.
		want     string
		problems []string
	}{
		"inline wins, and null stays": {
			files: shopWithSpec(
				fromSecret+", values: {replicaCount: 3}",
				secretManifest("web", "in", `values.yaml: "replicaCount: 5\nlogLevel:\n"`),
			),
			want: `{"logLevel":null,"replicaCount":3}`,
		},
		"maps merge and lists replace": {
			files: shopWithSpec(
				fromMap+", values: {m: {b: 2}, l: [3]}",
				configMap("web", "in", `values.yaml: "{m: {a: 1, b: 1}, l: [1, 2], e: {}}"`),
			),
			want: `{"e":{},"l":[3],"m":{"a":1,"b":2}}`,
		},
		"stand-ins keep types, booleans, emptiness and the keys that the chart names": {
			files: shopWithSpec(
				fromSecret,
				secretManifest("web", "in", `values.yaml: "{s: hunter2, i: 5, f: 0.5, b: true, e: '', l: [x]}"`),
			),
			want: `{"b":true,"e":"","f":#.5,"i":#,"l":["#"],"s":"#"}`,
		},
		"a key that only a Secret has is masked": {
			files: shopWithSpec(
				fromSecret+", values: {own: {shared: 1}}",
				secretManifest("web", "in", `values.yaml: "{apiKeys: {hunter2: x}, own: {shared: 2}}"`),
			),
			want: `{"apiKeys":{"#":"#"},"own":{"shared":1}}`,
		},
		"so is a key in a variable's JSON": {
			files: withBase(files{
				"base/shop.yaml": helmRelease("shop", "1.0.0", `values: {whole: "${S}", part: "x ${S}"}`),
				"clusters/a/ks.yaml": documents(
					secretManifest("flux-system", "vars", `S: '{"apiKeys":{"hunter2":true}}'`),
					fluxKustomization("apps", "./base", `postBuild: {substituteFrom: [{kind: Secret, name: vars}]}`),
				),
			}),
			want: `{"part":"x {\"apiKeys\":{\"#\":true}}","whole":{"apiKeys":{"#":true}}}`,
		},
		"a key that completes an image's reference is not": {
			files: shopWithSpec(
				fromSecret+", values: {sidecarTag: v1}",
				secretManifest("web", "in", `values.yaml: "sidecarRepository: x"`),
			),
			want: `{"sidecarRepository":"#","sidecarTag":"v1"}`,
		},
		"shown when asked": {
			files: shopWithSpec(
				fromSecret,
				"{apiVersion: v1, kind: Secret, metadata: {name: in}, data: {values.yaml: "+
					base64.StdEncoding.EncodeToString([]byte("s: hunter2"))+"}}",
			),
			options: values.Options{Masker: secret.Masker{Reveal: true}}, want: `{"s":"hunter2"}`,
		},
		"a Secret that is marked plain": {
			files: shopWithSpec(
				fromSecret,
				strings.Replace(
					secretManifest("web", "in", `values.yaml: "s: open"`),
					"name: in",
					`name: in, annotations: {pawl.dev/plain: "true"}`,
					1,
				),
			),
			want: `{"s":"open"}`,
		},
		"a part of a Secret that a replacement copies": {
			files: overlay(
				"secretGenerator: [{name: s, literals: [k=hunter2]}]\nreplacements: [{path: r.yaml}]",
				files{
					"base/shop.yaml": helmRelease("shop", "1.0.0", "values: {a: 'x:y', b: x}"),
					"clusters/a/r.yaml": "{source: {name: s, fieldPath: data.k, options: {delimiter: '='}}, " +
						"targets: [{select: {name: shop}, fieldPaths: [spec.values.a], options: {delimiter: ':', " +
						"index: 1}}]}",
				},
			),
			want: `{"a":"#","b":"x"}`,
		},
		"a Secret that something else fills": {
			files:    shopWithSpec(fromSecret, secretManifest("web", "in", "")),
			want:     `{}`,
			problems: []string{"empty in git"},
		},
		"a targetPath types its content": {
			files: shopWithSpec(atPath("ConfigMap", ""), configMap("web", "in", `k: "{1,x}"`)),
			want:  `{"a":{"b":[1,"x"]}}`,
		},
		"a literal does not": {
			files: shopWithSpec(atPath("ConfigMap", ", literal: true"), configMap("web", "in", `k: '{1,\x}'`)),
			want:  `{"a":{"b":"{1,\\x}"}}`,
		},
		"a comma in a Secret shows no key": {
			files:    shopWithSpec(atPath("Secret", ""), secretManifest("web", "in", `k: "pass,word=1"`)),
			want:     `{"a":{"b":"#"}}`,
			problems: []string{"has a comma"},
		},
		"content that --set refuses": {
			files:    shopWithSpec(atPath("Secret", ""), secretManifest("web", "in", `k: "a,b"`)),
			want:     `{}`,
			problems: []string{"cannot be put at targetPath a.b"},
		},
		"a missing key": {
			files:    shopWithSpec(fromMap, configMap("web", "in", "")),
			want:     `{}`,
			problems: []string{"shop.yaml:1: ConfigMap web/in has no key values.yaml"},
		},
		"an optional key": {
			files: shopWithSpec(atPath("ConfigMap", ", optional: true"), configMap("web", "in", "")),
			want:  `{}`,
		},
		"bad YAML, at its line": {
			files: shopWithSpec(
				fromMap,
				"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: in}\ndata:\n  values.yaml: |\n    a: 1\n    b: [\n",
			),
			want:     `{}`,
			problems: []string{"in.yaml:8: in key values.yaml of ConfigMap web/in: invalid YAML"},
		},
		"made elsewhere": {
			files:    shopWithSpec(fromSecret),
			want:     `{}`,
			problems: []string{"is unknown, as it is not in git; supply it with assume"},
		},
		"SOPS": {
			files:    shopWithSpec(fromSecret, secretManifest("web", "in", `values.yaml: "ENC[AES256_GCM,data:x]"`)),
			want:     `{}`,
			problems: []string{"encrypted with SOPS (in.yaml:1)"},
		},
		"a SealedSecret": {
			files: shopWithSpec(
				fromSecret,
				"{apiVersion: bitnami.com/v1alpha1, kind: SealedSecret, metadata: {name: in}, "+
					"spec: {encryptedData: {values.yaml: x}}}",
			),
			want: `{}`, problems: []string{"a SealedSecret"},
		},
		"an ExternalSecret": {
			files: shopWithSpec(
				fromSecret,
				"{apiVersion: external-secrets.io/v1, kind: ExternalSecret, metadata: {name: x}, "+
					"spec: {target: {name: in}, dataFrom: [{}]}}",
			),
			want: `{}`, problems: []string{"made by an ExternalSecret"},
		},
		"assumed": {
			files: files{
				"shop.yaml":     helmRelease("shop", "1.0.0", fromSecret),
				"charts.yaml":   charts,
				"s.yaml":        secretManifest("web", "in", `values.yaml: "ENC[AES256_GCM,data:x]"`),
				"inputs/a.yaml": secretManifest("web", "in", `values.yaml: "up: true"`),
				"pawl.yaml":     "clusters: [{name: default, assume: [inputs/a.yaml]}]",
			},
			want: `{"up":true}`,
		},
		"variables: typed, secret and unknown": {
			files: withBase(files{
				"base/shop.yaml": helmRelease(
					"shop",
					"1.0.0",
					`values: {i: "${N}", s: "x-${S}", u: "${U}", d: "$${KEPT}"}`,
				),
				"clusters/a/ks.yaml": documents(secretManifest("flux-system", "vars", "S: hunter2"),
					fluxKustomization(
						"apps",
						"./base",
						`postBuild: {substitute: {"N": "2"}, substituteFrom: [{kind: Secret, name: vars}]}`,
					)),
			}),
			want:     `{"d":"${KEPT}","i":2,"s":"x-#","u":"pawl-unknown-U"}`,
			problems: []string{"the value of u has a variable"},
		},
		"Helm Operator's order": {
			files: helmOperatorShop(
				"valueFileSecrets: [{name: in}], valuesFrom: [{configMapKeyRef: {name: in, key: k}}, "+
					"{chartFileRef: {path: prod.yaml}}, "+
					"{secretKeyRef: {name: in, key: bad, optional: true}}], values: {c: inline}",
				secretManifest("web", "in", `values.yaml: "{a: true, b: true}", bad: "["`),
				configMap("web", "in", `k: "{b: map, c: map, file: 0}"`),
			),
			want: `{"a":true,"b":"map","c":"inline","file":1}`,
		},
		"another namespace, and a URL": {
			files: helmOperatorShop(
				"valuesFrom: [{configMapKeyRef: {name: in, namespace: ops}}, "+
					"{externalSourceRef: {url: 'https://values.example'}}]",
				configMap("ops", "in", `values.yaml: "a: 1"`),
			),
			want: `{}`,
			problems: []string{
				"externalSourceRef is never fetched, so its values are unknown; keep them in a ConfigMap",
				"--allow-cross-namespace",
			},
		},
		"another namespace, when allowed": {
			files: helmOperatorShop(
				"valuesFrom: [{configMapKeyRef: {name: in, namespace: ops}}]",
				configMap("ops", "in", `values.yaml: "a: 1"`),
			),
			options: values.Options{AllowCrossNamespace: true}, want: `{"a":1}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := readValues(t, c.files, c.options, false)
			if gotJSON := standIn.ReplaceAllString(string(got.GetJson()), "#"); gotJSON != c.want {
				t.Errorf("values %s, want %s", gotJSON, c.want)
			}
			problems := lists.Map(got.GetUnknown(), problem.String)
			if !slices.EqualFunc(problems, c.problems, strings.Contains) {
				t.Errorf("problems %q, want %q", problems, c.problems)
			}
		})
	}
}
