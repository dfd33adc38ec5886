package inventory_test

import (
	"strings"
	"testing"
)

const jsonPatch = "- {op: replace, path: /spec/chart/spec/version, value: 2.0.0}\n"

func TestThePinIsWhatReallySetsTheVersion(t *testing.T) {
	at := func(where string) []string { return []string{"a web/shop 2.0.0 " + where} }
	runScenarios(t, map[string]scenario{
		"a patch in a file": {
			files:    overlay("patches: [{path: p.yaml}]", files{"clusters/a/p.yaml": versionPatch("shop", "2.0.0")}),
			releases: at("clusters/a/p.yaml:1"),
		},
		"an inline patch": {
			files:    overlay("patches:\n- patch: |\n    "+versionPatch("shop", "2.0.0"), nil),
			releases: at("clusters/a/kustomization.yaml:4"),
		},
		"a JSON patch in a file": {
			files:    overlay("patches: [{path: p.yaml, target: {name: shop}}]", files{"clusters/a/p.yaml": jsonPatch}),
			releases: at("clusters/a/p.yaml:1"),
		},
		"a JSON patch in a quoted string": {
			files: overlay(
				`patches: [{target: {name: shop}, patch: "[{\"op\": \"replace\", `+
					`\"path\": \"/spec/chart/spec/version\", \"value\": \"2.0.0\"}]"}]`,
				nil,
			),
			releases: at("clusters/a/kustomization.yaml:2"),
		},
		"the older fields, in their order": {
			files: overlay(
				"patchesJson6902: [{path: j.yaml, target: {group: helm.toolkit.fluxcd.io, version: v2, "+
					"kind: HelmRelease, name: shop}}]\npatchesStrategicMerge: [p.yaml]",
				files{
					"clusters/a/p.yaml": versionPatch("shop", "3.0.0"),
					"clusters/a/j.yaml": jsonPatch,
				},
			),
			releases: at("clusters/a/j.yaml:1"),
		},
		"a transformer": {
			files: overlay(
				"transformers: [t.yaml]",
				files{
					"clusters/a/p.yaml": jsonPatch,
					"clusters/a/t.yaml": "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: t}, " +
						"path: p.yaml, target: {name: shop}}",
				},
			),
			releases: at("clusters/a/p.yaml:1"),
		},
		"a component": {
			files: overlay(
				"components: [../../c]",
				files{
					"c/p.yaml": versionPatch("shop", "2.0.0"),
					"c/kustomization.yaml": "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, " +
						"patches: [{path: p.yaml}]}",
				},
			),
			releases: at("c/p.yaml:1"),
		},
		"a replacement": {
			files: overlay(
				"configMapGenerator: [{name: v, literals: [shop=2.0.0]}]\n"+
					"replacements: [{source: {kind: ConfigMap, fieldPath: data.shop}, "+
					"targets: [{select: {name: shop}, fieldPaths: [spec.chart.spec.version]}]}]",
				nil,
			),
			releases: at("clusters/a/kustomization.yaml:2"),
		},
		"a Flux patch that a parent adds": {
			files: withBase(files{
				"nested/ks.yaml": fluxKustomization("apps", "./base"),
				"clusters/a/ks.yaml": `apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: all, namespace: flux-system}
spec:
  path: ./nested
  sourceRef: {kind: GitRepository, name: flux-system}
  patches:
  - target: {kind: Kustomization}
    patch: |
      - op: add
        path: /spec/patches
        value:
        - target: {name: shop}
          patch: |
            ` + jsonPatch,
			}),
			releases: at("clusters/a/ks.yaml:15"),
		},
		"a variable": {
			files:    withVariable(`"${V}"`, "substitute: {V: 2.0.0}"),
			releases: at("clusters/a/ks.yaml:1"),
		},
		"a variable's default": {
			files:    withVariable(`"${V:=2.0.0}"`, "substitute: {OTHER: x}"),
			releases: at("base/shop.yaml:1"),
		},
		"a default that is set": {
			files:    withVariable(`"${V:=1.0.0}"`, "substitute: {V: 2.0.0}"),
			releases: at("clusters/a/ks.yaml:1"),
		},
		"a variable behind a v": {
			files:    withVariable(`"v${V}"`, "substitute: {V: 2.0.0}"),
			releases: []string{"a web/shop v2.0.0 clusters/a/ks.yaml:1"},
		},
		"the later of two ConfigMaps": {
			files: withVariable(
				`"${V}"`,
				"substituteFrom: [{kind: ConfigMap, name: x}, {kind: ConfigMap, name: z}, "+
					"{kind: Secret, name: none, optional: true}]",
				configMap("flux-system", "z", "V: 2.0.0"),
				configMap("flux-system", "x", "V: 1.0.0"),
			),
			releases: at("clusters/a/ks.yaml:3"),
		},
		"a file of variables that is applied later": {
			files: withBase(files{
				"base/shop.yaml": helmRelease("shop", `"${V}"`),
				"deep/ks.yaml":   fluxKustomization("vars", "./vars"),
				"vars/v.env":     "# versions\nV=2.0.0\n",
				"clusters/a/ks.yaml": documents(
					fluxKustomization("apps", "./base", "postBuild: {"+fromVars+"}"),
					fluxKustomization("deep", "./deep"),
				),
				"vars/kustomization.yaml": "configMapGenerator: [{name: vars, namespace: flux-system, " +
					"envs: [v.env], options: {disableNameSuffixHash: true}}]",
			}),
			releases: at("vars/v.env:2"),
		},
		"a variable of the bootstrap's own": {
			files: files{
				"clusters/a/flux-system/gotk-sync.yaml": bootstrap("./clusters/a", "main", "postBuild: {"+fromVars+"}"),
				"clusters/a/a.yaml": documents(
					configMap("flux-system", "vars", "V: 2.0.0"),
					helmRelease("shop", `"${V}"`),
					charts,
				),
			},
			releases: at("clusters/a/a.yaml:1"),
		},
		"an anchor": {
			files: files{
				"clusters/a/a.yaml": documents(
					strings.Replace(helmRelease("shop", "*v"), "spec: {", "spec: {values: {tag: &v 2.0.0},\n", 1),
					charts,
				),
			},
			releases: at("clusters/a/a.yaml:1"),
		},
		"a HelmChart, in a List": {
			files: files{
				"clusters/a/charts.yaml": charts,
				"clusters/a/a.yaml": "{apiVersion: v1, kind: List, items: [\n" +
					"{apiVersion: helm.toolkit.fluxcd.io/v2beta2, kind: HelmRelease, " +
					"metadata: {name: shop, namespace: web}, spec: {chartRef: {kind: HelmChart, name: c}}},\n" +
					"{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmChart, metadata: {name: c, namespace: web}, " +
					"spec: {chart: shop, version: 2.0.0, sourceRef: {kind: HelmRepository, name: charts}}}]}",
			},
			releases: at("clusters/a/a.yaml:3"),
		},
		"a base that one overlay overrides": {
			files: overlay(
				"patches: [{path: p.yaml}]",
				files{
					"clusters/a/p.yaml":             versionPatch("shop", "2.0.0"),
					"clusters/b/kustomization.yaml": onBase,
				},
			),
			releases: append(at("clusters/a/p.yaml:1"), "b web/shop 1.0.0 base/shop.yaml:1"),
		},
	})
}

func TestPinsThatCannotBeMovedSafely(t *testing.T) {
	for name, c := range map[string]struct {
		files  files
		reason string
	}{
		"a duplicate": {
			files{"a.yaml": shop, "b.yaml": shop, "charts.yaml": charts},
			"b.yaml:2: a duplicate: HelmRelease web/shop is already defined at a.yaml:2",
		},
		"a duplicate of an overlay": {
			withBase(files{
				"clusters/a/kustomization.yaml": "resources: [../../base, ../../x]",
				"x/kustomization.yaml":          "resources: [s.yaml]\nnamespace: web",
				"x/s.yaml":                      shop,
			}),
			"a duplicate",
		},
		"two Kustomizations": {
			withBase(files{"clusters/a/ks.yaml": fluxKustomization("apps", "./base"), "clusters/a/shop.yaml": shop}),
			"also gets HelmRelease web/shop",
		},
		"a patch that is missing": {overlay("patches: [{path: gone.yaml}]", nil), "patch gone.yaml does not exist"},
		"a remote component":      {overlay("components: [https://git.example/c]", nil), "this component is remote"},
		"a patch that tests it": {
			overlay(
				"patches: [{target: {name: shop}, patch: '- {op: test, path: /spec/chart/spec/version, "+
					"value: 1.0.0}'}]",
				nil,
			),
			"a trial edit breaks the build",
		},
		"another cluster's overlay": {
			overlay("", files{"clusters/b/kustomization.yaml": "resources: [../../base"}),
			"may also feed a release that cannot be seen",
		},
		"another cluster's entry": {
			overlay("", files{"clusters/b/ks.yaml": fluxKustomization("apps", "./base") + "]"}),
			"because of the problem at clusters/b/ks.yaml",
		},
		"parts": {
			withVariable(`"${A}.${B}.0"`, `substitute: {A: "1", B: "2"}`),
			"put together from parts",
		},
		"a default that may be set": {
			withVariable(`"${V:=1.0.0}"`, fromVars),
			"an input that is not in git may override it",
		},
		"a bad targetPath": {
			overlay(
				"",
				files{
					"base/shop.yaml": helmRelease(
						"shop",
						"1.0.0",
						"valuesFrom: [{kind: Secret, name: s, targetPath: 'a[x]'}]",
					),
				},
			),
			`targetPath "a[x]" is invalid`,
		},
		"a line that is out of step": {
			overlay("", files{"crds.sh": "curl shop/v0.9.0/crds.yaml # pawl: follows shop"}),
			"crds.sh:1 follows it, but does not hold its version",
		},
		"a variable in a path": {withBase(files{
			"base/shop.yaml":          helmRelease("shop", `"${V}"`),
			"base/kustomization.yaml": "resources: [charts.yaml, shop.yaml, ks.yaml]",
			"crds/1.0.0/README":       "",
			"base/ks.yaml":            fluxKustomization("crds", "./crds/${V}"),
			"clusters/a/ks.yaml":      fluxKustomization("apps", "./base", "postBuild: {substitute: {V: 1.0.0}}"),
		}), "path crds/VERSION does not exist"},
	} {
		t.Run(name, func(t *testing.T) {
			found := read(t, c.files)
			pins := found.GetPins()
			if len(pins) != 1 || !strings.Contains(pins[0].GetUnsafe(), c.reason) {
				t.Errorf("pins %v\nproblems %v\nwant one that is unsafe: %s", pins, found.GetProblems(), c.reason)
			}
		})
	}
}
