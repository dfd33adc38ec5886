package helm

import (
	"maps"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
)

// Prepared is a chart with values merged over its defaults. It can be rendered only once, because templates may change
// the values.
type Prepared struct {
	chart   *Chart
	variant *variant
	// userValues are the values that Prepare was given, and values has them merged over the defaults.
	userValues Values
	values     chartutil.Values
}

// Release is what templates are told about the release and its cluster.
type Release struct {
	Name, Namespace string
	// Revision is 1 for an install, and higher for an upgrade. It also seeds the random functions.
	Revision    int
	KubeVersion string
	APIVersions []string
	// Lookup returns an object of the cluster, or nil if there is no such object. A nil Lookup finds nothing.
	Lookup func(kind, namespace, name string) Values
}

// Document is one YAML document of a render.
type Document struct {
	// Template names the file that the document came from.
	Template string
	Text     string
}

// Prepare enables the subcharts that some values select, and merges the values over the defaults.
func (c *Chart) Prepare(values Values) (*Prepared, error) {
	selected, err := c.variantFor(values)
	if err != nil {
		return nil, err
	}
	merged, err := coalesce(selected.chart, values)
	if err != nil {
		return nil, err
	}
	return &Prepared{chart: c, variant: selected, userValues: values, values: merged}, nil
}

// Values returns the values merged over the defaults. The caller must not change them.
func (p *Prepared) Values() Values {
	return p.values
}

// Render runs the templates and returns their documents. It runs NOTES.txt too, but drops its output. The templates
// get no network, DNS, environment or files. Nothing here limits their time or memory.
func (p *Prepared) Render(release Release) ([]Document, error) {
	outputs, err := p.execute(release)
	if err != nil {
		return nil, err
	}
	var documents []Document
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		if strings.HasSuffix(name, "NOTES.txt") || isPartial(name) {
			continue
		}
		documents = append(documents, splitDocuments(name, outputs[name])...)
	}
	return documents, nil
}

// isPartial reports whether a template file only defines named templates, so that Helm does not run it.
func isPartial(name string) bool {
	return strings.HasPrefix(path.Base(name), "_")
}

// execute returns the output of each template, by name. It uses the template cache if it can. If a template fails
// there, execute renders again without the cache, so that the error is the one that Helm would give.
func (p *Prepared) execute(release Release) (map[string]string, error) {
	top, err := topContext(release, p.values)
	if err != nil {
		return nil, err
	}
	defer p.chart.restoreMetadata()
	if cache := p.variant.startedCache(); cache != nil {
		if outputs, isRendered := cache.render(top, release); isRendered {
			return outputs, nil
		}
		p.variant.cache = nil // The failure has ended the cache's goroutine.
		// The templates may have changed their context, so it is built again. Both calls have succeeded before.
		p.chart.restoreMetadata()
		values, _ := coalesce(p.variant.chart, p.userValues)
		top, _ = topContext(release, values)
	}
	return renderUncached(p.variant.chart, top, release)
}

// renderUncached has Helm parse and run a chart's templates in its usual way.
func renderUncached(c *chart.Chart, top chartutil.Values, release Release) (map[string]string, error) {
	functions := func() Values { return deterministicFunctions(release.Revision) }
	return engine.RenderWithClientProvider(c, top, lookupClient{release: &release, functions: functions})
}

// topContext returns the built-in objects that Helm's engine takes from its caller.
func topContext(release Release, values chartutil.Values) (chartutil.Values, error) {
	kubeVersion, err := chartutil.ParseKubeVersion(release.KubeVersion)
	if err != nil {
		return nil, err
	}
	return chartutil.Values{
		"Values": values,
		"Capabilities": &chartutil.Capabilities{
			KubeVersion: *kubeVersion,
			APIVersions: release.APIVersions,
			HelmVersion: chartutil.DefaultCapabilities.HelmVersion,
		},
		"Release": Values{
			"Name":      release.Name,
			"Namespace": release.Namespace,
			"Service":   "Helm",
			"Revision":  release.Revision,
			"IsInstall": release.Revision == 1,
			"IsUpgrade": release.Revision > 1,
		},
	}, nil
}

// splitDocuments splits a file by the same rule as Helm. Helm's own regular expression is not used, because it takes
// most of the time of a render for a chart with large CRDs.
func splitDocuments(name, content string) []Document {
	var documents []Document
	for document := range strings.SplitSeq("\n"+strings.TrimSpace(content), "\n---") {
		document = strings.TrimSpace(document)
		if document != "" {
			documents = append(documents, Document{Template: name, Text: document + "\n"})
		}
	}
	return documents
}

// CRDs returns the documents in the crds folders of the chart and its subcharts. Those files are not templates.
func (c *Chart) CRDs() []Document {
	var documents []Document
	for _, crd := range c.loaded.CRDObjects() {
		documents = append(documents, splitDocuments(crd.Filename, string(crd.File.Data))...)
	}
	return documents
}
