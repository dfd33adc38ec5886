package decide

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/gate"
)

// Problems returns the problems of the inventory and those that deciding has found, sorted and distinct.
func (r *Round) Problems() []*pawlv1.Problem {
	inputs := r.Fleet.Inputs
	found := slices.Clone(r.Fleet.Problems)
	isReported := map[*candidate.Index]bool{}
	for _, decided := range r.ActivePins() {
		found = append(found, warningsOf(decided.Pin, decided.HasCandidates, isReported)...)
		found = append(found, decided.Problems...)
	}
	if inputs.History.GetShallow() && r.readsHistory() {
		found = append(found, fleet.ShallowHistory)
	}
	inventory := inputs.Inventory
	if nothing := inventory.GetNothingFound(); nothing != nil {
		found = append(found, ExplainNothingFound(nothing, inputs.Defaults))
	}
	return problem.Sorted(slices.Concat(found, inventory.GetProblems(), inventory.GetAnnotationProblems()))
}

// ExplainNothingFound returns why there is no release. The scanner does not know of a default policy for charts, which
// makes that as much of a failure as a policy in git does.
func ExplainNothingFound(nothing *pawlv1.NothingFound, defaults policy.Settings) *pawlv1.Problem {
	if nothing.GetExpected() || defaults[policy.KeyChart].Text == "" {
		return nothing.GetProblem()
	}
	failure := problem.ErrorHidingPins(nothing.GetProblem().GetLocation(), nothing.GetProblem().GetMessage())
	failure.ExplainsNoReleases = true
	return failure
}

// warningsOf returns the warnings about a pin's waves and, if it has come as far as its candidates, its catalogs.
func warningsOf(pin *fleet.Pin, hasCandidates bool, isReported map[*candidate.Index]bool) []*pawlv1.Problem {
	if !hasCandidates {
		return gate.UngatedWarnings(pin)
	}
	return append(catalogWarnings(pin, isReported), gate.UngatedWarnings(pin)...)
}

// catalogWarnings warns of what is odd about a pin's sources. It mentions a catalog's invalid entries only if the
// catalog is not in isReported yet, and then adds the catalog.
func catalogWarnings(pin *fleet.Pin, isReported map[*candidate.Index]bool) []*pawlv1.Problem {
	var warnings []*pawlv1.Problem
	for _, m := range pin.Members {
		at := cmp.Or(m.PinLocation, pin.Spec.GetLocation())
		address := m.Source.GetAddress()
		if !pin.Kind.IsListed(m.Index, m.Version) {
			current := cmp.Or(m.Image.GetTag(), pin.Current())
			message := fmt.Sprintf("%s does not list %s %s, the version in git", address, m.Subject, current)
			warnings = append(warnings, problem.Warning(at, message))
		}
		if invalid := int(m.Index.Catalog.GetInvalidEntries()); invalid > 0 && !isReported[m.Index] {
			isReported[m.Index] = true
			entries := text.Count(invalid, "invalid entry")
			message := fmt.Sprintf("%s has %s for %s, which Pawl skipped", address, entries, m.Chart)
			warnings = append(warnings, problem.Warning(at, message))
		}
	}
	return warnings
}
