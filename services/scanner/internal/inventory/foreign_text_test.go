package inventory_test

import (
	"slices"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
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
			if len(releases) != 1 || releases[0].GetHasPrivateText() != c.isPrivate {
				t.Errorf("got the releases %v and the problems %v", releases, found.GetProblems())
			}
		})
	}
}

func TestARenderIsPrivateIfAMembersTemplateReadsAnotherRepository(t *testing.T) {
	const (
		rootURL   = "https://git.example/acme/platform.git"
		tenantURL = "https://git.example/acme/tenant.git"
		header    = "apiVersion: argoproj.io/v1alpha1\nmetadata: {name: NAME, namespace: argocd}\n"
	)
	application := func(name, sources string) string {
		return strings.Replace(header, "NAME", name, 1) +
			"kind: Application\nspec: {destination: {name: in-cluster}, sources: [" + sources + "]}\n"
	}
	// The function leaves no trace of where the text came from.
	shop := func(parameter string) string {
		return "{repoURL: 'https://charts.example', chart: shop, targetRevision: 1.0.0, " +
			"helm: {valuesObject: {copy: '{{ " + parameter + " | b64enc }}'}}}"
	}
	set := func(url string) files {
		return files{"apps/a.yaml": strings.Replace(header, "NAME", "set", 1) + "kind: ApplicationSet\n" +
			"spec: {goTemplate: true, generators: [{git: {repoURL: '" + url + "', files: [{path: data.yaml}]}}], " +
			"template: {metadata: {name: shop}, spec: {destination: {name: in-cluster}, " +
			"source: " + shop(".account") + "}}}"}
	}
	chart := func(url string) files {
		return files{
			"apps/a.yaml": application("apps", "{repoURL: '"+url+"', ref: data}, "+
				"{repoURL: '"+tenantURL+"', path: chart, helm: {valueFiles: [$data/data.yaml]}}"),
			"chart/Chart.yaml":       "{apiVersion: v2, name: apps, version: 1.0.0}",
			"chart/templates/a.yaml": application("shop", shop(".Values.account")),
		}
	}
	for name, c := range map[string]struct {
		tenant    files
		isPrivate bool
	}{
		"a generator reads its own file":  {tenant: set(tenantURL)},
		"a generator reads the root's":    {tenant: set(rootURL), isPrivate: true},
		"an app of apps reads its own":    {tenant: chart(tenantURL)},
		"an app of apps reads the root's": {tenant: chart(rootURL), isPrivate: true},
	} {
		t.Run(name, func(t *testing.T) {
			c.tenant["data.yaml"] = "account: own"
			root := files{
				"root.yaml": application("tenant", "{repoURL: '"+tenantURL+"', path: apps}"),
				"data.yaml": "account: private",
				"pawl.yaml": "sources: [{repoURL: '" + rootURL + "'}]",
			}
			found, _ := readMounted(t, root, map[string]git.Tree{"tenant": c.tenant}, listedMember("tenant"))

			releases := found.GetReleases()
			shop := slices.IndexFunc(releases, func(r *pawlv1.Release) bool { return r.GetName() == "shop" })
			if shop < 0 || releases[shop].GetHasPrivateText() != c.isPrivate {
				t.Errorf("got the releases %v and the problems %v", releases, found.GetProblems())
			}
		})
	}
}
