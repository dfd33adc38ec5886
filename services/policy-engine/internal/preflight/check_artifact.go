package preflight

import (
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/helm"
)

const provenanceMediaType = "application/vnd.cncf.helm.chart.provenance.v1.prov"

// checkArtifact blocks a candidate that Flux cannot take from an OCIRepository, although Helm could pull it.
func (r *run) checkArtifact() {
	repository := r.candidate.input.GetOciRepository()
	if repository == nil {
		return
	}
	artifact := r.input.Case.GetCandidateArtifact()
	if len(artifact.GetLayerMediaTypes()) == 0 {
		r.markUnverified("the layers of the chart's artifact are not known")
		return
	}
	currentRepository := r.input.Case.GetCurrent().GetOciRepository()
	currentArtifact := r.input.Case.GetCurrentArtifact()
	canCompare := currentRepository != nil && r.current != nil && len(currentArtifact.GetLayerMediaTypes()) > 0

	if problem := describeLayerProblem(repository, artifact); problem != "" {
		isShared := canCompare && describeLayerProblem(currentRepository, currentArtifact) != ""
		r.blockUnlessShared(Render, problem, isShared)
	} else if layer := selectLayer(repository, artifact); layer != int(artifact.GetChartLayer()) {
		r.markNotCompared(fmt.Sprintf("Flux takes layer %d of the artifact, and the chart that Pawl read is layer %d",
			layer, artifact.GetChartLayer()))
	}
	if contradictsTag(r.input.CandidateChart, artifact) {
		problem := fmt.Sprintf("Flux would refuse the chart: its tag is %s, and the version in its Chart.yaml is %s",
			artifact.GetTag(), r.input.CandidateChart.Version())
		r.blockUnlessShared(Render, problem, canCompare && contradictsTag(r.input.CurrentChart, currentArtifact))
	}
}

// blockUnlessShared reports a fault that no value causes. If the current version has such a fault too, it is not the
// upgrade's.
func (r *run) blockUnlessShared(check Check, message string, isShared bool) {
	if isShared {
		r.markUnverified(message + "; the current version has the same fault")
	} else {
		r.block(check, nil, message)
	}
}

// selectLayer returns the index of the layer that Flux takes, or -1 if the layerSelector matches none.
func selectLayer(repository *pawlv1.OCIRepository, artifact *pawlv1.OCIArtifact) int {
	if repository.GetLayerMediaType() == "" {
		return 0
	}
	return slices.Index(artifact.GetLayerMediaTypes(), repository.GetLayerMediaType())
}

// describeLayerProblem says why Flux certainly finds no chart in an artifact. It returns "" if Flux may find one.
func describeLayerProblem(repository *pawlv1.OCIRepository, artifact *pawlv1.OCIArtifact) string {
	mediaTypes := artifact.GetLayerMediaTypes()
	fix := "; set the OCIRepository's layerSelector.mediaType to " + mediaTypes[artifact.GetChartLayer()]
	layer := selectLayer(repository, artifact)
	switch {
	case layer < 0:
		return "Flux would find no layer of the type " + repository.GetLayerMediaType() + " in the artifact" + fix
	case mediaTypes[layer] == provenanceMediaType:
		return fmt.Sprintf("Flux would take layer %d of the artifact, which is the chart's provenance", layer) + fix
	default:
		return ""
	}
}

// contradictsTag reports whether an artifact's tag is a version, and not the version of its chart. Like Flux, it
// ignores a leading "v" and build metadata.
func contradictsTag(chart *helm.Chart, artifact *pawlv1.OCIArtifact) bool {
	tagged, tagErr := semver.NewVersion(strings.ReplaceAll(artifact.GetTag(), "_", "+"))
	own, ownErr := semver.NewVersion(chart.Version())
	return tagErr == nil && ownErr == nil && !tagged.Equal(own)
}
