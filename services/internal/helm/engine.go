package helm

import (
	"fmt"
	"text/template"

	"helm.sh/helm/v3/pkg/chart"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/argoversion"
	"github.com/pawl-dev/pawl/services/internal/fluxversion"
	v3 "github.com/pawl-dev/pawl/services/internal/helm/v3"
	v4 "github.com/pawl-dev/pawl/services/internal/helm/v4"
)

// Engine is a major version of Helm.
type Engine int

// The engines that Pawl can render with.
const (
	Helm3 Engine = 3
	Helm4 Engine = 4
)

// EngineFor returns the Helm that installs a release. fluxVersion is the cluster's, and is empty if it is not known.
func EngineFor(fluxVersion string, release *pawlv1.RenderInput) Engine {
	if sync := release.GetArgoCd(); sync != nil {
		if argoversion.OrNewest(sync.GetVersion()).AtLeast(3, 5) {
			return Helm4
		}
		return Helm3
	}
	if release.GetHelmOperator() || !fluxversion.OrNewest(fluxVersion).AtLeast(2, 8) {
		return Helm3
	}
	return Helm4
}

func (e Engine) String() string {
	return fmt.Sprintf("Helm %d", int(e))
}

func (e Engine) renderer() Renderer {
	if e == Helm3 {
		return v3.Renderer{}
	}
	return v4.Renderer{}
}

// Renderer has the steps in which the major versions of Helm differ. Both versions read the same format of chart, so
// a chart is always held in Helm 3's type.
type Renderer interface {
	// Load reads a chart and its subcharts from their files.
	Load(files []*chart.File) (*chart.Chart, error)
	// EnableSubcharts returns a chart with only the subcharts that some values enable, under their aliases, and with
	// the values that it imports from them. It may change the chart that it is given.
	EnableSubcharts(c *chart.Chart, values Values) (*chart.Chart, error)
	// Coalesce returns a copy of some values, merged over the defaults of a chart and its subcharts.
	Coalesce(c *chart.Chart, values Values) (Values, error)

	// Capabilities returns what templates see as .Capabilities. kubeVersion is the API server's whole version.
	Capabilities(kubeVersion string, apiVersions []string) (any, error)
	// WrapValues gives a map Helm's own type for values. Templates can call that type's methods, such as AsMap.
	WrapValues(values Values) any

	// RedirectCalls returns a template whose calls of some functions will reach the replacements that Render gets.
	RedirectCalls(source []byte, functions template.FuncMap) []byte
	// RedirectsTplCalls reports whether the replacements also apply in the texts that templates give to tpl.
	RedirectsTplCalls() bool
	// Render returns the output of each template, by name. top has the built-in objects, and functions replace Helm's
	// own. An error is worded as text/template words it, unless it comes from fail or required.
	Render(c *chart.Chart, top Values, functions template.FuncMap, lookup LookupFunc) (map[string]string, error)
	// EngineFunctions returns the functions that Render, given the same arguments, puts in the place of the engine's.
	EngineFunctions(functions template.FuncMap, lookup LookupFunc) template.FuncMap
	// Split returns the YAML documents in a file.
	Split(content string) []string
}

// LookupFunc returns an object of the cluster, or nil if there is no such object. For an empty name it returns the
// one object that a list has.
type LookupFunc = func(kind, namespace, name string) Values
