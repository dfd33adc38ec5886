package argocd_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
)

// shopChart renders one object that shows everything that Helm was given.
var shopChart = files{
	"Chart.yaml":  "{apiVersion: v2, name: shop, version: 1.4.2}",
	"values.yaml": "{from: defaults, kept: 1, gone: here, map: {default: 1}, list: [a, b]}",
	"prod.yaml":   "{from: prod, map: {prod: 1, shared: prod}, onlyProd: true}",
	"templates/all.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }}, " +
		"namespace: {{ .Release.Namespace }} }, data: {{ toJson .Values }} }",
}

func withChart(f files) files {
	for name, content := range shopChart {
		f["charts/shop/"+name] = content
	}
	return f
}

// helmCase is a repository with the arguments that Argo CD passes to helm template for its Application.
type helmCase struct {
	files     files
	arguments []string
}

func helmCases() map[string]helmCase {
	return map[string]helmCase{
		"no values": {files: shopWith(packaged)},
		"a release name and a namespace": {
			shopWith(packaged + "helm: {releaseName: store, namespace: other}"),
			[]string{"--name-template=store", "--namespace=other"},
		},
		"files from a ref, then values": {
			shopWith(packaged+"helm:\n  valueFiles: [$values/v/a.yaml, $values/v/b.yaml]\n"+
				"  values: |\n    map: {shared: inline}\n    big: 12345678\n", valuesRef).and(files{
				"v/a.yaml": "{from: a, map: {a: 1, shared: a}, list: [c], gone: null}",
				"v/b.yaml": "\ufefffrom: b\r\nmap:\r\n  b: on",
				"v/inline": "map: {shared: inline}\nbig: 12345678\n",
			}),
			[]string{"--values=v/a.yaml", "--values=v/b.yaml", "--values=v/inline"},
		},
		"valuesObject hides values": {
			shopWith(packaged + "helm: {values: 'hidden: 1', valuesObject: {from: object}}").and(files{
				"v/inline": "from: object",
			}),
			[]string{"--values=v/inline"},
		},
		"a file in the chart between files in git": {
			shopWith(packaged+"helm: {valueFiles: [$values/v/a.yaml, prod.yaml, $values/v/b.yaml], "+
				"parameters: [{name: onlyProd, value: 'false'}]}", valuesRef).and(files{
				"v/a.yaml": "{from: a, map: {a: 1, shared: a}}",
				"v/b.yaml": "{map: {prod: b}}",
			}),
			[]string{
				"--values=v/a.yaml", "--values=charts/shop/prod.yaml", "--values=v/b.yaml", "--set=onlyProd=false",
			},
		},
		"patterns, variables and missing files": {
			shopWith(packaged+"helm: {ignoreMissingValueFiles: true, valueFiles: ['$values/v/**/*.yaml', "+
				"$values/v/a.yaml, $values/v/none.yaml, '$values/$ARGOCD_APP_NAME.values', absent.yaml]}",
				valuesRef).and(files{
				"v/a.yaml":    "{from: a}",
				"v/z.yaml":    "{from: z, order: z}",
				"v/b/c.yaml":  "{from: c, order: c}",
				"shop.values": "{byName: true}",
			}),
			[]string{"--values=v/z.yaml", "--values=v/b/c.yaml", "--values=v/a.yaml", "--values=shop.values"},
		},
		"parameters": {
			shopWith(packaged+`helm:
  valuesObject: {items: [{name: x}]}
  parameters:
    - {name: text, value: "1", forceString: true}
    - {name: text, value: "2"}
    - {name: count, value: "first"}
    - {name: count, value: "12345678"}
    - {name: commas, value: 'a,b\,c'}
    - {name: list, value: "{x,2}"}
    - {name: "items[0].size", value: "true"}
    - {name: 'dotted\.key', value: "1.10"}
    - {name: gone, value: "null"}
    - {name: empty}
    - {name: env, value: "${ARGOCD_APP_NAME}.$ARGOCD_APP_NAMESPACE.$ARGOCD_APP_PROJECT_NAME$OTHER $$5"}
  fileParameters: [{name: from, path: $values/v/text}]`, valuesRef).and(files{
				"v/inline": "{items: [{name: x}]}",
				"v/text":   "a: b, {c}\n",
			}),
			[]string{
				"--values=v/inline", "--set-string=text=1", "--set=text=2", "--set=count=12345678",
				`--set=commas=a\,b\,c`, "--set=list={x,2}", "--set=items[0].size=true", `--set=dotted\.key=1.10`,
				"--set=gone=null", "--set=empty=", "--set=env=shop.web.retail $5", "--set-file=from=v/text",
			},
		},
		"a chart in git with files beside it": {
			shopWith(local + "helm: {valueFiles: [prod.yaml, ../../v/a.yaml, /v/b.yaml]}").and(files{
				"v/a.yaml": "{map: {shared: a}}",
				"v/b.yaml": "{from: b}",
			}),
			[]string{"--values=charts/shop/prod.yaml", "--values=v/a.yaml", "--values=v/b.yaml"},
		},
		"override files": {
			shopWith(local + "helm: {parameters: [{name: lost, value: app}], valuesObject: {a: 1, b: 2}}").and(files{
				"charts/shop/.argocd-source.yaml": "{path: elsewhere, helm: {releaseName: store, " +
					"valuesObject: {b: null, c: 3}, parameters: [{name: from, value: common}]}}",
				"charts/shop/.argocd-source-shop.yaml":  "{helm: {parameters: [{name: from, value: own}]}}",
				"charts/shop/.argocd-source-other.yaml": "{helm: {releaseName: wrong}}",
				"v/inline":                              "{a: 1, c: 3}",
			}),
			[]string{"--name-template=store", "--values=v/inline", "--set=from=own"},
		},
	}
}

func TestValuesAndRendersAreThoseOfHelmTemplate(t *testing.T) {
	if _, err := exec.LookPath("helm"); err != nil {
		t.Skip("the helm command is not installed")
	}
	for name, c := range helmCases() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			repository := withChart(c.files)
			want := decode(t, helmTemplate(t, repository, c.arguments))
			found := read(t, repository)
			expectText(t, "the problems", joined(found.GetProblems()), "")
			expectEqual(t, "the render", decode(t, render(t, renderInputOf(t, named(t, found, "shop")))), want)

			shown := shownValues(t, repository, &pawlv1.GetValuesRequest{Release: "shop", All: true})
			expectEqual(t, "pawl values", any(decode(t, string(shown.GetJson()))), want["data"])
		})
	}
}

func helmTemplate(t *testing.T, repository files, arguments []string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range repository {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	always := []string{"template", "charts/shop", "--name-template=shop", "--namespace=web"}
	command := exec.CommandContext(t.Context(), "helm", append(always, arguments...)...)
	command.Dir = dir
	command.Env = []string{"HOME=" + t.TempDir()}
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return strings.TrimPrefix(string(output), "---\n")
}

// render renders shopChart from a render input alone.
func render(t *testing.T, input *pawlv1.RenderInput) string {
	t.Helper()
	chart, err := helm.Files(shopChart.tree()).Load()
	must(t, err)
	var values helm.Values
	must(t, json.Unmarshal(input.GetValues(), &values))
	chart, err = chart.WithValuesFiles(input.GetChartValuesFiles(), values)
	must(t, err)
	prepared, err := chart.Prepare(values)
	must(t, err)
	release := helm.Release{Name: input.GetName(), Namespace: input.GetNamespace(), Revision: 1, KubeVersion: "v1.33.0"}
	if namespace := input.GetArgoCd().GetTemplateNamespace(); namespace != "" {
		release.Namespace = namespace
	}
	documents, err := prepared.Render(release)
	must(t, err)
	return documents[0].Text
}

func decode(t *testing.T, text string) helm.Values {
	t.Helper()
	var decoded helm.Values
	must(t, yaml.Unmarshal([]byte(text), &decoded))
	return decoded
}

// shownValues returns what pawl values shows. Any chart that must be fetched is shopChart.
func shownValues(t *testing.T, repository files, request *pawlv1.GetValuesRequest) *pawlv1.Values {
	t.Helper()
	reader := &inventory.Reader{URL: fleetURL}
	query := inventory.Query{GetValuesRequest: request}
	answer, err := reader.Values(t.Context(), repository.tree(), query)
	must(t, err)
	if needed := answer.NeededChart; needed != nil {
		query.Chart = &inventory.FetchedChart{Files: shopChart.tree()}
		if needed.GitURL != "" {
			query.Chart.Files = withChart(files{}).tree()
		}
		answer, err = reader.Values(t.Context(), repository.tree(), query)
		must(t, err)
	}
	return answer.Response.GetValues()
}
