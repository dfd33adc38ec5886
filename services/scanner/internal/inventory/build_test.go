package inventory_test

import (
	"fmt"
	"strings"
	"testing"
)

const jsonPatch = "- {op: replace, path: /spec/chart/spec/version, value: 2.0.0}\n"

func overlay(kustomization string, others ...string) files {
	all := base(files{"clusters/a/kustomization.yaml": onBase + "\n" + kustomization})
	for i := 0; i+1 < len(others); i += 2 {
		all[others[i]] = others[i+1]
	}
	return all
}

func withVariable(version, postBuild string, others ...string) files {
	return base(files{
		"base/shop.yaml":     release("shop", version),
		"clusters/a/ks.yaml": documents(append([]string{fluxKustomization("apps", "./base", "postBuild: {"+postBuild+"}")}, others...)...),
	})
}

const fromVars = "substituteFrom: [{kind: ConfigMap, name: vars}]"

func TestThePinIsWhatReallySetsTheVersion(t *testing.T) {
	at := func(where string) []string { return []string{"a web/shop 2.0.0 " + where} }
	play(t, map[string]scenario{
		"a patch in a file": {
			files: overlay("patches: [{path: p.yaml}]", "clusters/a/p.yaml", versionPatch("shop", "2.0.0")), releases: at("clusters/a/p.yaml:1"),
		},
		"an inline patch": {files: overlay("patches:\n- patch: |\n    " + versionPatch("shop", "2.0.0")), releases: at("clusters/a/kustomization.yaml:4")},
		"a JSON patch in a file": {
			files: overlay("patches: [{path: p.yaml, target: {name: shop}}]", "clusters/a/p.yaml", jsonPatch), releases: at("clusters/a/p.yaml:1"),
		},
		"a JSON patch in a quoted string": {
			files:    overlay(`patches: [{target: {name: shop}, patch: "[{\"op\": \"replace\", \"path\": \"/spec/chart/spec/version\", \"value\": \"2.0.0\"}]"}]`),
			releases: at("clusters/a/kustomization.yaml:2"),
		},
		"the older fields, in their order": {
			files: overlay("patchesJson6902: [{path: j.yaml, target: {group: helm.toolkit.fluxcd.io, version: v2, kind: HelmRelease, name: shop}}]\npatchesStrategicMerge: [p.yaml]",
				"clusters/a/p.yaml", versionPatch("shop", "3.0.0"), "clusters/a/j.yaml", jsonPatch),
			releases: at("clusters/a/j.yaml:1"),
		},
		"a transformer": {
			files: overlay("transformers: [t.yaml]", "clusters/a/p.yaml", jsonPatch,
				"clusters/a/t.yaml", "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: t}, path: p.yaml, target: {name: shop}}"),
			releases: at("clusters/a/p.yaml:1"),
		},
		"a component": {
			files: overlay("components: [../../c]", "c/p.yaml", versionPatch("shop", "2.0.0"),
				"c/kustomization.yaml", "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, patches: [{path: p.yaml}]}"),
			releases: at("c/p.yaml:1"),
		},
		"a replacement": {
			files: overlay("configMapGenerator: [{name: v, literals: [shop=2.0.0]}]\n" +
				"replacements: [{source: {kind: ConfigMap, fieldPath: data.shop}, targets: [{select: {name: shop}, fieldPaths: [spec.chart.spec.version]}]}]"),
			releases: at("clusters/a/kustomization.yaml:2"),
		},
		"a Flux patch that a parent adds": {
			files: base(files{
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
		"a variable":            {files: withVariable(`"${V}"`, "substitute: {V: 2.0.0}"), releases: at("clusters/a/ks.yaml:1")},
		"a variable's default":  {files: withVariable(`"${V:=2.0.0}"`, "substitute: {OTHER: x}"), releases: at("base/shop.yaml:1")},
		"a default that is set": {files: withVariable(`"${V:=1.0.0}"`, "substitute: {V: 2.0.0}"), releases: at("clusters/a/ks.yaml:1")},
		"a variable behind a v": {files: withVariable(`"v${V}"`, "substitute: {V: 2.0.0}"), releases: []string{"a web/shop v2.0.0 clusters/a/ks.yaml:1"}},
		"the later of two ConfigMaps": {
			files: withVariable(`"${V}"`, "substituteFrom: [{kind: ConfigMap, name: x}, {kind: ConfigMap, name: z}, {kind: Secret, name: none, optional: true}]",
				configMap("flux-system", "z", "V: 2.0.0"), configMap("flux-system", "x", "V: 1.0.0")),
			releases: at("clusters/a/ks.yaml:3"),
		},
		"a file of variables that is applied later": {
			files: base(files{
				"base/shop.yaml": release("shop", `"${V}"`), "deep/ks.yaml": fluxKustomization("vars", "./vars"), "vars/v.env": "# versions\nV=2.0.0\n",
				"clusters/a/ks.yaml":      documents(fluxKustomization("apps", "./base", "postBuild: {"+fromVars+"}"), fluxKustomization("deep", "./deep")),
				"vars/kustomization.yaml": "configMapGenerator: [{name: vars, namespace: flux-system, envs: [v.env], options: {disableNameSuffixHash: true}}]",
			}),
			releases: at("vars/v.env:2"),
		},
		"a variable of the bootstrap's own": {
			files: files{
				"clusters/a/flux-system/gotk-sync.yaml": bootstrap("./clusters/a", "main", "postBuild: {"+fromVars+"}"),
				"clusters/a/a.yaml":                     documents(configMap("flux-system", "vars", "V: 2.0.0"), release("shop", `"${V}"`), charts),
			},
			releases: at("clusters/a/a.yaml:1"),
		},
		"an anchor": {
			files:    files{"clusters/a/a.yaml": documents(strings.Replace(release("shop", "*v"), "spec: {", "spec: {values: {tag: &v 2.0.0},\n", 1), charts)},
			releases: at("clusters/a/a.yaml:1"),
		},
		"a HelmChart, in a List": {
			files: files{"clusters/a/charts.yaml": charts, "clusters/a/a.yaml": `{apiVersion: v1, kind: List, items: [
{apiVersion: helm.toolkit.fluxcd.io/v2beta2, kind: HelmRelease, metadata: {name: shop, namespace: web}, spec: {chartRef: {kind: HelmChart, name: c}}},
{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmChart, metadata: {name: c, namespace: web}, spec: {chart: shop, version: 2.0.0, sourceRef: {kind: HelmRepository, name: charts}}}]}`},
			releases: at("clusters/a/a.yaml:3"),
		},
		"a base that one overlay overrides": {
			files:    overlay("patches: [{path: p.yaml}]", "clusters/a/p.yaml", versionPatch("shop", "2.0.0"), "clusters/b/kustomization.yaml", onBase),
			releases: append(at("clusters/a/p.yaml:1"), "b web/shop 1.0.0 base/shop.yaml:1"),
		},
	})
}

func TestBuildsAsFluxDoes(t *testing.T) {
	play(t, map[string]scenario{
		"targetNamespace, on a generated kustomization": {
			files: files{
				"clusters/a/ks.yaml": fluxKustomization("apps", "/apps/", "targetNamespace: store"), "apps/deep/shop.yml": release("shop", "1.0.0"),
				"apps/own/kustomization.yaml": "resources: [charts.yaml]", "apps/own/charts.yaml": charts, "apps/own/cart.yaml": release("cart", "1.0.0"),
				"apps/cart.json": release("cart", "1.0.0"),
			},
			releases: []string{"a store/shop 1.0.0 apps/deep/shop.yml:1"},
		},
		"sourceignore and spec.ignore": {
			files: files{
				"clusters/a/ks.yaml": documents(gitRepository("flux-system", "https://git.example/fleet", `ignore: "b.yaml"`), fluxKustomization("apps", "./apps")),
				".sourceignore":      "*.off.yaml", "apps/.sourceignore": "!shop.off.yaml", "apps/charts.yaml": charts,
				"apps/a.off.yaml": release("a", "1.0.0"), "apps/b.yaml": release("b", "1.0.0"), "apps/shop.off.yaml": release("shop", "1.0.0"),
			},
			releases: []string{"a web/shop 1.0.0 apps/shop.off.yaml:1"},
		},
		"an ArtifactGenerator": {
			files: base(files{"clusters/a/ks.yaml": documents(fromSource("ExternalArtifact", "made", "apps", "./x"),
				`{apiVersion: source.extensions.fluxcd.io/v1beta1, kind: ArtifactGenerator, metadata: {name: g, namespace: flux-system}, spec: {
sources: [{alias: r, kind: GitRepository, name: flux-system}], artifacts: [{name: made, copy: [{from: "@r/base/**", to: "@artifact/x/"}]}]}}`)}),
			releases: []string{"a web/shop 1.0.0 base/shop.yaml:1"},
		},
		"a folder inside its parent's": {
			files: files{
				"clusters/a/ks.yaml":     fluxKustomization("apps", "./clusters/a/apps", "postBuild: {substitute: {V: 2.0.0}}"),
				"clusters/a/apps/a.yaml": documents(release("shop", `"${V}"`), charts),
			},
			releases: []string{"a web/shop 2.0.0 clusters/a/ks.yaml:1"},
		},
		"every older API": {
			files: files{"a.yaml": documents(
				strings.Replace(release("a", "1.0.0"), "/v2", "/v2beta1", 1),
				"{apiVersion: helm.fluxcd.io/v1, kind: HelmRelease, metadata: {name: b}, spec: {chart: {name: b, version: 1.0.0, repository: 'https://charts.example'}}}\n",
				"{apiVersion: flux.weave.works/v1beta1, kind: HelmRelease, metadata: {name: c}, spec: {chart: {name: c, version: 1.0.0, repository: 'https://charts.example'}}}\n",
				"{apiVersion: helm.integrations.flux.weave.works/v1alpha2, kind: FluxHelmRelease, metadata: {name: d}, spec: {chartGitPath: d}}\n", charts)},
			releases: []string{"default default/b 1.0.0 a.yaml:3", "default default/c 1.0.0 a.yaml:5", "default default/d  -", "default web/a 1.0.0 a.yaml:1"},
		},
		"no variables, so not even defaults": {
			files: withVariable(`"${V:=2.0.0}"`, ""), releases: []string{"a web/shop ${V:=2.0.0} -"},
			problems: []string{"base/shop.yaml:1: the version is ${V:=2.0.0}, and Kustomization flux-system/apps substitutes no variables"},
		},
		"a version in a Secret": {
			files:    withVariable(`"${V}"`, "substituteFrom: [{kind: Secret, name: vars}]", secret("flux-system", "vars", "V: 2.0.0")),
			releases: []string{"a web/shop  -"},
		},
	})
}

func TestWhatCannotBeFollowedIsStatedAndTheRestBuilds(t *testing.T) {
	rest := []string{"a web/shop 1.0.0 base/shop.yaml:1"}
	beside := func(others ...string) files {
		return base(files{"clusters/a/ks.yaml": documents(append([]string{fluxKustomization("apps", "./base")}, others...)...)})
	}
	with := func(f files, others files) files {
		for name, content := range others {
			f[name] = content
		}
		return f
	}
	doubling := files{"d0/kustomization.yaml": "resources: [c.yaml]", "d0/c.yaml": configMap("web", "c", "")}
	for i := 1; i < 40; i++ {
		doubling[fmt.Sprintf("d%d/kustomization.yaml", i)] = "resources: [l, r]"
		for _, side := range []string{"l", "r"} {
			doubling[fmt.Sprintf("d%d/%s/kustomization.yaml", i, side)] = fmt.Sprintf("{resources: [../../d%d], namePrefix: %s}", i-1, side)
		}
	}
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	play(t, map[string]scenario{
		"a remote base, and a patch of it": {
			files: base(files{
				"clusters/a/kustomization.yaml": "resources:\n- ../../base\n- https://git.example/other//base\npatches: [{path: p.yaml}]",
				"clusters/a/p.yaml":             versionPatch("theirs", "2.0.0"),
			}),
			releases: rest, problems: []string{"kustomization.yaml:3: this resource is remote"},
		},
		"another repository, and another revision": {
			files: beside(gitRepository("flux-system", "ssh://git@git.example/fleet"), gitRepository("team", "https://git.example/team"), fromSource("GitRepository", "team", "team", "./base"),
				gitRepository("old", "https://git.example/fleet.git", "ref: {tag: v1}"), fromSource("GitRepository", "old", "old", "./base")),
			releases: rest, problems: []string{"ks.yaml:7: Kustomization flux-system/team is not followed: GitRepository flux-system/team is another repository", "is another revision"},
		},
		"a ResourceSet": {
			files:    beside("{apiVersion: fluxcd.controlplane.io/v1, kind: ResourceSet, metadata: {name: apps}}\n"),
			releases: rest, problems: []string{"ks.yaml:3: ResourceSet apps is not expanded"},
		},
		"an unknown variable": {
			files: withVariable(`"${V}"`, "substitute: {OTHER: x}"), releases: []string{"a web/shop ${V} -"},
			problems: []string{"base/shop.yaml:1: the variable V is not set by Kustomization flux-system/apps"},
		},
		"a cycle of Flux Kustomizations": {
			files:    with(beside(fluxKustomization("x", "./x")), files{"x/z.yaml": fluxKustomization("z", "./z"), "z/x.yaml": fluxKustomization("x", "./x")}),
			releases: rest, problems: []string{"z/x.yaml:1: a cycle: Kustomization flux-system/x leads to Kustomization flux-system/z"},
		},
		"a cycle that nothing leads into": {
			files:    files{"x/z.yaml": fluxKustomization("z", "./z"), "z/x.yaml": fluxKustomization("x", "./x")},
			problems: []string{"a cycle"},
		},
		"a cycle in dependsOn": {
			files:    with(beside(fluxKustomization("x", "./x", "dependsOn: [{name: x}]")), files{"x/README": ""}),
			releases: rest, problems: []string{"ks.yaml:3: a cycle in dependsOn: x waits for x"},
		},
		"a cycle of bases": {
			files:    with(beside(fluxKustomization("x", "./x")), files{"x/kustomization.yaml": "resources: [../z]", "z/kustomization.yaml": "resources: [../x]"}),
			releases: rest, problems: []string{"z/kustomization.yaml:1: a cycle: x includes itself"},
		},
		"paths and links that leave": {
			files: with(beside(fluxKustomization("up", "../../etc"), fluxKustomization("x", "./x")), files{
				"x/kustomization.yaml": "resources:\n- ../../outside.yaml\n- /etc/passwd\n- link.yaml\n- gone.yaml", "x/link.yaml": "-> ../../outside.yaml",
			}),
			releases: rest,
			problems: []string{"ks.yaml:3: path ../../etc leaves the repository", ":2: resource ../../outside.yaml leaves", ":3: resource /etc/passwd leaves",
				":4: resource link.yaml leaves the repository through a symbolic link", ":5: resource gone.yaml does not exist"},
		},
		"an alias bomb": {
			files: with(beside(), files{"clusters/a/bomb.yaml": bomb}), releases: rest, problems: []string{"bomb.yaml:6: aliases expand the file beyond the limit"},
		},
		"bases that double": {
			files: with(beside(fluxKustomization("x", "./d39")), doubling), releases: rest,
			problems: []string{"limit of 20000"},
		},
		"a patch that finds nothing": {
			files: base(files{
				"clusters/a/kustomization.yaml": "resources: [../../base, ../../x]", "x/c.yaml": configMap("web", "c", ""),
				"x/kustomization.yaml": "resources: [c.yaml]\npatches: [{path: p.yaml}]", "x/p.yaml": versionPatch("none", "1.0.0"),
			}),
			releases: rest, problems: []string{`x/kustomization.yaml:1: kustomize cannot build this: no resource matches strategic merge patch`},
		},
		"a misspelt kustomization": {
			files:    with(beside(fluxKustomization("x", "./x")), files{"x/kustomization.yaml": "namespace: web\nresource: [a.yaml]"}),
			releases: rest, problems: []string{`x/kustomization.yaml:2: invalid Kustomization: unknown field "resource"`},
		},
	})
}

func TestPinsThatCannotBeMovedSafely(t *testing.T) {
	for name, c := range map[string]struct {
		files  files
		reason string
	}{
		"a duplicate":                {files{"a.yaml": shop, "b.yaml": shop, "charts.yaml": charts}, "b.yaml:2: a duplicate: HelmRelease web/shop is already defined at a.yaml:2"},
		"a duplicate of an overlay":  {base(files{"clusters/a/kustomization.yaml": "resources: [../../base, ../../x]", "x/kustomization.yaml": "resources: [s.yaml]\nnamespace: web", "x/s.yaml": shop}), "a duplicate"},
		"two Kustomizations":         {base(files{"clusters/a/ks.yaml": fluxKustomization("apps", "./base"), "clusters/a/shop.yaml": shop}), "also gets HelmRelease web/shop"},
		"a patch that is missing":    {overlay("patches: [{path: gone.yaml}]"), "patch gone.yaml does not exist"},
		"a remote component":         {overlay("components: [https://git.example/c]"), "this component is remote"},
		"a patch that tests it":      {overlay("patches: [{target: {name: shop}, patch: '- {op: test, path: /spec/chart/spec/version, value: 1.0.0}'}]"), "a trial edit breaks the build"},
		"another cluster's overlay":  {overlay("", "clusters/b/kustomization.yaml", "resources: [../../base"), "may also feed a release that cannot be seen"},
		"another cluster's entry":    {overlay("", "clusters/b/ks.yaml", fluxKustomization("apps", "./base")+"]"), "because of the problem at clusters/b/ks.yaml"},
		"parts":                      {withVariable(`"${A}.${B}.0"`, `substitute: {A: "1", B: "2"}`), "put together from parts"},
		"a default that may be set":  {withVariable(`"${V:=1.0.0}"`, fromVars), "an input that is not in git may override it"},
		"a bad targetPath":           {overlay("", "base/shop.yaml", release("shop", "1.0.0", "valuesFrom: [{kind: Secret, name: s, targetPath: 'a[x]'}]")), `targetPath "a[x]" is invalid`},
		"a line that is out of step": {overlay("", "crds.sh", "curl shop/v0.9.0/crds.yaml # pawl: follows shop"), "crds.sh:1 follows it, but does not hold its version"},
		"a variable in a path": {base(files{
			"base/shop.yaml": release("shop", `"${V}"`), "base/kustomization.yaml": "resources: [charts.yaml, shop.yaml, ks.yaml]", "crds/1.0.0/README": "",
			"base/ks.yaml": fluxKustomization("crds", "./crds/${V}"), "clusters/a/ks.yaml": fluxKustomization("apps", "./base", "postBuild: {substitute: {V: 1.0.0}}"),
		}), "path crds/VERSION does not exist"},
	} {
		t.Run(name, func(t *testing.T) {
			if found := read(t, c.files); len(found.GetPins()) != 1 || !strings.Contains(found.GetPins()[0].GetUnsafe(), c.reason) {
				t.Errorf("pins %v\nproblems %v\nwant one that is unsafe: %s", found.GetPins(), found.GetProblems(), c.reason)
			}
		})
	}
}
