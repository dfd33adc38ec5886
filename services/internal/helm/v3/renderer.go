// Package v3 renders charts with Helm 3, as Flux up to 2.7 and the Helm Operator do. It implements helm.Renderer,
// where the methods are described.
package v3

import (
	"errors"
	"strings"
	"text/template"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
)

// Renderer is Helm 3.
type Renderer struct{}

// Load reads only the first document of values.yaml.
func (Renderer) Load(files []*chart.File) (*chart.Chart, error) {
	var buffered []*loader.BufferedFile
	for _, file := range files {
		buffered = append(buffered, &loader.BufferedFile{Name: file.Name, Data: file.Data})
	}
	return loader.LoadFiles(buffered)
}

// EnableSubcharts changes the chart and returns it.
func (Renderer) EnableSubcharts(c *chart.Chart, values map[string]any) (*chart.Chart, error) {
	return c, chartutil.ProcessDependenciesWithMerge(c, values)
}

// Capabilities keeps a suffix of the version such as -eks-a1b2c3d, as Helm does when it asks a cluster.
func (Renderer) Capabilities(kubeVersion string, apiVersions []string) (any, error) {
	parsed, err := chartutil.ParseKubeVersion(kubeVersion)
	if err != nil {
		return nil, err
	}
	return &chartutil.Capabilities{
		KubeVersion: chartutil.KubeVersion{Version: kubeVersion, Major: parsed.Major, Minor: parsed.Minor},
		APIVersions: apiVersions,
		HelmVersion: chartutil.DefaultCapabilities.HelmVersion,
	}, nil
}

// WrapValues returns a chartutil.Values.
func (Renderer) WrapValues(values map[string]any) any {
	return chartutil.Values(values)
}

// Render hands the functions to the templates through lookup, so the templates must have been through RedirectCalls.
func (Renderer) Render(
	c *chart.Chart, top map[string]any, functions template.FuncMap,
	lookup func(kind, namespace, name string) map[string]any,
) (map[string]string, error) {
	outputs, err := engine.RenderWithClientProvider(c, top, lookupClient{lookup: lookup, functions: functions})
	if err != nil {
		return nil, errors.New(restoreCalls(err.Error()))
	}
	return outputs, nil
}

// Split drops the white space around each document. Helm's own regular expression is not used, because it takes most
// of the time of a render for a chart with large CRDs.
func (Renderer) Split(content string) []string {
	var documents []string
	for document := range strings.SplitSeq("\n"+strings.TrimSpace(content), "\n---") {
		document = strings.TrimSpace(document)
		if document != "" {
			documents = append(documents, document)
		}
	}
	return documents
}
