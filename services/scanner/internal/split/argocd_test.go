package split_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

const (
	setFile  = "argocd/shop.yaml"
	fleetURL = "https://git.example/fleet.git"
	literal  = "1.0.0"
	// threeWaves has a cluster in each wave.
	threeWaves = "waves:\n  - {name: first, match: {cluster: dev}}\n  - {name: second, match: {cluster: staging}}\n" +
		"  - {name: last}\n"
)

func shopSource(version string) string {
	return "repoURL: https://charts.example\nchart: shop\ntargetRevision: " + version + "\n"
}

func application(name, cluster, spec string) string {
	return "---\napiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata:\n  name: " + name +
		"\n  namespace: argocd\nspec:\n  destination:\n    name: " + cluster + "\n    namespace: web\n" + indent(2,
		spec)
}

func folder(name, more string) string {
	return "source:\n  repoURL: " + fleetURL + "\n  path: " + name + "\n" + indent(2, more)
}

// applicationSet uses goTemplate if the action that names the cluster has a dot at its start.
func applicationSet(generators, cluster, version string) string {
	dialect := ""
	if strings.HasPrefix(cluster, "{{.") {
		dialect = "  goTemplate: true\n  goTemplateOptions: [missingkey=error]\n"
	}
	return "apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\n" +
		"metadata: {name: shop, namespace: argocd}\nspec:\n" +
		dialect + "  generators:\n" + indent(4, generators) + "  template:\n    metadata:\n      name: 'shop-" +
		cluster +
		"'\n    spec:\n      destination: {name: '" + cluster + "', namespace: web}\n      source:\n" +
		indent(8, shopSource(version))
}

// clusterSecrets gives each cluster its own name as the value of a label.
func clusterSecrets(label string, names ...string) string {
	var secrets strings.Builder
	for _, name := range names {
		own := ""
		if label != "" {
			own = ", " + label + ": " + name
		}
		secrets.WriteString("---\napiVersion: v1\nkind: Secret\nmetadata:\n  name: " + name +
			"\n  namespace: argocd\n" +
			"  labels: {argocd.argoproj.io/secret-type: cluster, shop: 'on'" + own + "}\n" +
			"stringData: {name: " + name + ", server: 'https://" + name + ".example'}\n")
	}
	return secrets.String()
}

// splitCase is a fleet with either the files that a split writes, or its obstacle.
type splitCase struct {
	files, want files
	obstacle    string
}

func runCases(t *testing.T, cases map[string]splitCase) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			f := files{"pawl.yaml": waves + rules}
			maps.Copy(f, c.files)
			if c.obstacle == "" {
				f.expectSplit(t, &pawlv1.PlanSplitRequest{}, c.want)
				return
			}
			response := f.plan(t, &pawlv1.PlanSplitRequest{})
			if len(response.GetPins()) != 1 || response.GetChange() != nil {
				t.Fatalf("got %v", response)
			}
			if diff := cmp.Diff(c.obstacle, response.GetPins()[0].GetObstacle()); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestApplicationSetInputs(t *testing.T) {
	const list = "- list:\n    elements:\n      - cluster: staging\n      - cluster: prod\n"
	const gitFiles = "- git:\n    repoURL: " + fleetURL +
		"\n    revision: HEAD\n    files: [{path: 'envs/*/config.*'}]\n"
	const withDefault = `'{{ .version | default "1.0.0" }}'`
	lenient := func(set string) string { return strings.Replace(set, "missingkey=error", "missingkey=default", 1) }
	runCases(t, map[string]splitCase{
		"each element": {
			files: files{setFile: applicationSet(list, "{{cluster}}", literal)},
			want: files{setFile: applicationSet(`- list:
    elements:
      - cluster: staging
        shopVersion: 1.0.0
      - cluster: prod
        shopVersion: 1.0.0
`, "{{cluster}}", "'{{shopVersion}}'")},
		},
		"each file": {
			files: files{
				setFile:                    applicationSet(gitFiles, "{{.cluster}}", `"1.0.0"`),
				"envs/staging/config.yaml": "cluster: staging\r\n",
				"envs/prod/config.json":    "{\n  \"cluster\": \"prod\"\n}\n",
			},
			want: files{
				setFile:                    applicationSet(gitFiles, "{{.cluster}}", `"{{.shopVersion}}"`),
				"envs/staging/config.yaml": "cluster: staging\r\nshopVersion: 1.0.0\r\n",
				"envs/prod/config.json":    "{\n  \"cluster\": \"prod\",\n  \"shopVersion\": \"1.0.0\"\n}\n",
			},
		},
		"an encrypted file": {
			files: files{
				setFile:                    applicationSet(gitFiles, "{{.cluster}}", literal),
				"envs/staging/config.yaml": "cluster: staging\nsops:\n  mac: ENC[AES256_GCM,data:a,type:str]\n",
				"envs/prod/config.yaml":    "cluster: prod\n",
			},
			want: files{setFile: applicationSet("- merge:\n    mergeKeys:\n      - cluster\n    generators:\n"+
				indent(6, gitFiles+"    values:\n      shopVersion: 1.0.0\n"+
					"- list:\n    elements:\n      - cluster: staging\n        shopVersion: 1.0.0\n"),
				"{{.cluster}}", `'{{ dig "shopVersion" .values.shopVersion . }}'`)},
		},
		"a default in an action": {
			files: files{setFile: lenient(applicationSet(list, "{{.cluster}}", withDefault))},
			want: files{setFile: lenient(applicationSet(
				strings.Replace(list, "staging\n", "staging\n        version: 1.0.0\n", 1), "{{.cluster}}",
				withDefault))},
		},
		"Applications that Pawl cannot see": {
			files: files{setFile: applicationSet(list+"- pullRequest: {github: {owner: a, repo: b}}\n",
				"{{cluster}}", literal)},
			obstacle: "it may also feed a release that cannot be seen, because of the problem at argocd/shop.yaml:10",
		},
	})
}

func TestApplicationSetOverrides(t *testing.T) {
	const clusters = "- clusters:\n    selector:\n      matchLabels: {shop: 'on'} # why\n"
	const withValues = clusters + "    values:\n      shopVersion: 1.0.0\n"
	merged := func(key, first, others string) string {
		return "- merge:\n    mergeKeys:\n" + indent(6, key) + "    generators:\n" + indent(6, first+others)
	}
	byLabel := func(value string) string {
		return "- clusters:\n    selector:\n      matchLabels:\n        env: " + value +
			"\n    values:\n      shopVersion: 1.0.0\n"
	}
	const byName = "- list:\n    elements:\n      - name: dev\n        shopVersion: 1.0.0\n" +
		"      - name: staging\n        shopVersion: 1.0.0\n"
	const dig = `'{{ dig "shopVersion" .values.shopVersion . }}'`
	const matrix = "- matrix:\n    generators:\n      - list:\n          elements:\n" +
		"            - {app: shop, version: 1.0.0}\n      - clusters: {selector: {matchLabels: {shop: 'on'}}}\n"
	const directories = "- git:\n    repoURL: " + fleetURL +
		"\n    revision: HEAD\n    directories: [{path: 'envs/*'}]\n"
	three := func(label, set string) files {
		return files{
			setFile:                set,
			"argocd/clusters.yaml": clusterSecrets(label, "dev", "staging", "prod"),
			"pawl.yaml":            threeWaves + rules,
		}
	}
	runCases(t, map[string]splitCase{
		"by a label": {
			files: three("env", applicationSet(clusters, "{{.name}}", literal)),
			want: files{setFile: applicationSet(merged("- server\n", withValues, byLabel("dev")+byLabel("staging")),
				"{{.name}}", "'{{.values.shopVersion}}'")},
		},
		"by name, with goTemplate": {
			files: three("", applicationSet(clusters, "{{.name}}", literal)),
			want:  files{setFile: applicationSet(merged("- name\n", withValues, byName), "{{.name}}", dig)},
		},
		"shared values, with goTemplate": {
			files: three("", applicationSet(withValues, "{{.name}}", "'{{.values.shopVersion}}'")),
			want:  files{setFile: applicationSet(merged("- name\n", withValues, byName), "{{.name}}", dig)},
		},
		"shared values, without goTemplate": {
			files: three("", applicationSet(withValues, "{{name}}", "'{{values.shopVersion}}'")),
			want: files{setFile: applicationSet(merged("- name\n", withValues,
				strings.ReplaceAll(byName, "shopVersion", "values:\n          shopVersion")),
				"{{name}}", "'{{values.shopVersion}}'")},
		},
		"one more generator of a merge": {
			files: three("env", applicationSet(merged("- server\n", withValues, byLabel("prod")),
				"{{name}}", "'{{values.shopVersion}}'")),
			want: files{setFile: applicationSet(merged("- server\n", withValues, byLabel("prod")+byLabel("dev")),
				"{{name}}", "'{{values.shopVersion}}'")},
		},
		"an element that a matrix repeats": {
			files: files{
				setFile:                applicationSet(matrix, "{{.name}}", "'{{.version}}'"),
				"argocd/clusters.yaml": clusterSecrets("", "staging", "prod"),
			},
			want: files{setFile: applicationSet(merged("- app\n- name\n", matrix,
				"- list:\n    elements:\n      - app: shop\n        name: staging\n        version: 1.0.0\n"),
				"{{.name}}", "'{{.version}}'")},
		},
		"directories": {
			files: files{
				setFile:               applicationSet(directories, "{{.path.basename}}", literal),
				"envs/staging/a.yaml": "a: 1\n",
				"envs/prod/a.yaml":    "a: 1\n",
			},
			want: files{setFile: applicationSet(merged("- path\n", directories+
				"    values:\n      shopVersion: 1.0.0\n",
				"- git:\n    directories:\n      - path: envs/staging\n    repoURL: "+fleetURL+
					"\n    revision: HEAD\n    values:\n      shopVersion: 1.0.0\n"),
				"{{.path.basename}}", "'{{.values.shopVersion}}'")},
		},
	})
}

func TestPatchedApplications(t *testing.T) {
	overlay := func(cluster, field string) string {
		return "nameSuffix: -" + cluster + "\nresources: [../../base]\npatches:\n  - target: {name: shop}\n" +
			"    patch: |\n      - op: replace\n        path: " + field + "\n        value: " + cluster + "\n"
	}
	overlaysOf := func(object, field, version string) splitCase {
		return splitCase{
			files: files{
				"root.yaml":               application("root", "in-cluster", folder("apps", "")),
				"apps/kustomization.yaml": "resources: [prod, staging]\n",
				"base/kustomization.yaml": "resources: [shop.yaml]\n",
				baseFile:                  object,
				stagingOverlay:            overlay("staging", field),
				prodOverlay:               overlay("prod", field),
			},
			want: files{stagingOverlay: overlay("staging", field) +
				"      - op: replace\n        path: " + version + "\n        value: 1.0.0\n"},
		}
	}
	const destination = "/spec/destination/name"
	runCases(t, map[string]splitCase{
		"source": overlaysOf(application("shop", "none", "source:\n"+indent(2, shopSource(literal))),
			destination, "/spec/source/targetRevision"),
		"sources": overlaysOf(application("shop", "none",
			"sources:\n  - {repoURL: '"+fleetURL+"', ref: values}\n  - "+indent(4, shopSource(literal))[4:]),
			destination, "/spec/sources/1/targetRevision"),
		"an ApplicationSet for each cluster": overlaysOf(
			applicationSet("- list: {elements: [{cluster: none}]}\n", "{{cluster}}", literal),
			"/spec/generators/0/list/elements/0/cluster", "/spec/template/spec/source/targetRevision"),
	})
}

func TestChartsThatMakeApplications(t *testing.T) {
	const template = "apps/templates/shop.yaml"
	shop := func(version string) string {
		return application("shop-{{ .Values.cluster }}", "{{ .Values.cluster }}", "source:\n"+indent(2,
			shopSource(version)))
	}
	root := func(cluster, helm string) string {
		return application("apps-"+cluster, "in-cluster", folder("apps", "helm:\n"+indent(2, helm)))
	}
	chart := func(version, values string) files {
		return files{
			"argocd/roots.yaml": root("staging", "valueFiles: [staging.yaml]\n") + root("prod",
				"valueFiles: [prod.yaml]\n"),
			"apps/Chart.yaml":   "apiVersion: v2\nname: apps\nversion: 1.0.0\n",
			"apps/values.yaml":  "cluster: none\n" + values,
			"apps/staging.yaml": "cluster: staging\n",
			"apps/prod.yaml":    "cluster: prod\n",
			template:            shop(version),
		}
	}
	inline := chart("{{ .Values.version }}", "version: 1.0.0\n")
	inline["argocd/roots.yaml"] = root("prod", "valuesObject:\n  cluster: prod\n") +
		root("staging", "valuesObject:\n  cluster: staging\n")
	runCases(t, map[string]splitCase{
		"a value": {
			files: chart("{{ .Values.shop.version }}", "shop:\n  version: 1.0.0\n"),
			want:  files{"apps/staging.yaml": "cluster: staging\nshop:\n  version: 1.0.0\n"},
		},
		"an inline value": {
			files: inline,
			want:  files{"argocd/roots.yaml": inline["argocd/roots.yaml"] + "        version: 1.0.0\n"},
		},
		"a new value": {
			files: chart(literal, ""),
			want: files{
				template:            shop(`"{{ .Values.shopVersion }}"`),
				"apps/values.yaml":  "cluster: none\nshopVersion: 1.0.0\n",
				"apps/staging.yaml": "cluster: staging\nshopVersion: 1.0.0\n",
			},
		},
		"a value in a list": {
			files: chart("{{ (index .Values.apps 0).version }}", "apps:\n  - version: 1.0.0\n"),
			obstacle: "wave first cannot get a pin of its own: the version is inside a list of the values of " +
				"in-cluster/argocd/apps-staging, which an override would replace as a whole; give each wave its own " +
				"copy of that list",
		},
	})
}

func TestImageInValuesFile(t *testing.T) {
	set := applicationSet("- list: {elements: [{cluster: staging, v: 1.0.0}, {cluster: prod, v: 1.0.0}]}\n",
		"{{cluster}}", "'{{v}}'")
	set, _, _ = strings.Cut(set, "      source:\n")
	set += "      sources:\n        - {repoURL: '" + fleetURL + "', ref: values}\n        - " +
		indent(10, shopSource("'{{v}}'"))[10:] +
		"          helm: {valueFiles: [$values/values/all.yaml, '$values/values/{{cluster}}.yaml']}\n"
	runCases(t, map[string]splitCase{"its own file": {
		files: files{
			setFile:               set,
			"values/all.yaml":     "image: {repository: registry.example/shop, tag: 2.0.0}\n",
			"values/staging.yaml": "size: 1\n",
			"values/prod.yaml":    "size: 3\n",
		},
		want: files{"values/staging.yaml": "size: 1\nimage:\n  tag: 2.0.0\n"},
	}})
}

func TestPinsThatOnlyAPersonCanSplit(t *testing.T) {
	both := application("web-staging", "staging", folder("web", "")) + application("web-prod", "prod", folder("web",
		""))
	runCases(t, map[string]splitCase{
		"a dependency": {
			files: files{setFile: both, "web/Chart.yaml": "apiVersion: v2\nname: web\nversion: 0.1.0\ndependencies:\n" +
				"  - {name: shop, version: 1.0.0, repository: 'https://charts.example'}\n"},
			obstacle: "no values can override a dependency's version, so " +
				"give each wave its own copy of the chart's folder",
		},
		"an entry of helmCharts": {
			files: files{setFile: both,
				"web/kustomization.yaml": "helmCharts:\n" +
					"  - {name: shop, repo: 'https://charts.example', version: 1.0.0}\n"},
			obstacle: "no patch can change an entry of helmCharts, so " +
				"move the entry into each wave's own kustomization",
		},
	})
}

func TestResourceSetInABase(t *testing.T) {
	const resourceSet = `apiVersion: fluxcd.controlplane.io/v1
kind: ResourceSet
metadata: {name: shop}
spec:
  inputs:
    - version: 1.0.0
  resources:
`
	release := strings.Replace(helmRelease("shop", "<< inputs.version | quote >>"), "---\n", "", 1)
	release = strings.Replace(release, "  name: shop\n", "  name: shop\n  namespace: web\n", 1)
	f := fleet(files{baseFile: resourceSet + "    - " + indent(6, release)[6:]})
	f.expectSplit(t, &pawlv1.PlanSplitRequest{}, files{stagingOverlay: usesBase + `patches:
  - patch: |
      - op: replace
        path: /spec/inputs/0/version
        value: 1.0.0
    target:
      kind: ResourceSet
      name: shop
`})
}
