package preflight

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
)

// checkLostValues blocks a candidate that ignores a value that the current chart acts on. It examines the values that
// git sets, and the placeholders for values that the cluster must have.
//
// A value is lost if varying it changes the current render but not the candidate's, unless the candidate's render has
// the value's effect anyway, or the chart has retired a key whose value only repeated the default. To save renders,
// values are probed in groups, and only for an effect on what differs between the two renders.
func (r *run) checkLostValues() {
	if r.isSameChart() {
		return
	}
	certainlySet := slices.Concat(r.targets(), r.requiredPlaceholders)
	mayBeUnset := func(at path) bool {
		return r.assumed.isPlaceholder(at) && !slices.ContainsFunc(certainlySet, at.isWithin)
	}
	r.reportLostValues(slices.DeleteFunc(leafPaths(r.candidate.values), mayBeUnset))
}

// reportLostValues blocks each of the given values that is lost.
func (r *run) reportLostValues(paths []path) {
	r.resetProbes(lostValueProbeShare)
	candidateValues := r.candidate.values
	currentValues := r.current.values
	before := r.current.chartOutput
	// If the values change too, only the chart's part in the difference matters. So both charts get the new values.
	if !reflect.DeepEqual(currentValues, candidateValues) {
		if objects, err := r.probe(r.current, candidateValues); err == nil {
			currentValues = candidateValues
			before = objects
		}
	}
	prober := r.newEffectProber(currentValues, before)
	if !prober.rendersDiffer() {
		return
	}

	unchanged := slices.DeleteFunc(paths, func(at path) bool {
		return !reflect.DeepEqual(currentValues.Get(at...), candidateValues.Get(at...))
	})
	booleans, others := splitBooleans(prober.withoutRenderedStrings(unchanged), currentValues)
	r.bisectLostValues(prober, others)
	// A switch that is turned off hides what the switches below it do, so those that are on are flipped on their own.
	isOn := func(at path) bool { return currentValues.Get(at...).Raw == true }
	isOff := func(at path) bool { return !isOn(at) }
	r.bisectLostValues(prober, slices.DeleteFunc(slices.Clone(booleans), isOff))
	r.bisectLostValues(prober, slices.DeleteFunc(booleans, isOn))
	if prober.unchecked > 0 {
		why := cmp.Or(r.input.WhyNoProbes, "the limit on renders was reached")
		r.markNotCompared(fmt.Sprintf("%d of its values were not checked for having lost their effect: %s",
			prober.unchecked, why))
	}
}

// bisectLostValues halves a group of values for as long as the group has an effect on what differs between the renders.
func (r *run) bisectLostValues(prober *effectProber, group []path) {
	switch {
	case len(group) == 0:
	case r.probesLeft == 0:
		prober.unchecked += len(group)
	case len(group) == 1:
		r.reportIfLost(prober, group[0])
	case prober.affectsDifference(group):
		middle := len(group) / 2
		r.bisectLostValues(prober, group[:middle])
		r.bisectLostValues(prober, group[middle:])
	}
}

func (r *run) reportIfLost(prober *effectProber, at path) {
	// The candidate is probed first, as it still reads most values.
	if prober.candidateMayRead(at) {
		return
	}
	refusedBefore := r.refusedProbes
	uncheckedBefore := prober.unchecked
	effect := prober.findLostEffect(at)
	needsAPI := effect.isLost() && r.hasEffectWithTestedAPIs(prober, at)
	isRetired := effect.isLost() && !needsAPI && prober.isRetiredDefault(at, effect)
	name := at.format(r.candidate.values)
	switch {
	case r.refusedProbes > refusedBefore:
		// Any probe that was not made might have shown that the value is not lost.
		prober.unchecked = max(prober.unchecked, uncheckedBefore+1)
	case needsAPI:
		r.markUnverified(fmt.Sprintf(
			"the value of %s now has an effect only if the cluster has an API that git does not show", name))
	case isRetired:
		r.note(DefaultChanged, fmt.Sprintf("the chart retires %s, whose value only repeated the default; %s",
			name, effect))
	case effect.isLost() && r.isSuperseded(at):
	case effect.isLost():
		r.block(LostValue, at, "it has no effect any more; "+effect.String())
	case effect.isUnknown && !r.isMadeUp(at):
		r.markUnverified(fmt.Sprintf("the new chart does not read %s, and the current chart refuses to render "+
			"with another value there, so what that value does is not known", name))
	}
}

// hasEffectWithTestedAPIs reports whether the candidate reads a value in a cluster with every API that it tests for.
func (r *run) hasEffectWithTestedAPIs(prober *effectProber, at path) bool {
	knownAPIs := r.apis
	allAPIs := lists.Set(slices.Concat(knownAPIs, customAPIsTestedBy(r.candidate.chart)))
	if len(allAPIs) == len(lists.Set(knownAPIs)) {
		return false
	}
	r.apis = allAPIs
	defer func() { r.apis = knownAPIs }()
	original, originalErr := r.probe(r.candidate, r.candidate.values)
	varied, variedErr := r.probe(r.candidate, withAlteredValue(at, r.candidate.values))
	return originalErr == nil && variedErr == nil && prober.differ(original, varied)
}
