package preflight

// checkLostTargets looks for lost values among the targets whose placeholder is the chart's default. It gives those
// targets other contents, because a candidate that ignores such a value may fall back on the same default, and then
// checkLostValues sees no difference.
func (r *run) checkLostTargets() {
	assumed := r.assumed
	var varied []path
	for _, at := range r.targets() {
		holdsDefault := r.assumed.hasValue(at) && r.current.values.Text(at...) != placeholderFor(at).Text()
		if holdsDefault {
			content := withAlteredValue(at, r.current.values).Get(at...)
			assumed = assumed.withValue(assumedValue{at: at, content: content})
			varied = append(varied, at)
		}
	}
	if len(varied) == 0 || r.isSameChart() || !r.mayProbe() {
		return
	}
	fork := r.forkWith(assumed)
	if fork.current.err == nil && fork.candidate.err == nil {
		fork.reportLostValues(varied)
	}
}
