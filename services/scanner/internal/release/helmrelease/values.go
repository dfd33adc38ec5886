package helmrelease

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/fluxv1"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
)

var errChartElsewhere = errors.New("the chart is in another repository, which only pawl values reads")

// readValues works out a release's values and its render input, as far as this repository has them.
func (s Resolver) readValues(r *release.Release) {
	r.Values = s.mergeValues(r, r.LocalChart, errChartElsewhere)
	s.Report.Add(r.Values.Errors...)
	s.Report.Add(r.Values.UnknownInputs...)
	if r.Git != nil && fluxv1.ReadsChartFile(r.Object().Node) {
		r.ValuesWithChart = func(chart release.Chart, whyUnreadable error) values.Effective {
			return s.mergeValues(r, chart, whyUnreadable)
		}
	}
	r.RenderInput = renderInput(r)
	s.Report.Add(r.FinishValues(s.Values)...)
	r.Message.HasLiveValues = r.Values.AreLive || r.Object().Unit.HasLiveVariables()
	r.Message.HasPrivateText = r.Message.GetHasLiveValues() && r.UsesLiveConfigMap()
}

// mergeValues merges a release's values. It reads the files that Flux v1's chartFileRef names from chart. If the
// chart's files are not available (its View is nil), such a file is unknown, with whyUnreadable as the reason.
func (s Resolver) mergeValues(r *release.Release, chart release.Chart, whyUnreadable error) values.Effective {
	readChartFile := func(name string) (*yamltree.Node, error) {
		if r.Git == nil {
			return nil, release.NotExistError{Err: fluxv1.ErrChartNotInGit}
		}
		if chart.View == nil {
			return nil, whyUnreadable
		}
		file, err := chart.File(path.Join(chart.Dir, name))
		if err != nil {
			return nil, err
		}
		return file.Data(), nil
	}
	return s.Values.Effective(r.Object(), readChartFile, s.Options)
}

func renderInput(r *release.Release) *pawlv1.RenderInput {
	o := r.Object()
	spec := o.Spec()
	input := &pawlv1.RenderInput{
		Name:                     helmName(o),
		Namespace:                cmp.Or(spec.Text("targetNamespace"), o.NamespaceOrDefault()),
		Values:                   r.Values.Values.JSON(),
		ValuesFiles:              r.ValuesFilePaths(),
		IgnoreMissingValuesFiles: r.IgnoresMissingValuesFiles,
		Force:                    spec.IsTrue("upgrade", "force") || fluxv1.ForcesUpgrade(o.Node),
		SkipSchema:               spec.IsTrue("upgrade", "disableSchemaValidation"),
		Tests:                    spec.IsTrue("test", "enable"),
		HasUnknownValues:         r.Values.HasUnknownValues,
		HelmOperator:             o.IsFluxV1(),
		UnknownTargets:           r.Values.UnknownTargets,
		StandIns:                 r.Values.StandInPaths(),
	}
	addControllerSettings(input, r)
	for _, renderer := range o.PostRenderers() {
		input.PostRenderers = append(input.PostRenderers, renderer.JSON())
	}
	return input
}

// helmName returns the name that a release's controller gives it in Helm.
func helmName(o *gitops.Object) string {
	if o.IsFluxV1() {
		return fluxv1.HelmName(o.Node, o.NamespaceOrDefault())
	}
	parts := []string{o.Spec().Text("targetNamespace"), o.ID.Name}
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
	name := cmp.Or(o.Spec().Text("releaseName"), strings.Join(parts, "-"))
	// helm-controller shortens a name that is too long for Helm, and appends a hash.
	const maxLength, prefixLength = 53, 40
	if len(name) <= maxLength {
		return name
	}
	prefix := strings.ToValidUTF8(name[:prefixLength], "")
	return fmt.Sprintf("%s-%x", prefix, sha256.Sum256([]byte(name)))[:maxLength]
}
