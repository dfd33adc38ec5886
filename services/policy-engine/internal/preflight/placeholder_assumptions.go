package preflight

import (
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// The scanner's stand-ins for values start with these prefixes.
const (
	// secretPrefix starts the stand-in for a string from a Secret.
	secretPrefix = "pawl-secret-"
	// unknownPrefix starts a stand-in whose real type is not known either. It starts each placeholder too.
	unknownPrefix = "pawl-unknown-"
)

func containsStandIn(s string) bool {
	return strings.Contains(s, secretPrefix) || strings.Contains(s, unknownPrefix)
}

// assumptions is what Pawl makes up in the place of inputs that it cannot read. Both sides are rendered under the same
// assumptions. Its methods return changed copies, so that a search can go back to earlier assumptions.
type assumptions struct {
	values  []assumedValue
	objects []assumedObject
	// apis are custom APIs that a chart tests for, and that the cluster is assumed to have.
	apis []string
}

// assumedValue is a placeholder for a value that git lacks, or another content for one of the scanner's stand-ins.
type assumedValue struct {
	at        path
	content   manifest.Value
	isStandIn bool
}

func (a assumptions) hasValue(at path) bool {
	return slices.ContainsFunc(a.values, func(value assumedValue) bool { return value.at.equals(at) })
}

// isPlaceholder reports whether a value is set only because Pawl has made it up.
func (a assumptions) isPlaceholder(at path) bool {
	return slices.ContainsFunc(a.values, func(value assumedValue) bool {
		return !value.isStandIn && at.isWithin(value.at)
	})
}

func (a assumptions) withoutValue(at path) assumptions {
	a.values = slices.DeleteFunc(slices.Clone(a.values), func(value assumedValue) bool { return value.at.equals(at) })
	return a
}

// withValue replaces any earlier value at the same path.
func (a assumptions) withValue(value assumedValue) assumptions {
	a = a.withoutValue(value.at)
	a.values = append(a.values, value)
	return a
}

func (a assumptions) withObject(object assumedObject) assumptions {
	a.objects = append(slices.Clone(a.objects), object)
	return a
}

// valuesFor returns a side's known values with the assumed values added. It skips an assumed value that the side's own
// unknown inputs could not supply.
func (a assumptions) valuesFor(s *side) manifest.Value {
	values := s.knownValues
	for _, value := range a.values {
		if value.appliesTo(s) && value.at.canBeSetIn(values) {
			values = value.at.setIn(values, value.content)
		}
	}
	return values
}

func (v assumedValue) appliesTo(s *side) bool {
	if v.isStandIn {
		return s.hasStandIn(v.at)
	}
	return s.unknownInputMaySet(v.at)
}

// assume sets the assumptions for the following renders of both sides.
func (r *run) assume(assumed assumptions) {
	r.assumed = assumed
	for _, s := range r.sides() {
		s.values = assumed.valuesFor(s)
	}
}

// isMadeUp reports whether a value of the candidate is a stand-in or a placeholder.
func (r *run) isMadeUp(at path) bool {
	return r.candidate.hasStandIn(at) || r.assumed.isPlaceholder(at)
}

// forkWith returns a copy of the run in which both sides have been rendered under other assumptions. The copy reports
// to the same verdict.
func (r *run) forkWith(assumed assumptions) *run {
	fork := new(*r)
	fork.current = new(*r.current)
	fork.candidate = new(*r.candidate)
	fork.apis = slices.Clone(r.apis)
	fork.failedLookups = nil
	fork.resetProbes(normalProbeShare)
	fork.assume(assumed)
	fork.renderSide(fork.current)
	fork.renderSide(fork.candidate)
	return fork
}
