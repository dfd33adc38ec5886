package helm

import (
	"cmp"
	"iter"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"

	"github.com/pawl-dev/pawl/internal/lists"
)

// Helm parses all of a chart's templates for each render, and has no way to keep them. A mill keeps Helm
// inside one render instead: a template of its own, which runs before all others, includes whichever it is told to.

const millTemplate = `{{ range call (lookup "" "` + functionsKind + `" "" "-").orders . }}{{ .Deliver (include .Template .Context) }}{{ end }}{{ fail "" }}`

// Helm runs the deepest template first.
var millName = "templates/" + strings.Repeat("-/", 200) + "mill"

// order is what the mill's template is given. That needs its names exported.
type order struct {
	Template string
	Context  chartutil.Values
	output   string
}

// Deliver takes what the template has written.
func (o *order) Deliver(output string) string {
	o.output = output
	return ""
}

type mill struct {
	chart *chart.Chart
	// root is the context that Helm made, and templates are in the order in which it would run them.
	root      Values
	templates []template
	release   Release
	order     order
	// turn carries out the order. It returns false if that has failed, which ends the mill.
	turn func() (struct{}, bool)
	stop func()
}

type template struct {
	name  string
	owner *chart.Chart
}

// newMill returns nil if the templates do not parse, or if two have one name.
func newMill(enabled *chart.Chart) *mill {
	m := &mill{chart: enabled, templates: templatesOf(enabled)}
	driven := *enabled
	if len(lists.Set(lists.Map(m.templates, func(t template) string { return t.name }))) < len(m.templates) {
		return nil
	}
	driven.Templates = append(slices.Clone(enabled.Templates), &chart.File{Name: millName, Data: []byte(millTemplate)})
	m.turn, m.stop = iter.Pull(func(rest func(struct{}) bool) {
		orders := func(root chartutil.Values) iter.Seq[*order] {
			return func(carryOut func(*order) bool) {
				for m.root = root; rest(struct{}{}); {
					carryOut(&m.order)
				}
			}
		}
		// Why it ends is learnt from a plain render.
		_, _ = engine.RenderWithClientProvider(&driven, chartutil.Values{}, cluster{release: &m.release, functions: func() Values {
			if m.root == nil {
				return Values{"orders": orders}
			}
			return steadyFunctions(m.release.Revision)
		}})
	})
	if _, isReady := m.turn(); !isReady {
		return nil
	}
	return m
}

func templatesOf(root *chart.Chart) (templates []template) {
	for _, owner := range family(root) {
		for _, file := range owner.Templates {
			if !strings.HasPrefix(path.Base(file.Name), "_") && !strings.EqualFold(owner.Metadata.Type, "library") {
				templates = append(templates, template{path.Join(owner.ChartFullPath(), file.Name), owner})
			}
		}
	}
	// The order matters, as one may change the values for the next.
	slices.SortFunc(templates, func(a, b template) int {
		return cmp.Or(cmp.Compare(strings.Count(b.name, "/"), strings.Count(a.name, "/")), cmp.Compare(b.name, a.name))
	})
	return templates
}

// render takes what Helm's engine would. It returns nil if a template fails.
func (m *mill) render(top chartutil.Values, release Release) map[string]string {
	m.release = release
	contexts := map[*chart.Chart]Values{}
	rendered := make(map[string]string, len(m.templates))
	renew(m.chart, m.root, top, contexts)
	for _, t := range m.templates {
		m.order = order{Template: t.name, Context: contexts[t.owner]}
		m.order.Context["Template"] = chartutil.Values{"Name": t.name, "BasePath": path.Join(t.owner.ChartFullPath(), "templates")}
		if _, isDone := m.turn(); !isDone {
			return nil
		}
		rendered[t.name] = strings.ReplaceAll(m.order.output, "<no value>", "")
	}
	m.order = order{}
	return rendered
}

// renew copies the context that Helm made for a chart, with the values and release of its parent's new one.
func renew(c *chart.Chart, made Values, parent chartutil.Values, contexts map[*chart.Chart]Values) Values {
	context := maps.Clone(made)
	subcharts := Values{}
	delete(context, "Template")
	context["Files"] = cloneFiles(reflect.ValueOf(made["Files"])).Interface()
	context["Release"], context["Capabilities"], context["Subcharts"], context["Values"] = parent["Release"], parent["Capabilities"], subcharts, parent["Values"]
	if !c.IsRoot() {
		own, err := parent.Table("Values." + c.Name())
		context["Values"] = own
		if err != nil {
			context["Values"] = chartutil.Values{}
		}
	}
	madeBelow, _ := made["Subcharts"].(Values)
	for _, subchart := range c.Dependencies() {
		own, _ := madeBelow[subchart.Name()].(Values)
		subcharts[subchart.Name()] = renew(subchart, own, context, contexts)
	}
	contexts[c] = context
	return context
}

// cloneFiles is needed as merge can write to .Files, whose type Helm does not export.
func cloneFiles(files reflect.Value) reflect.Value {
	cloned := reflect.MakeMapWithSize(files.Type(), files.Len())
	for name, content := range files.Seq2() {
		cloned.SetMapIndex(name, content)
	}
	return cloned
}
