package preflight

import "github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"

// preservesValues reports whether the candidate is rendered with the current version's values and defaults.
func (r *run) preservesValues() bool {
	return r.candidate.input.GetPreserveValues() && r.current != nil
}

// preserveValues does what Helm does for upgrade.preserveValues. The new values are merged over the running release's
// values, and the running chart's defaults replace those of the candidate. So a default that the candidate adds or
// changes has no effect, unless it is a subchart's new default.
func (r *run) preserveValues() {
	current := r.current
	candidate := r.candidate
	if !r.preservesValues() || current.chartErr != nil || candidate.chartErr != nil {
		return
	}
	candidate.knownValues.Raw = mergeValues(current.knownValues.Copy().Raw, candidate.knownValues.Raw)
	candidate.values = candidate.knownValues
	if r.isSameChart() {
		return
	}
	defaults := r.valuesWithDefaults(current).Copy()
	restoreDefaults(defaults, current.knownValues, current.defaults())
	candidate.unversionedChart = candidate.unversionedChart.WithOtherDefaults(defaults.Map())
	candidate.setVersionMetadata(candidate.input.GetVersionMetadata())
}

// restoreDefaults takes the release's values out of merged again, in place, and puts the defaults back. The render
// stays the same, since it gets those values anyway. But a probe that removes a value then shows what the value does.
func restoreDefaults(merged, values, defaults manifest.Value) {
	for key, value := range values.Map() {
		_, isTable := value.(manifest.Map)
		chartDefault, hasDefault := defaults.Map()[key]
		switch {
		case isTable && merged.Get(key).Map() != nil:
			restoreDefaults(merged.Get(key), values.Get(key), defaults.Get(key))
		case hasDefault:
			merged.Map()[key] = chartDefault
		default:
			delete(merged.Map(), key)
		}
	}
}

// preservedValuesHint returns the end of the message for a value that the candidate fails on, if the cause is that
// upgrade.preserveValues withholds the candidate's default for that value or for a map around it. Otherwise it
// returns "".
func (r *run) preservedValuesHint(at path) string {
	if !r.preservesValues() {
		return ""
	}
	published := manifest.Value{Raw: r.input.CandidateChart.Defaults()}
	for length := 1; length <= len(at); length++ {
		prefix := at[:length]
		isMissing := r.candidate.defaults().Get(prefix...).Raw == nil && r.candidate.values.Get(prefix...).Raw == nil
		if isMissing && published.Get(prefix...).Raw != nil {
			return "; upgrade.preserveValues withholds the chart's new default for " + prefix.format(published) +
				", so set that value or turn preserveValues off"
		}
	}
	return ""
}
