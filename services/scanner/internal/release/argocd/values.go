package argocd

import (
	"cmp"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/argocd/source"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
)

// readValues works out a release's values and its render input, as far as this repository has them. refusal is why
// Argo CD would not accept the source, or nil.
func (s Resolver) readValues(r *release.Release, from source.Source, refusal *pawlv1.Problem) {
	reader := source.ValuesReader{Cache: s.Values, Revision: r.Message.GetOtherRevision()}
	read := reader.Read(from)
	if refusal != nil {
		read.Errors = append(read.Errors, refusal)
	}
	s.Report.Add(read.Guesses...)
	r.Values = read.Effective
	r.Carriers = carriersOf(from, read.Layers)
	r.RenderInput = &pawlv1.RenderInput{
		Name:             from.HelmName(),
		Namespace:        cmp.Or(from.App.Spec().Text("destination", "namespace"), from.HelmNamespace()),
		Values:           read.Values.JSON(),
		StandIns:         read.StandInPaths(),
		HasUnknownValues: read.HasUnknownValues,
		UnknownTargets:   read.UnknownTargets,
		ChartValuesFiles: chartValuesFiles(read.Layers, from.Helm().IsTrue("ignoreMissingValueFiles")),
	}
	addSettings(r.RenderInput, from)
	if from.View == nil && len(from.PathsBesideChart()) > 0 {
		r.ValuesWithChart = func(chart release.Chart, _ error) values.Effective {
			return readWithChart(reader, from, chart)
		}
	}
}

// carriersOf says where an edit can change the values of a source.
func carriersOf(from source.Source, layers []source.Layer) release.Carriers {
	carriers := release.Carriers{Inputs: "valueFiles or parameters"}
	for _, layer := range layers {
		if layer.Kind == source.ValuesFile {
			carriers.Files = append(carriers.Files, layer.File.Path)
		}
	}
	// Argo CD ignores helm.values if there is a valuesObject.
	if from.Helm("valuesObject") == nil && from.Helm("values") != nil {
		return carriers
	}
	at := yamltree.Path{}.Below("spec").Below("source")
	if len(from.App.Spec().List("sources")) > 0 {
		at = append(yamltree.Path{}.Below("spec").Below("sources"), yamltree.Step{Index: from.Index})
	}
	carriers.Inline = at.Below("helm").Below("valuesObject")
	return carriers
}

// readWithChart reads a source's values once the files of its chart have been fetched. The chart's View is nil if
// they could not be.
func readWithChart(reader source.ValuesReader, from source.Source, chart release.Chart) values.Effective {
	var refusal *pawlv1.Problem
	if chart.View != nil && from.Kind() == source.Folder {
		from, refusal = from.Open(chart.View)
	}
	from.View = chart.View
	read := reader.Read(from)
	if refusal != nil {
		read.Errors = append(read.Errors, refusal)
	}
	read.WarnOfUnreadChartFiles(from)
	return read.Effective
}

// chartValuesFiles describes the layers that only a render can read, because they are inside the chart.
func chartValuesFiles(layers []source.Layer, mayBeMissing bool) []*pawlv1.ChartValuesFile {
	var files []*pawlv1.ChartValuesFile
	var later []*yamltree.Node
	for _, layer := range slices.Backward(layers) {
		if layer.Kind != source.ChartFile {
			later = slices.Insert(later, 0, layer.Values)
			continue
		}
		files = slices.Insert(files, 0, &pawlv1.ChartValuesFile{
			Path:          layer.PathInChart,
			IgnoreMissing: mayBeMissing,
			LaterValues:   values.Merge(later...).JSON(),
		})
	}
	return files
}
