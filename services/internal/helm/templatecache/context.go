package templatecache

import (
	"path"
	"reflect"
	"strings"

	"helm.sh/helm/v3/pkg/chart"

	v3 "github.com/pawl-dev/pawl/services/internal/helm/v3"
)

// member is a chart or one of its subcharts.
type member struct {
	chart *chart.Chart
	// path starts the names of the member's templates.
	path string
	// builtIn is a context that Helm has made for the member. It is the source of .Chart and .Files, whose types Helm
	// does not export.
	builtIn   map[string]any
	subcharts []*member
}

// describeChart has Helm make the contexts of a chart and its subcharts, by rendering a template that hands them out.
func describeChart(c *chart.Chart, helm Helm) (*member, error) {
	bare := withoutTemplates(c)
	const handOut = `{{ $_ := set .Release "context" .AsMap }}`
	bare.Templates = []*chart.File{{Name: "templates/context", Data: []byte(handOut)}}
	release := map[string]any{}
	if err := helm.Render(bare, map[string]any{"Release": release}); err != nil {
		return nil, err
	}
	return newMember(c, asMap(release["context"]))
}

func withoutTemplates(c *chart.Chart) *chart.Chart {
	bare := *c
	bare.Templates = nil
	bare.SetDependencies()
	for _, subchart := range c.Dependencies() {
		bare.AddDependency(withoutTemplates(subchart))
	}
	return &bare
}

// asMap returns nil for a value that is not a map with the keys and values of JSON.
func asMap(value any) map[string]any {
	table, _ := value.(map[string]any)
	return table
}

func newMember(c *chart.Chart, builtIn map[string]any) (*member, error) {
	subcontexts := asMap(builtIn["Subcharts"])
	hasRepeatedName := len(subcontexts) != len(c.Dependencies())
	// Helm takes the name of a subchart as a path into the values.
	hasDottedName := !c.IsRoot() && strings.Contains(c.Name(), ".")
	if builtIn == nil || hasRepeatedName || hasDottedName {
		return nil, errLeftToHelm
	}
	m := &member{chart: c, path: c.ChartFullPath(), builtIn: builtIn}
	for _, subchart := range c.Dependencies() {
		described, err := newMember(subchart, asMap(subcontexts[subchart.Name()]))
		if err != nil {
			return nil, err
		}
		m.subcharts = append(m.subcharts, described)
	}
	return m, nil
}

// files returns the templates of the member and its subcharts. Of a library chart, Helm takes only the partials.
func (m *member) files() []file {
	var files []file
	isLibrary := strings.EqualFold(m.chart.Metadata.Type, "library")
	for _, template := range m.chart.Templates {
		if !isLibrary || isPartial(template.Name) {
			named := source{name: path.Join(m.path, template.Name), text: string(template.Data)}
			files = append(files, file{source: named, member: m})
		}
	}
	for _, subchart := range m.subcharts {
		files = append(files, subchart.files()...)
	}
	return files
}

// addContexts adds what the templates of a member, and of each of its subcharts, get as the dot. Templates can change
// any map, so each render has its own.
func (s *Set) addContexts(contexts map[*member]map[string]any, m *member, top, values map[string]any) error {
	if values == nil {
		return errLeftToHelm
	}
	subcontexts := map[string]any{}
	for _, subchart := range m.subcharts {
		name := subchart.chart.Name()
		if err := s.addContexts(contexts, subchart, top, asMap(values[name])); err != nil {
			return err
		}
		subcontexts[name] = contexts[subchart]
	}
	contexts[m] = map[string]any{
		"Chart":        v3.DeepCopy(m.builtIn["Chart"]),
		"Files":        cloneMap(m.builtIn["Files"]),
		"Release":      top["Release"],
		"Capabilities": top["Capabilities"],
		"Values":       s.helm.WrapValues(values),
		"Subcharts":    subcontexts,
	}
	return nil
}

// cloneMap is maps.Clone for a map whose type cannot be named.
func cloneMap(table any) any {
	original := reflect.ValueOf(table)
	cloned := reflect.MakeMapWithSize(original.Type(), original.Len())
	for key, value := range original.Seq2() {
		cloned.SetMapIndex(key, value)
	}
	return cloned.Interface()
}
