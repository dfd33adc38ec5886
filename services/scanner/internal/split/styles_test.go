package split_test

import (
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

type styleCase struct {
	fleet files
	// appended has the text that each edited file gains at its end, and replaced has the other edited files.
	appended, replaced files
}

func runStyles(t *testing.T, cases map[string]styleCase) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			want := files{}
			for file, text := range c.appended {
				want[file] = c.fleet[file] + text
			}
			for file, text := range c.replaced {
				want[file] = text
			}
			c.fleet.expectSplit(t, &pawlv1.PlanSplitRequest{}, want)
		})
	}
}

func crlf(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }

func TestAVersionIsSplitByAPatchLikeItsNeighbours(t *testing.T) {
	t.Parallel()
	const (
		otherPatch  = "patches:\n  - path: charts.yaml\n"
		chartsPatch = "apiVersion: source.toolkit.fluxcd.io/v1\nkind: HelmRepository\n" +
			"metadata: {name: charts}\nspec: {interval: 1m}\n"
		fluxPatches = "patches:\n  - target: {kind: HelmRepository}\n    patch: |\n" +
			"      - {op: add, path: /spec/interval, value: 1m}\n"
		digest  = "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
		chartOf = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: shop}\n" +
			"spec:\n  chartRef: {name: shop, kind: "
		sourceHead = "}\n---\napiVersion: source.toolkit.fluxcd.io/v1\nmetadata: {name: shop}\nkind: "
	)
	runStyles(t, map[string]styleCase{
		"the first patch of an overlay": {
			fleet:    fleet(),
			appended: files{stagingOverlay: "patches:\n" + versionPatch},
		},
		"a file with a byte order mark and CRLF": {
			fleet:    fleet(files{stagingOverlay: "\ufeff" + crlf(usesBase)}),
			appended: files{stagingOverlay: crlf("patches:\n" + versionPatch)},
		},
		"a file in flow style without a final newline": {
			fleet: fleet(files{stagingOverlay: "{resources: [../../base]}"}),
			replaced: files{stagingOverlay: `{resources: [../../base], patches: [{patch: "- op: replace\n` +
				`  path: /spec/chart/spec/version\n  value: 1.0.0\n", target: {kind: HelmRelease, name: shop}}]}`},
		},
		"a merge patch that the release has": {
			fleet: fleet(files{
				stagingOverlay:           usesBase + "patches:\n  - path: shop.yaml\n",
				"apps/staging/shop.yaml": mergeHead + "  interval: 1m # often\n",
			}),
			appended: files{"apps/staging/shop.yaml": mergedVersion},
		},
		"an inline JSON patch that the release has": {
			fleet: fleet(files{stagingOverlay: usesBase + "patches:\n  - target: {name: shop}\n    patch: |\n" +
				"      - op: add\n        path: /spec/interval\n        value: 1m\n"}),
			appended: files{
				stagingOverlay: "      - op: replace\n        path: /spec/chart/spec/version\n        value: 1.0.0\n",
			},
		},
		"other patches in files": {
			fleet: fleet(files{stagingOverlay: usesBase + otherPatch, "apps/staging/charts.yaml": chartsPatch}),
			appended: files{
				stagingOverlay: "  - path: shop-patch.yaml\n    target:\n      kind: HelmRelease\n      name: shop\n",

				"apps/staging/shop-patch.yaml": mergeHead + mergedVersion,
			},
		},
		"no overlay": {
			fleet:    fleet(direct("")),
			appended: files{stagingFlux: indent(2, "patches:\n"+versionPatch)},
		},
		"other patches in the Flux Kustomization": {
			fleet:    fleet(files{stagingFlux: fluxKustomization("apps/staging", fluxPatches)}),
			appended: files{stagingFlux: indent(2, versionPatch)},
		},
		"an overlay for each application": {
			fleet: fleet(files{
				stagingOverlay:                         "resources: [shop]\n",
				"apps/staging/shop/kustomization.yaml": "resources:\n  - ../../../base\n",
			}),
			appended: files{"apps/staging/shop/kustomization.yaml": "patches:\n" + versionPatch},
		},
		"the last wave builds on the overlay of the first": {
			fleet:    fleet(files{prodOverlay: "resources:\n  - ../staging\n", stagingFlux: sealed("apps/staging")}),
			appended: files{prodOverlay: "patches:\n" + versionPatch},
		},
		"two clusters of a wave share an overlay": {
			fleet: fleet(files{
				"pawl.yaml":                     strings.Replace(waves, "staging", "[staging, lab]", 1) + rules,
				"clusters/lab/apps.yaml":        fluxKustomization("apps/lab", ""),
				"apps/lab/kustomization.yaml":   "resources: [../early]\n",
				stagingOverlay:                  "resources: [../early]\n",
				"apps/early/kustomization.yaml": usesBase,
			}),
			appended: files{"apps/early/kustomization.yaml": "patches:\n" + versionPatch},
		},
		"a shared Flux Kustomization": {
			fleet: fleet(sharedKustomization("")),
			appended: files{"clusters/staging/kustomization.yaml": "patches:\n  - patch: |\n" +
				"      - op: add\n        path: /spec/patches\n        value:\n" + indent(6, versionPatch) +
				"    target:\n      kind: Kustomization\n      name: apps\n"},
		},
		"an OCIRepository with a digest": {
			fleet: fleet(files{baseFile: chartOf + "OCIRepository" + sourceHead + "OCIRepository\n" +
				"spec:\n  url: oci://registry.example/shop\n  ref: {tag: 1.0.0, digest: \"" + digest + "\"}\n"}),
			appended: files{stagingOverlay: "patches:\n  - patch: |\n" +
				"      - op: replace\n        path: /spec/ref/tag\n        value: 1.0.0\n" +
				"      - op: replace\n        path: /spec/ref/digest\n        value: " + digest + "\n" +
				"    target:\n      kind: OCIRepository\n      name: shop\n"},
		},
		"a HelmChart": {
			fleet: fleet(files{baseFile: chartOf + "HelmChart" + sourceHead + "HelmChart\n" +
				"spec: {chart: shop, version: 1.0.0, sourceRef: {kind: HelmRepository, name: charts}}\n"}),
			appended: files{stagingOverlay: "patches:\n" +
				strings.NewReplacer("/chart/spec", "", "HelmRelease", "HelmChart").Replace(versionPatch)},
		},
		"the marker of an ImagePolicy is copied": {
			fleet: fleet(files{
				"pawl.yaml": waves + "rules:\n  - {chart: patch, takeOver: true}\n",
				baseFile:    helmRelease("shop", "1.0.0 "+marker),
			}),
			appended: files{stagingOverlay: "patches:\n" + strings.Replace(versionPatch, "1.0.0", "1.0.0 "+marker, 1)},
		},
	})
}

const marker = `# {"$imagepolicy": "flux-system:shop:tag"}`

// sealed returns a Flux Kustomization that Pawl must not edit.
func sealed(folder string) string { return "# DO NOT EDIT\n" + fluxKustomization(folder, "") }

func configMap(name, data string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + ", namespace: flux-system}\ndata:\n" +
		indent(2, data)
}

func TestAVariableStaysAVariable(t *testing.T) {
	t.Parallel()
	const (
		setsHost  = "postBuild:\n  substitute:\n    HOST: a.example # public\n"
		setsShop  = "postBuild:\n  substitute:\n    SHOP: 1.0.0\n"
		readsOwn  = "postBuild:\n  substituteFrom:\n    - {kind: ConfigMap, name: own}\n"
		readsAll  = "postBuild:\n  substituteFrom:\n    - {kind: ConfigMap, name: versions}\n"
		readsBoth = readsAll + "    - {kind: ConfigMap, name: own}\n"
		generates = "namespace: flux-system\nresources: [apps.yaml]\n" +
			"generatorOptions: {disableNameSuffixHash: true}\nconfigMapGenerator:\n  - name: own\n"
		includes = "resources:\n  - apps.yaml\n  - ../../versions\n"
	)
	withDefault := files{baseFile: helmRelease("shop", "${SHOP:=1.0.0}")}
	withVariable := files{baseFile: helmRelease("shop", "${SHOP}")}
	sharedVersions := files{
		"versions/kustomization.yaml":         "resources: [versions.yaml]\n",
		"versions/versions.yaml":              configMap("versions", "SHOP: 1.0.0\n"),
		"clusters/staging/kustomization.yaml": includes,
		"clusters/prod/kustomization.yaml":    includes,
	}
	own := files{
		"clusters/staging/own.yaml": configMap("own", "HOST: s.example\n"),
		"clusters/prod/own.yaml":    configMap("own", "HOST: p.example\n"),
	}
	inBoth := func(name, content string) files {
		return files{"clusters/staging/" + name: content, "clusters/prod/" + name: content}
	}
	runStyles(t, map[string]styleCase{
		"a default, and inline variables": {
			fleet:    fleet(withDefault, direct(setsHost)),
			appended: files{stagingFlux: "      SHOP: 1.0.0\n"},
		},
		"a default, and a ConfigMap": {
			fleet:    fleet(withDefault, direct(readsOwn), own),
			appended: files{"clusters/staging/own.yaml": "  SHOP: 1.0.0\n"},
		},
		"a default, and a generator's literals": {
			fleet: fleet(withDefault, direct(readsOwn),
				inBoth("kustomization.yaml", generates+"    literals:\n      - HOST=a.example\n")),
			appended: files{"clusters/staging/kustomization.yaml": "      - SHOP=1.0.0\n"},
		},
		"a default, and a generator's file": {
			fleet: fleet(withDefault, direct(readsOwn),
				inBoth("kustomization.yaml", generates+"    envs: [own.env]\n"),
				inBoth("own.env", "A=1\r\n# the host\r\nHOST=a.example\r\n# end\r\n")),
			replaced: files{"clusters/staging/own.env": crlf("A=1\n# the host\nHOST=a.example\nSHOP=1.0.0\n# end\n")},
		},
		"a shared ConfigMap, and one for each cluster": {
			fleet: fleet(withVariable, direct(readsBoth), sharedVersions, own,
				inBoth("kustomization.yaml", includes+"  - own.yaml\n")),
			appended: files{"clusters/staging/own.yaml": "  SHOP: 1.0.0\n"},
		},
		"only a shared ConfigMap": {
			fleet:    fleet(withVariable, direct(readsAll), sharedVersions),
			appended: files{stagingFlux: "    substitute:\n      SHOP: 1.0.0\n"},
		},
		"a shared ConfigMap that two Flux Kustomizations read": {
			fleet: fleet(withVariable, sharedVersions, files{"cart/cart.yaml": inWeb(helmRelease("cart", "${SHOP}"))},
				inBoth("apps.yaml", fluxKustomization("base", readsAll)+"---\n"+
					strings.Replace(fluxKustomization("cart", readsAll), "name: apps", "name: cart", 1))),
			appended: files{"clusters/staging/kustomization.yaml": "patches:\n  - patch: |\n" +
				"      - op: replace\n        path: /data/SHOP\n        value: 1.0.0\n" +
				"    target:\n      kind: ConfigMap\n      name: versions\n"},
		},
		"a variable of a shared Flux Kustomization": {
			fleet: fleet(withVariable, sharedKustomization(setsShop)),
			appended: files{"clusters/staging/kustomization.yaml": "patches:\n  - patch: |\n" +
				"      - op: replace\n        path: /spec/postBuild/substitute/SHOP\n        value: 1.0.0\n" +
				"    target:\n      kind: Kustomization\n      name: apps\n"},
		},
		"a plain tag among variables becomes a variable": {
			fleet: fleet(direct(setsShop),
				files{baseFile: withVariable[baseFile] + deployment("cache", "a.example/redis:7.4")}),
			appended: inBoth("apps.yaml", "      CACHE_REDIS_TAG: \"7.4\"\n"),
			replaced: files{
				baseFile: withVariable[baseFile] + deployment("cache", "a.example/redis:${CACHE_REDIS_TAG}"),
			},
		},
		"a plain version among variables becomes a variable": {
			fleet: fleet(direct(setsShop),
				files{baseFile: withVariable[baseFile] + helmRelease("my-cart", "2.0.0")}),
			appended: inBoth("apps.yaml", "      MY_CART_VERSION: 2.0.0\n"),
			replaced: files{baseFile: withVariable[baseFile] + helmRelease("my-cart", "${MY_CART_VERSION}")},
		},
	})
}

func inWeb(manifest string) string {
	return strings.Replace(manifest, "metadata:\n", "metadata:\n  namespace: web\n", 1)
}

func TestImagesWithAPolicyAreSplit(t *testing.T) {
	t.Parallel()
	const (
		image    = "    image:\n      repository: registry.example/shop\n      tag: 2.0.0\n"
		ownChart = usesBase + "patches:\n  - path: shop.yaml\n"
		registry = "postBuild:\n  substitute:\n    REGISTRY: registry.example\n"
	)
	hasOwnChart := files{stagingOverlay: ownChart, "apps/staging/shop.yaml": mergeHead + mergedVersion}
	runStyles(t, map[string]styleCase{
		"a tag in the values": {
			fleet:    fleet(hasOwnChart, files{baseFile: helmRelease("shop", "1.0.0") + "  values:\n" + image}),
			appended: files{"apps/staging/shop.yaml": "  values:\n    image:\n      tag: 2.0.0\n"},
		},
		"a tag in a ConfigMap of values": {
			fleet: fleet(hasOwnChart, files{baseFile: helmRelease("shop", "1.0.0") +
				"  valuesFrom: [{kind: ConfigMap, name: shop}]\n---\n" + configMap("shop", "values.yaml: |\n"+image)}),
			appended: files{"apps/staging/shop.yaml": "  values:\n    image:\n      tag: 2.0.0\n"},
		},
		"a workload": {
			fleet:    fleet(files{baseFile: deployment("api", "registry.example/api:1.10")}),
			appended: files{stagingOverlay: "images:\n  - name: registry.example/api\n    newTag: \"1.10\"\n"},
		},
		"a workload whose overlay renames the image": {
			fleet: fleet(files{
				baseFile:       deployment("api", "registry.example/api:2.0.0"),
				stagingOverlay: usesBase + "images:\n  - name: registry.example/api\n    newName: mirror.example/api\n",
			}),
			appended: files{stagingOverlay: "    newTag: 2.0.0\n"},
		},
		"a workload whose registry is a variable": {
			fleet: fleet(direct(registry), files{baseFile: deployment("api", "${REGISTRY}/api:2.0.0")}),
			appended: files{stagingFlux: "  patches:\n    - patch: |\n" + indent(8, `apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  template:
    spec:
      containers:
      - image: ${REGISTRY}/api:2.0.0
        name: main
`) + "      target:\n        kind: Deployment\n        name: api\n"},
		},
	})
}
