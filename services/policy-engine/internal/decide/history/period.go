package history

import (
	"slices"

	"github.com/pawl-dev/pawl/internal/schedule"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// LastPeriod returns the latest time for which a member's cluster had a version in git. The period has no end while it
// lasts, and no start either if the history does not have the version.
func (r *Reader) LastPeriod(order candidate.Order, m *fleet.Member, version *pawlv1.Pinned) schedule.Span {
	periods := r.timeline(order, m.History).periods[clusterVersion{cluster: m.Cluster, version: order.ID(version)}]
	if len(periods) == 0 {
		return schedule.Span{}
	}
	return periods[len(periods)-1]
}

// HasQuarantines reports whether any version of a member's release, or of a linked release, is quarantined.
func (r *Reader) HasQuarantines(m *fleet.Member) bool {
	return slices.ContainsFunc(m.History.WithLinked(), func(history *fleet.ReleaseHistory) bool {
		return len(r.timeline(m.Pin.Kind, history).quarantines) > 0
	})
}
