package placement_test

import (
	"maps"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// A formCase edits both clusters in place. The files in after replace those in before, and no other byte may change.
type formCase struct {
	before, after files
	edits         edits
}

func runForms(t *testing.T, cases map[string]formCase) {
	t.Helper()
	for name, test := range cases {
		t.Run(name, func(t *testing.T) {
			if test.edits == nil {
				test.edits = edits{move("old", "new")}
			}
			got, _ := edit(t, fleet(test.before), request(inPlace, both, test.edits...))
			want := fleet(test.before)
			maps.Copy(want, test.after)
			expect(t, "files", got, want)
		})
	}
}

func crlf(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }

func TestEachFormIsEditedWhereItIsWritten(t *testing.T) {
	t.Parallel()
	const generator = listsShop + "configurations: [names.yaml]\n" +
		"configMapGenerator:\n  - name: shop\n    files: [values.yaml]\n"
	const names = "nameReference:\n- {kind: ConfigMap, fieldSpecs: [{kind: HelmRelease, path: spec/valuesFrom/name}]}\n"
	const fluxV1 = "apiVersion: helm.fluxcd.io/v1\nkind: HelmRelease\nmetadata: {name: shop}\nspec:\n" +
		"  chart: {repository: \"https://charts.example\", name: shop, version: 1.0.0}\n"
	const input = "---\napiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData: {password: hunter2}\n"
	const target = "  valuesFrom:\n    - kind: Secret\n      name: db\n      valuesKey: password\n      targetPath: "
	runForms(t, map[string]formCase{
		"inline, with a comment and a variable": {
			before: files{baseFile: shop(inline("a: 1\n# why\nold: '${HOST}' # here\nz: 2\n"))},
			after:  files{baseFile: shop(inline("a: 1\n# why\nnew: '${HOST}' # here\nz: 2\n"))},
		},
		"CRLF and a byte order mark": {
			before: files{baseFile: crlf(shop(inline("old: true\n")))},
			edits:  edits{move("old", "old.enabled")},
			after:  files{baseFile: crlf(shop(inline("old:\n  enabled: true\n")))},
		},
		"a base that every overlay overrides": {
			before: files{
				baseFile:                 shop(inline("old: 1\n")),
				stagingFile:              usesBase + "patches:\n  - path: shop.yaml\n",
				"apps/staging/shop.yaml": named("shop\n  namespace: web", mergePatch("old: 2\n")),
				prodFile:                 usesBase + patches(mergePatch("old: 3\n")),
			},
			after: files{
				baseFile:                 shop(inline("new: 1\n")),
				"apps/staging/shop.yaml": named("shop\n  namespace: web", mergePatch("new: 2\n")),
				prodFile:                 usesBase + patches(mergePatch("new: 3\n")),
			},
		},
		"a subtree in several layers, with a null": {
			before: files{
				baseFile: shop(fromConfigMap+inline("old:\n  a: 1\n  b: 2\n")) + configMap("old:\n  c: 3\n"),
				prodFile: usesBase + patches(mergePatch("old:\n  b: null\n")),
			},
			after: files{
				baseFile: shop(fromConfigMap+inline("new:\n  a: 1\n  b: 2\n")) + configMap("new:\n  c: 3\n"),
				prodFile: usesBase + patches(mergePatch("new:\n  b: null\n")),
			},
		},
		"a patch in a Flux Kustomization": {
			before: files{
				baseFile:                  shop(inline("old: 1\n")),
				"clusters/prod/apps.yaml": fluxKustomization("apps/prod", patches(mergePatch("old: 3\n"))),
			},
			after: files{
				baseFile:                  shop(inline("new: 1\n")),
				"clusters/prod/apps.yaml": fluxKustomization("apps/prod", patches(mergePatch("new: 3\n"))),
			},
		},
		"a generator's file, whose hash changes": {
			before: files{
				baseFile:                  shop(fromConfigMap),
				"base/kustomization.yaml": generator,
				"base/names.yaml":         names,
				"base/values.yaml":        "resources: {cpu: 1}",
			},
			edits: edits{move("resources", "limits")},
			after: files{"base/values.yaml": "limits: {cpu: 1}"},
		},
		"the targetPath of a Secret": {
			before: files{baseFile: shop(target+"old.password # why\n") + input},
			after:  files{baseFile: shop(target+"new.password # why\n") + input},
		},
		"the targetPath of a Secret that git lacks": {
			before: files{baseFile: shop(target + "old\n")},
			after:  files{baseFile: shop(target + "new\n")},
		},
		"an anchor": {
			before: files{baseFile: shop(inline("a: &x\n  old: 1\nb: *x\n"))},
			edits:  edits{move("a.old", "a.new"), move("b.old", "b.new")},
			after:  files{baseFile: shop(inline("a: &x\n  new: 1\nb: *x\n"))},
		},
		"Flux v1": {
			before: files{baseFile: fluxV1 + inline("old: 1\n")},
			after:  files{baseFile: fluxV1 + inline("new: 1\n")},
		},
		"another release has the same key": {
			before: files{baseFile: shop(inline("old: 1\n")) + "---\n" + named("blog", shop(inline("old: 1\n")))},
			after:  files{baseFile: shop(inline("new: 1\n")) + "---\n" + named("blog", shop(inline("old: 1\n")))},
		},
		"a new value goes where its neighbours are": {
			before: files{baseFile: shop(fromConfigMap+inline("a: 1\n")) + configMap("db:\n  size: 1\n")},
			edits:  edits{set("db.enabled", "true")},
			after: files{
				baseFile: shop(fromConfigMap+inline("a: 1\n")) + configMap("db:\n  size: 1\n  enabled: true\n"),
			},
		},
		"a new value for a release without values": {
			before: files{baseFile: shop("")},
			edits:  edits{set("a", "1")},
			after:  files{baseFile: shop(inline("a: 1\n"))},
		},
		"an overridden list stays": {
			before: files{baseFile: shop(fromConfigMap+inline("to:\n  - old: a\n")) + configMap("to: [old: b]\n")},
			edits:  edits{move("to.0.old", "to.0.new")},
			after:  files{baseFile: shop(fromConfigMap+inline("to:\n  - new: a\n")) + configMap("to: [old: b]\n")},
		},
	})
}

func named(name, release string) string {
	return strings.Replace(release, "name: shop", "name: "+name, 1)
}

func TestJSONPatches(t *testing.T) {
	t.Parallel()
	withPatch := func(base, patch string) files {
		return files{baseFile: shop(inline(base)), "base/kustomization.yaml": listsShop + patches(patch)}
	}
	operation := func(name, at, rest string) string {
		return "- op: " + name + "\n  path: /spec/values" + at + "\n" + rest
	}
	runForms(t, map[string]formCase{
		"in the path": {
			before: withPatch("old:\n  a: 1\n  b: 1\n",
				operation("replace", "/old/a", "  value: 2\n")+operation("remove", "/old/b", "")),
			after: withPatch("new:\n  a: 1\n  b: 1\n",
				operation("replace", "/new/a", "  value: 2\n")+operation("remove", "/new/b", "")),
		},
		"in the value": {
			before: withPatch("a: 1\n", operation("add", "/db", "  value:\n    old: 2\n")),
			edits:  edits{move("db.old", "db.new")},
			after:  withPatch("a: 1\n", operation("add", "/db", "  value:\n    new: 2\n")),
		},
		"to a parent that is missing": {
			before: withPatch("a: 1\n", operation("add", "/x", "  value: 2\n")+operation("add", "/z", "  value: 3\n")),
			edits:  edits{move("x", "db.x"), move("z", "db.z")},
			after: withPatch("a: 1\n",
				operation("add", "/db", "  value:\n    x: 2\n")+operation("add", "/db/z", "  value: 3\n")),
		},
		"out of the value": {
			before: withPatch("a: 1\n", operation("add", "/db", "  value:\n    old: 2\n    size: 3\n")),
			edits:  edits{move("db.old", "new")},
			after: withPatch("a: 1\n",
				operation("add", "/db", "  value:\n    size: 3\n")+operation("add", "/new", "  value: 2\n")),
		},
		"an inverted switch": {
			before: withPatch("old: true\n", operation("replace", "/old", "  value: false\n")),
			edits:  edits{convert("old", "new", pawlv1.Conversion_CONVERSION_INVERT)},
			after:  withPatch("new: false\n", operation("replace", "/new", "  value: true\n")),
		},
		"a split repository": {
			before: withPatch("a: 1\n", operation("add", "/repository", "  value: r.example/shop\n")),
			edits: edits{
				convert("repository", "repository", pawlv1.Conversion_CONVERSION_REPOSITORY),
				convert("repository", "registry", pawlv1.Conversion_CONVERSION_REGISTRY),
			},
			after: withPatch("a: 1\n",
				operation("add", "/repository", "  value: shop\n")+
					operation("add", "/registry", "  value: r.example\n")),
		},
		"the last operation goes with its entry": {
			before: withPatch("a: 1\nold: 1\n", operation("replace", "/old", "  value: 2\n")),
			edits:  edits{removeOld()},
			after:  files{baseFile: shop(inline("a: 1\n")), "base/kustomization.yaml": listsShop},
		},
		"a file in JSON": {
			before: files{
				baseFile:                  shop(inline("a: 1\n")),
				"base/kustomization.yaml": listsShop + "patches: [{path: p.json, target: {name: shop}}]\n",
				"base/p.json":             `[{"op": "add", "path": "/spec/values/old", "value": 2}]`,
			},
			after: files{"base/p.json": `[{"op": "add", "path": "/spec/values/new", "value": 2}]`},
		},
	})
}

func TestResourceSetTemplate(t *testing.T) {
	const head = "apiVersion: fluxcd.controlplane.io/v1\nkind: ResourceSet\nmetadata: {name: shop}\nspec:\n" +
		"  inputs: [{size: a}]\n  resources:\n    - "
	f := fleet(files{baseFile: head + indent(6, shop(inline("old: << inputs.size >>\n")))[6:]})
	edited, _ := edit(t, f, request(beside, staging, move("old", "new")))
	expectValues(t, edited, `{"new":"a","old":"a"}`, `{"new":"a","old":"a"}`)
}
