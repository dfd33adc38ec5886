package preflight

import (
	"cmp"
	"errors"
	"slices"

	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// maxCompanions bounds the other switches that are tried with a switch that the current chart refuses to have flipped.
const maxCompanions = 12

// lostEffect is what a value does to the current render, and the candidate's render lacks. It is lost in one of two
// ways, so at most one of missing and appeared is set.
type lostEffect struct {
	// missing has the facts that the value causes and the upgrade removes.
	missing []manifest.Fact
	// appeared has the facts that the value keeps out and the upgrade adds.
	appeared []manifest.Fact
	// prevented has all the facts that the current chart renders when the value is varied, and not otherwise.
	prevented manifest.Facts
	// isUnknown is true if the current chart has refused every probe that could have shown the effect.
	isUnknown bool
}

func (e lostEffect) isLost() bool {
	return len(e.missing)+len(e.appeared) > 0
}

// String must be called only for an effect that is lost.
func (e lostEffect) String() string {
	if len(e.missing) > 0 {
		return "it used to set " + describeFacts(e.missing)
	}
	return "it used to keep out " + describeFacts(e.appeared)
}

// findLostEffect looks for an effect that a value has on the current render and that the candidate's render lacks.
func (p *effectProber) findLostEffect(at path) lostEffect {
	refusals := 0
	hasSeenEffect := false
	for _, vary := range currentVariations {
		varied, err := p.run.probe(p.run.current, vary(at, p.currentValues))
		if errors.Is(err, errNoProbes) {
			p.unchecked++
			return lostEffect{}
		}
		if err != nil {
			refusals++
			continue
		}
		if effect := p.lostEffectBetween(at, p.before, varied); effect.isLost() {
			return effect
		}
		hasSeenEffect = hasSeenEffect || p.differ(p.before, varied)
	}
	if _, isSwitch := p.currentValues.Get(at...).Raw.(bool); isSwitch && refusals > 0 && !hasSeenEffect {
		return p.findLostEffectWithCompanion(at)
	}
	return lostEffect{isUnknown: refusals == len(currentVariations)}
}

// findLostEffectWithCompanion examines a switch that the current chart refuses to have flipped. A chart often does so
// because one feature needs another. So this looks for a companion: another switch that the chart lets be flipped, and
// that then allows the first to be flipped too. The effect is the difference between those two renders.
func (p *effectProber) findLostEffectWithCompanion(at path) lostEffect {
	current := *p.run.current
	current.values = p.currentValues
	effective := p.run.valuesWithDefaults(&current)
	for _, companion := range nearestSwitches(at, effective) {
		flipped := withAlteredValue(companion, effective).Get(companion...)
		values := companion.setIn(p.currentValues, flipped)
		varied, err := p.run.probe(p.run.current, withAlteredValue(at, values))
		var base manifest.Set
		if err == nil {
			base, err = p.run.probe(p.run.current, values)
		}
		if errors.Is(err, errNoProbes) {
			p.unchecked++
			return lostEffect{}
		}
		// A companion that turns the whole feature off also gets past the refusal, but shows nothing.
		if err == nil && p.differ(base, varied) {
			return p.lostEffectBetween(at, base, varied)
		}
	}
	return lostEffect{isUnknown: true}
}

// nearestSwitches returns the other switches among some values that are not in lists, those nearest to at first.
func nearestSwitches(at path, values manifest.Value) []path {
	switches, _ := splitBooleans(leafPaths(values), values)
	switches = slices.DeleteFunc(switches, func(other path) bool {
		return other.equals(at) || other.leadsThroughList(values)
	})
	slices.SortStableFunc(switches, func(a, b path) int {
		return cmp.Or(cmp.Compare(at.sharedLength(b), at.sharedLength(a)), cmp.Compare(len(a), len(b)))
	})
	return switches[:min(len(switches), maxCompanions)]
}

// lostEffectBetween takes the current chart's output with a value as it is, and with that value varied. The effect is
// not lost if most of it holds in the candidate's render too.
func (p *effectProber) lostEffectBetween(at path, base, varied manifest.Set) lostEffect {
	caused, prevented := base.Compare(varied, p.noise)
	missing := slices.DeleteFunc(sharedFacts(caused, p.removed), func(fact manifest.Fact) bool {
		return p.holdsInAnotherForm(fact, p.currentValues.Get(at...))
	})
	isMostlyMissing := len(missing) > 0 && 2*len(missing) >= len(caused)
	if isMostlyMissing && !p.hasSuccessor(at, missing) {
		return lostEffect{missing: missing, prevented: prevented}
	}
	appeared := sharedFacts(prevented, p.added)
	hasMostlyAppeared := len(appeared) > 0 && 2*len(appeared) >= len(prevented)
	if hasMostlyAppeared && len(caused) == 0 {
		return lostEffect{appeared: appeared, prevented: prevented}
	}
	return lostEffect{}
}
