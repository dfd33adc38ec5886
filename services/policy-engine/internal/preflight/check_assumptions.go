package preflight

import (
	"fmt"

	"github.com/pawl-dev/pawl/internal/text"
)

// checkAssumptions marks a comparison as unverified if it depends on anything that Pawl has made up.
func (r *run) checkAssumptions() {
	var placeholders []string
	for _, value := range r.assumed.values {
		if value.isStandIn {
			r.markUnverified("it fails to render with stand-ins, so other values were used in place of the stand-ins")
		} else {
			placeholders = append(placeholders, value.at.format(r.candidate.values))
		}
	}
	if len(placeholders) > 0 {
		r.markUnverified("it was rendered with a placeholder for " + text.List(placeholders, 5))
	}
	for _, object := range r.assumed.objects {
		r.markUnverified(fmt.Sprintf(
			"it was rendered with a placeholder for the %s %s, which it looks up in the cluster",
			object.kind, object.name))
	}
	if len(r.assumed.apis) > 0 {
		r.markUnverified("it renders only if the cluster has the APIs that the chart looks for: " +
			text.List(r.assumed.apis, 5))
	}
}
