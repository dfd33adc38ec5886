package inventory_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
)

func describeOrigins(found *pawlv1.Values) string {
	return strings.Join(lists.Map(found.GetOrigins(), func(o *pawlv1.ValueOrigin) string {
		return fmt.Sprintf("%s %s\n", strings.Join(o.GetPath(), "."), problem.Where(o.GetLocation()))
	}), "")
}

func TestOriginsThroughGeneratorsPatchesAndVariables(t *testing.T) {
	got := readValues(t, withBase(files{
		"base/shop.yaml": helmRelease(
			"shop",
			"1.0.0",
			"valuesFrom: [{kind: ConfigMap, name: in}, {kind: Secret, name: private}], values: {inline: 1, patched: 1}",
		),
		"clusters/a/ks.yaml": "# entry\n" +
			fluxKustomization("apps", "./app", "postBuild: {substitute: {HOST: a.example}}"),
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
		"app/names.yaml": "nameReference:\n- {kind: ConfigMap, fieldSpecs: [{kind: HelmRelease, " +
			"path: spec/valuesFrom/name}]}\n- {kind: Secret, fieldSpecs: [{kind: HelmRelease, " +
			"path: spec/valuesFrom/name}]}",
		"app/v.yaml": "host: ${HOST}\nlist:\n- a\n- {name: b}\nnone:\nempty: []\n", "app/s.yaml": "\nkey: hunter2\n",
	}), values.Options{}, false)
	want := "empty app/v.yaml:6\nhost clusters/a/ks.yaml:2\ninline base/shop.yaml:1\nkey app/s.yaml:2\n" +
		"list.0 app/v.yaml:3\nlist.1.name app/v.yaml:4\n" +
		"none app/v.yaml:5\npatched app/kustomization.yaml:9\n"
	if describeOrigins(got) != want {
		t.Errorf("origins:\n%swant:\n%sunknown: %v", describeOrigins(got), want, got.GetUnknown())
	}
	var keys []string
	for _, found := range got.GetOrigins() {
		if key := found.GetKeyLocation(); key != nil {
			keys = append(keys, problem.Where(key))
		}
	}
	if fmt.Sprint(keys) != "[app/v.yaml:1]" {
		t.Errorf("the keys whose values come from variables are at %q", keys)
	}
}

func chartInGit() files {
	return files{
		"clusters/a/shop.yaml": "{apiVersion: helm.toolkit.fluxcd.io/v2beta1, kind: HelmRelease, " +
			"metadata: {name: shop}, spec: {values: {c: inline, gone: null}, chart: {spec: {" +
			"chart: ./charts/shop, sourceRef: {kind: GitRepository, name: flux-system}, " +
			"valuesFile: charts/shop/base.yaml, valuesFiles: [./values/a.yaml]}}}}",
		"charts/shop/Chart.yaml":            "{apiVersion: v2, name: shop, version: 1.0.0}",
		"charts/shop/values.yaml":           "unlisted: 1",
		"charts/shop/base.yaml":             "a: base\nb: base\ngone: 1",
		"values/a.yaml":                     "b: own\nc: own",
		"charts/shop/charts/db/Chart.yaml":  "{apiVersion: v2, name: db, version: 1.0.0}",
		"charts/shop/charts/db/values.yaml": "size: 1",
	}
}

func TestValuesFilesReplaceTheDefaults(t *testing.T) {
	got := readValues(t, chartInGit(), values.Options{}, true)
	if want := `{"a":"base","b":"own","c":"inline","db":{"global":{},"size":1}}`; string(got.GetJson()) != want {
		t.Errorf("values %s, want %s", got.GetJson(), want)
	}
	want := "a charts/shop/base.yaml:1\nb values/a.yaml:1\nc clusters/a/shop.yaml:1\n" +
		"db.size charts/shop/charts/db/values.yaml:1\n"
	if describeOrigins(got) != want {
		t.Errorf("origins:\n%swant:\n%s", describeOrigins(got), want)
	}
}

func TestAnInputChangesOnlyItsReaders(t *testing.T) {
	tree := chartInGit()
	tree["clusters/a/others.yaml"] = documents(
		helmRelease("map", "1.0.0", fromMap),
		helmRelease("secret", "1.0.0", fromSecret),
		helmRelease("plain", "1.0.0"),
		charts,
	)
	tree["clusters/a/map.yaml"] = configMap("web", "in", `values.yaml: "b: own"`)
	tree["clusters/a/secret.yaml"] = secretManifest("web", "in", `values.yaml: "b: own"`)
	reader := &inventory.Reader{}
	readers := map[string]string{
		"clusters/a/map.yaml":    "map",
		"clusters/a/secret.yaml": "secret",
		"values/a.yaml":          "shop",
	}
	for file, want := range readers {
		before := readWith(t, reader, tree).GetReleases()
		tree[file] = strings.Replace(tree[file], "b: own", "b: other", 1)
		for i, after := range readWith(t, reader, tree).GetReleases() {
			changed := after.GetValuesDigest() != before[i].GetValuesDigest()
			if changed != (after.GetName() == want) {
				t.Errorf("after editing %s, the values of %s changed: %t", file, after.GetName(), changed)
			}
		}
	}
}
