package source

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
)

// LayerKind is the field of a source that supplies a Layer.
type LayerKind int

// The kinds of layer.
const (
	// ValuesFile is an entry of valueFiles that has been read.
	ValuesFile LayerKind = iota
	// ChartFile is an entry of valueFiles that is inside a packaged chart, and has not been read.
	ChartFile
	// ValuesText is the string in helm.values.
	ValuesText
	// ValuesObject is the map in helm.valuesObject.
	ValuesObject
	// Parameter is an entry of parameters.
	Parameter
	// FileParameter is an entry of fileParameters.
	FileParameter
)

// Layer is one input of a source's values.
type Layer struct {
	Kind LayerKind
	// Entry is the field or the list item in the source that supplies the layer.
	Entry *yamltree.Node
	// Values is the map of values that the layer has by itself. It is nil for a ChartFile.
	Values *yamltree.Node
	// File is set for a ValuesFile and a FileParameter.
	File *origin.File
	// PathInChart is set for a ChartFile. It may be a glob pattern.
	PathInChart string
}

// Values is what a source gives to Helm.
type Values struct {
	values.Effective
	// Layers are sorted from weakest to strongest.
	Layers []Layer
	// Guesses has a warning for each source that supplies files and is only assumed to be this repository.
	Guesses []*pawlv1.Problem
}

// ValuesReader works out the values of sources.
type ValuesReader struct {
	Cache *values.Cache
	// Revision is the Revision of the artifact that the source's own files or its Application come from. A file of
	// another source is read only if that source follows the branch being read, or this revision.
	Revision string
}

// Read merges a source's values in Argo CD's order: valueFiles, then valuesObject or else values, then parameters, the
// parameters with forceString, and fileParameters. A Folder must have been opened if its repository can be read.
func (r ValuesReader) Read(s Source) Values {
	m := &merger{ValuesReader: r, source: s}
	m.checkShapes()
	m.addValuesFiles()
	m.addInlineValues()
	m.addParameters()
	m.addFileParameters()
	m.result.Values = m.stack.Values()
	m.result.Paths = lists.Set(append(m.result.Paths, s.OverridePaths()...))
	m.result.WarnOfUnknownLeaves(s.App)
	return m.result
}

// merger merges the inputs of one source.
type merger struct {
	ValuesReader
	source Source
	stack  values.Stack
	result Values
}

func (m *merger) add(layer Layer) {
	m.result.Layers = append(m.result.Layers, layer)
	if layer.Values != nil {
		m.stack.Add(layer.Values)
	}
}

// fail records a problem on which Argo CD would give up.
func (m *merger) fail(at *yamltree.Node, message string) {
	m.result.Errors = append(m.result.Errors, problem.Error(m.source.At(at), message))
}

// warn records that some values are unknown.
func (m *merger) warn(at *yamltree.Node, message string) *pawlv1.Problem {
	warning := problem.Warning(m.source.At(at), message)
	m.result.Unknown = append(m.result.Unknown, warning)
	return warning
}

// markUnknown records an input that cannot be read, and that may set any value.
func (m *merger) markUnknown(at *yamltree.Node, message string) {
	m.result.HasUnknownValues = true
	m.result.UnknownInputs = append(m.result.UnknownInputs, m.warn(at, message))
}

// checkShapes reports the settings that the API server would refuse, and that would otherwise be read as empty.
func (m *merger) checkShapes() {
	if settings := m.source.Helm(); settings != nil && settings.Kind != yamltree.Map {
		m.fail(settings, "helm must be a map")
	}
	for _, key := range []string{"valueFiles", "parameters", "fileParameters"} {
		if field := m.source.Helm(key); field != nil && field.Kind != yamltree.List {
			m.fail(field, "helm."+key+" must be a list")
		}
	}
}

func (m *merger) addInlineValues() {
	object := m.source.Helm("valuesObject")
	text := m.source.Helm("values")
	switch {
	case object != nil && object.Kind != yamltree.Map && gitops.IsUnknown(object):
		m.markUnknown(object, "helm.valuesObject comes from something that git does not hold")
	case object != nil && object.Kind != yamltree.Map:
		m.fail(object, "helm.valuesObject must be a map")
	case object != nil:
		m.add(Layer{Kind: ValuesObject, Entry: object, Values: m.source.withUnknownParameters(object)})
	case text != nil && text.Kind != yamltree.String:
		m.fail(text, "helm.values must be a string; for a map, use valuesObject")
	case text != nil:
		if parsed := m.parse(m.source.withUnknownParameters(text), "helm.values", text); parsed != nil {
			m.add(Layer{Kind: ValuesText, Entry: text, Values: parsed})
		}
	}
}

// parse parses a text of values. For an invalid text it records the problem and returns nil.
func (m *merger) parse(content *yamltree.Node, name string, entry *yamltree.Node) *yamltree.Node {
	parsed, err := m.Cache.Parse(content)
	switch {
	case err != nil && gitops.IsUnknown(content):
		m.markUnknown(entry, name+" cannot be read without a variable or a parameter that git does not hold")
	case err != nil:
		at := cmp.Or(m.source.App.Unit.View.LineIn(content, err.Line), m.source.At(entry))
		cause, _, _ := strings.Cut(err.Message, "; for a single value") // the advice is for Flux
		m.result.Errors = append(m.result.Errors, problem.Error(at, fmt.Sprintf("in %s: %s", name, cause)))
	case hasLaterValues(content.Value):
		m.markUnknown(entry, name+" has several YAML documents; Helm 4 merges them, and Helm 3 reads only the first")
	}
	return parsed
}

// hasLaterValues reports whether a text has values in a YAML document other than its first.
func hasLaterValues(text string) bool {
	if !strings.Contains(text, "\n---") {
		return false
	}
	file, err := yamldoc.Parse([]byte(text))
	if err != nil {
		return false
	}
	for i, document := range file.Documents {
		if i > 0 && len(document.Content) > 0 {
			return true
		}
	}
	return false
}

// unsuppliedParameter captures the name of a parameter of a cluster that an ApplicationSet has left unreplaced.
var unsuppliedParameter = regexp.MustCompile(`\{\{ *((?:metadata|values)\.[^\s{}]+) *\}\}`)

var notInVariableName = regexp.MustCompile(`\W`)

// withUnknownParameters writes the parameters that an ApplicationSet has left in a node as unknown variables. The real
// cluster probably has them, and as they stand they are not even valid YAML.
func (s Source) withUnknownParameters(n *yamltree.Node) *yamltree.Node {
	hasParameter := func(leaf *yamltree.Node) bool { return unsuppliedParameter.MatchString(leaf.Value) }
	if s.App.Generator == nil || !n.Any(hasParameter) {
		return n
	}
	asVariable := func(written string) string {
		name := unsuppliedParameter.FindStringSubmatch(written)[1]
		return gitops.UnknownPrefix + notInVariableName.ReplaceAllString(name, "_")
	}
	return n.MapLeaves(func(leaf yamltree.Node) yamltree.Node {
		leaf.Value = unsuppliedParameter.ReplaceAllStringFunc(leaf.Value, asVariable)
		leaf.Marked = unsuppliedParameter.ReplaceAllStringFunc(leaf.Marked, asVariable)
		return leaf
	})
}

// IsUnknown reports whether git does not hold all of a field that names something, such as a URL or a path. That
// includes a field in which a template's parameter was not replaced.
func IsUnknown(field *yamltree.Node) bool {
	return gitops.IsUnknown(field) || strings.Contains(field.Text(), "{{")
}

// WarnOfUnreadChartFiles adds a warning for each values file that is inside a packaged chart which was not at hand.
func (v *Values) WarnOfUnreadChartFiles(s Source) {
	for _, layer := range v.Layers {
		if layer.Kind == ChartFile {
			message := "the values file " + layer.PathInChart + " is unknown, as the chart cannot be read"
			v.Unknown = append(v.Unknown, problem.Warning(s.At(layer.Entry), message))
		}
	}
}
