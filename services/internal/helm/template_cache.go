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

	"github.com/pawl-dev/pawl/internal/lists"
)

// Helm's engine parses all of a chart's templates for each render, and offers no way to keep the parsed templates. A
// preflight renders one chart many times, so the template cache starts one Helm render and keeps it from ending:
//
//  1. It adds one template to the chart, the driver, under a name that makes Helm run the driver first.
//  2. It calls Helm's engine in a coroutine (iter.Pull). Helm parses the templates, and starts the driver.
//  3. The driver ranges over a Go iterator, which it finds in .Release. Before each step of that loop, the iterator
//     suspends the coroutine, with Helm and its parsed templates still on the coroutine's stack.
//  4. To run a template, render sets a job and resumes the coroutine. The driver includes the job's template with the
//     job's context, stores the output in the job, and is suspended again.
//
// Helm builds the templates' contexts only once, at step 2, so render rebuilds them for each set of values. A template
// that fails ends Helm's render, and the cache with it. When the cache is stopped, the loop ends and the driver fails
// on purpose, so that Helm does not go on to run the chart's own templates.

const driverTemplate = `{{ range call .Release.Jobs . }}` +
	`{{ .SetOutput (include .Template .Context) }}` +
	`{{ end }}{{ fail "" }}`

// driverName is deeper than the name of any real template, because Helm runs the deepest template first.
var driverName = "templates/" + strings.Repeat("-/", 200) + "driver"

// templateJob asks the driver to run one template. The names that the driver uses must be exported.
type templateJob struct {
	Template string
	Context  any
	output   string
}

// SetOutput stores the output of the job's template. It returns "" because a template can only call a method that has
// a result.
func (j *templateJob) SetOutput(output string) string {
	j.output = output
	return ""
}

// templateCache renders one variant of a chart repeatedly, and parses its templates only once.
type templateCache struct {
	renderer Renderer
	chart    *chart.Chart
	// templates are in the order in which Helm would run them.
	templates []templateFile
	// helmContext is the context that Helm built for the top chart. It is nil until the driver has started.
	helmContext Values

	// release and job are what the driver works on when it is resumed.
	release Release
	job     templateJob

	// resume runs the coroutine until it is suspended again. Its second result is false if Helm's render has ended.
	resume func() (struct{}, bool)
	// stop ends the coroutine.
	stop func()
}

// templateFile is a template that Helm would run.
type templateFile struct {
	// name is the template's full path, such as shop/charts/db/templates/service.yaml.
	name  string
	owner *chart.Chart
}

// startTemplateCache returns nil if the chart's templates do not parse, or if two of them have the same name.
func startTemplateCache(renderer Renderer, c *chart.Chart) *templateCache {
	cache := &templateCache{renderer: renderer, chart: c, templates: runnableTemplates(c)}
	names := lists.Set(lists.Map(cache.templates, func(t templateFile) string { return t.name }))
	if len(names) < len(cache.templates) {
		return nil
	}
	cache.resume, cache.stop = iter.Pull(cache.runHelm)
	if _, isRunning := cache.resume(); !isRunning {
		return nil
	}
	return cache
}

// runHelm is the body of the coroutine. suspend returns true when the coroutine is resumed, and false when it is
// stopped.
func (c *templateCache) runHelm(suspend func(struct{}) bool) {
	// The driver calls jobs once, with its own context, and ranges over the result.
	jobs := func(helmContext Values) iter.Seq[*templateJob] {
		c.helmContext = helmContext
		return func(runJob func(*templateJob) bool) {
			for {
				if isResumed := suspend(struct{}{}); !isResumed {
					return
				}
				runJob(&c.job)
			}
		}
	}

	withDriver := *c.chart
	driver := &chart.File{Name: driverName, Data: []byte(driverTemplate)}
	withDriver.Templates = append(slices.Clone(c.chart.Templates), driver)
	top := Values{"Release": Values{"Jobs": jobs}}
	// This error would mention the driver, so the caller gets the real error from a render without the cache.
	_, _ = c.renderer.Render(&withDriver, top, deterministicFunctions(&c.release.Revision), c.release.lookup)
}

// runnableTemplates returns the templates that Helm would run, in Helm's order: the deepest first, and then in reverse
// alphabetical order. The order matters, because a template may change the values that later templates see.
func runnableTemplates(root *chart.Chart) []templateFile {
	var templates []templateFile
	for _, owner := range withSubcharts(root) {
		if strings.EqualFold(owner.Metadata.Type, "library") {
			continue
		}
		for _, file := range owner.Templates {
			if !isPartial(file.Name) {
				name := path.Join(owner.ChartFullPath(), file.Name)
				templates = append(templates, templateFile{name: name, owner: owner})
			}
		}
	}
	slices.SortFunc(templates, func(a, b templateFile) int {
		byDepth := cmp.Compare(strings.Count(b.name, "/"), strings.Count(a.name, "/"))
		return cmp.Or(byDepth, cmp.Compare(b.name, a.name))
	})
	return templates
}

// render takes the same context as Helm's engine, along with the values in that context, and returns the output of
// each template by name. If a template fails, isRendered is false and the cache cannot be used again.
func (c *templateCache) render(top, values Values, release Release) (outputs map[string]string, isRendered bool) {
	c.release = release
	contexts := chartContexts{renderer: c.renderer, top: top, byChart: map[*chart.Chart]Values{}}
	contexts.build(c.chart, c.helmContext, values)
	outputs = make(map[string]string, len(c.templates))
	for _, template := range c.templates {
		templateContext := contexts.byChart[template.owner]
		templateContext["Template"] = c.renderer.WrapValues(Values{
			"Name":     template.name,
			"BasePath": path.Join(template.owner.ChartFullPath(), "templates"),
		})
		c.job = templateJob{Template: template.name, Context: c.renderer.WrapValues(templateContext)}
		if _, isRunning := c.resume(); !isRunning {
			return nil, false
		}
		// Helm removes what text/template prints for a missing key.
		outputs[template.name] = strings.ReplaceAll(c.job.output, "<no value>", "")
	}
	c.job = templateJob{} // Do not keep the last context and output in memory.
	return outputs, true
}

// chartContexts has the context (the dot) of the templates of a chart and of each subchart, for one render.
type chartContexts struct {
	renderer Renderer
	// top has the render's release and capabilities.
	top     Values
	byChart map[*chart.Chart]Values
}

// build adds the contexts of a chart and its subcharts, and returns the chart's context. That context is a copy of the
// context that Helm built, with this render's values, release and capabilities.
func (contexts chartContexts) build(c *chart.Chart, helmContext, values Values) Values {
	subcharts := Values{}
	built := maps.Clone(helmContext)
	delete(built, "Template")
	built["Chart"] = DeepCopy(helmContext["Chart"]) // In Helm 4 this is a map, which a template can change with set.
	built["Files"] = cloneFiles(helmContext["Files"])
	built["Release"] = contexts.top["Release"]
	built["Capabilities"] = contexts.top["Capabilities"]
	built["Subcharts"] = subcharts
	built["Values"] = contexts.renderer.WrapValues(values)

	helmSubcharts, _ := helmContext["Subcharts"].(Values)
	for _, subchart := range c.Dependencies() {
		helmSubchart, _ := helmSubcharts[subchart.Name()].(Values)
		subcharts[subchart.Name()] = contexts.build(subchart, helmSubchart, subchartValues(values, subchart.Name()))
	}
	contexts.byChart[c] = built
	return built
}

// subchartValues returns a subchart's part of its parent's values.
func subchartValues(parent chartutil.Values, name string) Values {
	values, err := parent.Table(name)
	if err != nil {
		return Values{}
	}
	return values
}

// cloneFiles copies .Files, which a template can change with merge. It uses reflection because Helm does not export
// the type of that map.
func cloneFiles(files any) any {
	original := reflect.ValueOf(files)
	cloned := reflect.MakeMapWithSize(original.Type(), original.Len())
	for name, content := range original.Seq2() {
		cloned.SetMapIndex(name, content)
	}
	return cloned.Interface()
}
