package placement_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

const (
	setFile   = "argocd/shop.yaml"
	fleetURL  = "https://git.example/fleet.git"
	shopChart = "repoURL: https://charts.example\nchart: shop\ntargetRevision: 1.0.0\n"
)

func application(name, cluster, spec string) string {
	return "---\napiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata:\n  name: " + name +
		"\n  namespace: argocd\nspec:\n  destination:\n    name: " + cluster + "\n    namespace: web\n" + indent(2,
		spec)
}

func source(helm string) string {
	if helm != "" {
		helm = "helm:\n" + indent(2, helm)
	}
	return "source:\n" + indent(2, shopChart+helm)
}

// sources is like source, with a second source that $values names.
func sources(helm string) string {
	return "sources:\n  - repoURL: " + fleetURL + "\n    ref: values\n  - " +
		indent(4, shopChart+"helm:\n"+indent(2, helm))[4:]
}

// applicationSet has an Application for staging and one for prod.
func applicationSet(spec string) string {
	return `apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: shop, namespace: argocd}
spec:
  goTemplate: true
  generators:
    - list:
        elements:
          - {cluster: staging, size: 1}
          - {cluster: prod, size: 3}
  template:
    metadata:
      name: 'shop-{{ .cluster }}'
    spec:
      destination: {name: '{{ .cluster }}', namespace: web}
` + indent(6, spec)
}

// forChart returns a request for the releases of the chart shop in some clusters.
func forChart(
	t *testing.T, f files, placement pawlv1.Placement, clusters []string, wanted ...*pawlv1.ValueEdit,
) *pawlv1.FileEditRequest {
	t.Helper()
	asked := &pawlv1.FileEditRequest{Placement: placement}
	found := read(t, f)
	for _, r := range shopsIn(found) {
		for _, cluster := range clusters {
			if r.GetCluster() == cluster {
				edits := &pawlv1.ReleaseEdits{Cluster: cluster, Namespace: r.GetNamespace(), Name: r.GetName()}
				edits.Edits = wanted
				asked.Releases = append(asked.Releases, edits)
			}
		}
	}
	if len(asked.GetReleases()) != len(clusters) {
		t.Fatalf("got the releases %v and the problems %v", asked, lists.Map(found.GetProblems(), problem.String))
	}
	return asked
}

func shopsIn(found *pawlv1.Inventory) []*pawlv1.Release {
	var shops []*pawlv1.Release
	for _, r := range found.GetReleases() {
		if r.GetChart() == "shop" {
			shops = append(shops, r)
		}
	}
	return shops
}

// replacement is a text of a file, and what it is to become.
type replacement struct{ file, old, text string }

// editCase is a request with either its edits or its obstacle.
type editCase struct {
	files     files
	placement pawlv1.Placement
	clusters  []string
	edits     edits
	want      []replacement
	obstacle  string
}

// runCases defaults to renaming old to new in place, in staging.
func runCases(t *testing.T, cases map[string]editCase) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			if c.edits == nil {
				c.edits = edits{move("old", "new")}
			}
			if c.clusters == nil {
				c.clusters = staging
			}
			asked := forChart(t, c.files, max(c.placement, inPlace), c.clusters, c.edits...)
			if c.obstacle != "" {
				expect(t, "obstacle", ask(t, c.files, asked).GetObstacle(), c.obstacle)
				return
			}
			want := maps.Clone(c.files)
			for _, r := range c.want {
				want[r.file] = strings.Replace(want[r.file], r.old, r.text, 1)
			}
			got, answer := edit(t, c.files, asked)
			expect(t, "files", got, want)
			for _, r := range answer.GetChangedReleases() {
				if r.GetChart() != "shop" && r.GetUmbrella() == nil {
					t.Errorf("%s would have to keep its render", r.GetName())
				}
			}
		})
	}
}

func renamed(names ...string) []replacement {
	return lists.Map(names, func(name string) replacement { return replacement{name, "old:", "new:"} })
}

func TestApplications(t *testing.T) {
	one := func(spec string) files { return files{setFile: application("shop", "staging", spec)} }
	const parameter = "parameters:\n  - name: old\n    value: \"true\" # why\n"
	runCases(t, map[string]editCase{
		"valuesObject": {files: one(source("valuesObject:\n  old: 1 # why\n")), want: renamed(setFile)},
		"values text":  {files: one(source("values: |\n  old: 1\n")), want: renamed(setFile)},
		"values text that valuesObject hides": {
			files: one(source("valuesObject: {old: 1}\nvalues: |\n  old: 2\n")),
			want:  renamed(setFile),
		},
		"quoted values text": {
			files: one(source("values: \"old: 1\"\n")),
			obstacle: "old cannot be edited: argocd/shop.yaml:16: the YAML in spec.source.helm.values is in quotes; " +
				"write it as a block that starts with |; move it to new by hand",
		},
		"a parameter": {
			files: one(source(parameter)),
			edits: edits{move("old", "web.new")},
			want:  []replacement{{setFile, "name: old", "name: web.new"}},
		},
		"an inverted parameter": {
			files: one(source(parameter)),
			edits: edits{convert("old", "new", pawlv1.Conversion_CONVERSION_INVERT)},
			want:  []replacement{{setFile, "name: old", "name: new"}, {setFile, `"true"`, `"false"`}},
		},
		"every layer, though overridden": {
			files: files{
				setFile: application("shop", "staging",
					sources("valueFiles: [$values/values/a.yaml]\nvaluesObject: {old: 2}\n"+parameter)),
				"values/a.yaml":      "old: 1\r\n",
				"values/unused.yaml": "old: 1\n",
			},
			want: append(renamed(setFile, "values/a.yaml"), replacement{setFile, "name: old", "name: new"}),
		},
		"a first value": {
			files: one(source("")),
			edits: edits{set("new", "1")},
			want:  []replacement{{setFile, "1.0.0\n", "1.0.0\n    helm:\n      valuesObject:\n        new: 1\n"}},
		},
		"a first value in an empty file": {
			files: files{
				setFile:         application("shop", "staging", sources("valueFiles: [$values/values/a.yaml]\n")),
				"values/a.yaml": "# none\n",
			},
			edits: edits{set("new", "1")},
			want:  []replacement{{"values/a.yaml", "none\n", "none\nnew: 1\n"}},
		},
		"a file that an ignored cluster reads": {
			files: files{
				setFile:         applicationSet(sources("valueFiles: [$values/values/a.yaml]\n")),
				"values/a.yaml": "old: 1\n",
				"pawl.yaml":     "clusters:\n  - {name: prod, ignore: true}\n",
			},
			obstacle: "values/a.yaml also feeds prod/argocd/shop-prod from in-cluster, whose cluster is ignored",
		},
	})
}

func TestApplicationSets(t *testing.T) {
	one := func(spec string) files { return files{setFile: applicationSet(spec)} }
	perCluster := files{
		setFile: applicationSet(
			sources("valueFiles: [$values/values/all.yaml, '$values/values/{{ .cluster }}.yaml']\n")),
		"values/all.yaml":     "old: 1\n",
		"values/staging.yaml": "old: 2\n",
		"values/prod.yaml":    "old: 3\n",
	}
	const withLogic = "values: |\n  {{- if eq .cluster \"prod\" }}\n  old: {{ .size }}\n  {{- else }}\n  other: 1\n" +
		"  {{- end }}\n  host: {{ .cluster }}.example\n"
	runCases(t, map[string]editCase{
		"in place": {files: one(source("valuesObject:\n  old: '{{ .cluster }}'\n")), want: renamed(setFile)},
		"beside": {
			files:     one(source("valuesObject:\n  old: 1\n")),
			placement: beside,
			want:      []replacement{{setFile, "old: 1\n", "old: 1\n            new: 1\n"}},
		},
		"beside a parameter": {
			files:     one(source("parameters:\n  - name: old\n    value: '{{ .cluster }}'\n")),
			placement: beside,
			want: []replacement{{setFile, "value: '{{ .cluster }}'\n",
				"value: '{{ .cluster }}'\n            - name: new\n              value: '{{ .cluster }}'\n"}},
		},
		"text with actions": {
			files:     one(source(withLogic)),
			clusters:  prod,
			placement: beside,
			want:      []replacement{{setFile, "{{ .size }}\n", "{{ .size }}\n            new: {{ .size }}\n"}},
		},
		"templatePatch": {
			files: files{setFile: applicationSet(source("")) + "  templatePatch: |\n    {{- if .size }}\n    spec:\n" +
				"      source:\n        helm:\n          valuesObject:\n" +
				"            old: {{ .size }}\n    {{- end }}\n"},
			want: renamed(setFile),
		},
		"values in an element": {
			files: files{setFile: strings.ReplaceAll(applicationSet(source("values: '{{ toYaml .own }}'\n")),
				"size: 1", "own: {old: a}")},
			want: renamed(setFile),
		},
		"files beside": {
			files:     perCluster,
			placement: beside,
			want: append(renamed("values/staging.yaml"),
				replacement{"values/all.yaml", "1\n", "1\nnew: 1\n"}, replacement{"values/prod.yaml", "3\n",
					"3\nnew: 3\n"}),
		},
		"a new value for one cluster": {
			files:     perCluster,
			placement: inOverlay,
			edits:     edits{set("new", "true")},
			want:      []replacement{{"values/staging.yaml", "2\n", "2\nnew: true\n"}},
		},
		"no overlay takes a key out": {
			files:     perCluster,
			placement: inOverlay,
			obstacle: "old is set at values/all.yaml:1, which other releases read too, and nothing can take it out " +
				"for staging/argocd/shop-staging from in-cluster alone; move it into values that each cluster has " +
				"for itself",
		},
		"Applications that Pawl cannot see": {
			files: files{setFile: strings.Replace(applicationSet(source("valuesObject: {old: 1}\n")),
				"  template:", "    - pullRequest: {github: {owner: a, repo: b}}\n  template:", 1)},
			obstacle: "the edit would change ApplicationSet argocd/shop, which may make objects that Pawl cannot see",
		},
	})
}

// overlays returns a hub whose one build has an overlay of the same Application for each cluster.
func overlays(spec, stagingPatch string) files {
	overlay := func(cluster string) string {
		return "nameSuffix: -" + cluster + "\nresources: [../../base]\npatches:\n  - target: {kind: Application}\n" +
			"    patch: |\n      - {op: replace, path: /spec/destination/name, value: " + cluster + "}\n"
	}
	return files{
		"apps/kustomization.yaml": "resources: [staging, prod]\n",
		"base/kustomization.yaml": "resources: [shop.yaml]\n",
		baseFile:                  application("shop", "none", spec),
		stagingFile:               overlay("staging") + indent(6, stagingPatch),
		prodFile:                  overlay("prod"),
		"root.yaml":               application("root", "in-cluster", "source: {repoURL: '"+fleetURL+"', path: apps}\n"),
	}
}

func TestPatchedApplications(t *testing.T) {
	const shared = "valuesObject:\n  old: 1\n"
	runCases(t, map[string]editCase{
		"an operation inside the values": {
			files: overlays(sources(shared),
				"- {op: replace, path: /spec/sources/1/helm/valuesObject/old, value: 2}\n"),
			want: append(renamed(baseFile), replacement{stagingFile, "/old", "/new"}),
		},
		"an operation that adds a parameter": {
			files: overlays(source(""),
				"- {op: add, path: /spec/source/helm, value: {parameters: [{name: old, value: a}]}}\n"),
			want: []replacement{{stagingFile, "name: old", "name: new"}},
		},
	})
	for name, c := range map[string]struct {
		spec string
		edit *pawlv1.ValueEdit
		want string
	}{
		"a merge patch": {source(shared), move("old", "new"), `staging {"new":1}`},
		"a JSON patch":  {sources(shared), set("web.new", "2"), `staging {"old":1,"web":{"new":2}}`},
	} {
		t.Run(name, func(t *testing.T) {
			f := overlays(c.spec, "")
			got, answer := edit(t, f, forChart(t, f, inOverlay, staging, c.edit))
			expect(t, "values", valuesByCluster(t, shopsIn(read(t, got))), []string{`prod {"old":1}`, c.want})
			expect(t, "file", answer.GetDescribed()[0].GetLocation().GetFile(), stagingFile)
		})
	}
}

func TestChartsThatMakeApplications(t *testing.T) {
	const template = "apps/templates/shop.yaml"
	chart := func(helm, values, other string) files {
		return files{
			"root.yaml":        application("root", "in-cluster", "source: {repoURL: '"+fleetURL+"', path: apps}\n"),
			"apps/Chart.yaml":  "apiVersion: v2\nname: apps\nversion: 1.0.0\n",
			"apps/values.yaml": "cluster: staging\n" + values,
			template:           application("shop", "{{ .Values.cluster }}", source(helm)) + other,
		}
	}
	const passed = "valuesObject:\n  {{- toYaml .Values.shop | nindent 8 }}\n"
	runCases(t, map[string]editCase{
		"in the template": {files: chart("valuesObject:\n  old: {{ .Values.cluster }}\n", "", ""),
			want: renamed(template)},
		"in the values": {files: chart(passed, "shop:\n  old: a\n", ""), want: renamed("apps/values.yaml")},
	})
	t.Run("values that feed another object too", func(t *testing.T) {
		f := chart(passed, "shop:\n  old: a\n",
			"---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata: {a: '{{ .Values.shop.old }}'}\n")
		_, answer := edit(t, f, forChart(t, f, inPlace, staging, move("old", "new")))
		expect(t, "releases to prove", lists.Map(answer.GetChangedReleases(), (*pawlv1.Release).GetName),
			[]string{"root", "shop"})
	})
}

func TestUmbrellaCharts(t *testing.T) {
	umbrella := func(owner files) files {
		f := files{
			"charts/web/Chart.yaml": "apiVersion: v2\nname: web\nversion: 0.1.0\ndependencies:\n" +
				"  - {name: shop, alias: store, version: 1.0.0, repository: 'https://charts.example'}\n",
			"charts/web/values.yaml":  "own: 1\nstore:\n  old: 1\n",
			"charts/web/staging.yaml": "store:\n  old: 2\n",
		}
		maps.Copy(f, owner)
		return f
	}
	rename := edits{move("store.old", "store.new")}
	runCases(t, map[string]editCase{
		"Argo CD": {
			files: umbrella(files{setFile: application("web", "staging",
				"source: {repoURL: '"+fleetURL+"', path: charts/web, helm: {valueFiles: [staging.yaml]}}\n")}),
			placement: beside,
			edits:     rename,
			want:      renamed("charts/web/values.yaml", "charts/web/staging.yaml"),
		},
		"Flux": {
			files: umbrella(files{"clusters/staging/web.yaml": `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: web, namespace: web}
spec:
  chart:
    spec: {chart: ./charts/web, sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}}
  values:
    store: {old: 3}
`}),
			edits: rename,
			want:  renamed("charts/web/values.yaml", "clusters/staging/web.yaml"),
		},
	})
}

func TestHelmCharts(t *testing.T) {
	const kustomization = "web/kustomization.yaml"
	with := func(fields string) files {
		return files{
			setFile: application("web", "staging", "source: {repoURL: '"+fleetURL+"', path: web}\n"),
			kustomization: "helmCharts:\n  - name: shop\n    repo: https://charts.example\n    version: 1.0.0\n" +
				indent(4, fields),
			"web/values.yaml": "old: 1\n",
		}
	}
	runCases(t, map[string]editCase{
		"inline and in a file": {
			files: with("valuesFile: values.yaml\nvaluesInline:\n  old: 2\n"),
			want:  renamed(kustomization, "web/values.yaml"),
		},
		"a first value": {
			files: with(""),
			edits: edits{set("new", "1")},
			want:  []replacement{{kustomization, "1.0.0\n", "1.0.0\n    valuesInline:\n      new: 1\n"}},
		},
	})
}
