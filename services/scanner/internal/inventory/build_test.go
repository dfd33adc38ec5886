package inventory_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestBuildsAsFluxDoes(t *testing.T) {
	runScenarios(t, map[string]scenario{
		"targetNamespace, on a generated kustomization": {
			files: files{
				"clusters/a/ks.yaml":          fluxKustomization("apps", "/apps/", "targetNamespace: store"),
				"apps/deep/shop.yml":          helmRelease("shop", "1.0.0"),
				"apps/own/kustomization.yaml": "resources: [charts.yaml]",
				"apps/own/charts.yaml":        charts,
				"apps/own/cart.yaml":          helmRelease("cart", "1.0.0"),
				"apps/cart.json":              helmRelease("cart", "1.0.0"),
			},
			releases: []string{"a store/shop 1.0.0 apps/deep/shop.yml:1"},
		},
		"sourceignore and spec.ignore": {
			files: files{
				"clusters/a/ks.yaml": documents(
					gitRepository("flux-system", "https://git.example/fleet", `ignore: "b.yaml"`),
					fluxKustomization("apps", "./apps"),
				),
				".sourceignore":      "*.off.yaml",
				"apps/.sourceignore": "!shop.off.yaml",
				"apps/charts.yaml":   charts,
				"apps/a.off.yaml":    helmRelease("a", "1.0.0"),
				"apps/b.yaml":        helmRelease("b", "1.0.0"),
				"apps/shop.off.yaml": helmRelease("shop", "1.0.0"),
			},
			releases: []string{"a web/shop 1.0.0 apps/shop.off.yaml:1"},
		},
		"an ArtifactGenerator": {
			files: withBase(files{"clusters/a/ks.yaml": documents(
				fromSource("ExternalArtifact", "made", "apps", "./x"),
				"{apiVersion: source.extensions.fluxcd.io/v1beta1, kind: ArtifactGenerator, "+
					"metadata: {name: g, namespace: flux-system}, spec: {\n"+
					"sources: [{alias: r, kind: GitRepository, name: flux-system}], "+
					`artifacts: [{name: made, copy: [{from: "@r/base/**", to: "@artifact/x/"}]}]}}`,
			)}),
			releases: []string{"a web/shop 1.0.0 base/shop.yaml:1"},
		},
		"a folder inside its parent's": {
			files: files{
				"clusters/a/ks.yaml": fluxKustomization(
					"apps",
					"./clusters/a/apps",
					"postBuild: {substitute: {V: 2.0.0}}",
				),
				"clusters/a/apps/a.yaml": documents(helmRelease("shop", `"${V}"`), charts),
			},
			releases: []string{"a web/shop 2.0.0 clusters/a/ks.yaml:1"},
		},
		"every older API": {
			files: files{"a.yaml": documents(
				strings.Replace(helmRelease("a", "1.0.0"), "/v2", "/v2beta1", 1),
				"{apiVersion: helm.fluxcd.io/v1, kind: HelmRelease, metadata: {name: b}, "+
					"spec: {chart: {name: b, version: 1.0.0, repository: 'https://charts.example'}}}\n",
				"{apiVersion: flux.weave.works/v1beta1, kind: HelmRelease, metadata: {name: c}, "+
					"spec: {chart: {name: c, version: 1.0.0, repository: 'https://charts.example'}}}\n",
				"{apiVersion: helm.integrations.flux.weave.works/v1alpha2, kind: FluxHelmRelease, "+
					"metadata: {name: d}, spec: {chartGitPath: d}}\n",
				charts,
			)},
			releases: []string{
				"default default/b 1.0.0 a.yaml:3",
				"default default/c 1.0.0 a.yaml:5",
				"default default/d  -",
				"default web/a 1.0.0 a.yaml:1",
			},
		},
		"no variables, so not even defaults": {
			files: withVariable(`"${V:=2.0.0}"`, ""), releases: []string{"a web/shop ${V:=2.0.0} -"},
			problems: []string{
				"base/shop.yaml:1: the version is ${V:=2.0.0}, " +
					"and Kustomization flux-system/apps substitutes no variables",
			},
		},
		"a version in a Secret": {
			files: withVariable(
				`"${V}"`,
				"substituteFrom: [{kind: Secret, name: vars}]",
				secretManifest("flux-system", "vars", "V: 2.0.0"),
			),
			releases: []string{"a web/shop  -"},
		},
	})
}

func TestWhatCannotBeFollowedIsStatedAndTheRestBuilds(t *testing.T) {
	rest := []string{"a web/shop 1.0.0 base/shop.yaml:1"}
	withKustomizations := func(others ...string) files {
		return withBase(files{
			"clusters/a/ks.yaml": documents(append([]string{fluxKustomization("apps", "./base")}, others...)...),
		})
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
			doubling[fmt.Sprintf(
				"d%d/%s/kustomization.yaml",
				i,
				side,
			)] = fmt.Sprintf("{resources: [../../d%d], namePrefix: %s}", i-1, side)
		}
	}
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	runScenarios(t, map[string]scenario{
		"a remote base, and a patch of it": {
			files: withBase(files{
				"clusters/a/kustomization.yaml": "resources:\n- ../../base\n- https://git.example/other//base\n" +
					"patches: [{path: p.yaml}]",
				"clusters/a/p.yaml": versionPatch("theirs", "2.0.0"),
			}),
			releases: rest, problems: []string{"kustomization.yaml:3: this resource is remote"},
		},
		"another repository, and another revision": {
			files: withKustomizations(
				gitRepository("flux-system", "ssh://git@git.example/fleet"),
				gitRepository("team", "https://git.example/team"),
				fromSource("GitRepository", "team", "team", "./base"),
				gitRepository("old", "https://git.example/fleet.git", "ref: {tag: v1}"),
				fromSource("GitRepository", "old", "old", "./base"),
			),
			releases: rest,
			problems: []string{
				"ks.yaml:7: Kustomization flux-system/team is not followed: " +
					"GitRepository flux-system/team is another repository",
				"is another revision",
			},
		},
		"an unknown variable": {
			files: withVariable(`"${V}"`, "substitute: {OTHER: x}"), releases: []string{"a web/shop ${V} -"},
			problems: []string{"base/shop.yaml:1: the variable V is not set by Kustomization flux-system/apps"},
		},
		"a cycle of Flux Kustomizations": {
			files: with(
				withKustomizations(fluxKustomization("x", "./x")),
				files{"x/z.yaml": fluxKustomization("z", "./z"), "z/x.yaml": fluxKustomization("x", "./x")},
			),
			releases: rest,
			problems: []string{"z/x.yaml:1: a cycle: Kustomization flux-system/x leads to Kustomization flux-system/z"},
		},
		"a cycle that nothing leads into": {
			files:    files{"x/z.yaml": fluxKustomization("z", "./z"), "z/x.yaml": fluxKustomization("x", "./x")},
			problems: []string{"a cycle"},
		},
		"a cycle in dependsOn": {
			files: with(
				withKustomizations(fluxKustomization("x", "./x", "dependsOn: [{name: x}]")),
				files{"x/README": ""},
			),
			releases: rest, problems: []string{"ks.yaml:3: a cycle in dependsOn: x waits for x"},
		},
		"a cycle of bases": {
			files: with(
				withKustomizations(fluxKustomization("x", "./x")),
				files{"x/kustomization.yaml": "resources: [../z]", "z/kustomization.yaml": "resources: [../x]"},
			),
			releases: rest, problems: []string{"z/kustomization.yaml:1: a cycle: x includes itself"},
		},
		"paths and links that leave": {
			files: with(withKustomizations(fluxKustomization("up", "../../etc"), fluxKustomization("x", "./x")), files{
				"x/kustomization.yaml": "resources:\n- ../../outside.yaml\n- /etc/passwd\n- link.yaml\n- gone.yaml",
				"x/link.yaml":          "-> ../../outside.yaml",
			}),
			releases: rest,
			problems: []string{
				"ks.yaml:3: path ../../etc leaves the repository",
				":2: resource ../../outside.yaml leaves",
				":3: resource /etc/passwd leaves",
				":4: resource link.yaml leaves the repository through a symbolic link",
				":5: resource gone.yaml does not exist",
			},
		},
		"an alias bomb": {
			files:    with(withKustomizations(), files{"clusters/a/bomb.yaml": bomb}),
			releases: rest,
			problems: []string{"bomb.yaml:6: aliases expand the file beyond the limit"},
		},
		"bases that double": {
			files: with(withKustomizations(fluxKustomization("x", "./d39")), doubling), releases: rest,
			problems: []string{"limit of 20000"},
		},
		"a patch that finds nothing": {
			files: withBase(files{
				"clusters/a/kustomization.yaml": "resources: [../../base, ../../x]",
				"x/c.yaml":                      configMap("web", "c", ""),
				"x/kustomization.yaml":          "resources: [c.yaml]\npatches: [{path: p.yaml}]",
				"x/p.yaml":                      versionPatch("none", "1.0.0"),
			}),
			releases: rest,
			problems: []string{
				`x/kustomization.yaml:1: kustomize cannot build this: no resource matches strategic merge patch`,
			},
		},
		"a misspelt kustomization": {
			files: with(
				withKustomizations(fluxKustomization("x", "./x")),
				files{"x/kustomization.yaml": "namespace: web\nresource: [a.yaml]"},
			),
			releases: rest,
			problems: []string{`x/kustomization.yaml:2: Flux drops the unknown key "resource"`},
		},
	})
}
