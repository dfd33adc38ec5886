package preflight

import "fmt"

// checkNewHooks notes each object that turns into a hook. The render hardly changes, but the object's life does.
func (r *run) checkNewHooks() {
	before := r.current.chartOutput.ByID()
	after := r.candidate.chartOutput.ByID()
	for _, object := range r.candidate.chartOutput {
		if object.Hook != "" && before[object.ID] != nil && after[object.ID] == nil {
			r.note(DefaultChanged, fmt.Sprintf("%s turns into a hook (%s), so it is no longer a part of the release",
				object.ID, shortenChartText(object.Hook)))
		}
	}
}
