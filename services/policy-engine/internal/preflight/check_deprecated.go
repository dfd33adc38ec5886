package preflight

// checkDeprecated notes a candidate whose Chart.yaml says that it is deprecated.
func (r *run) checkDeprecated() {
	if r.candidate.chart.Subject().IsDeprecated() {
		r.note(Deprecated, "the chart is deprecated")
	}
}
