package inventory_test

import (
	"testing"

	"github.com/pawl-dev/pawl/services/internal/git"
)

func TestAMembersChartIsReadFromItsTipOnlyIfTheSourceFollowsThat(t *testing.T) {
	const shop = "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, " +
		"metadata: {name: shop, namespace: flux-system}, " +
		"spec: {chart: {spec: {chart: ./chart, sourceRef: {kind: GitRepository, name: team}}}}}\n"
	for ref, wantImages := range map[string]int{"branch: main": 1, "tag: v1.0.0": 0, "semver: 1.x": 0} {
		source := gitRepository("team", "ssh://git@git.example/acme/team", "ref: {"+ref+"}")
		found, _ := readMounted(t, platformWith(source, shop), map[string]git.Tree{"team": files{
			"chart/Chart.yaml":  "{apiVersion: v2, name: shop, version: 2.0.0}\n",
			"chart/values.yaml": "image: {repository: quay.example/shop, tag: 2.0.0}\n",
		}}, listedMember("team"))
		if images := found.GetImages(); len(images) != wantImages {
			t.Errorf("with %s, the chart's values give the images %v", ref, images)
		}
	}
}

func TestAnApplicationsChartAtATagIsNotReadFromTheBranch(t *testing.T) {
	for revision, wantImages := range map[string]int{"HEAD": 1, "v1.0.0": 0} {
		found := read(t, files{
			"shop.yaml": "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: shop}, spec: {" +
				"destination: {name: in-cluster}, " +
				"source: {repoURL: 'https://git.example/fleet', path: chart, targetRevision: " + revision + "}}}\n",
			"chart/Chart.yaml":  "{apiVersion: v2, name: shop, version: 2.0.0}\n",
			"chart/values.yaml": "image: {repository: quay.example/shop, tag: 2.0.0}\n",
		})
		if len(found.GetReleases()) != 1 || len(found.GetImages()) != wantImages {
			t.Errorf("at %s, got the releases %v and the images %v", revision, found.GetReleases(), found.GetImages())
		}
	}
}
