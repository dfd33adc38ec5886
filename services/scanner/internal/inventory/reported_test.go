package inventory_test

import (
	"fmt"
	"slices"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
)

// hubWithSpoke has one Application for the cluster edge. Its sources are a packaged chart, an umbrella chart, and a
// kustomization that inflates a chart.
var hubWithSpoke = files{
	"apps/all.yaml": `apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: all}
spec:
  destination: {name: edge, namespace: web}
  sources:
  - {repoURL: "https://git.example/fleet", ref: git}
  - repoURL: https://charts.example
    chart: shop
    targetRevision: 1.0.0
    helm:
      valueFiles: [$git/values/shop.yaml]
      parameters: [{name: api.image.tag, value: 2.0.0}]
  - {repoURL: "https://git.example/fleet", path: wrapper}
  - {repoURL: "https://git.example/fleet", path: inflated}
`,
	"values/shop.yaml": "api: {image: {repository: a/api, tag: 1.0.0}}\n" +
		"web: {image: {repository: a/web, tag: 1.0.0}}\n",
	"wrapper/Chart.yaml": "apiVersion: v2\nname: wrapper\nversion: 0.1.0\n" +
		"dependencies: [{name: db, version: 7.0.0, repository: 'https://charts.example'}]\n",
	"inflated/kustomization.yaml": "helmCharts: [{name: cache, version: 3.0.0, repo: 'https://charts.example'}]\n",
}

func readHubWithSpoke(t *testing.T) *pawlv1.Inventory {
	t.Helper()
	reader := &inventory.Reader{URL: "https://git.example/fleet"}
	reader.Observe(map[string]inventory.Observed{"in-cluster": {
		Watch:    pawlv1.Watch_WATCH_DIRECT,
		Contents: &pawlv1.ClusterContents{KubeVersion: "v1.33.0", ApiVersions: []string{"hub.example/v1"}},
	}})
	return readWith(t, reader, hubWithSpoke)
}

func TestEachVersionOfAnApplicationIsLinkedToItsReport(t *testing.T) {
	found := readHubWithSpoke(t)
	var got []string
	for _, release := range found.GetReleases() {
		reported := release.GetReportedAs()
		if release.GetSource() != nil {
			got = append(got, fmt.Sprint(release.GetChart(), " ", reported.GetName(), " ", reported.GetByCommit()))
		}
	}
	for _, image := range found.GetImages() {
		got = append(got, fmt.Sprint(image.GetRepository(), " ", image.GetIsReportedByCommit()))
	}
	slices.Sort(got)
	want := []string{
		"a/api false",
		"a/web true",
		"cache Application/all/inflated true",
		"db Application/all/wrapper true",
		"shop Application/all/shop false",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAHubsKubernetesIsNotTakenForItsSpokes(t *testing.T) {
	var got []string
	for _, c := range readHubWithSpoke(t).GetClusters() {
		got = append(got, fmt.Sprint(c.GetName(), ":", c.GetKubeVersion(), c.GetApiVersions()))
	}
	if want := []string{"edge:[]", "in-cluster:v1.33.0[hub.example/v1]"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
