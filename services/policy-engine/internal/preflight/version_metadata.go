package preflight

import (
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// Flux adds a digest, a revision or a generation to the version of some charts, as in 1.2.3+0123456789ab. Both sides
// get the same made-up text, so that it adds nothing to their difference.

// setVersionMetadata sets what follows the "+" in the side's .Chart.Version. Empty metadata gives the chart's own
// version.
func (s *side) setVersionMetadata(metadata string) {
	s.chart = s.unversionedChart.WithVersionMetadata(metadata)
}

// rulesOutVersionMetadata reports whether a side could not be running with the metadata in its version, because a
// label or an image would be invalid.
func (s *side) rulesOutVersionMetadata() bool {
	if s.chart == s.unversionedChart {
		return false
	}
	metadata := s.input.GetVersionMetadata()
	hasInvalidLabel := func(object *manifest.Object) bool {
		labels := object.Text("metadata", "labels") + object.Text("spec", "template", "metadata", "labels")
		return object.Hook == "" && strings.Contains(labels, "+"+metadata)
	}
	hasInvalidImage := func(c container) bool { return strings.Contains(c.image, "+"+metadata) }
	return slices.ContainsFunc(s.objects, hasInvalidLabel) ||
		slices.ContainsFunc(containersIn(s.objects), hasInvalidImage)
}

// dropVersionMetadata gives both sides their charts' own versions, as the feature gate DisableChartDigestTracking
// does. It is for a current version that rules the metadata out, since that version is taken to be running.
func (r *run) dropVersionMetadata() {
	r.markUnverified("Flux adds +" + r.current.input.GetVersionMetadata() + " or the like to this chart's version, " +
		"which would make a label or an image of the current version invalid, so both were rendered without it")
	for _, s := range r.sides() {
		s.setVersionMetadata("")
	}
}
