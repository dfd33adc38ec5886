package inventory_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
)

const twoTenants = "inputs:\n- {name: one, version: 1.0.0}\n- {name: two, version: 2.0.0}\n"

var (
	tenantRelease  = releaseTemplate("<< inputs.name >>", "<< inputs.version | quote >>")
	tenantReleases = []string{"a web/one 1.0.0 clusters/a/set.yaml:6", "a web/two 2.0.0 clusters/a/set.yaml:7"}
)

func TestAVersionIsTracedThroughAResourceSet(t *testing.T) {
	crlf := withSet(twoTenants + asTemplate(releaseTemplate("<< inputs.name >>", "3.0.0")))
	crlf["clusters/a/set.yaml"] = "\ufeff" + strings.ReplaceAll(crlf["clusters/a/set.yaml"], "\n", "\r\n")
	literalReleases := []string{"a web/one 3.0.0 clusters/a/set.yaml:18", "a web/two 3.0.0 clusters/a/set.yaml:18"}
	runEditableScenarios(t, map[string]scenario{
		"an input of resources": {
			files:    withSet(twoTenants + asResources(tenantRelease)),
			releases: tenantReleases,
		},
		"an input of resourcesTemplate": {
			files:    withSet(twoTenants + asTemplate(tenantRelease)),
			releases: tenantReleases,
		},
		"an input of a step": {
			files:    withSet(twoTenants + "steps:\n- name: first\n" + indented(2, asTemplate(tenantRelease))),
			releases: tenantReleases,
		},
		"a literal in resources": {
			files:    withSet(twoTenants + asResources(releaseTemplate("<< inputs.name >>", "3.0.0"))),
			releases: literalReleases,
		},
		"a literal in resourcesTemplate": {
			files:    withSet(twoTenants + asTemplate(releaseTemplate("<< inputs.name >>", `"3.0.0"`))),
			releases: literalReleases,
		},
		"CRLF and a BOM": {files: crlf, releases: literalReleases},
		"no inputs": {
			files: withSet(asResources(shop)), releases: []string{"a web/shop 1.4.2 clusters/a/set.yaml:17"},
		},
		"conditions, loops and lookups": {
			files: withSet("inputs:\n- env: prod\n  apps: [one, two]\n  versions:\n    one: 1.0.0\n    two: 2.0.0\n" +
				asTemplate(`<<- range $app := inputs.apps >><< if eq inputs.env "prod" >>`+"\n---\n"+
					releaseTemplate("<< $app | lower >>", "<< index inputs.versions $app >>")+"<<- end >><< end >>\n")),
			releases: []string{"a web/one 1.0.0 clusters/a/set.yaml:9", "a web/two 2.0.0 clusters/a/set.yaml:10"},
		},
		"a mapping that toYaml writes": {
			files: withSet("inputs:\n- chart: {chart: shop, version: 1.0.0, " +
				"sourceRef: {kind: HelmRepository, name: charts}}\n" +
				asResources("apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\n"+
					"metadata: {name: shop, namespace: web}\nspec:\n  chart:\n"+
					"    spec: << inputs.chart | toYaml | nindent 6 >>\n")),
			releases: []string{"a web/shop 1.0.0 clusters/a/set.yaml:6"},
		},
		"an overlay's patch of an input": {
			files: files{
				"base/set.yaml":           resourceSet("apps", twoTenants+asTemplate(tenantRelease)),
				"base/charts.yaml":        charts,
				"base/kustomization.yaml": "resources: [set.yaml, charts.yaml]",
				"clusters/a/kustomization.yaml": "resources: [../../base]\npatches:\n- target: {kind: ResourceSet}\n" +
					"  patch: '- {op: replace, path: /spec/inputs/1/version, value: 2.5.0}'\n",
			},
			releases: []string{"a web/one 1.0.0 base/set.yaml:6", "a web/two 2.5.0 clusters/a/kustomization.yaml:4"},
		},
		"an object that is disabled, and a duplicate": {
			files: withSet(twoTenants + asResources(
				releaseTemplate("shared", "<< inputs.version >>"),
				strings.Replace(tenantRelease, "spec:\n", "  annotations:\n    fluxcd.controlplane.io/reconcile: "+
					`<< if eq inputs.name "one" >>disabled<< else >>enabled<< end >>`+"\nspec:\n", 1),
			)),
			releases: []string{"a web/shared 1.0.0 clusters/a/set.yaml:6", "a web/two 2.0.0 clusters/a/set.yaml:7"},
		},
		"a nested ResourceSet": {
			files: withSet(twoTenants + asResources(strings.Replace(resourceSet("NAME",
				"inputs:\n- inner: << inputs.version >>\n"+
					asResources(releaseTemplate("<< inputs.name >>", `<< "<<" >> inputs.inner >>`)),
			), "NAME", "'<< inputs.name >>'", 1))),
			releases: tenantReleases,
		},
	})
}

func TestInputsFromProviders(t *testing.T) {
	providers := files{
		"clusters/a/one.yaml": inputProvider("first-app", "type: Static, defaultValues: {name: one, version: 1.0.0}"),
		"clusters/a/two.yaml": inputProvider("second", "type: Static, defaultValues: {name: two, version: 2.0.0}"),
	}
	fromProviders := []string{"a web/one 1.0.0 clusters/a/one.yaml:1", "a web/two 2.0.0 clusters/a/two.yaml:1"}
	runEditableScenarios(t, map[string]scenario{
		"by name": {
			files:    union(providers, withSet("inputsFrom: [{name: first-app}]\n"+asResources(tenantRelease))),
			releases: fromProviders[:1],
		},
		"by selector": {
			files: union(providers,
				withSet("inputsFrom: [selector: {matchLabels: {team: shop}}]\n"+asResources(tenantRelease))),
			releases: fromProviders,
		},
		"applied after the ResourceSet": {
			files: union(withSet("inputsFrom: [{name: first-app}]\n"+asResources(tenantRelease)), files{
				"clusters/a/ks.yaml": fluxKustomization("later", "./later"),
				"later/one.yaml":     providers["clusters/a/one.yaml"],
			}),
			releases: []string{"a web/one 1.0.0 later/one.yaml:1"},
		},
		"permuted": {
			files: union(providers, withSet("inputStrategy: {name: Permute}\ninputs: [{zone: east}, {zone: west}]\n"+
				"inputsFrom: [{name: first-app}]\n"+
				asResources(releaseTemplate("<< inputs.apps.zone >>", "<< inputs.first_app.version >>")))),
			releases: []string{"a web/east 1.0.0 clusters/a/one.yaml:1", "a web/west 1.0.0 clusters/a/one.yaml:1"},
		},
		"that only the cluster asks": {
			files: union(withSet(twoTenants+"inputsFrom: [{name: pulls}, {name: absent}]\n"+asResources(tenantRelease)),
				files{"clusters/a/pulls.yaml": inputProvider("pulls", "type: GitHubPullRequest")}),
			releases: tenantReleases,
			problems: []string{
				"set.yaml:8: ResourceSet web/apps takes inputs from a provider that is not in git",
				"set.yaml:8: ResourceSet web/apps takes inputs from the GitHubPullRequest provider pulls",
			},
		},
	})
}

func TestAResourceSetMakesKustomizations(t *testing.T) {
	const kustomization = `apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: "<< inputs.name >>", namespace: "<< inputs.name >>"}
spec:
  sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}
  path: ./base
  namePrefix: << inputs.name >>-
`
	const patch = `  patches:
  - target: {kind: HelmRelease}
    patch: |
      - op: replace
        path: /spec/chart/spec/version
        value: << inputs.version | quote >>
`
	const variable = "  postBuild:\n    substitute:\n      V: << inputs.version >>\n"
	const copied = `apiVersion: v1
kind: ConfigMap
metadata:
  name: versions
  namespace: << inputs.name >>
  annotations: {fluxcd.controlplane.io/copyFrom: web/original}
`
	base := files{"base/shop.yaml": releaseTemplate("shop", `"${V}"`)}
	releases := []string{"a web/one-shop 1.0.0 clusters/a/set.yaml:6", "a web/two-shop 2.0.0 clusters/a/set.yaml:7"}
	runEditableScenarios(t, map[string]scenario{
		"with a variable": {
			files:    union(base, withSet(twoTenants+asResources(kustomization+variable))),
			releases: releases,
		},
		"with a patch": {
			files:    union(base, withSet(twoTenants+asResources(kustomization+patch))),
			releases: releases,
		},
		"with a patch in a template": {
			files:    union(base, withSet(twoTenants+asTemplate(kustomization+patch))),
			releases: releases,
		},
		"with a copy of a ConfigMap": {
			files: union(
				union(base, files{"clusters/a/original.yaml": "{apiVersion: v1, kind: ConfigMap, " +
					"metadata: {name: original, namespace: web}, data: {V: 5.0.0}}"}),
				withSet(twoTenants+asResources(copied,
					kustomization+"  postBuild: {substituteFrom: [{kind: ConfigMap, name: versions}]}\n")),
			),
			releases: []string{
				"a web/one-shop 5.0.0 clusters/a/original.yaml:1", "a web/two-shop 5.0.0 clusters/a/original.yaml:1",
			},
		},
	})
}

func TestAnImagesTagIsTracedThroughAResourceSet(t *testing.T) {
	const values = "  values:\n    image: << inputs.image >>\n" +
		"    sidecar:\n      image: registry.example/proxy:<< inputs.tag >>\n"
	const spec = "commonMetadata: {annotations: {pawl.dev/images: '*'}}\n" +
		"inputs:\n- image: registry.example/api:1.2.3\n  tag: 4.5.6\n"
	forms := map[string]string{"resources": asResources(shop + values), "template": asTemplate(shop + values)}
	for name, form := range forms {
		found := read(t, withSet(spec+form))
		for where, tag := range map[string]string{"clusters/a/set.yaml:7": "1.2.3", "clusters/a/set.yaml:8": "4.5.6"} {
			if pin := pinAt(t, found, where); pin.GetVersion().GetValue() != tag || pin.GetUnsafe() != "" {
				t.Errorf("%s: %v", name, pin)
			}
		}
	}
}

func TestPinsInAResourceSetThatMustNotBeEdited(t *testing.T) {
	const one = "inputs:\n- {name: one, version: 1.0.0}\n"
	for name, test := range map[string]struct{ spec, want string }{
		"a condition tests the version": {
			one + asTemplate(`<< if eq inputs.version "1.0.0" >>`+"\n"+tenantRelease+"<< end >>\n"),
			"changes which releases there are",
		},
		"a function changes the version": {
			one + asResources(releaseTemplate("one", `<< inputs.version | replace "1." "2." >>`)),
			"put together from parts",
		},
		"a provider's releases share the version": {
			one + "inputsFrom: [{name: absent}]\n" + asResources(releaseTemplate("<< inputs.name >>", "3.0.0")),
			"may also feed a release that cannot be seen",
		},
		"a lookup has an unknown key": {
			one + asResources(releaseTemplate("one", `<< get inputs inputs.id | default inputs.version >>`)),
			"cannot be sure",
		},
		"a condition tests an unknown value": {
			one + asTemplate(`<< if ne inputs.id "7" >>`+"\n"+tenantRelease+"<< end >>\n"), "cannot be sure",
		},
	} {
		pins := read(t, withSet(test.spec)).GetPins()
		if len(pins) != 1 || !strings.Contains(pins[0].GetUnsafe(), test.want) {
			t.Errorf("%s: %v", name, pins)
		}
	}
}

func TestAPausedResourceSetSuspendsItsReleases(t *testing.T) {
	tree := withSet(asResources(shop))
	tree["clusters/a/set.yaml"] = strings.Replace(tree["clusters/a/set.yaml"],
		"name: apps,", "name: apps, annotations: {fluxcd.controlplane.io/reconcile: disabled},", 1)
	if at := read(t, tree).GetReleases()[0].GetSuspended(); problem.Where(at) != "clusters/a/set.yaml:2" {
		t.Errorf("suspended at %v", at)
	}
}

func TestAFailingResourceSetIsReportedAndBlocksNothingElse(t *testing.T) {
	failing := func(spec string, want ...string) scenario {
		return scenario{
			files:    union(withSet(spec), files{"clusters/a/shop.yaml": shop}),
			releases: []string{"a web/shop 1.4.2 clusters/a/shop.yaml:12"},
			problems: want,
		}
	}
	const prefix = ": ResourceSet web/apps cannot be expanded: "
	const tooMuch = "set.yaml:6" + prefix + "its templates are above the limit on work"
	runEditableScenarios(t, map[string]scenario{
		"a missing input": failing(twoTenants+asResources(releaseTemplate("x", "<< inputs.typo >>")),
			"set.yaml:18"+prefix+`at <inputs>: map has no entry for key "typo"`),
		"the environment": failing(twoTenants+asTemplate(releaseTemplate("x", `<< env "HOME" >>`)),
			"set.yaml:18"+prefix+`function "env" not defined`),
		"the clock":         failing(asTemplate("<< now >>\n"), "set.yaml:6"+prefix+`function "now" not defined`),
		"invalid YAML":      failing(asTemplate("a: [\n"), "set.yaml:6"+prefix+"it makes invalid YAML"),
		"no name":           failing(asTemplate("kind: Secret\n"), "set.yaml:6"+prefix+"it makes an object that lacks"),
		"a bad strategy":    failing("inputStrategy: {name: Zip}\n", "set.yaml:5"+prefix+"inputStrategy.name must be"),
		"an endless loop":   failing(asTemplate("<< range 9000000000 >><< end >>\n"), tooMuch),
		"a huge string":     failing(asTemplate(`<< repeat 9000000000 "x" >>`+"\n"), tooMuch),
		"a value in itself": failing(asTemplate(`<< $d := dict >><< set $d "d" $d >>`+"\n"), tooMuch),
		"a cycle": failing(asResources(resourceSet("apps", "resources: []\n")),
			"set.yaml:7: a cycle: ResourceSet web/apps makes ResourceSet web/apps", "set.yaml:7: a duplicate"),
		"a cycle in dependsOn": failing("dependsOn: [{kind: ResourceSet, name: apps, ready: true}]\n",
			"set.yaml:5: a cycle in dependsOn: apps waits for apps"),
	})
}

func TestAFailingResourceSetBlocksThePinsThatItMayFeed(t *testing.T) {
	const from = "inputsFrom: [{name: versions}]\n"
	found := read(t, union(withSet(from+asResources(tenantRelease)), files{
		"clusters/a/broken.yaml": resourceSet("broken", from+asResources(releaseTemplate("x", "<< inputs.typo >>"))),
		"clusters/a/versions.yaml": inputProvider("versions",
			"type: Static, defaultValues: {name: one, version: 1.0.0}"),
	}))
	unsafe := pinAt(t, found, "clusters/a/versions.yaml:1").GetUnsafe()
	if !strings.Contains(unsafe, "broken.yaml:16") {
		t.Errorf("unsafe: %q", unsafe)
	}
	if !found.GetProblems()[0].GetHidesPins() {
		t.Error("the failure does not count as hiding pins")
	}
}

func TestAPinDependsOnItsResourceSetAndProviders(t *testing.T) {
	found := read(t, union(
		withSet("inputsFrom: [selector: {}]\n"+asResources(releaseTemplate("shop", "1.0.0"))),
		files{"clusters/a/zone.yaml": inputProvider("zone", "type: Static")},
	))
	pin := found.GetPins()[0]
	if !slices.Contains(pin.GetDependsOn(), "clusters/a/zone.yaml") {
		t.Errorf("files: %v", pin.GetDependsOn())
	}
	if !slices.Contains(pin.GetObjectNames(), "ResourceSetInputProvider") {
		t.Errorf("names: %v", pin.GetObjectNames())
	}
}

func TestManifestChangesThroughAResourceSet(t *testing.T) {
	withInputs := func(inputs string) files {
		claim := "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: '<< inputs.name >>', namespace: web}\n"
		return files{"apps/set.yaml": resourceSet("apps", "inputs: "+inputs+"\n"+asResources(claim))}
	}
	before := edited(prodFleet("prune: false"), withInputs("[name: one, name: two]"))
	for inputs, want := range map[string]string{
		"[name: one]":            "WARNING Flux would delete PersistentVolumeClaim web/two",
		"[name: one, typo: two]": "ResourceSet web/apps cannot be expanded",
	} {
		changes := compareManifests(t, &inventory.Reader{}, before, withInputs(inputs))
		if got := strings.Join(describeChanges(changes), "\n"); !strings.Contains(got, want) {
			t.Errorf("with %s:\n%s", inputs, got)
		}
	}
}

func TestAResourceSetFollowsTheArtifactsOfAnotherRepository(t *testing.T) {
	const source = `apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata: {name: infra, namespace: "<< inputs.part >>"}
spec: {url: "oci://registry.example/acme/infra/<< inputs.part >>", ref: {tag: latest}}
`
	const kustomization = `apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: infra, namespace: "<< inputs.part >>"}
spec: {path: ./prod, sourceRef: {kind: OCIRepository, name: infra}}
`
	root := union(
		withSet("inputs: [part: dns, part: proxy]\n"+asResources(source, kustomization)),
		files{"clusters/a/flux.yaml": syncing(ociSync)},
	)
	found, _ := readMounted(t, root, map[string]git.Tree{"infra": files{
		"components/dns/prod/release.yaml":   releaseTemplate("dns", "2.0.0"),
		"components/proxy/prod/release.yaml": releaseTemplate("proxy", "1.0.0"),
	}}, listedMember("infra"))
	expectInventory(t, found, []string{
		"a web/dns 2.0.0 repo:infra/components/dns/prod/release.yaml:10",
		"a web/proxy 1.0.0 repo:infra/components/proxy/prod/release.yaml:10",
	})
}
