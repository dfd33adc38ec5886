package report

import (
	"slices"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// AddLateFixes takes a page of a later round's decisions, and updates the current repository's decisions that have a
// fix. A decision whose update was due keeps its state and target, as they say what was written.
func (p *Plan) AddLateFixes(page *pawlv1.ListDecisionsResponse) {
	repository := p.current()
	// The current repository's decisions are the plan's last.
	offset := len(p.Decisions) - len(repository.decisions)
	for _, later := range page.GetDecisions() {
		i := slices.IndexFunc(repository.decisions, func(earlier *pawlv1.Decision) bool {
			return earlier.GetFix() != nil && earlier.GetId() == later.GetId()
		})
		if i < 0 {
			continue
		}
		updated := later
		if earlier := repository.decisions[i]; earlier.GetState() == pawlv1.State_STATE_UPDATE {
			updated = proto.CloneOf(earlier)
			updated.Fix = later.GetFix()
		}
		repository.decisions[i] = updated
		p.Decisions[offset+i] = newDecision(updated, repository.Name)
	}
}
