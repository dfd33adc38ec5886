package inventory_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
)

// toSpoke returns a hub's Kustomization that patches a kubeConfig into the releases of clusters/SPOKE/apps.
func toSpoke(spoke string) string {
	patch := `[{"op": "add", "path": "/spec/kubeConfig", "value": {"secretRef": {"name": "` + spoke + `-kubeconfig"}}}]`
	return fluxKustomization(spoke, "./clusters/"+spoke+"/apps", "targetNamespace: "+spoke,
		"patches: [{target: {kind: HelmRelease}, patch: '"+patch+"'}]")
}

func TestAHubGivesOneClusterForEachSpoke(t *testing.T) {
	hub := withBase(files{
		"hub/flux-system/gotk-sync.yaml":           bootstrap("./hub", "main"),
		"hub/spokes.yaml":                          documents(toSpoke("prod"), toSpoke("staging")),
		"clusters/prod/apps/kustomization.yaml":    "resources: [../../../base]",
		"clusters/staging/apps/kustomization.yaml": "resources: [../../../base]",
	})
	spokes := []string{"prod prod/shop 1.0.0 base/shop.yaml:1", "staging staging/shop 1.0.0 base/shop.yaml:1"}
	runScenarios(t, map[string]scenario{
		"patched releases": {files: hub, releases: spokes},
		"spokes that pawl.yaml names": {
			files:    edited(hub, files{"pawl.yaml": "clusters: [{name: prod, labels: {env: prod}}]"}),
			releases: spokes,
		},
		"a folder that the hub leaves out": {
			files:    edited(hub, files{"clusters/prod/off/cart.yaml": helmRelease("cart", "1.0.0")}),
			releases: spokes,
		},
	})
}

func TestAFolderThatAnotherClusterAppliesIsNoCluster(t *testing.T) {
	const addons = "clusters/addons/shop.yaml:1"
	fleet := files{
		"clusters/prod/ks.yaml":     fluxKustomization("addons", "./clusters/addons"),
		"clusters/addons/shop.yaml": documents(helmRelease("shop", "1.0.0"), charts),
	}
	both := []string{"addons web/shop 1.0.0 " + addons, "prod web/shop 1.0.0 " + addons}
	runScenarios(t, map[string]scenario{
		"the whole folder": {files: fleet, releases: both[1:]},
		"through a second folder": {
			files: edited(fleet, files{
				"clusters/prod/ks.yaml":  fluxKustomization("layer", "./clusters/layer"),
				"clusters/layer/ks.yaml": fluxKustomization("addons", "./clusters/addons"),
			}),
			releases: both[1:],
		},
		"unless pawl.yaml names it": {
			files:    edited(fleet, files{"pawl.yaml": "clusters: [{name: addons, labels: {env: test}}]"}),
			releases: both,
		},
		"unless it syncs itself": {
			files: edited(fleet, files{
				"clusters/prod/ks.yaml":       fluxKustomization("addons", "./clusters/addons/apps"),
				"clusters/addons/shop.yaml":   fluxKustomization("flux-system", "./clusters/addons"),
				"clusters/addons/apps/a.yaml": documents(helmRelease("shop", "1.0.0"), charts),
			}),
			releases: []string{
				"addons web/shop 1.0.0 clusters/addons/apps/a.yaml:1",
				"prod web/shop 1.0.0 clusters/addons/apps/a.yaml:1",
			},
		},
		"unless it deploys more": {
			files: files{
				"clusters/prod/ks.yaml":         fluxKustomization("infra", "./clusters/staging/infra"),
				"clusters/staging/infra/a.yaml": documents(helmRelease("shop", "1.0.0"), charts),
				"clusters/staging/cart.yaml":    helmRelease("cart", "1.0.0"),
			},
			releases: []string{
				"prod web/shop 1.0.0 clusters/staging/infra/a.yaml:1",
				"staging web/cart 1.0.0 clusters/staging/cart.yaml:1",
				"staging web/shop 1.0.0 clusters/staging/infra/a.yaml:1",
			},
		},
	})
}

func shopBySemver(ref string) files {
	return files{"a.yaml": documents(
		"{apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, metadata: {name: shop}, "+
			"spec: {url: 'oci://registry.example/shop', ref: {"+ref+"}}}\n",
		"{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: shop}, "+
			"spec: {chartRef: {kind: OCIRepository, name: shop}}}\n",
	)}
}

func TestAnExactSemverRefIsAPinAndIsNotAdopted(t *testing.T) {
	adopter := &inventory.Reader{PlansAdoption: true}
	tree := shopBySemver(`semver: "1.0.0"`)
	if adoption := readWith(t, adopter, tree).GetPins()[0].GetAdoption(); adoption != nil {
		t.Errorf("the adoption is %v, want none", adoption)
	}
	if editEachPin(t, tree) != 1 {
		t.Error("the pin cannot be edited")
	}
	expectUnsafe(t, read(t, shopBySemver(`semver: "1.0.0", semverFilter: "^1.0.0$"`)), "semverFilter")

	adoption := readWith(t, adopter, shopBySemver(`semver: "=1.0.0"`)).GetPins()[0].GetAdoption()
	if adoption.GetObstacle() != "" || len(adoption.GetEdits()) != 1 {
		t.Errorf("the adoption of =1.0.0 is %v, want the key renamed and no policy", adoption)
	}
}

// expectUnsafe checks why the last pin is unsafe. If want is empty, the pin must be safe.
func expectUnsafe(t *testing.T, found *pawlv1.Inventory, want string) {
	t.Helper()
	unsafe := found.GetPins()[len(found.GetPins())-1].GetUnsafe()
	if !strings.Contains(unsafe, want) || (unsafe == "") != (want == "") {
		t.Errorf("the pin is unsafe as %q, want %q", unsafe, want)
	}
}

func TestAnUnsetVariableIsTreatedAsTheClustersFluxTreatsIt(t *testing.T) {
	fluxAt := func(version string) string {
		return labelled("Namespace", "flux-system", "app.kubernetes.io/version: "+version)
	}
	strictIs := func(value string) string {
		return "{apiVersion: apps/v1, kind: Deployment, metadata: {name: kustomize-controller}, spec: {template: " +
			"{spec: {containers: [{args: ['--feature-gates=StrictPostBuildSubstitutions=" + value + "']}]}}}}\n"
	}
	const empty, fails = "makes it empty", "fails the whole build"
	for name, c := range map[string]struct {
		more     files
		observed string
		want     string
	}{
		"2.8 in git":   {more: files{"clusters/a/flux.yaml": fluxAt("v2.8.1")}, want: "Flux 2.8 " + empty},
		"2.9 in git":   {more: files{"clusters/a/flux.yaml": fluxAt("v2.9.0")}, want: "Flux 2.9 " + fails},
		"not known":    {want: "set its fluxVersion in pawl.yaml"},
		"in pawl.yaml": {more: files{"pawl.yaml": `clusters: [{name: a, fluxVersion: "2.7"}]`}, want: empty},
		"observed":     {more: files{"clusters/a/flux.yaml": fluxAt("v2.9.0")}, observed: "v2.6.0", want: empty},
		"2.8 in a folder that is built later": {
			more: files{"clusters/a/flux.yaml": fluxKustomization("flux", "./flux"), "flux/a.yaml": fluxAt("v2.8.1")},
			want: empty,
		},
		"the gate is off": {more: files{"clusters/a/flux.yaml": strictIs("false")}, want: empty},
		"the gate is on": {
			more: files{"clusters/a/flux.yaml": documents(fluxAt("v2.4.0"), strictIs("true"))},
			want: fails,
		},
	} {
		t.Run(name, func(t *testing.T) {
			tree := edited(withVariable("1.0.0", "substitute: {OTHER: x}"), c.more)
			tree["base/shop.yaml"] = helmRelease("shop", "1.0.0", `values: {host: "a${ZONE}b"}`)
			reader := &inventory.Reader{}
			if c.observed != "" {
				contents := &pawlv1.ClusterContents{FluxVersion: c.observed}
				reader.Observe(map[string]inventory.Observed{"a": {Contents: contents}})
			}
			found := readWith(t, reader, tree)
			expectInventory(t, found, []string{"a web/shop 1.0.0 base/shop.yaml:1"}, c.want)
			if !strings.Contains(c.want, empty) {
				expectUnsafe(t, found, fails)
				return
			}
			expectUnsafe(t, found, "")
			if c.observed != "" {
				return
			}
			if got := readValues(t, tree, values.Options{}, false).String(); !strings.Contains(got, `\"ab\"`) {
				t.Errorf("the values are %s, want the host ab", got)
			}
		})
	}
}

func TestFindingNoReleaseGivesTheLikelyCause(t *testing.T) {
	const policy = "rules: [{chart: minor}]"
	unreached := files{"clusters/a/a.yaml": fluxKustomization("x", "./x"), "x/README": "", "apps/shop.yaml": shop}
	for name, c := range map[string]struct {
		files     files
		want      string
		isFailure bool
	}{
		"nothing":            {files: files{}, want: "no YAML file has a HelmRelease"},
		"only a policy":      {files: files{"pawl.yaml": policy}, want: "pawl.yaml:1: no release", isFailure: true},
		"an unreached file":  {files: unreached, want: "apps/shop.yaml:2: no release was found: this", isFailure: true},
		"Argo CD":            {files: files{"a.yaml": "kind: Application\n"}, want: "Argo CD"},
		"an image's policy":  {files: files{"a.yaml": deployment("api:1.0"), "pawl.yaml": allImages}},
		"a release is found": {files: withBase(files{"pawl.yaml": policy})},
		"another repository": {
			files: files{"pawl.yaml": policy, "clusters/a/a.yaml": documents(
				bootstrap("./clusters/a", "main"),
				gitRepository("team", "https://git.example/team"),
				fromSource("GitRepository", "team", "team", "./apps"),
			)},
			want:      "behind Kustomization flux-system/team",
			isFailure: true,
		},
		"an ignored cluster": {
			files:     overlay("", files{"pawl.yaml": "clusters: [{name: a, ignore: true}]"}),
			want:      "ignores cluster a",
			isFailure: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			found := read(t, c.files).GetNothingFound().GetProblem()
			isAsWanted := (found == nil) == (c.want == "") && strings.Contains(problem.String(found), c.want)
			if !isAsWanted || found.GetHidesPins() != c.isFailure {
				t.Errorf("got %v, want %q and failure %t", found, c.want, c.isFailure)
			}
		})
	}
}

func TestSpecImagesReplacesTheTagAndTheDigestTogether(t *testing.T) {
	digest := "sha256:" + hexDigest
	for override, want := range map[string]string{
		"newTag: '3.0'":            "3.0@",
		"newName: other":           "2.0@" + digest,
		"digest: '" + digest + "'": "@" + digest,
	} {
		found := read(t, files{
			"clusters/a/ks.yaml": fluxKustomization("apps", "./apps", "images: [{name: api, "+override+"}]"),
			"apps/web.yaml":      deployment("api:1.0"),
			"apps/kustomization.yaml": "resources: [web.yaml]\n" +
				"images: [{name: api, newTag: '2.0', digest: '" + digest + "'}]",
		})
		got := lists.Map(found.GetImages(), func(i *pawlv1.Image) string { return i.GetTag() + "@" + i.GetDigest() })
		// An image without a tag need not be listed.
		isUnlisted := len(got) == 0 && strings.HasPrefix(want, "@")
		if !isUnlisted && !slices.Equal(got, []string{want}) {
			t.Errorf("with %s the images are %v, want %s", override, got, want)
		}
	}
}

func TestFluxDropsAnUnknownKeyOfTheTopKustomization(t *testing.T) {
	runScenarios(t, map[string]scenario{"owner": {
		files: withBase(files{
			"clusters/a/ks.yaml":      fluxKustomization("apps", "./base"),
			"base/kustomization.yaml": "resources: [charts.yaml, shop.yaml]\nowner: team",
		}),
		releases: []string{"a web/shop 1.0.0 base/shop.yaml:1"},
		problems: []string{`base/kustomization.yaml:2: Flux drops the unknown key "owner"`},
	}})
}

func TestAPinThatSpecIgnoreCoversIsBlocked(t *testing.T) {
	const covers = "spec.ignore of Kustomization flux-system/"
	for rule, want := range map[string]string{
		"paths: [/spec/chart/spec/version]":                                                  covers,
		"paths: [/spec/chart], target: {kind: Helm.*, name: shop, group: helm.toolkit.*}":    covers,
		"paths: [/spec], target: {labelSelector: 'kustomize.toolkit.fluxcd.io/name = apps'}": covers,
		"paths: [/spec/values, /spec/chart/spec/versions]":                                   "",
		"paths: [/spec], target: {kind: Deployment}":                                         "",
		"paths: [/spec], target: {name: sho}":                                                "",
		"paths: [/spec], target: {labelSelector: team=a}":                                    "",
	} {
		t.Run(rule, func(t *testing.T) {
			tree := withBase(files{"clusters/a/ks.yaml": fluxKustomization("apps", "./base", "ignore: [{"+rule+"}]")})
			expectUnsafe(t, read(t, tree), want)
		})
	}
	t.Run("a variable that the parent ignores", func(t *testing.T) {
		tree := withVariable(`"${V}"`, "substitute: {V: 2.0.0}")
		tree["clusters/a/flux-system/gotk-sync.yaml"] = bootstrap("./clusters/a", "main",
			"ignore: [{paths: [/spec/postBuild]}]")
		expectUnsafe(t, read(t, tree), covers+"flux-system")
	})
	t.Run("an image", func(t *testing.T) {
		ignore := "ignore: [{paths: [/spec/template/spec/containers/0/image]}]"
		expectUnsafe(t, read(t, files{
			"clusters/a/ks.yaml": fluxKustomization("apps", "./apps", ignore),
			"apps/web.yaml":      deployment("api:1.0"),
			"pawl.yaml":          allImages,
		}), covers)
	})
	t.Run("an image in values", func(t *testing.T) {
		expectUnsafe(t, read(t, withBase(files{
			"clusters/a/ks.yaml":      fluxKustomization("apps", "./base", "ignore: [{paths: [/data]}]"),
			"base/shop.yaml":          helmRelease("shop", "1.0.0", "valuesFrom: [{kind: ConfigMap, name: in}]"),
			"base/values.yaml":        configMap("web", "in", `values.yaml: "image: api:1.0"`),
			"base/kustomization.yaml": "resources: [charts.yaml, shop.yaml, values.yaml]",
			"pawl.yaml":               allImages,
		})), covers)
	})
}
