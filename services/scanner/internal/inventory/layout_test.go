package inventory_test

import (
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
)

type scenario struct {
	files    files
	releases []string
	problems []string
}

func runScenarios(t *testing.T, scenarios map[string]scenario) {
	t.Helper()
	for name, s := range scenarios {
		t.Run(name, func(t *testing.T) {
			found := read(t, s.files)
			expectInventory(t, found, s.releases, s.problems...)
			editEachPin(t, s.files)
		})
	}
}

const onBase = "resources: [../../base]"

func TestLayouts(t *testing.T) {
	both := documents(helmRelease("shop", "1.0.0"), charts)
	runScenarios(t, map[string]scenario{
		"plain manifests among other YAML": {
			files: files{
				"apps/shop.yaml":            helmRelease("shop", "1.0.0"),
				"sources/charts.yaml":       charts,
				"mkdocs.yml":                "site_name: Fleet",
				"list.yaml":                 "- a\n- b",
				"chart/Chart.yaml":          "name: own",
				"chart/templates/a.yaml":    "{{ if }}: [",
				".github/workflows/ci.yaml": "on: [",
			},
			releases: []string{"default web/shop 1.0.0 apps/shop.yaml:1"},
		},
		"folders under clusters, and what none reaches": {
			files: files{
				"clusters/staging/a.yaml": both,
				"clusters/prod/01/a.yaml": both,
				"clusters/prod/02/a.yaml": both,
				"old/shop.yaml":           shop,
			},
			releases: []string{
				"prod-01 web/shop 1.0.0 clusters/prod/01/a.yaml:1",
				"prod-02 web/shop 1.0.0 clusters/prod/02/a.yaml:1",
				"staging web/shop 1.0.0 clusters/staging/a.yaml:1",
			},
			problems: []string{"old/shop.yaml:7: no cluster reaches this file"},
		},
		"parts of one cluster": {
			files: files{
				"clusters/prod/apps/shop.yaml":    helmRelease("shop", "1.0.0"),
				"clusters/prod/infra/charts.yaml": charts,
			},
			releases: []string{"prod web/shop 1.0.0 clusters/prod/apps/shop.yaml:1"},
		},
		"a base among the clusters, and an overlay on another cluster": {
			files: files{
				"clusters/base/kustomization.yaml":    "resources: [a.yaml]",
				"clusters/base/a.yaml":                both,
				"clusters/staging/kustomization.yaml": "resources: [../base]",
				"clusters/prod/kustomization.yaml":    "resources: [../staging]",
			},
			releases: []string{
				"prod web/shop 1.0.0 clusters/base/a.yaml:1",
				"staging web/shop 1.0.0 clusters/base/a.yaml:1",
			},
		},
		"bootstrapped anywhere": {
			files: withBase(files{
				"envs/edge/flux-system/gotk-sync.yaml": bootstrap("./envs/edge", "main"),
				"envs/edge/apps.yaml":                  fluxKustomization("apps", "./base"),
			}),
			releases: []string{"edge web/shop 1.0.0 base/shop.yaml:1"},
		},
		"overlays with no Flux objects": {
			files:    withBase(files{"overlays/a/kustomization.yaml": onBase, "overlays/b/kustomization.yaml": onBase}),
			releases: []string{"a web/shop 1.0.0 base/shop.yaml:1", "b web/shop 1.0.0 base/shop.yaml:1"},
		},
		"an overlay on an overlay, and overlays for each application": {
			files: withBase(files{
				"overlays/staging/kustomization.yaml": onBase,
				"overlays/prod/kustomization.yaml":    "resources: [../staging]",
				"cart/prod/kustomization.yaml":        "resources: [a.yaml]",
				"cart/prod/a.yaml":                    helmRelease("cart", "1.0.0"),
			}),
			releases: []string{
				"prod web/cart 1.0.0 cart/prod/a.yaml:1",
				"prod web/shop 1.0.0 base/shop.yaml:1",
				"staging web/shop 1.0.0 base/shop.yaml:1",
			},
		},
		"two clusters behind Secrets of one name": {
			files: withBase(files{"clusters/hub/a.yaml": documents(
				fluxKustomization("apps", "./base", "kubeConfig: {secretRef: {name: work-kubeconfig}}"),
				strings.Replace(
					fluxKustomization("apps", "./base", "kubeConfig: {secretRef: {name: work-kubeconfig}}"),
					"namespace: flux-system",
					"namespace: team",
					1,
				))}),
			releases: []string{
				"flux-system-work web/shop 1.0.0 base/shop.yaml:1",
				"team-work web/shop 1.0.0 base/shop.yaml:1",
			},
		},
		"a cluster that follows a tag, and a misspelt kind": {
			files: withBase(files{
				"clusters/a/a.yaml": documents(
					gitRepository("flux-system", "https://git.example/fleet", "ref: {tag: v1}"),
					fluxKustomization("apps", "./base"),
					strings.Replace(helmRelease("cart", "1.0.0"), "HelmRelease", "Helmrelease", 1),
				),
			}),
			releases: []string{"a web/shop 1.0.0 base/shop.yaml:1"},
			problems: []string{
				"a.yaml:3: in cluster a, GitRepository flux-system/flux-system is fixed to a tag",
				`a.yaml:5: helm.toolkit.fluxcd.io/v2 has no kind "Helmrelease"`,
			},
		},
		"one entry, and an application that is switched off": {
			files: withBase(files{
				"flux/ks.yaml":                   fluxKustomization("apps", "./apps"),
				"apps/kustomization.yaml":        "resources: [on/ks.yaml]",
				"apps/on/ks.yaml":                fluxKustomization("on-app", "./base"),
				"apps/off/ks.yaml":               fluxKustomization("off-app", "./apps/off/app"),
				"apps/off/app/cart.yaml":         helmRelease("cart", "1.0.0"),
				"apps/db/clusters/one/cart.yaml": helmRelease("cart", "1.0.0"),
			}),
			releases: []string{"default web/shop 1.0.0 base/shop.yaml:1"},
		},
		"clusters that share a path, and one that is ignored": {
			files: withBase(files{
				"clusters/old/kustomization.yaml": onBase,
				"pawl.yaml": "clusters:\n- {name: pr-1, paths: [base]}\n" +
					"- {name: pr-2, paths: [base]}\n- {name: old, ignore: true}",
			}),
			releases: []string{"pr-1 web/shop 1.0.0 base/shop.yaml:1", "pr-2 web/shop 1.0.0 base/shop.yaml:1"},
		},
		"a hub": {
			files: withBase(files{
				"clusters/hub/a.yaml": documents(
					charts,
					helmRelease("cart", "2.0.0", "kubeConfig: {secretRef: {name: access}}"),
					fluxKustomization("edge", "./base", "kubeConfig: {secretRef: {name: edge-kubeconfig}}"),
				),
				"pawl.yaml": "clusters: [{name: store, kubeConfig: web/access}]",
			}),
			releases: []string{"edge web/shop 1.0.0 base/shop.yaml:1", "store web/cart 2.0.0 clusters/hub/a.yaml:6"},
		},
		"an OCI source that is built from here": {
			files: files{
				"clusters/a/ks.yaml": documents(
					fromSource("OCIRepository", "ours", "apps", "./apps"),
					fromSource("OCIRepository", "theirs", "other", "./apps"),
				),
				"kube/apps/a.yaml": both, "pawl.yaml": "sources: [{kind: OCIRepository, name: ours, path: kube}]",
			},
			releases: []string{"a web/shop 1.0.0 kube/apps/a.yaml:1"},
			problems: []string{
				"ks.yaml:3: Kustomization flux-system/other is not followed: " +
					"OCIRepository flux-system/theirs is not read",
			},
		},
	})
}

type onBranch struct {
	files
	branch string
}

func (b onBranch) Branch() string { return b.branch }

func TestEachBranchHasOnlyTheClustersThatFollowIt(t *testing.T) {
	fleet := withBase(files{
		"clusters/staging/flux-system/gotk-sync.yaml": bootstrap("./clusters/staging", "main"),
		"clusters/staging/apps.yaml":                  fluxKustomization("apps", "./base"),
		"clusters/prod/flux-system/gotk-sync.yaml":    bootstrap("./clusters/prod", "live"),
		"clusters/prod/apps.yaml":                     fluxKustomization("apps", "./base"),
	})
	for _, c := range []struct{ branch, sibling, cluster string }{
		{"main", "live", "staging"},
		{"live", "main", "prod"},
	} {
		found, err := (&inventory.Reader{Siblings: []string{c.sibling}}).Read(t.Context(), onBranch{fleet, c.branch})
		if err != nil {
			t.Fatal(err)
		}
		expectInventory(t, found, []string{c.cluster + " web/shop 1.0.0 base/shop.yaml:1"})
	}
}
