package gate

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/pawl-dev/pawl/internal/schedule"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// waves holds a version back until it has soaked in every earlier wave. It also keeps a member's current version in
// place while that version soaks for a later wave.
func waves(e *Evaluator, update Update) requirements {
	var delays []delay
	for _, m := range update.Pin.Members {
		if !obeysWaves(m, update.size()) || update.isApproved(m, pawlv1.Gate_GATE_WAVE) {
			continue
		}
		if unknown := whyEarlierUnknown(m); unknown != "" {
			delays = append(delays, stuckWaveDelay("for the earlier waves to be known, as "+unknown))
		}
		delays = append(delays, e.awaitEarlierWaves(m, m.PinnedFor(update.Version))...)
		delays = append(delays, e.awaitOwnSoak(m)...)
	}
	return requirements{delays: delays}
}

func waveDelay(until time.Time, reason string) delay {
	return delay{gate: pawlv1.Gate_GATE_WAVE, until: until, reason: reason}
}

// stuckWaveDelay returns a delay that time alone will not end.
func stuckWaveDelay(reason string) delay {
	return delay{gate: pawlv1.Gate_GATE_WAVE, until: Never, reason: reason, needsPerson: true}
}

// maxAwaitedPins keeps a large wave from being listed in each decision of the next. A pin that moves leaves the list,
// so a pin that is stuck comes to be listed.
const maxAwaitedPins = 10

// lackingDelay returns the delay for the members of earlier waves that have not had a version.
func lackingDelay(order candidate.Order, lacking []*fleet.Member, version *pawlv1.Pinned) delay {
	d := waveDelay(Never, "")
	id := order.ID(version)
	for _, m := range lacking {
		if len(d.awaitedPins) == maxAwaitedPins {
			break
		}
		if order.ID(m.Pinned()) == id {
			d.needsPerson = d.needsPerson || m.SuspendedAt != nil || m.IsMissing()
		} else if !slices.Contains(d.awaitedPins, m.Pin.ID()) {
			d.needsPerson = d.needsPerson || order.Outranks(m.Pinned(), version)
			d.awaitedPins = append(d.awaitedPins, m.Pin.ID())
		}
	}
	d.reason = describeLacking(order, lacking, version)
	return d
}

// awaitEarlierWaves returns at most one delay. The delay names a cluster that is stale or failing, or else the first
// wave that lacks the version, or else the wave in which the version soaks longest.
func (e *Evaluator) awaitEarlierWaves(m *fleet.Member, version *pawlv1.Pinned) []delay {
	order := m.Pin.Kind
	var lacking []*fleet.Member
	var slowest *policy.Wave
	until := e.now
	for _, other := range counterparts(m, earlierWaves) {
		why := whyHoldsBack(other)
		// Where a person syncs the later wave too, that person promotes the version, and not the commit.
		if m.ManualSync == "" {
			why = cmp.Or(why, whyUnsynced(other))
		}
		if why != "" {
			return []delay{stuckWaveDelay(fmt.Sprintf("for wave %s, as %s", other.Wave.Name, why))}
		}
		if end := e.soakEnd(order, other, version); end.IsZero() {
			lacking = append(lacking, other)
		} else if end.After(until) {
			until = end
			slowest = other.Wave
		}
	}
	switch {
	case lacking != nil:
		return []delay{lackingDelay(order, lacking, version)}
	case slowest != nil:
		reason := fmt.Sprintf("for its soak in wave %s to end on %s", slowest.Name, fleet.FormatTime(until))
		return []delay{waveDelay(until, reason)}
	}
	return nil
}

// whyHoldsBack says why a member keeps every version from the later waves, or returns "".
func whyHoldsBack(m *fleet.Member) string {
	return cmp.Or(m.StaleReason(), m.DescribeFailing(), m.DescribeUnknownHealth(), whyUntraceable(m))
}

// awaitOwnSoak returns a delay while the member's current version soaks, unless that version has proved bad.
func (e *Evaluator) awaitOwnSoak(m *fleet.Member) []delay {
	if !e.IsSoaking(m) {
		return nil
	}
	order := m.Pin.Kind
	current := m.Pinned()
	// Until a version is healthy, its commit is all that there is to count from.
	byCommit := e.history.HadFor(order, m, order.ID(current), m.Wave.Soak)
	until := schedule.Later(byCommit, e.soakEnd(order, m, current))
	if !until.After(e.now) || len(e.history.Covering(m, current)) > 0 || m.DescribeFailing() != "" {
		return nil
	}
	reason := fmt.Sprintf("for %s to finish its soak in wave %s on %s",
		order.Format(current), m.Wave.Name, fleet.FormatTime(until))
	return []delay{waveDelay(until, reason)}
}

// IsSoaking reports whether a member's current version is on trial for a later wave.
func (e *Evaluator) IsSoaking(m *fleet.Member) bool {
	if m.Wave == nil || m.Wave.Soak <= 0 {
		return false
	}
	isSoaking, isKnown := e.isSoaking[m]
	if !isKnown {
		isSoaking = isAwaitedLater(m, m.Pinned())
		e.isSoaking[m] = isSoaking
	}
	return isSoaking
}

// isAwaitedLater reports whether a wave after the member's has yet to get a version.
func isAwaitedLater(m *fleet.Member, version *pawlv1.Pinned) bool {
	order := m.Pin.Kind
	// Most clusters have the same version, which need not be compared again.
	var compared candidate.ID
	for _, later := range counterparts(m, laterWaves) {
		theirs := later.Pinned()
		id := order.ID(theirs)
		if id == compared || !obeysWaves(later, policy.Sizes...) {
			continue
		}
		compared = id
		if id != order.ID(version) && !order.Outranks(theirs, version) {
			return true
		}
	}
	return false
}

// soakEnd returns when a version finished, or will finish, its soak in a member's cluster. If the cluster is observed,
// only the time for which the version was healthy counts. The result is zero if the soak has not begun.
func (e *Evaluator) soakEnd(order candidate.Order, m *fleet.Member, version *pawlv1.Pinned) time.Time {
	if m.IsObserved() {
		return healthyFor(order, m, version)
	}
	// Flux may never have applied what a suspended release has in git.
	mayBeUnapplied := m.SuspendedAt != nil && order.ID(m.Pinned()) == order.ID(version)
	if mayBeUnapplied || m.OtherRevision != "" {
		return time.Time{}
	}
	return e.history.HadFor(order, m, order.ID(version), m.Wave.Soak)
}

func healthyFor(order candidate.Order, m *fleet.Member, version *pawlv1.Pinned) time.Time {
	for _, period := range m.Health().GetHealthyPeriods() {
		end := period.GetStart().AsTime().Add(m.Wave.Soak)
		isLongEnough := period.GetEnd() == nil || !period.GetEnd().AsTime().Before(end)
		if isLongEnough && period.GetField() == m.Field() && order.MatchesReport(version, period.GetVersion()) {
			return end
		}
	}
	return time.Time{}
}

// whyUntraceable says why nothing shows which versions a member's cluster has run, or returns "".
func whyUntraceable(m *fleet.Member) string {
	if m.IsObserved() || m.OtherRevision == "" {
		return ""
	}
	return fmt.Sprintf("%s follows %s, so this branch does not show what it has run; "+
		"observe that cluster, or approve the version", m.Cluster, m.OtherRevision)
}

// whyUnsynced says why a member's cluster may never have got what was committed for it, or returns "".
func whyUnsynced(m *fleet.Member) string {
	if m.IsObserved() || m.ManualSync == "" {
		return ""
	}
	return fmt.Sprintf("the Application %s has no automated sync, so a commit does not show what %s has run; "+
		"observe Argo CD, or approve the version", m.ManualSync, m.Cluster)
}

// describeLacking is the reason for waiting on the first wave whose members have not had a version.
func describeLacking(order candidate.Order, lacking []*fleet.Member, version *pawlv1.Pinned) string {
	first := slices.MinFunc(lacking, func(a, b *fleet.Member) int { return cmp.Compare(a.Wave.Rank, b.Wave.Rank) })
	lacking = slices.DeleteFunc(lacking, func(other *fleet.Member) bool {
		return other.Wave != first.Wave || other.IsObserved() != first.IsObserved()
	})
	clusters := text.List(fleet.ClustersOf(lacking), 3)
	soak := ""
	if first.Wave.Soak > 0 {
		soak = " for " + schedule.FormatDuration(first.Wave.Soak)
	}
	var condition string
	switch {
	case first.IsObserved():
		condition = fmt.Sprintf("it has been healthy%s in %s; %s %s",
			soak, clusters, first.Cluster, first.DescribeStatus())
	case soak == "":
		condition = "git's history shows that it has been committed to " + clusters
	default:
		condition = fmt.Sprintf("git's history shows that it has run%s in %s", soak, clusters)
	}
	return fmt.Sprintf("for wave %s, until %s%s", first.Wave.Name, condition, whyStuck(order, lacking, version))
}

// whyStuck ends a reason if one of the members that lack a version will not come to that version by itself.
func whyStuck(order candidate.Order, lacking []*fleet.Member, version *pawlv1.Pinned) string {
	for _, m := range lacking {
		if order.Outranks(m.Pinned(), version) {
			return fmt.Sprintf(", but %s has gone past it to %s, so this version needs an approval or a wider policy",
				m.Cluster, order.Format(m.Pinned()))
		}
		if m.SuspendedAt != nil {
			return fmt.Sprintf(", where %s is set (%s)", m.SuspendingSetting(), problem.Where(m.SuspendedAt))
		}
	}
	return ""
}
