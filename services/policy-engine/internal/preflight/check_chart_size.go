package preflight

// fluxChartLimit is the default of source-controller's --helm-chart-max-size.
const fluxChartLimit = 10 << 20

// checkChartSize blocks a candidate whose archive is too large for Flux's default limit. If the current archive is
// above the limit too, the cluster must have raised the limit.
func (r *run) checkChartSize() {
	if r.input.CandidateSize > fluxChartLimit && r.input.CurrentSize <= fluxChartLimit {
		r.block(Render, nil, "the chart's archive has grown past 10 MiB, which Flux refuses by default; "+
			"if source-controller's --helm-chart-max-size is raised, take this version with pawl.dev/accept")
	}
}
