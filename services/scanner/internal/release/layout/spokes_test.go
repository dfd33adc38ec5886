package layout_test

import (
	"fmt"
	"strings"
	"testing"
)

// addOnSet returns an ApplicationSet that deploys shop to each cluster of prod. Its version is on line 10.
func addOnSet(name string) string {
	return fmt.Sprintf(`apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: %s, namespace: argocd}
spec:
  generators: [{clusters: {selector: {matchLabels: {env: prod}}}}]
  template:
    metadata: {name: "shop-{{name}}"}
    spec:
      destination: {server: "{{server}}", namespace: web}
      source: {repoURL: "https://charts.example", chart: shop, targetRevision: 1.0.0}
`, name)
}

func TestAnApplicationSetThatIsAppliedToAnotherCluster(t *testing.T) {
	const assumption = "sets/shop.yaml:2: ApplicationSet argocd/shop is applied to a cluster whose own Argo CD"
	fleet := files{"root.yaml": folderAt("root", "name: eu", "sets"), "sets/shop.yaml": addOnSet("shop")}
	secret := clusterSecret("eu", "https://eu.example")
	inEU := []string{"eu shop-eu 1.0.0 sets/shop.yaml:10"}
	checkAll(t, map[string]scenario{
		"sees that cluster alone, with the labels of its Secret": {
			files:    fleet.with(files{"eu.yaml": secret, "us.yaml": clusterSecret("us", "https://us.example")}),
			releases: inEU,
			problems: []string{assumption},
		},
		"or of pawl.yaml": {
			files:    fleet.with(files{"pawl.yaml": "clusters: [{name: eu, hub: in-cluster, labels: {env: prod}}]"}),
			releases: inEU,
			problems: []string{assumption},
		},
		"prefers that cluster's own Secrets": {
			files:    fleet.with(files{"eu.yaml": secret, "sets/e.yaml": clusterSecret("edge", "https://e.example")}),
			releases: []string{"edge shop-edge 1.0.0 sets/shop.yaml:10"},
		},
	})
}

func TestTwoApplicationSetsThatMakeOneApplicationAreNotTwoHubs(t *testing.T) {
	scenario{
		files: files{
			"sets/a.yaml": addOnSet("a"),
			"sets/b.yaml": strings.Replace(addOnSet("b"), "1.0.0", "2.0.0", 1),
			"s.yaml":      clusterSecret("mgmt", "https://kubernetes.default.svc"),
		},
		releases: []string{"mgmt shop-mgmt 1.0.0 sets/a.yaml:10"},
		clusters: []string{"mgmt"},
		problems: []string{"sets/b.yaml:2: a duplicate"},
	}.check(t)
}

func TestAChartsApplicationMayHaveAKeyTwice(t *testing.T) {
	twice := strings.Replace(chart("web"), "{name: web,", "{labels: {a: b}, labels: {a: c}, name: web,", 1)
	scenario{
		files: files{
			"root.yaml":               folder("root", "apps"),
			"apps/Chart.yaml":         "{apiVersion: v2, name: apps, version: " + localChartVersion + "}",
			"apps/templates/web.yaml": twice,
		},
		releases: []string{"in-cluster web 1.0.0 apps/templates/web.yaml:6"},
	}.check(t)
}
