package argocd_test

import (
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

func TestSkipReconcileHoldsWhateverTheApplicationApplies(t *testing.T) {
	const (
		setting    = "argocd.argoproj.io/skip-reconcile"
		annotation = "annotations: {" + setting + ": 'true'}"
	)
	secret := func(name string) string {
		return "{apiVersion: v1, kind: Secret, metadata: {labels: {argocd.argoproj.io/secret-type: cluster}, " +
			annotation + ", name: c}, stringData: {name: " + name + ", server: 'https://c.example'}}"
	}
	for name, c := range map[string]struct{ metadata, secret, wantFile string }{
		"on the Application":      {metadata: annotation, wantFile: "apps/shop.yaml"},
		"on its cluster's Secret": {secret: secret("eu1"), wantFile: "secret.yaml"},
		"on another Secret":       {secret: secret("eu2")},
	} {
		t.Run(name, func(t *testing.T) {
			found := read(t, files{
				"apps/shop.yaml": app{metadata: c.metadata}.with(packaged, "repoURL: "+fleetURL+"\npath: web\n"),
				"secret.yaml":    c.secret,
				"web/api.yaml": "{apiVersion: apps/v1, kind: Deployment, metadata: {name: api}, " +
					"spec: {template: {spec: {containers: [{name: api, image: 'example.com/api:1.0.0'}]}}}}",
			})
			image := found.GetImages()[0]
			expectEqual(t, "the release's file", named(t, found, "shop").GetSuspended().GetFile(), c.wantFile)
			expectEqual(t, "the image's file", image.GetSuspended().GetFile(), c.wantFile)
			expectEqual(t, "whether the setting is named", image.GetSuspendedBy() == setting, c.wantFile != "")
		})
	}
}

func TestApplicationsInTheValuesOfAChartThatIsNotRenderedAreReported(t *testing.T) {
	const (
		described  = "apps: {web: {destination: {name: eu1}, source: {repoURL: 'https://charts.example', chart: web}}}"
		warning    = ": these values seem to describe an Argo CD Application"
		dependency = "dependencies: [{name: maker, version: 1.0.0, repository: 'https://c.example'}]"
		chart      = "apiVersion: v2\nname: shop\nversion: 0.1.0\n"
	)
	withValues := func(values string) files {
		return shopWith(packaged+"helm: {valueFiles: [$values/v.yaml]}", valuesRef).and(files{"v.yaml": values})
	}
	for name, c := range map[string]struct {
		files files
		want  string
	}{
		"a packaged chart": {withValues("a: b\n" + described), "v.yaml:2" + warning},
		"as text": {
			withValues("x: ['{apiVersion: argoproj.io/v1alpha1, kind: Application, spec: {source: {repoURL: x}}}']"),
			"v.yaml:1" + warning,
		},
		"a dependency": {shopWith(local).and(files{
			"charts/shop/Chart.yaml":  chart + dependency,
			"charts/shop/values.yaml": "maker: {" + described + "}",
		}), "charts/shop/values.yaml:1" + warning},
		"a HelmRelease": {files{"clusters/prod/r.yaml": "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, " +
			"metadata: {name: r}, spec: {chart: {spec: {chart: maker, version: 1.0.0, " +
			"sourceRef: {kind: HelmRepository, name: c}}}, values: {" + described + "}}}"}, "r.yaml:1" + warning},
		"a chart in git": {
			shopWith(local).and(files{"charts/shop/Chart.yaml": chart, "charts/shop/values.yaml": described}), "",
		},
		"a repository without a destination": {withValues("source: {repoURL: 'https://git.example/a'}"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			got := joined(read(t, c.files).GetProblems())
			if !strings.Contains(got, c.want) || strings.Contains(got, warning) != (c.want != "") {
				t.Errorf("the problems are %q; want %q", got, c.want)
			}
		})
	}
}

func TestLintIsToldOfAMissingValuesFile(t *testing.T) {
	found := read(t, shopWith(packaged+"helm: {valueFiles: [$values/gone.yaml]}", valuesRef))
	expectText(t, "the advice", joined(found.GetAdvice()), "apps/shop.yaml:11: the values file gone.yaml")
}

// History matches by key first, so a sibling with the old key would take over the release's quarantines.
func TestANewSiblingDoesNotTakeOverAReleasesKey(t *testing.T) {
	repository := files{"apps/a.yaml": app{name: "shop-prod"}.with(packaged)}
	before := named(t, read(t, repository), "shop-prod").GetLineage()
	after := read(t, repository.and(files{"apps/b.yaml": app{name: "shop"}.with(packaged)}))
	sibling := named(t, after, "shop").GetLineage()
	if sibling == before || sibling == named(t, after, "shop-prod").GetLineage() {
		t.Errorf("the sibling has the key %s, which is not its own", sibling)
	}
}

func TestASecretThatIsReadAsValuesOrParametersIsMasked(t *testing.T) {
	const secret = "apiVersion: v1\nkind: Secret\nstringData: {password: hunter2}\n" +
		"metadata: {name: s, annotations: {kubectl.kubernetes.io/last-applied-configuration: hunter2}}\n"
	const set = `apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: shop}
spec:
  goTemplate: true
  generators: [{git: {repoURL: "` + fleetURL + `", files: [{path: s.yaml}]}}]
  template:
    metadata: {name: shop}
    spec:
      destination: {name: eu1}
      source:
        repoURL: https://charts.example
        chart: shop
        targetRevision: 1.4.2
        helm: {valuesObject: {all: "{{ toJson . }}"}}
`
	for name, repository := range map[string]files{
		"valueFiles":     shopWith(packaged+"helm: {valueFiles: [$values/s.yaml]}", valuesRef),
		"fileParameters": shopWith(packaged+"helm: {fileParameters: [{name: a, path: $values/s.yaml}]}", valuesRef),
		"a generator":    {"set.yaml": set},
	} {
		shop := named(t, read(t, repository.and(files{"s.yaml": secret})), "shop")
		values := string(renderInputOf(t, shop).GetValues())
		if strings.Contains(string(shop.GetDetail()), "hunter2") || !strings.Contains(values, "pawl-secret-") {
			t.Errorf("%s: the values are %s", name, values)
		}
	}
}

func TestLintIsToldOfApplicationsThatArePassedOver(t *testing.T) {
	found := read(t, files{
		"apps/kustomization.yaml": "resources: [shop.yaml]",
		"apps/shop.yaml":          app{}.with(packaged),
		"apps/unlisted.yaml":      app{name: "unlisted"}.with(packaged),
		"examples/a.yaml":         app{name: "example"}.with(packaged),
		"more/apps/docs/a.yaml":   app{name: "docs"}.with(packaged),
	})
	named(t, found, "docs")
	advised := lists.Map(found.GetAdvice(), func(p *pawlv1.Problem) string { return problem.Where(p.GetLocation()) })
	expectEqual(t, "the advice", advised, []string{"apps/unlisted.yaml:2", "examples/a.yaml:2"})
}

func TestAMisspeltKindOrAPIVersionIsReported(t *testing.T) {
	const api = "argoproj.io/v1alpha1"
	for _, c := range []struct{ old, written, want string }{
		{"kind: Application", "kind: Appplication", `has no kind "Appplication"; did you mean "Application"?`},
		{"kind: Application", "kind: application", `has no kind "application"`},
		{api, "argoproj.io/v1", `has no apiVersion "argoproj.io/v1"`},
		{api, "agroproj.io/v1alpha1", `has no apiVersion "agroproj.io/v1alpha1"`},
		{api, "app.k8s.io/v1beta1", ""},
		{"kind: Application", "kind: Rollout", ""},
	} {
		other := strings.Replace(app{name: "other"}.with(packaged), c.old, c.written, 1)
		root := app{name: "root", cluster: "in-cluster"}.with("repoURL: " + fleetURL + "\npath: apps\n")
		for place, more := range map[string]files{"by hand": {}, "by an app of apps": {"root.yaml": root}} {
			t.Run(c.written+" "+place, func(t *testing.T) {
				found := read(t, shopWith(packaged).and(files{"apps/other.yaml": other}).and(more))
				named(t, found, "shop")
				got := joined(found.GetProblems())
				expectText(t, "the problem", got, c.want)
				if c.want != "" {
					expectText(t, "the problem", got, "apps/other.yaml:")
				}
			})
		}
	}
}
