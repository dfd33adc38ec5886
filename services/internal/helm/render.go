package helm

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

// Prepared is a chart with its values laid over the defaults. It can be rendered once, as templates may change them.
type Prepared struct {
	*Chart
	*variant
	given  Values
	values chartutil.Values
}

// With turns subcharts on and off, and computes the values.
func (c *Chart) With(values Values) (*Prepared, error) {
	v, err := c.variantFor(values)
	if err != nil {
		return nil, err
	}
	all, err := coalesce(v.enabled, values)
	return &Prepared{Chart: c, variant: v, given: values, values: all}, err
}

// Release is what templates are told of the release and its cluster.
type Release struct {
	Name, Namespace string
	// Revision 1 is an install, and any later one an upgrade. It also seeds what is random.
	Revision    int
	KubeVersion string
	APIVersions []string
	// Lookup returns an object of the cluster, or nil. It may be nil itself.
	Lookup func(kind, namespace, name string) Values
}

// Document is one YAML document of a render.
type Document struct{ Template, Text string }

// Render runs the templates, NOTES.txt too. They get no network, DNS, environment or files,
// and nothing bounds their time or memory.
func (p *Prepared) Render(release Release) ([]Document, error) {
	rendered, err := p.execute(release)
	if err != nil {
		return nil, err
	}
	var documents []Document
	for _, name := range slices.Sorted(maps.Keys(rendered)) {
		if strings.HasSuffix(name, "NOTES.txt") || strings.HasPrefix(path.Base(name), "_") {
			continue
		}
		documents = append(documents, split(name, rendered[name])...)
	}
	return documents, nil
}

// execute leaves it to a plain render to say why one fails.
func (p *Prepared) execute(release Release) (_ map[string]string, err error) {
	top, err := topContext(release, p.values)
	if err != nil {
		return nil, err
	}
	defer p.restore()
	if p.mill == nil && !p.isPlain {
		p.mill = newMill(p.enabled)
	}
	p.isPlain = p.mill == nil
	if !p.isPlain {
		if rendered := p.mill.render(top, release); rendered != nil {
			return rendered, nil
		}
		// The templates may have changed what they were given.
		values, _ := coalesce(p.enabled, p.given) // both have worked before
		top, _ = topContext(release, values)
		p.mill = nil
		p.restore()
	}
	return engine.RenderWithClientProvider(p.enabled, top, cluster{release: &release, functions: func() Values { return steadyFunctions(release.Revision) }})
}

func topContext(release Release, values chartutil.Values) (chartutil.Values, error) {
	kubeVersion, err := chartutil.ParseKubeVersion(release.KubeVersion)
	if err != nil {
		return nil, err
	}
	return chartutil.Values{
		"Values":       values,
		"Capabilities": &chartutil.Capabilities{KubeVersion: *kubeVersion, APIVersions: release.APIVersions, HelmVersion: chartutil.DefaultCapabilities.HelmVersion},
		"Release": Values{
			"Name": release.Name, "Namespace": release.Namespace, "Service": "Helm",
			"Revision": release.Revision, "IsInstall": release.Revision == 1, "IsUpgrade": release.Revision > 1,
		},
	}, nil
}

// split follows Helm's rule. Its own pattern takes most of the time for a chart with large CRDs.
func split(name, content string) (documents []Document) {
	for text := range strings.SplitSeq("\n"+strings.TrimSpace(content), "\n---") {
		text = strings.TrimSpace(text)
		if text != "" {
			documents = append(documents, Document{Template: name, Text: text + "\n"})
		}
	}
	return documents
}

// CRDs returns what is in the crds folders, which is not rendered.
func (c *Chart) CRDs() (documents []Document) {
	for _, file := range c.loaded.CRDObjects() {
		documents = append(documents, split(file.Filename, string(file.File.Data))...)
	}
	return documents
}

// cluster answers lookup. Templates call none of the interface's other methods.
type cluster struct {
	dynamic.NamespaceableResourceInterface
	release         *Release
	functions       func() Values
	kind, namespace string
}

func (c cluster) GetClientFor(_, kind string) (dynamic.NamespaceableResourceInterface, bool, error) {
	c.kind = kind
	return c, true, nil
}

func (c cluster) Namespace(namespace string) dynamic.ResourceInterface {
	c.namespace = namespace
	return c
}

func (c cluster) find(name string) (Values, error) {
	if c.kind == functionsKind {
		return c.functions(), nil
	}
	if c.release.Lookup != nil {
		if found := c.release.Lookup(c.kind, cmp.Or(c.namespace, c.release.Namespace), name); found != nil {
			return found, nil
		}
	}
	return nil, errors.NewNotFound(kubeschema.GroupResource{Resource: c.kind}, name)
}

func (c cluster) Get(_ context.Context, name string, _ metav1.GetOptions, _ ...string) (*unstructured.Unstructured, error) {
	found, err := c.find(name)
	return &unstructured.Unstructured{Object: found}, err
}

func (c cluster) List(context.Context, metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	found, err := c.find("")
	return &unstructured.UnstructuredList{Items: []unstructured.Unstructured{{Object: found}}}, err
}
