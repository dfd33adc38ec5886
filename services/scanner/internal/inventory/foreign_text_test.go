package inventory_test

import (
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/services/internal/git"
)

func TestARenderIsPrivateIfAMemberTakesTextFromAnotherRepository(t *testing.T) {
	const settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: web}, " +
		"data: {values.yaml: 'account: private'}}\n"
	shop := func(spec string) string {
		return "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: shop, namespace: web}, " +
			"spec: {" + spec + "}}\n"
	}
	const packaged = "chart: {spec: {chart: shop, version: 1.0.0, sourceRef: {kind: HelmRepository, name: charts}}}, "
	fromSettings := shop(packaged + "valuesFrom: [{kind: ConfigMap, name: settings}]")
	withVariable := shop(packaged + "values: {region: '${region}'}")
	fromOther := fromSource("GitRepository", "other", "copy", "unused")
	const rootsChart = "chart: {spec: {chart: ./chart, " +
		"sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}}}"

	for name, c := range map[string]struct {
		tenant, other, root string
		isPrivate           bool
	}{
		"its own ConfigMap":              {tenant: documents(fromSettings, settings)},
		"a variable that the root gives": {tenant: withVariable},
		"the root takes a member's text": {tenant: settings, root: fromSettings},
		"another member's ConfigMap":     {tenant: fromSettings, other: settings, isPrivate: true},
		"the root's ConfigMap":           {tenant: fromSettings, root: settings, isPrivate: true},
		"the root's chart":               {tenant: shop(rootsChart), isPrivate: true},
		"another member's source":        {tenant: fromOther, isPrivate: true},
	} {
		t.Run(name, func(t *testing.T) {
			substitutes := "postBuild: {substitute: {region: north}}, sourceRef:"
			tenant := strings.Replace(followMember("tenant", "main"), "sourceRef:", substitutes, 1)
			root := platformWith(tenant, followMember("other", "main"), c.root)
			root["chart/Chart.yaml"] = "{apiVersion: v2, name: shop, version: 1.0.0}\n"
			found, _ := readMounted(t, root, map[string]git.Tree{
				"tenant": files{"apps/a.yaml": c.tenant},
				"other":  files{"apps/a.yaml": c.other, "unused/a.yaml": shop(packaged + "values: {a: b}")},
			}, listedMember("tenant"), listedMember("other"))

			releases := found.GetReleases()
			if len(releases) != 1 || releases[0].GetHasClusterText() != c.isPrivate {
				t.Errorf("got the releases %v and the problems %v", releases, found.GetProblems())
			}
		})
	}
}
