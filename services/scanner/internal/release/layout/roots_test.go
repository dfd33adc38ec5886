package layout_test

import (
	"strings"
	"testing"
)

func versionPatch(version string) string {
	return `patches: [{target: {kind: Application}, patch: "- {op: replace, path: /spec/source/targetRevision, ` +
		`value: ` + version + `}"}]`
}

func TestRootsOfOneArgoCD(t *testing.T) {
	web := []string{"in-cluster web 1.0.0 apps/web.yaml:6"}
	checkAll(t, map[string]scenario{
		"files in any folders": {
			files:    files{"apps/web.yaml": chart("web"), "x/y/db.yml": chart("db"), "x/values.yaml": "a: 1\n"},
			releases: append([]string{"in-cluster db 1.0.0 x/y/db.yml:6"}, web...),
			clusters: []string{"in-cluster"},
		},
		"a root beside its folder": {
			files: files{"root.yaml": folder("root", "apps"), "apps/web.yaml": chart("web")}, releases: web,
		},
		"a root in its own folder": {
			files: files{"apps/root.yaml": folder("root", "apps"), "apps/web.yaml": chart("web")}, releases: web,
		},
		"a kustomization that applies itself with a patch": {
			files: files{
				"apps/kustomization.yaml": "resources: [root.yaml, web.yaml]\n",
				"apps/root.yaml": folder("root", "apps",
					"kustomize: {"+strings.Replace(versionPatch("2.0.0"), "kind: Application", "name: web", 1)+"}"),
				"apps/web.yaml": chart("web"),
			},
			releases: []string{"in-cluster web 2.0.0 apps/root.yaml:6"},
		},
		"two folders that apply each other": {
			files: files{
				"a/b.yaml":      folder("b", "apps"),
				"apps/a.yaml":   folder("a", "a"),
				"apps/web.yaml": chart("web"),
			},
			releases: web,
		},
		"a copy by hand that Argo CD takes over": {
			files: files{
				"bootstrap/web.yaml":  chartAt("web", local, "0.9.0"),
				"bootstrap/root.yaml": folder("root", "apps"),
				"apps/web.yaml":       chart("web"),
			},
			releases: web,
		},
		"a file that its kustomization does not list": {
			files: files{
				"apps/kustomization.yaml": "resources: [web.yaml]\n",
				"apps/web.yaml":           chart("web"),
				"apps/off.yaml":           chart("off"),
			},
			releases: web,
		},
		"examples": {files: files{"apps/web.yaml": chart("web"), "docs/examples/db.yaml": chart("db")}, releases: web},
		"a hidden folder that has the only Application": {
			files: files{
				".argocd/web.yaml": chart("web")},
			releases: []string{"in-cluster web 1.0.0 .argocd/web.yaml:6"},
		},
		"charts in a folder named clusters": {
			files:    files{"clusters/web.yaml": chart("web")},
			releases: []string{"in-cluster web 1.0.0 clusters/web.yaml:6"},
		},
		"a copy in the same folder": {
			files:    files{"apps/web.yaml": chart("web"), "apps/web-copy.yaml": chartAt("web", local, "2.0.0")},
			releases: []string{"in-cluster web 2.0.0 apps/web-copy.yaml:6"},
			problems: []string{"apps/web.yaml:2: a duplicate"},
		},
		"a broken file": {
			files:    files{"apps/web.yaml": chart("web"), "apps/db.yaml": chart("db") + "  x: [\n"},
			releases: web,
			problems: []string{"apps/db.yaml:"},
		},
		"paths in pawl.yaml": {
			files: files{
				"pawl.yaml":     "clusters: [{name: prod, paths: [root.yaml]}]\n",
				"root.yaml":     folder("root", "apps"),
				"apps/web.yaml": chart("web"),
				"other/db.yaml": chart("db"),
			},
			releases: []string{"prod web 1.0.0 apps/web.yaml:6"},
		},
	})
}

func TestOneArgoCDForEachCluster(t *testing.T) {
	both := func(prod, staging string) []string {
		return []string{"prod web 1.0.0 " + prod, "staging web 1.0.0 " + staging}
	}
	checkAll(t, map[string]scenario{
		"folders under clusters": {
			files: files{
				"clusters/prod/web.yaml":   chart("web"),
				"clusters/staging/db.yaml": chart("db"),
				"clusters/common/dns.yaml": chart("dns"),
			},
			releases: []string{
				"prod dns 1.0.0 clusters/common/dns.yaml:6", "prod web 1.0.0 clusters/prod/web.yaml:6",
				"staging db 1.0.0 clusters/staging/db.yaml:6", "staging dns 1.0.0 clusters/common/dns.yaml:6",
			},
			clusters: []string{"prod", "staging"},
		},
		"a workload beside the Applications": {
			files:    files{"clusters/prod/web.yaml": chart("web"), "clusters/prod/api.yaml": deployment},
			releases: []string{"prod web 1.0.0 clusters/prod/web.yaml:6"},
			images:   []string{"prod 1.0.0"},
			clusters: []string{"prod"},
		},
		"folders with the same Applications": {
			files: files{
				"prod/web.yaml": chart("web"), "prod/db.yaml": chart("db"), "staging/web.yaml": chart("web"),
			},
			releases: append(
				[]string{"prod db 1.0.0 prod/db.yaml:6"}, both("prod/web.yaml:6", "staging/web.yaml:6")...),
		},
		"overlays on a base": {
			files: files{
				"base/web/kustomization.yaml":         "resources: [web.yaml]\n",
				"base/web/web.yaml":                   chart("web"),
				"base/unused/kustomization.yaml":      "resources: [db.yaml]\n",
				"base/unused/db.yaml":                 chart("db"),
				"overlays/prod/kustomization.yaml":    "resources: [../../base/web]\n",
				"overlays/staging/kustomization.yaml": "resources: [../../base/web]\n" + versionPatch("2.0.0"),
			},
			releases: []string{
				"prod web 1.0.0 base/web/web.yaml:6", "staging web 2.0.0 overlays/staging/kustomization.yaml:2",
			},
			clusters: []string{"prod", "staging"},
		},
		"an overlay that cannot be built": {
			files: files{
				"base/kustomization.yaml":             "resources: [web.yaml]\n",
				"base/web.yaml":                       chart("web"),
				"overlays/prod/kustomization.yaml":    "resources: [../../base]\n",
				"overlays/staging/kustomization.yaml": "resources: [../../base]\nx: [\n",
			},
			releases: []string{"prod web 1.0.0 base/web.yaml:6"},
			clusters: []string{"prod", "staging"},
			problems: []string{"overlays/staging/kustomization.yaml:"},
		},
		"an overlay on another cluster": {
			files: files{
				"envs/staging/kustomization.yaml": "resources: [web.yaml]\n",
				"envs/staging/web.yaml":           chart("web"),
				"envs/prod/kustomization.yaml":    "resources: [../staging]\n",
			},
			releases: both("envs/staging/web.yaml:6", "envs/staging/web.yaml:6"),
		},
		"roots with the same name": {
			files: files{
				"bootstrap/root-prod.yaml":    folder("root", "a"),
				"bootstrap/root-staging.yaml": folder("root", "b"),
				"a/web.yaml":                  chart("web"),
				"b/web.yaml":                  chart("web"),
			},
			releases: both("a/web.yaml:6", "b/web.yaml:6"),
			clusters: []string{"prod", "staging"},
		},
		"roots that apply the clusters' folders": {
			files: files{
				"bootstrap/one.yaml":       folder("one", "clusters/prod"),
				"bootstrap/two.yaml":       folder("two", "clusters/staging"),
				"clusters/prod/web.yaml":   chart("web"),
				"clusters/staging/db.yaml": chart("db"),
			},
			releases: []string{
				"prod web 1.0.0 clusters/prod/web.yaml:6", "staging db 1.0.0 clusters/staging/db.yaml:6",
			},
		},
		"roots that apply one folder": {
			files: files{
				"clusters/prod/root.yaml":    folder("root", "apps"),
				"clusters/staging/root.yaml": folder("root", "apps"),
				"apps/web.yaml":              chart("web"),
			},
			releases: both("apps/web.yaml:6", "apps/web.yaml:6"),
			clusters: []string{"prod", "staging"},
		},
	})
}

const (
	fluxRelease = `apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: charts, namespace: web}
spec: {url: "https://charts.example"}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: shop, namespace: web}
spec: {chart: {spec: {chart: shop, version: 1.4.2, sourceRef: {kind: HelmRepository, name: charts}}}}
`
	fluxKustomization = `apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: apps, namespace: flux-system}
spec: {path: ./apps/prod, sourceRef: {kind: GitRepository, name: flux-system}}
`
)

func TestFleetsWithBothTools(t *testing.T) {
	checkAll(t, map[string]scenario{
		"side by side": {
			files: files{
				"clusters/prod/shop.yaml": fluxRelease,
				"argocd/web.yaml":         chartAt("web", "name: edge", "1.0.0"),
			},
			releases: []string{
				"edge web 1.0.0 argocd/web.yaml:6", "prod shop 1.4.2 clusters/prod/shop.yaml:9",
			},
		},
		"without folders for clusters": {
			files: files{
				"flux/shop.yaml": fluxRelease,
				"root.yaml":      folder("root", "apps"),
				"apps/web.yaml":  chart("web"),
			},
			releases: []string{"default shop 1.4.2 flux/shop.yaml:9", "in-cluster web 1.0.0 apps/web.yaml:6"},
		},
		"Flux applies the Applications": {
			files: files{
				"clusters/prod/apps.yaml": fluxKustomization,
				"apps/prod/root.yaml":     folder("root", "argocd"),
				"apps/retiring/db.yaml":   chart("db"),
				"argocd/web.yaml":         chart("web"),
			},
			releases: []string{"prod web 1.0.0 argocd/web.yaml:6"},
			clusters: []string{"prod"},
		},
		"an example in a Flux fleet": {
			files:    files{"clusters/prod/shop.yaml": fluxRelease, "examples/web.yaml": chart("web")},
			releases: []string{"prod shop 1.4.2 clusters/prod/shop.yaml:9"},
			clusters: []string{"prod"},
		},
	})
}
