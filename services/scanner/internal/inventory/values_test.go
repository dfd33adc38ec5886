package inventory_test

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
	masking "github.com/pawl-dev/pawl/services/scanner/internal/secret"
)

func valuesOf(t *testing.T, tree files, options values.Options, all bool) *pawlv1.Values {
	t.Helper()
	reader := &inventory.Reader{Options: options}
	query := inventory.Query{GetValuesRequest: &pawlv1.GetValuesRequest{Release: "shop", All: all}}
	answer, err := reader.Values(t.Context(), tree, query)
	if answer.Wanted != nil {
		query.Chart = &inventory.Fetched{Files: map[string][]byte{
			"Chart.yaml":  []byte("{apiVersion: v2, name: shop, version: 1.0.0}"),
			"values.yaml": []byte("{logLevel: info, up: false, s: '', i: 0, f: 0, b: false, e: '', l: [], apiKeys: {}}"),
		}}
		answer, err = reader.Values(t.Context(), tree, query)
	}
	if err != nil || answer.Response == nil {
		t.Fatalf("%v; answer %v", err, answer)
	}
	return answer.Response.GetValues()
}

func given(spec string, others ...string) files {
	return files{"shop.yaml": release("shop", "1.0.0", spec), "charts.yaml": charts, "in.yaml": documents(others...)}
}

func operator(spec string, others ...string) files {
	return files{
		"shop.yaml": "{apiVersion: helm.fluxcd.io/v1, kind: HelmRelease, metadata: {name: shop, namespace: web}, spec: {chart: {git: 'git@git.example:fleet', path: chart}, " + spec + "}}",
		"in.yaml":   documents(others...), "chart/Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0}", "chart/prod.yaml": "file: 1",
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
			files: given(fromSecret+", values: {replicaCount: 3}", secret("web", "in", `values.yaml: "replicaCount: 5\nlogLevel:\n"`)), want: `{"logLevel":null,"replicaCount":3}`,
		},
		"maps merge and lists replace": {
			files: given(fromMap+", values: {m: {b: 2}, l: [3]}", configMap("web", "in", `values.yaml: "{m: {a: 1, b: 1}, l: [1, 2], e: {}}"`)), want: `{"e":{},"l":[3],"m":{"a":1,"b":2}}`,
		},
		"stand-ins keep types, booleans, emptiness and the keys that the chart names": {
			files: given(fromSecret, secret("web", "in", `values.yaml: "{s: hunter2, i: 5, f: 0.5, b: true, e: '', l: [x]}"`)),
			want:  `{"b":true,"e":"","f":#.5,"i":#,"l":["#"],"s":"#"}`,
		},
		"a key that only a Secret has is masked": {
			files: given(fromSecret+", values: {own: {shared: 1}}", secret("web", "in", `values.yaml: "{apiKeys: {hunter2: x}, own: {shared: 2}}"`)),
			want:  `{"apiKeys":{"#":"#"},"own":{"shared":1}}`,
		},
		"so is a key in a variable's JSON": {
			files: base(files{
				"base/shop.yaml": release("shop", "1.0.0", `values: {whole: "${S}", part: "x ${S}"}`),
				"clusters/a/ks.yaml": documents(secret("flux-system", "vars", `S: '{"apiKeys":{"hunter2":true}}'`),
					fluxKustomization("apps", "./base", `postBuild: {substituteFrom: [{kind: Secret, name: vars}]}`)),
			}),
			want: `{"part":"x {\"apiKeys\":{\"#\":true}}","whole":{"apiKeys":{"#":true}}}`,
		},
		"a key that completes an image's reference is not": {
			files: given(fromSecret+", values: {sidecarTag: v1}", secret("web", "in", `values.yaml: "sidecarRepository: x"`)),
			want:  `{"sidecarRepository":"#","sidecarTag":"v1"}`,
		},
		"shown when asked": {
			files:   given(fromSecret, "{apiVersion: v1, kind: Secret, metadata: {name: in}, data: {values.yaml: "+base64.StdEncoding.EncodeToString([]byte("s: hunter2"))+"}}"),
			options: values.Options{Masker: masking.Masker{Reveal: true}}, want: `{"s":"hunter2"}`,
		},
		"a Secret that is marked plain": {
			files: given(fromSecret, strings.Replace(secret("web", "in", `values.yaml: "s: open"`), "name: in", `name: in, annotations: {pawl.dev/plain: "true"}`, 1)), want: `{"s":"open"}`,
		},
		"a part of a Secret that a replacement copies": {
			files: overlay("secretGenerator: [{name: s, literals: [k=hunter2]}]\nreplacements: [{path: r.yaml}]", "base/shop.yaml", release("shop", "1.0.0", "values: {a: 'x:y', b: x}"),
				"clusters/a/r.yaml", "{source: {name: s, fieldPath: data.k, options: {delimiter: '='}}, targets: [{select: {name: shop}, fieldPaths: [spec.values.a], options: {delimiter: ':', index: 1}}]}"),
			want: `{"a":"#","b":"x"}`,
		},
		"a Secret that something else fills": {files: given(fromSecret, secret("web", "in", "")), want: `{}`, problems: []string{"empty in git"}},
		"a targetPath types its content":     {files: given(atPath("ConfigMap", ""), configMap("web", "in", `k: "{1,x}"`)), want: `{"a":{"b":[1,"x"]}}`},
		"a literal does not":                 {files: given(atPath("ConfigMap", ", literal: true"), configMap("web", "in", `k: '{1,\x}'`)), want: `{"a":{"b":"{1,\\x}"}}`},
		"a comma in a Secret shows no key": {
			files: given(atPath("Secret", ""), secret("web", "in", `k: "pass,word=1"`)), want: `{"a":{"b":"#"}}`, problems: []string{"has a comma"},
		},
		"content that --set refuses": {files: given(atPath("Secret", ""), secret("web", "in", `k: "a,b"`)), want: `{}`, problems: []string{"cannot be put at targetPath a.b"}},
		"a missing key":              {files: given(fromMap, configMap("web", "in", "")), want: `{}`, problems: []string{"shop.yaml:1: ConfigMap web/in has no key values.yaml"}},
		"an optional key":            {files: given(atPath("ConfigMap", ", optional: true"), configMap("web", "in", "")), want: `{}`},
		"bad YAML, at its line": {
			files: given(fromMap, "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: in}\ndata:\n  values.yaml: |\n    a: 1\n    b: [\n"), want: `{}`,
			problems: []string{"in.yaml:8: in key values.yaml of ConfigMap web/in: invalid YAML"},
		},
		"made elsewhere": {files: given(fromSecret), want: `{}`, problems: []string{"is unknown, as it is not in git; supply it with assume"}},
		"SOPS":           {files: given(fromSecret, secret("web", "in", `values.yaml: "ENC[AES256_GCM,data:x]"`)), want: `{}`, problems: []string{"encrypted with SOPS (in.yaml:1)"}},
		"a SealedSecret": {
			files: given(fromSecret, "{apiVersion: bitnami.com/v1alpha1, kind: SealedSecret, metadata: {name: in}, spec: {encryptedData: {values.yaml: x}}}"),
			want:  `{}`, problems: []string{"a SealedSecret"},
		},
		"an ExternalSecret": {
			files: given(fromSecret, "{apiVersion: external-secrets.io/v1, kind: ExternalSecret, metadata: {name: x}, spec: {target: {name: in}, dataFrom: [{}]}}"),
			want:  `{}`, problems: []string{"made by an ExternalSecret"},
		},
		"assumed": {
			files: files{
				"shop.yaml": release("shop", "1.0.0", fromSecret), "charts.yaml": charts, "s.yaml": secret("web", "in", `values.yaml: "ENC[AES256_GCM,data:x]"`),
				"inputs/a.yaml": secret("web", "in", `values.yaml: "up: true"`), "pawl.yaml": "clusters: [{name: default, assume: [inputs/a.yaml]}]",
			},
			want: `{"up":true}`,
		},
		"variables: typed, secret and unknown": {
			files: base(files{
				"base/shop.yaml": release("shop", "1.0.0", `values: {i: "${N}", s: "x-${S}", u: "${U}", d: "$${KEPT}"}`),
				"clusters/a/ks.yaml": documents(secret("flux-system", "vars", "S: hunter2"),
					fluxKustomization("apps", "./base", `postBuild: {substitute: {"N": "2"}, substituteFrom: [{kind: Secret, name: vars}]}`)),
			}),
			want: `{"d":"${KEPT}","i":2,"s":"x-#","u":"pawl-unknown-U"}`, problems: []string{"the value of u has a variable"},
		},
		"Helm Operator's order": {
			files: operator("valueFileSecrets: [{name: in}], valuesFrom: [{configMapKeyRef: {name: in, key: k}}, {chartFileRef: {path: prod.yaml}}, "+
				"{secretKeyRef: {name: in, key: bad, optional: true}}], values: {c: inline}",
				secret("web", "in", `values.yaml: "{a: true, b: true}", bad: "["`), configMap("web", "in", `k: "{b: map, c: map, file: 0}"`)),
			want: `{"a":true,"b":"map","c":"inline","file":1}`,
		},
		"another namespace, and a URL": {
			files: operator("valuesFrom: [{configMapKeyRef: {name: in, namespace: ops}}, {externalSourceRef: {url: 'https://values.example'}}]", configMap("ops", "in", `values.yaml: "a: 1"`)),
			want:  `{}`, problems: []string{"externalSourceRef is never fetched, so its values are unknown; keep them in a ConfigMap", "--allow-cross-namespace"},
		},
		"another namespace, when allowed": {
			files:   operator("valuesFrom: [{configMapKeyRef: {name: in, namespace: ops}}]", configMap("ops", "in", `values.yaml: "a: 1"`)),
			options: values.Options{AllowCrossNamespace: true}, want: `{"a":1}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := valuesOf(t, c.files, c.options, false)
			if spelled := standIn.ReplaceAllString(string(got.GetJson()), "#"); spelled != c.want {
				t.Errorf("values %s, want %s", spelled, c.want)
			}
			if problems := lists.Map(got.GetUnknown(), problem.String); !slices.EqualFunc(problems, c.problems, strings.Contains) {
				t.Errorf("problems %q, want %q", problems, c.problems)
			}
		})
	}
}

func origins(found *pawlv1.Values) string {
	return strings.Join(lists.Map(found.GetOrigins(), func(o *pawlv1.ValueOrigin) string {
		return fmt.Sprintf("%s %s\n", strings.Join(o.GetPath(), "."), problem.Where(o.GetLocation()))
	}), "")
}

func TestOriginsThroughGeneratorsPatchesAndVariables(t *testing.T) {
	got := valuesOf(t, base(files{
		"base/shop.yaml":     release("shop", "1.0.0", "valuesFrom: [{kind: ConfigMap, name: in}, {kind: Secret, name: private}], values: {inline: 1, patched: 1}"),
		"clusters/a/ks.yaml": "# entry\n" + fluxKustomization("apps", "./app", "postBuild: {substitute: {HOST: a.example}}"),
		"app/kustomization.yaml": `resources: [../base]
namespace: web
configurations: [names.yaml]
configMapGenerator: [{name: in, files: [values.yaml=v.yaml]}]
secretGenerator: [{name: private, files: [values.yaml=s.yaml]}]
patches:
- target: {name: shop}
  patch: |
    - {op: replace, path: /spec/values/patched, value: 2}
`,
		"app/names.yaml": "nameReference:\n- {kind: ConfigMap, fieldSpecs: [{kind: HelmRelease, path: spec/valuesFrom/name}]}\n- {kind: Secret, fieldSpecs: [{kind: HelmRelease, path: spec/valuesFrom/name}]}",
		"app/v.yaml":     "host: ${HOST}\nlist:\n- a\n- {name: b}\nnone:\nempty: []\n", "app/s.yaml": "\nkey: hunter2\n",
	}), values.Options{}, false)
	want := "empty app/v.yaml:6\nhost clusters/a/ks.yaml:2\ninline base/shop.yaml:1\nkey app/s.yaml:2\nlist.0 app/v.yaml:3\nlist.1.name app/v.yaml:4\n" +
		"none app/v.yaml:5\npatched app/kustomization.yaml:9\n"
	if origins(got) != want {
		t.Errorf("origins:\n%swant:\n%sunknown: %v", origins(got), want, got.GetUnknown())
	}
}

func chartInGit() files {
	return files{
		"clusters/a/shop.yaml": "{apiVersion: helm.toolkit.fluxcd.io/v2beta1, kind: HelmRelease, metadata: {name: shop}, spec: {values: {c: inline, gone: null}, chart: {spec: {" +
			"chart: ./charts/shop, sourceRef: {kind: GitRepository, name: flux-system}, valuesFile: charts/shop/base.yaml, valuesFiles: [./values/a.yaml]}}}}",
		"charts/shop/Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0}", "charts/shop/values.yaml": "unlisted: 1",
		"charts/shop/base.yaml": "a: base\nb: base\ngone: 1", "values/a.yaml": "b: own\nc: own",
		"charts/shop/charts/db/Chart.yaml": "{apiVersion: v2, name: db, version: 1.0.0}", "charts/shop/charts/db/values.yaml": "size: 1",
	}
}

func TestValuesFilesReplaceTheDefaults(t *testing.T) {
	got := valuesOf(t, chartInGit(), values.Options{}, true)
	if want := `{"a":"base","b":"own","c":"inline","db":{"global":{},"size":1}}`; string(got.GetJson()) != want {
		t.Errorf("values %s, want %s", got.GetJson(), want)
	}
	if want := "a charts/shop/base.yaml:1\nb values/a.yaml:1\nc clusters/a/shop.yaml:1\ndb.size charts/shop/charts/db/values.yaml:1\n"; origins(got) != want {
		t.Errorf("origins:\n%swant:\n%s", origins(got), want)
	}
}

func TestAnInputChangesOnlyItsReaders(t *testing.T) {
	tree := chartInGit()
	tree["clusters/a/others.yaml"] = documents(release("map", "1.0.0", fromMap), release("secret", "1.0.0", fromSecret), release("plain", "1.0.0"), charts)
	tree["clusters/a/map.yaml"], tree["clusters/a/secret.yaml"] = configMap("web", "in", `values.yaml: "b: own"`), secret("web", "in", `values.yaml: "b: own"`)
	reader := &inventory.Reader{}
	for file, want := range map[string]string{"clusters/a/map.yaml": "map", "clusters/a/secret.yaml": "secret", "values/a.yaml": "shop"} {
		before := readWith(t, reader, tree).GetReleases()
		tree[file] = strings.Replace(tree[file], "b: own", "b: other", 1)
		for i, after := range readWith(t, reader, tree).GetReleases() {
			if changed := after.GetValuesDigest() != before[i].GetValuesDigest(); changed != (after.GetName() == want) {
				t.Errorf("after editing %s, the values of %s changed: %t", file, after.GetName(), changed)
			}
		}
	}
}
