package helm

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
	"text/template"
)

// Prepared is a chart with values merged over its defaults. It can be rendered only once, because templates may change
// the values.
type Prepared struct {
	chart   *Chart
	variant *variant
	// givenValues are the release's own values, and values are those merged over the defaults.
	givenValues, values Values
}

// Release is what templates are told about the release and its cluster.
type Release struct {
	Name, Namespace string
	// Revision is 1 for an install, and higher for an upgrade. It also seeds the random functions.
	Revision int
	// IsTemplate renders as helm template does: templates see an install at revision 1, whatever Revision is.
	IsTemplate bool
	// KubeVersion is the whole version that the API server reports, such as v1.33.2-eks-a1b2c3d.
	KubeVersion string
	APIVersions []string
	// Lookup returns an object of the cluster, or nil if there is no such object. A nil Lookup finds nothing.
	Lookup LookupFunc
	// Functions add to Helm's own, or replace them. Only Helm 4 takes them.
	Functions template.FuncMap
}

// lookup takes a lookup without a namespace to be in the release's namespace.
func (r Release) lookup(kind, namespace, name string) Values {
	if r.Lookup == nil {
		return nil
	}
	return r.Lookup(kind, cmp.Or(namespace, r.Namespace), name)
}

// Document is one YAML document of a render.
type Document struct {
	// Template names the file that the document came from.
	Template string
	Text     string
}

// Prepare enables the subcharts that some values select, and merges the values over the defaults.
func (c *Chart) Prepare(values Values) (*Prepared, error) {
	values = c.layers.applyTo(values)
	selected, err := c.variantFor(values)
	if err != nil {
		return nil, err
	}
	merged, err := c.renderer.Coalesce(selected.chart, values)
	if err != nil {
		return nil, err
	}
	return &Prepared{chart: c, variant: selected, givenValues: values, values: merged}, nil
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
		documents = append(documents, p.chart.splitDocuments(name, outputs[name])...)
	}
	return documents, nil
}

// isPartial reports whether a template file only defines named templates, so that Helm does not run it.
func isPartial(name string) bool {
	return strings.HasPrefix(path.Base(name), "_")
}

// executeWithHelm has Helm's engine parse and run the templates.
func (p *Prepared) executeWithHelm(release Release) (map[string]string, error) {
	renderer := p.chart.renderer
	top, err := topContext(renderer, release, p.values)
	if err != nil {
		return nil, err
	}
	defer p.chart.restoreMetadata()
	functions := deterministicFunctions(release.Revision)
	maps.Copy(functions, release.Functions)
	return renderer.Render(p.variant.chart, top, functions, release.lookup)
}

// topContext returns the built-in objects that Helm's engine takes from its caller.
func topContext(renderer Renderer, release Release, values Values) (Values, error) {
	capabilities, err := renderer.Capabilities(release.KubeVersion, release.APIVersions)
	if err != nil {
		return nil, err
	}
	if release.IsTemplate {
		release.Revision = 1
	}
	return Values{
		"Values":       renderer.WrapValues(values),
		"Capabilities": capabilities,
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

// splitDocuments splits a file by the rule of the chart's Helm. Each document ends with a line break.
func (c *Chart) splitDocuments(name, content string) []Document {
	var documents []Document
	for _, text := range c.renderer.Split(content) {
		if !strings.HasSuffix(text, "\n") {
			text += "\n"
		}
		documents = append(documents, Document{Template: name, Text: text})
	}
	return documents
}

// CRDs returns the documents in the crds folders of the chart and its subcharts. Those files are not templates.
func (c *Chart) CRDs() []Document {
	var documents []Document
	for _, crd := range c.loaded.CRDObjects() {
		documents = append(documents, c.splitDocuments(crd.Filename, string(crd.File.Data))...)
	}
	return documents
}
