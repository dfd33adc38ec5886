// Package helmcharts reads an entry of a kustomization's helmCharts as kustomize does under Argo CD: which chart it
// means, which values Helm gets, and how the chart is rendered. Package kustomize makes an object of each entry, and
// package argocd makes a release of it.
package helmcharts

import (
	"cmp"
	"fmt"
	"path"
	"strconv"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/argoversion"
	"github.com/pawl-dev/pawl/services/internal/problem"
	catalog "github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
)

// unnamedRelease is the name that helm template gives a release that has none.
const unnamedRelease = "release-name"

// Entry is an entry of helmCharts, at one place in the build of an Application's source.
type Entry struct {
	// Object is of the kind gitops.KustomizeChart.
	*gitops.Object
	// Settings is the kustomize field of the Application's source, or nil.
	Settings *yamltree.Node
	// Destination is the namespace of the Application's destination, or "".
	Destination string
}

// Describe sets a release's chart, version, values and render input. sync has the Application's own settings.
func (e Entry) Describe(r *release.Release, sync *pawlv1.ArgoCDSync, parsed *values.Cache) {
	r.Objects = append(r.Objects, e.Object)
	r.VersionObject = e.Object
	r.ChartSpec = e.Spec()
	r.Message.Overlay = e.Unit.Overlay()
	r.SplitByHand = "no patch can change an entry of helmCharts, so move the entry into each wave's own kustomization"
	r.Carriers = release.Carriers{Inputs: "valuesFile"}
	for _, described := range append([]*yamltree.Node{e.Get("valuesFile")}, e.List("additionalValues")...) {
		if described.Get("text") != nil {
			r.Carriers.Files = append(r.Carriers.Files, described.Text("path"))
		}
	}
	e.setChart(r)

	var chartFiles []*pawlv1.ChartValuesFile
	r.Values, chartFiles = e.readValues(parsed, r.LocalChart)
	r.RenderInput = &pawlv1.RenderInput{
		Name:             e.helmName(),
		Values:           r.Values.Values.JSON(),
		StandIns:         r.Values.StandInPaths(),
		HasUnknownValues: r.Values.HasUnknownValues,
		ChartValuesFiles: chartFiles,
		ArgoCd:           sync,
	}
	e.addSettings(r.RenderInput)
}

// setChart finds the chart. Kustomize pulls it only if the chart's folder is not there already.
func (e Entry) setChart(r *release.Release) {
	name := e.Spec().Text("name")
	repo := e.Spec("repo")
	dir := path.Join(e.Text("dir"), e.Text("localChart"))
	if e.Text("localChart") != "" && e.Unit.View.IsDir(dir) {
		r.Message.Chart = dir
		r.Git = &release.GitChart{Dir: dir}
		r.LocalChart = release.Chart{View: e.Unit.View, Dir: dir}
		r.External = "the chart is taken from git"
		if repo.Text() != "" {
			r.External = fmt.Sprintf("kustomize takes the copy in %s; delete that folder to have the chart pulled", dir)
		}
		return
	}

	r.Message.Chart = name
	r.Message.Field = pawlv1.PinField_PIN_FIELD_CHART_VERSION
	if e.Spec().Text("version") != "" {
		r.Version = e.Spec("version")
	}
	if repo.Text() == "" {
		message := fmt.Sprintf("the chart %s has no repo, and there is no folder %s", name, dir)
		r.MarkUnresolved(problem.Error(e.At(e.Spec("name")), message))
		return
	}
	source, err := catalog.New(repo.Text(), name)
	if err != nil {
		r.MarkUnresolved(problem.Error(e.At(repo), fmt.Sprintf("the repo of the chart %s is invalid: %v", name, err)))
		return
	}
	r.Message.Source = source
}

func (e Entry) helmName() string {
	template := e.Spec().Text("nameTemplate")
	if strings.Contains(template, "{{") {
		template = "" // Such a name is usually random, so no name is the right one.
	}
	return cmp.Or(e.Spec().Text("releaseName"), template, unnamedRelease)
}

// addSettings adds what decides how the chart is rendered, and what the kustomizations do to its output.
func (e Entry) addSettings(input *pawlv1.RenderInput) {
	sync := input.GetArgoCd()
	version := argoversion.OrNewest(sync.GetVersion())
	sync.ThroughKustomize = true
	sync.SkipCrds = !e.Spec().IsTrue("includeCRDs")
	sync.SkipHooks = e.Spec().IsTrue("skipHooks")
	sync.SkipTests = e.Spec().IsTrue("skipTests")

	// From 2.13 on, Argo CD always gives kustomize a version and APIs, and those override the entry's own.
	capabilities := e.Spec()
	if version.AtLeast(2, 13) {
		capabilities = e.Settings
	}
	sync.KubeVersion = e.AsWritten(capabilities.Get("kubeVersion"))
	for _, api := range capabilities.List("apiVersions") {
		sync.ApiVersions = append(sync.ApiVersions, api.Text())
	}

	// Kustomize 5.8, which came with Argo CD 3.3, gives Helm the kustomization's namespace and leaves Helm's output
	// alone. Earlier versions move the output into that namespace afterwards.
	leavesOutputAlone := version.AtLeast(3, 3)
	forHelm := e.Spec().Text("namespace")
	if leavesOutputAlone {
		forHelm = cmp.Or(forHelm, e.Text("inheritedNamespace"))
	}
	input.Namespace = cmp.Or(forHelm, e.Destination, "default")
	for _, step := range e.List("steps") {
		if leavesOutputAlone {
			step = without(step, "namespace")
		}
		input.Namespace = cmp.Or(step.Text("namespace"), input.GetNamespace())
		input.PostRenderers = append(input.PostRenderers, without(step, "file").JSON())
		input.PostRendererFiles = append(input.PostRendererFiles, step.Text("file"))
	}
	if step := e.applicationStep(); !step.IsLeaf() {
		input.PostRenderers = append(input.PostRenderers, step.JSON())
		input.PostRendererFiles = append(input.PostRendererFiles, "the Application's kustomize settings")
	}
	if told := cmp.Or(forHelm, "default"); told != input.GetNamespace() {
		sync.TemplateNamespace = told
	}
}

// applicationStep returns the labels and annotations that the Application's source adds to every object. The build has
// merged the source's other settings into its top kustomization.
func (e Entry) applicationStep() *yamltree.Node {
	step := yamltree.NewMap()
	if annotations := e.Settings.Get("commonAnnotations"); len(annotations.Keys()) > 0 {
		step.Fields["commonAnnotations"] = annotations
	}
	if pairs := e.Settings.Get("commonLabels"); len(pairs.Keys()) > 0 {
		flag := func(isSet bool) *yamltree.Node { return yamltree.Scalar("!!bool", strconv.FormatBool(isSet)) }
		label := yamltree.NewMap()
		label.Fields["pairs"] = pairs
		label.Fields["includeSelectors"] = flag(!e.Settings.IsTrue("labelWithoutSelector"))
		label.Fields["includeTemplates"] = flag(e.Settings.IsTrue("labelIncludeTemplates"))
		step.Fields["labels"] = &yamltree.Node{Kind: yamltree.List, Items: []*yamltree.Node{label}}
	}
	return step
}
