// Package templatecache runs a chart's templates as Helm's engine does, but parses them only once. Helm's engine parses
// them for each render, which is half of the time that a large chart takes.
//
// Only a successful render is the same as Helm's. Whatever is unusual is an error here, so after any error the caller
// must render with Helm, and take Helm's output or Helm's error.
package templatecache

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"text/template"
	"text/template/parse"

	"helm.sh/helm/v3/pkg/chart"
)

// errLeftToHelm ends a render that this package does not finish.
var errLeftToHelm = errors.New("left to Helm")

// Helm is the major version of Helm whose engine a Set stands in for.
type Helm struct {
	// Render is Helm's engine. top has the built-in objects.
	Render func(c *chart.Chart, top map[string]any) error
	// WrapValues gives a map Helm's own type for values.
	WrapValues func(values map[string]any) any
}

// Files has parsed files, so that the Sets of one chart can share them. It is not safe for concurrent use.
type Files map[source]map[string]*parse.Tree

// source is a template file. Its name starts with the path of its chart.
type source struct{ name, text string }

// Set is the parsed templates of a chart and its enabled subcharts. It is not safe for concurrent use.
type Set struct {
	helm Helm
	root *member
	// files are in the order in which Helm parses and runs them.
	files     []file
	templates *template.Template
	functions template.FuncMap

	// includeDepths counts the running calls of include, by the name of the template.
	includeDepths map[string]int
	results       results
}

type file struct {
	source
	member *member
}

// NewSet parses the templates of a chart. Each render may replace the functions that have the names in replaceable.
func (f Files) NewSet(c *chart.Chart, helm Helm, replaceable template.FuncMap) (*Set, error) {
	root, err := describeChart(c, helm)
	if err != nil {
		return nil, err
	}
	s := &Set{helm: helm, root: root, files: root.files(), includeDepths: map[string]int{}}
	s.functions = s.helmFunctions()
	maps.Copy(s.functions, replaceable)
	s.templates = template.New("chart").Option("missingkey=zero").Funcs(s.functions)

	// The last definition of a name counts, so a chart's definitions override those of its subcharts.
	slices.SortFunc(s.files, func(a, b file) int {
		return cmp.Or(cmp.Compare(strings.Count(b.name, "/"), strings.Count(a.name, "/")), cmp.Compare(b.name, a.name))
	})
	for i, current := range s.files {
		if i > 0 && current.name == s.files[i-1].name {
			return nil, errLeftToHelm
		}
		if err := s.add(current.source, f); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// add puts a file and its definitions into the set.
func (s *Set) add(file source, parsed Files) error {
	if parsed[file] == nil {
		trees, err := s.parse(file)
		if err != nil {
			return err
		}
		parsed[file] = trees
	}
	added := s.templates.New(file.name)
	for name, tree := range parsed[file] {
		if _, err := added.AddParseTree(name, tree); err != nil {
			return err
		}
	}
	return nil
}

func (s *Set) parse(file source) (map[string]*parse.Tree, error) {
	return parse.Parse(file.name, file.text, "", "", s.functions, predefinedFunctions)
}

// Render returns the output of each template, by name. top has the built-in objects Release and Capabilities. The
// templates may change top and values, even if the render fails.
func (s *Set) Render(top, values map[string]any, functions template.FuncMap) (outputs map[string]string, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a template has panicked: %v", cause)
		}
	}()
	s.templates.Funcs(functions)
	clear(s.includeDepths)
	contexts := map[*member]map[string]any{}
	if err := s.addContexts(contexts, s.root, top, values); err != nil {
		return nil, err
	}

	outputs = make(map[string]string, len(s.files))
	for _, current := range s.files {
		if isPartial(current.name) {
			continue
		}
		context := contexts[current.member]
		context["Template"] = s.helm.WrapValues(map[string]any{
			"Name":     current.name,
			"BasePath": path.Join(current.member.path, "templates"),
		})
		var output strings.Builder
		if err := s.templates.ExecuteTemplate(&output, current.name, s.helm.WrapValues(context)); err != nil {
			return nil, err
		}
		outputs[current.name] = withoutMissingValues(output.String())
	}
	return outputs, nil
}

// isPartial reports whether a file only defines named templates.
func isPartial(name string) bool {
	return strings.HasPrefix(path.Base(name), "_")
}

// withoutMissingValues removes what text/template prints for a key that a map lacks.
func withoutMissingValues(output string) string {
	return strings.ReplaceAll(output, "<no value>", "")
}
