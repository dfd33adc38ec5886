package argocd_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
)

func TestEachFormOfSource(t *testing.T) {
	const version = "\ntargetRevision: 1.4.2"
	const inRegistry = "oci://registry.example/charts/shop"
	for name, c := range map[string]struct{ source, address, external, unresolved string }{
		"a Helm repository": {source: packaged, address: "https://charts.example"},
		"a registry":        {source: "repoURL: registry.example/charts\nchart: shop" + version, address: inRegistry},
		"oci:// and a chart": {
			source:  "repoURL: oci://registry.example/charts\nchart: shop" + version,
			address: inRegistry,
		},
		"the chart twice":     {source: "repoURL: " + inRegistry + "\nchart: shop" + version, address: inRegistry},
		"an artifact":         {source: "repoURL: " + inRegistry + "\npath: ." + version, address: inRegistry},
		"a chart in git":      {source: local, external: "taken from git"},
		"no repoURL":          {source: "chart: shop" + version, unresolved: "has no repoURL"},
		"an unknown protocol": {source: "repoURL: s3://charts\nchart: shop" + version, unresolved: "is not supported"},
		"a digest": {
			source:   "repoURL: " + inRegistry + "\ntargetRevision: sha256:" + strings.Repeat("a", 64),
			address:  inRegistry,
			external: "is a digest",
		},
		"no version": {
			source:     "repoURL: https://charts.example\nchart: shop",
			address:    "https://charts.example",
			unresolved: "has no targetRevision",
		},
	} {
		t.Run(name, func(t *testing.T) {
			repository := withChart(shopWith(c.source))
			found := read(t, repository)
			shop := named(t, found, "shop")
			pin := pinWithID(found, shop.GetPinId())
			expectEqual(t, "the tool", shop.GetTool(), pawlv1.Tool_TOOL_ARGO_CD)
			expectEqual(t, "the cluster", shop.GetCluster(), "eu1")
			expectEqual(t, "the address", shop.GetSource().GetAddress(), c.address)
			expectText(t, "why the pin is external", pin.GetExternal(), c.external)
			expectText(t, "why the release is unresolved", shop.GetUnresolved().GetMessage(), c.unresolved)
			if c.external+c.unresolved == "" {
				expectEqual(t, "the chart", shop.GetChart(), "shop")
				got := edited(t, repository, &pawlv1.Edit{Span: pin.GetVersion(), Value: "2.0.0"})
				expectEqual(t, "the file", got, strings.Replace(repository["apps/shop.yaml"], "1.4.2", "2.0.0", 1))
			}
		})
	}
}

func TestSourcesHideSource(t *testing.T) {
	const single = "source: {repoURL: 'https://charts.example', chart: single, targetRevision: 1.0.0}"
	both := app{spec: single}
	for want, manifest := range map[string]string{"single": both.with(), "shop": both.with(packaged)} {
		found := read(t, files{"apps/shop.yaml": manifest})
		expectEqual(t, "the charts", lists.Map(found.GetReleases(), (*pawlv1.Release).GetChart), []string{want})
	}
}

func TestSeveralChartsOfOneApplicationGetTheirOwnNamesAndKeys(t *testing.T) {
	redis := strings.Replace(packaged, "shop", "redis", 1)
	found := read(t, shopWith(packaged, redis+"helm: {releaseName: cache}", redis, redis, valuesRef))
	names := lists.Map(found.GetReleases(), (*pawlv1.Release).GetName)
	expectEqual(t, "the names", names, []string{"shop:cache", "shop:redis", "shop:redis-2", "shop:shop"})
	expectEqual(t, "the keys", len(lists.Set(lists.Map(found.GetReleases(), (*pawlv1.Release).GetLineage))), 4)
	expectEqual(t, "the pins", len(found.GetPins()), 4)
}

func TestWhichCopiesShareAKey(t *testing.T) {
	for name, c := range map[string]struct {
		first, second app
		isSame        bool
	}{
		"the cluster's name": {app{name: "eu1-store"}, app{name: "store-us-2", cluster: "us-2"}, true},
		"an environment":     {app{name: "store-staging"}, app{name: "prod-store", cluster: "us2"}, true},
		"the cluster's name in the namespace": {
			app{name: "shop-eu1", namespace: "web-eu1"}, app{name: "shop", cluster: "us2"}, true,
		},
		"a cluster named as the chart": {app{name: "eu1-big-shop"}, app{name: "big-shop", cluster: "shop"}, true},
		"other names":                  {app{name: "eu1-store"}, app{name: "us2-outlet", cluster: "us2"}, false},
		"one cluster":                  {app{name: "store-staging"}, app{name: "store-prod"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			found := read(t, files{"apps/a.yaml": c.first.with(packaged), "apps/b.yaml": c.second.with(packaged)})
			isSame := named(t, found, c.first.name).GetLineage() == named(t, found, c.second.name).GetLineage()
			expectEqual(t, "whether the keys are equal", isSame, c.isSame)
		})
	}
}

// applicationSet returns a set with an Application for each of two regions. Its template has a policy for holds.
func applicationSet(metadata, version string) files {
	return files{"apps/set.yaml": fmt.Sprintf(`apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {%sname: shops, namespace: argocd}
spec:
  generators:
    - list: {elements: [{region: north, cluster: c1}, {region: south, cluster: c2}]}
  template:
    metadata: {name: "shop-{{region}}", annotations: {pawl.dev/hold: "template"}}
    spec:
      destination: {name: "{{cluster}}", namespace: web}
      source: {repoURL: "https://charts.example", chart: shop, targetRevision: %q}
`, metadata, version)}
}

func TestAnApplicationInheritsFromItsSet(t *testing.T) {
	found := read(t, applicationSet("annotations: {pawl.dev/chart: minor, pawl.dev/hold: set}, ", "1.4.2"))
	north := named(t, found, "shop-north")
	annotations := lists.Map(north.GetAnnotations(), func(a *pawlv1.Annotation) string {
		return a.GetKey() + "=" + a.GetValue() + a.GetMisplaced()
	})
	expectEqual(t, "the annotations", annotations,
		[]string{"pawl.dev/chart=minor", "pawl.dev/hold=set", "pawl.dev/hold=template"})
	expectText(t, "the annotations' problems", joined(found.GetAnnotationProblems()), "")
	expectEqual(t, "the key", named(t, found, "shop-south").GetLineage(), north.GetLineage())
}

func TestAdoptingARange(t *testing.T) {
	plain := shopWith(strings.Replace(packaged, "1.4.2", `"1.4.*"`, 1))
	generated := applicationSet("", "1.4.*")
	for name, repository := range map[string]files{"apps/shop.yaml": plain, "apps/set.yaml": generated} {
		found, err := (&inventory.Reader{URL: fleetURL, PlansAdoption: true}).Read(t.Context(), repository.tree())
		must(t, err)
		adoption := found.GetPins()[0].GetAdoption()
		if adoption.GetObstacle() != "" {
			t.Fatalf("%s: %s", name, adoption.GetObstacle())
		}
		version := &pawlv1.Edit{Span: adoption.GetVersion().GetSpan(), Value: "1.4.9"}
		want := strings.Replace(repository[name], "1.4.*", "1.4.9", 1)
		want = strings.Replace(want, "metadata: {", `metadata: {annotations: {pawl.dev/chart: "1.4.*"}, `, 1)
		expectEqual(t, name, edited(t, repository, append(adoption.GetEdits(), version)...), want)
	}
}

func TestSkipReconcileSuspendsARelease(t *testing.T) {
	for value, want := range map[string]string{"true": "argocd.argoproj.io/skip-reconcile", "false": ""} {
		metadata := "annotations: {argocd.argoproj.io/skip-reconcile: '" + value + "'}"
		shop := named(t, read(t, files{"apps/shop.yaml": app{metadata: metadata}.with(packaged)}), "shop")
		expectEqual(t, "the setting", shop.GetSuspendedBy(), want)
		expectEqual(t, "whether it is suspended", shop.GetSuspended() != nil, want != "")
	}
}

func TestAParentThatIgnoresTheVersionBlocksThePin(t *testing.T) {
	const automated = "syncPolicy: {automated: {}}\n"
	ignoring := func(rule string) string {
		return "ignoreDifferences: [{group: argoproj.io, kind: Application, " + rule + "}]"
	}
	const blocked = "Argo CD would not apply the change, as ignoreDifferences of Application argocd/root covers"
	for spec, want := range map[string]string{
		automated + ignoring("jsonPointers: [/spec/sources/0/targetRevision]"):                       blocked,
		automated + ignoring("jqPathExpressions: ['.spec.sources[]?.targetRevision']"):               blocked,
		automated + ignoring(`jqPathExpressions: ['.spec.sources[] | select(.chart == "shop")']`):    blocked,
		automated + ignoring(`jqPathExpressions: ['.spec.sources[] | select(.chart == "another")']`): "",
		automated + ignoring("jsonPointers: [/spec/syncPolicy]"):                                     "",
		automated + ignoring("name: another, jsonPointers: [/spec]"):                                 "",
		ignoring("jsonPointers: [/spec]"):                                                            "",
	} {
		root := app{name: "root", cluster: "in-cluster", spec: spec}.with("repoURL: " + fleetURL + "\npath: apps")
		found := read(t, shopWith(packaged).and(files{"root.yaml": root}))
		expectText(t, spec, pinWithID(found, named(t, found, "shop").GetPinId()).GetUnsafe(), want)
	}
}
