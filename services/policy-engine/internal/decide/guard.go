package decide

import (
	"cmp"

	"github.com/pawl-dev/pawl/internal/schedule"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/guards"
)

// checkGuards reports the matches of pawl.yaml that select nothing. An error among them stops every pin, as any
// error in that file does. It needs every pin to have been opened.
func (j *judge) checkGuards() {
	if j.policy == nil {
		return
	}
	fleet := guards.Fleet{Inventory: j.Inventory, Subjects: j.subjects}
	for _, mismatch := range guards.Check(j.policy, j.Defaults, fleet, j.Now) {
		j.report(mismatch.Problem)
		if mismatch.GetSeverity() != pawlv1.Severity_SEVERITY_ERROR {
			continue
		}
		j.policyFault = cmp.Or(j.policyFault, mismatch.Problem)
		j.result.ValidUntil = schedule.Earlier(j.result.ValidUntil, mismatch.Ends)
		if mismatch.GovernsRollback {
			j.rollbackFault = cmp.Or(j.rollbackFault, mismatch.Problem)
		}
	}
}
