package preflight

import "fmt"

const (
	// fluxChartLimit is the default of source-controller's --helm-chart-max-size.
	fluxChartLimit = 10 << 20
	// helmFileLimit is the size of the largest file that Helm unpacks from an archive.
	helmFileLimit = 5 << 20
)

// checkChartSize blocks a candidate whose archive is too large for Flux's default limit. If the current archive is
// above the limit too, the cluster must have raised the limit.
func (r *run) checkChartSize() {
	if r.hasOutgrownFluxLimit() {
		r.block(Render, nil, "the chart's archive has grown past 10 MiB, which Flux refuses by default; "+
			"if source-controller's --helm-chart-max-size is raised, take this version with pawl.dev/accept")
	}
}

func (r *run) hasOutgrownFluxLimit() bool {
	return r.input.CandidateSize > fluxChartLimit && r.input.CurrentSize <= fluxChartLimit
}

// checkFileSize blocks a candidate with a file that is too large for Helm to load.
func (r *run) checkFileSize() {
	name, size := r.input.CandidateChart.LargestFile()
	if size <= helmFileLimit || !r.deployer.limitsFileSize(r) {
		return
	}
	currentSize := 0
	if r.current != nil {
		_, currentSize = r.input.CurrentChart.LargestFile()
	}
	message := fmt.Sprintf("the file %s has %d bytes, and Helm loads no chart with a file over 5 MiB", name, size)
	r.blockUnlessShared(Render, message, currentSize > helmFileLimit)
}
