package preflight

import (
	"errors"
	"slices"

	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// A probe is an extra render with some values changed. A run has a budget of probes, which is a multiple of the
// candidate's renderBudget.
const (
	normalProbeShare = 1
	// lostValueProbeShare is larger because a value that the search for lost values does not reach stops the update.
	lostValueProbeShare = 5
)

var errNoProbes = errors.New("no probes are left")

// renderBudget returns how many renders a search may make. A large chart gets fewer, so that a search takes about as
// long for any chart.
func renderBudget(chart *helm.Chart) int {
	const (
		templateBytes = 200 << 20
		minRenders    = 60
		maxRenders    = 600
	)
	return min(max(templateBytes/(chart.TemplateSize()+1), minRenders), maxRenders)
}

func (r *run) mayProbe() bool {
	return r.input.WhyNoProbes == ""
}

// resetProbes gives the run a fresh budget of probes, unless probes are forbidden.
func (r *run) resetProbes(share int) {
	if r.mayProbe() {
		r.probesLeft = share * renderBudget(r.input.CandidateChart)
	}
}

// probe renders a side with other values, without its post-renderers. It returns errNoProbes once the budget is spent.
func (r *run) probe(s *side, values manifest.Value) (manifest.Set, error) {
	if r.probesLeft == 0 || !r.hasCPUFor(StageProbe) {
		r.refusedProbes++
		return nil, errNoProbes
	}
	r.probesLeft--
	return r.render(s, values, upgradeRevision, StageProbe)
}

// renderTest takes the result of a probe, and reports whether the problem under investigation is gone.
type renderTest func(manifest.Set, error) bool

// findCause returns the deepest value whose removal makes a side's render pass isFixed, or nil.
func (r *run) findCause(s *side, isFixed renderTest) path {
	return r.findCauseBelow(s, nil, isFixed)
}

// findCauseBelow is findCause among the values below parent.
func (r *run) findCauseBelow(s *side, parent path, isFixed renderTest) path {
	// Removing a boolean that turns a whole part of the chart off fixes anything, so booleans come last.
	booleans, others := splitBooleans(parent.children(s.values), s.values)
	var needed []path
	for _, child := range slices.Concat(others, booleans) {
		objects, err := r.probeWithout(s, child, isFixed)
		switch {
		case errors.Is(err, errNoProbes):
			return nil
		case isFixed(objects, err):
			if deeper := r.findCauseBelow(s, child, isFixed); deeper != nil {
				return deeper
			}
			return child
		case err != nil && s.err == nil:
			needed = append(needed, child)
		}
	}
	// The chart does not render without these values, but it may render without one of their parts.
	for _, child := range needed {
		if cause := r.findCauseBelow(s, child, isFixed); cause != nil {
			return cause
		}
	}
	return nil
}

func (r *run) probeWithout(s *side, at path, isFixed renderTest) (manifest.Set, error) {
	objects, err := r.probe(s, at.removeFrom(s.values))
	// A template may need a map to be there, whatever is in the map.
	if err != nil && s.values.Get(at...).Map() != nil && !isFixed(objects, err) {
		return r.probe(s, at.setIn(s.values, manifest.Value{Raw: manifest.Map{}}))
	}
	return objects, err
}

// findEnablingValue returns the value that makes a side render an object, or nil.
func (r *run) findEnablingValue(s *side, id manifest.ID) path {
	hasID := func(object *manifest.Object) bool { return object.ID == id }
	return r.findCause(s, func(objects manifest.Set, err error) bool {
		return err == nil && !slices.ContainsFunc(objects, hasID)
	})
}
