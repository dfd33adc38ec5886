package inventory_test

import (
	"strings"
	"testing"
)

// instanceChart returns a HelmRelease whose version is on line 10, with more lines of spec.
func instanceChart(spec string) string {
	release := strings.Replace(releaseTemplate("flux", "0.1.0"), "namespace: web", "namespace: flux-system", 1)
	return strings.Replace(release, "name: charts}", "name: charts, namespace: web}", 1) + indented(2, spec)
}

const rootVariable = `  kustomize:
    patches:
    - target: {kind: Deployment}
      patch: '[{op: add, path: /spec/replicas, value: 2}]'
    - target: {kind: Kustomization}
      patch: |
        - op: add
          path: /spec/postBuild
          value: {substitute: {V: 2.0.0}}
`

func TestAFluxInstancesSyncIsTheRootAndARetiredCopyIsNoRelease(t *testing.T) {
	fleet := files{
		"flux/cluster/ks.yaml":     fluxKustomization("apps", "./apps"),
		"apps/shop.yaml":           shop,
		"apps/charts.yaml":         charts,
		".archive/old/ks.yaml":     fluxKustomization("old", "./.archive/old/app"),
		".archive/old/app/hr.yaml": releaseTemplate("old", "0.9.0"),
		".archive/instance.yaml":   syncing(gitSync(".archive/old")),
	}
	const live = "default web/shop 1.4.2 apps/shop.yaml:12"
	withChart := []string{"default flux-system/flux 0.1.0 apps/flux.yaml:10", live}
	values := "instance:\n  sync: {" + gitSync("flux/cluster") + "}\n"
	const valuesFrom = "valuesFrom: [{kind: ConfigMap, name: flux-values}]\n"
	runEditableScenarios(t, map[string]scenario{
		"an instance that git does not apply": {
			files:    union(fleet, files{"bootstrap/flux.yaml": syncing(gitSync("flux/cluster"))}),
			releases: []string{live},
		},
		"an instance that its own root applies": {
			files:    union(fleet, files{"apps/flux.yaml": syncing(gitSync("./flux/cluster"))}),
			releases: []string{live},
		},
		"a chart's values": {
			files:    union(fleet, files{"apps/flux.yaml": instanceChart("values:\n" + indented(2, values))}),
			releases: withChart,
		},
		"a chart's valuesFrom": {
			files: union(fleet, files{
				"apps/flux.yaml": instanceChart(valuesFrom),
				"apps/values.yaml": "apiVersion: v1\nkind: ConfigMap\n" +
					"metadata: {name: flux-values, namespace: flux-system}\n" +
					"data:\n  values.yaml: |\n" + indented(4, values),
			}),
			releases: withChart,
		},
		"a generated ConfigMap": {
			files: union(fleet, files{
				"apps/flux.yaml":   instanceChart(valuesFrom),
				"apps/values.yaml": values,
				"apps/kustomization.yaml": "resources: [flux.yaml, shop.yaml, charts.yaml]\n" +
					"generatorOptions: {disableNameSuffixHash: true}\n" +
					"configMapGenerator: [{name: flux-values, namespace: flux-system, files: [values.yaml]}]\n",
			}),
			releases: withChart,
		},
	})
}

func TestTheRootsOfFluxInstances(t *testing.T) {
	withVariable := files{"clusters/a/shop.yaml": releaseTemplate("shop", `"${V}"`), "clusters/a/charts.yaml": charts}
	runEditableScenarios(t, map[string]scenario{
		"a patch sets the root's variables": {
			files:    union(withVariable, files{"clusters/a/flux.yaml": syncing(gitSync("clusters/a")) + rootVariable}),
			releases: []string{"a web/shop 2.0.0 clusters/a/flux.yaml:14"},
		},
		"an overlay sets the path": {
			files: union(withVariable, files{
				"base/flux.yaml": syncing(gitSync("./clusters")) + rootVariable,
				"clusters/a/flux-system/kustomization.yaml": "resources: [../../../base/flux.yaml]\npatches:\n" +
					"- target: {kind: FluxInstance}\n" +
					"  patch: '- {op: add, path: /spec/sync/path, value: clusters/a}'\n",
			}),
			releases: []string{"a web/shop 2.0.0 base/flux.yaml:14"},
		},
		"the root is a part of the cluster's folder": {
			files: files{
				"clusters/a/flux/flux.yaml": syncing(gitSync("clusters/a/flux")), "clusters/a/flux/shop.yaml": shop,
				"clusters/a/flux/charts.yaml": charts, "clusters/a/unused/old.yaml": releaseTemplate("old", "0.9.0"),
			},
			releases: []string{"a web/shop 1.4.2 clusters/a/flux/shop.yaml:12"},
		},
		"the root is outside the cluster's folder": {
			files: files{
				"clusters/a/flux.yaml": syncing(gitSync("apps")), "apps/shop.yaml": shop, "apps/charts.yaml": charts,
			},
			releases: []string{"a web/shop 1.4.2 apps/shop.yaml:12"},
		},
		"two clusters, and a sync with a name": {
			files: files{
				"envs/east/flux.yaml": syncing(gitSync("envs/east") + ", name: fleet"),
				"envs/east/ks.yaml":   fromSource("GitRepository", "fleet", "apps", "./apps"),
				"envs/west/flux.yaml": syncing(gitSync("envs/west")),
				"envs/west/ks.yaml":   fluxKustomization("apps", "./apps"),
				"apps/shop.yaml":      shop, "apps/charts.yaml": charts,
			},
			releases: []string{"east web/shop 1.4.2 apps/shop.yaml:12", "west web/shop 1.4.2 apps/shop.yaml:12"},
		},
	})
}

func TestAVersionInAnInstanceThatGitDoesNotApplyIsExternal(t *testing.T) {
	found := read(t, files{
		"bootstrap/flux.yaml":  syncing(gitSync("clusters/a")) + rootVariable,
		"clusters/a/shop.yaml": releaseTemplate("shop", `"${V}"`), "clusters/a/charts.yaml": charts,
	})
	if pin := pinAt(t, found, "bootstrap/flux.yaml:14"); !strings.Contains(pin.GetExternal(), "does not apply") {
		t.Errorf("pin: %v", pin)
	}
}

func TestAnOCIRootIsFollowedWhenItsPathsExistHere(t *testing.T) {
	const source = "{apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, " +
		"metadata: {name: flux-system, namespace: flux-system}, spec: {url: 'oci://registry.example/fleet'}}\n"
	apps := fromSource("OCIRepository", "flux-system", "apps", "./apps")
	release := releaseTemplate("shop", "1.0.0")
	atRoot := files{"apps/shop.yaml": release, "apps/charts.yaml": charts}
	inFolder := files{"kube/apps/shop.yaml": release, "kube/apps/charts.yaml": charts}
	runEditableScenarios(t, map[string]scenario{
		"built from the repository": {
			files:    union(atRoot, files{"clusters/a/ks.yaml": documents(source, apps)}),
			releases: []string{"a web/shop 1.0.0 apps/shop.yaml:10"},
		},
		"built from a folder": {
			files:    union(inFolder, files{"kube/flux/ks.yaml": documents(source, apps)}),
			releases: []string{"default web/shop 1.0.0 kube/apps/shop.yaml:10"},
		},
		"an instance's path says which folder": {
			files: union(union(atRoot, inFolder), files{
				"bootstrap/flux.yaml": syncing(ociSync), "kube/clusters/a/ks.yaml": apps,
			}),
			releases: []string{"a web/shop 1.0.0 kube/apps/shop.yaml:10"},
		},
		"two folders have the path": {
			files:    union(union(atRoot, inFolder), files{"kube/clusters/a/ks.yaml": documents(source, apps)}),
			problems: []string{"may be built from the folder . or from kube"},
		},
		"another artifact has a path that exists here": {
			files: union(atRoot, files{
				"clusters/a/flux.yaml": syncing(ociSync),
				"clusters/a/ks.yaml":   fromSource("OCIRepository", "theirs", "apps", "./apps"),
			}),
			problems: []string{"OCIRepository flux-system/theirs is not read"},
		},
	})
}

func TestACommitDoesNotReachAClusterThatFollowsAReleasedArtifact(t *testing.T) {
	sync := strings.Replace(ociSync, "latest", "stable", 1)
	found := read(t, files{"clusters/a/flux.yaml": syncing(sync), "clusters/a/shop.yaml": documents(shop, charts)})
	if got := found.GetReleases()[0].GetOtherRevision(); got != "the artifact tagged stable" {
		t.Errorf("other revision: %q", got)
	}
}
