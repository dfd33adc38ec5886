package preflight

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// side is one of the two things that a preflight compares: a chart with a release's settings, and its latest render.
type side struct {
	input *pawlv1.RenderInput
	// chart is the chart as Flux gives it to Helm. unversionedChart is the same, with the version as it is published.
	chart, unversionedChart *helm.Chart
	stage                   Stage
	// crds is what the deployer does with the chart's crds folder.
	crds pawlv1.CRDPolicy
	// chartErr is why the chart cannot render, whatever its values are.
	chartErr error

	// knownValues are the values as the scanner knows them.
	knownValues manifest.Value
	// values are knownValues with the placeholders added. The chart is rendered with these.
	values manifest.Value

	// chartOutput is what the chart's templates have rendered.
	chartOutput manifest.Set
	// outputWithTests is chartOutput together with the test hooks that do not run.
	outputWithTests manifest.Set
	// objects is what the cluster gets: chartOutput after the post-renderers, and the CRDs if upgrades apply them.
	objects manifest.Set
	// err is why the latest render failed.
	err error
}

func newSide(chart *helm.Chart, input *pawlv1.RenderInput, stage Stage) *side {
	values := manifest.Map{}
	_ = json.Unmarshal(input.GetValues(), &values) // The scanner has written valid JSON.
	s := &side{
		input:       input,
		chart:       chart,
		stage:       stage,
		knownValues: manifest.Value{Raw: values},
		values:      manifest.Value{Raw: values},
	}
	withValuesFiles, err := chart.WithDefaults(input.GetValuesFiles(), input.GetIgnoreMissingValuesFiles())
	if err == nil {
		withValuesFiles, err = withValuesFiles.WithValuesFiles(input.GetChartValuesFiles(), values)
	}
	switch {
	case err != nil:
		s.chartErr = err
	case chart.IsLibrary():
		s.chartErr = errors.New("a library chart cannot be installed")
	case len(chart.AbsentSubcharts()) > 0:
		s.chartErr = fmt.Errorf("the chart does not contain its subchart %s", text.List(chart.AbsentSubcharts(), 5))
	default:
		s.chart = withValuesFiles
	}
	s.unversionedChart = s.chart
	s.setVersionMetadata(input.GetVersionMetadata())
	return s
}

// postRendererFile returns the kustomization that one of the side's post-renderers stands for, or "" if there is none.
func (s *side) postRendererFile(index int) string {
	if files := s.input.GetPostRendererFiles(); index < len(files) {
		return files[index]
	}
	return ""
}

// defaults returns the chart's own default values, without those of its subcharts.
func (s *side) defaults() manifest.Value {
	return manifest.Value{Raw: s.chart.Defaults()}
}

// hasOnlyKnownValues reports whether Pawl knows the real content of every value that the release sets.
func (s *side) hasOnlyKnownValues() bool {
	return !s.input.GetHasUnknownValues() && len(s.input.GetUnknownTargets()) == 0 && len(s.input.GetStandIns()) == 0
}

// hasStandIn reports whether the scanner has replaced the real content of a value.
func (s *side) hasStandIn(at path) bool {
	return slices.Contains(s.input.GetStandIns(), at.format(s.knownValues))
}

// unknownInputMaySet reports whether git leaves a value empty and an input that Pawl cannot read may set it.
func (s *side) unknownInputMaySet(at path) bool {
	isTarget := func(target string) bool { return slices.Equal(helm.ParseSetPath(target), at) }
	if !s.input.GetHasUnknownValues() && !slices.ContainsFunc(s.input.GetUnknownTargets(), isTarget) {
		return false
	}
	return len(at) > 0 && s.knownValues.Get(at...).Pruned().Text() == "" && at.canBeSetIn(s.knownValues)
}
