package kustomize

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// Kustomize would run Helm for each entry of helmCharts. Pawl runs no program, so a build returns each entry as one
// object of this kind, and preflight renders the chart later:
//
//	spec                the entry as it is written
//	dir                 the folder of its kustomization
//	localChart          where kustomize looks for the chart before it pulls it, relative to dir
//	inheritedNamespace  the namespace of the nearest kustomization that has one
//	valuesFile          the file's path and text, or only isRemote
//	additionalValues    the same for each of additionalValuesFiles
//	steps               what each kustomization does to the chart's output, the innermost first
const (
	ChartAPIVersion = "pawl.dev/v1"
	ChartKind       = "KustomizeHelmChart"
)

// deprecatedChartKeys has the keys of helmChartInflationGenerator that kustomize still reads, with their successors.
var deprecatedChartKeys = map[string]string{
	"chartName": "name", "chartVersion": "version", "chartRepoUrl": "repo", "values": "valuesFile",
	"valuesLocal": "valuesInline", "valuesMerge": "valuesMerge", "releaseName": "releaseName",
}

// helmChart is an entry of helmCharts.
type helmChart struct {
	// fields has the fields of the entry's object that do not depend on the overlays.
	fields map[string]*yamltree.Node
	// problem is why kustomize would fail on the entry, or nil.
	problem *pawlv1.Problem
}

// addHelmCharts adds a kustomization's charts to its folder.
func (p *plan) addHelmCharts(f *folder, kustomization *yamltree.Node) {
	entries := slices.Clone(kustomization.List("helmCharts"))
	home := kustomization.Text("helmGlobals", "chartHome")
	for _, deprecated := range kustomization.List("helmChartInflationGenerator") {
		home = cmp.Or(home, deprecated.Text("chartHome"))
		entries = append(entries, convertDeprecatedChart(deprecated))
	}
	if len(entries) == 0 {
		return
	}
	if !p.request.BuildsHelmCharts {
		at := p.locate(cmp.Or(kustomization.Field("helmCharts"), entries[0]), f)
		p.reportMissingObjects(problem.Error(at, "Flux does not build helmCharts, so they are skipped"))
		return
	}
	p.hasCharts = true
	// A patch may be for one of a chart's objects, which this build lacks.
	p.isPartial = true
	for _, entry := range entries {
		if entry.Text("name") == "" {
			p.report(problem.ErrorHidingPins(p.locate(entry, f), "this entry of helmCharts has no name"))
			continue
		}
		f.size++
		f.charts = append(f.charts, p.readHelmChart(f, entry, cmp.Or(home, "charts")))
	}
}

func convertDeprecatedChart(deprecated *yamltree.Node) *yamltree.Node {
	entry := yamltree.NewMap()
	for old, key := range deprecatedChartKeys {
		if value := deprecated.Get(old); value != nil {
			entry.Fields[key] = value
		}
	}
	return entry
}

func (p *plan) readHelmChart(f *folder, entry *yamltree.Node, home string) helmChart {
	name := entry.Text("name")
	if entry.Text("version") != "" && entry.Text("repo") != "" {
		home = path.Join(home, name+"-"+entry.Text("version"))
	}
	chart := helmChart{fields: map[string]*yamltree.Node{
		"spec":       entry,
		"dir":        yamltree.NewString(f.dir),
		"localChart": yamltree.NewString(path.Join(home, name)),
		"apiVersion": yamltree.NewString(ChartAPIVersion),
		"kind":       yamltree.NewString(ChartKind),
	}}
	if path.IsAbs(home) {
		delete(chart.fields, "localChart") // The folder is in Argo CD's container.
	}
	if entry.Text("valuesFile") != "" {
		chart.fields["valuesFile"] = p.readValuesFile(f, &chart, entry.Get("valuesFile"))
	}
	additional := &yamltree.Node{Kind: yamltree.List}
	for _, file := range entry.List("additionalValuesFiles") {
		additional.Items = append(additional.Items, p.readValuesFile(f, &chart, file))
	}
	chart.fields["additionalValues"] = additional

	if merge := entry.Text("valuesMerge"); !slices.Contains([]string{"", "merge", "override", "replace"}, merge) {
		message := fmt.Sprintf("valuesMerge must be merge, override or replace, and is %q", merge)
		p.refuseChart(&chart, problem.Error(p.locate(entry.Get("valuesMerge"), f), message))
	}
	return chart
}

// readValuesFile returns a values file as the chart's object has it.
func (p *plan) readValuesFile(f *folder, chart *helmChart, name *yamltree.Node) *yamltree.Node {
	described := yamltree.NewMap()
	file, prob := p.loadFile(f, "values file", name.Value, p.locate(name, f))
	switch {
	case file != nil:
		described.Fields["path"] = yamltree.NewString(file.Path)
		described.Fields["text"] = file.Data()
	case remoteAddress.MatchString(name.Value):
		described.Fields["isRemote"] = yamltree.Scalar("!!bool", "true")
	default:
		p.refuseChart(chart, prob)
	}
	return described
}

func (p *plan) refuseChart(chart *helmChart, prob *pawlv1.Problem) {
	p.report(prob)
	chart.problem = cmp.Or(chart.problem, prob)
}

// builtChart is a chart at one place in a build. A base that is included twice gives two.
type builtChart struct {
	helmChart
	inheritedNamespace string
	steps              []*yamltree.Node
}

// takeCharts returns the objects that stand for the build's charts. It then removes the replicas from the plan, as
// kustomize fails on the name of a workload that only a chart has.
func (p *plan) takeCharts() []Object {
	if !p.hasCharts || p.tooLarge != nil {
		return nil
	}
	var objects []Object
	for _, chart := range newStepWriter(p).collectCharts(p.root, "", nil) {
		objects = append(objects, Object{Node: chart.toNode(), Uncertainty: cmp.Or(chart.problem, p.uncertainty)})
	}
	for _, f := range p.folders {
		f.spec.Replicas = nil
	}
	return objects
}

// collectCharts returns the charts of a folder and of its bases, each with the steps up to and including the folder's
// own. A component also acts on the charts that its parent has collected, which are given as earlier.
func (w *stepWriter) collectCharts(f *folder, namespace string, earlier []builtChart) []builtChart {
	namespace = cmp.Or(f.spec.Namespace, namespace)
	charts := earlier
	for _, r := range f.resources {
		if r.folder != nil {
			charts = append(charts, w.collectCharts(r.folder, namespace, nil)...)
		}
	}
	for _, chart := range f.charts {
		charts = append(charts, builtChart{helmChart: chart, inheritedNamespace: namespace})
	}
	for _, component := range f.components {
		charts = w.collectCharts(component, namespace, charts)
	}
	if len(charts) == 0 {
		return nil
	}
	if step := w.stepOf(f); step != nil {
		for i := range charts {
			charts[i].steps = append(slices.Clip(charts[i].steps), step)
		}
	}
	return charts
}

func (c builtChart) toNode() *yamltree.Node {
	object := yamltree.NewMap()
	maps.Copy(object.Fields, c.fields)
	entry := c.fields["spec"]
	metadata := yamltree.NewMap()
	metadata.Fields["name"] = yamltree.NewString(cmp.Or(entry.Text("releaseName"), entry.Text("name")))
	metadata.Fields["namespace"] = yamltree.NewString(cmp.Or(entry.Text("namespace"), c.inheritedNamespace))
	object.Fields["metadata"] = metadata
	object.Fields["inheritedNamespace"] = yamltree.NewString(c.inheritedNamespace)
	object.Fields["steps"] = &yamltree.Node{Kind: yamltree.List, Items: c.steps}
	return object
}
