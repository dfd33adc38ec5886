// Package v4 renders charts with Helm 4, as Flux does from 2.8 on. It implements helm.Renderer, where the methods are
// described.
package v4

import (
	"errors"
	"maps"
	"regexp"
	"strings"
	"text/template"
	"unicode"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"

	v3 "github.com/pawl-dev/pawl/services/internal/helm/v3"
)

// errorFramePattern matches the start of one frame of an error that Helm has spread over several lines. It captures
// the location, and the action that was running there.
var errorFramePattern = regexp.MustCompile(`(?s)(^|\n)([^\n]+:\d+:\d+)\n  (executing ".*?>:)\n    `)

// Renderer is Helm 4.
type Renderer struct{}

// Load merges all the documents of values.yaml.
func (Renderer) Load(files []*chart.File) (*chart.Chart, error) {
	var buffered []*archive.BufferedFile
	for _, file := range files {
		buffered = append(buffered, &archive.BufferedFile{Name: file.Name, Data: file.Data})
	}
	loaded, err := loader.LoadFiles(buffered)
	if err != nil {
		return nil, err
	}
	return fromHelm4(loaded), nil
}

// EnableSubcharts returns a new chart.
func (Renderer) EnableSubcharts(c *chart.Chart, values map[string]any) (*chart.Chart, error) {
	converted := toHelm4(c)
	if err := chartutil.ProcessDependencies(converted, values); err != nil {
		return nil, err
	}
	return fromHelm4(converted), nil
}

// Capabilities keeps a suffix of the version such as -eks-a1b2c3d, as Helm does when it asks a cluster. The result of
// ParseKubeVersion would print without that suffix.
func (Renderer) Capabilities(kubeVersion string, apiVersions []string) (any, error) {
	parsed, err := common.ParseKubeVersion(kubeVersion)
	if err != nil {
		return nil, err
	}
	return &common.Capabilities{
		KubeVersion: common.KubeVersion{Version: kubeVersion, Major: parsed.Major, Minor: parsed.Minor},
		APIVersions: apiVersions,
		HelmVersion: common.DefaultCapabilities.HelmVersion,
	}, nil
}

// WrapValues returns a common.Values.
func (Renderer) WrapValues(values map[string]any) any {
	return common.Values(values)
}

// RedirectCalls returns the template as it is, because Helm 4 lets its caller replace functions.
func (Renderer) RedirectCalls(source []byte, _ template.FuncMap) []byte {
	return source
}

// RedirectsTplCalls returns true.
func (Renderer) RedirectsTplCalls() bool {
	return true
}

// Render hands the functions to Helm's engine.
func (r Renderer) Render(
	c *chart.Chart, top map[string]any, functions template.FuncMap,
	lookup func(kind, namespace, name string) map[string]any,
) (map[string]string, error) {
	outputs, err := engine.Engine{CustomTemplateFuncs: r.EngineFunctions(functions, lookup)}.Render(toHelm4(c), top)
	if err != nil {
		return nil, errors.New(joinErrorFrames(err.Error()))
	}
	return outputs, nil
}

// EngineFunctions replaces Helm's lookup along with the other functions, so Helm needs no Kubernetes client.
func (Renderer) EngineFunctions(
	functions template.FuncMap, lookup func(kind, namespace, name string) map[string]any,
) template.FuncMap {
	custom := template.FuncMap{
		"lookup": func(_, kind, namespace, name string) map[string]any {
			return v3.LookupResult(lookup(kind, namespace, name), name)
		},
	}
	maps.Copy(custom, functions)
	return custom
}

// joinErrorFrames restores text/template's wording of an error, which preflight reads to find the cause of a failure.
func joinErrorFrames(message string) string {
	joined := errorFramePattern.ReplaceAllString(message, " template: $2: $3 ")
	// The frame for a template that is not defined has no location.
	joined = strings.ReplaceAll(joined, "\ntemplate: no template ", " template: no template ")
	return strings.TrimSpace(joined)
}

// Split keeps the white space at the end of each document, which may be part of a block scalar. Helm's own regular
// expression is not used, because it is slow on large CRDs.
func (Renderer) Split(content string) []string {
	var documents []string
	parts := strings.Split("\n"+strings.TrimLeftFunc(content, unicode.IsSpace), "\n---")
	for i, part := range parts {
		document := strings.TrimLeftFunc(part, unicode.IsSpace)
		if document == "" {
			continue
		}
		if i < len(parts)-1 {
			document += "\n" // The separator has taken this line break.
		}
		documents = append(documents, document)
	}
	return documents
}
