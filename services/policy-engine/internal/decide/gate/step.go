package gate

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/pawl-dev/pawl/internal/schedule"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// steps keeps a pin in its series until every cluster has had the chance to apply the version in git. Flux applies only
// the tip of a branch, so it would skip a step that the next commit follows too soon. A move within the series skips
// nothing, and may be the fix for a version that is not healthy.
func steps(e *Evaluator, update Update) requirements {
	if !update.Pin.Step.LeavesSeries(update.Version) {
		return requirements{}
	}
	var longest []delay
	last := e.now
	for _, m := range update.Pin.Members {
		if update.isApproved(m, pawlv1.Gate_GATE_STEP) {
			continue
		}
		if d := e.awaitApplied(m, update.size()); d.until.After(last) {
			last = d.until
			longest = []delay{d}
		}
	}
	return requirements{delays: longest}
}

func stepDelay(until time.Time, format string, args ...any) delay {
	return delay{gate: pawlv1.Gate_GATE_STEP, until: until, reason: fmt.Sprintf(format, args...)}
}

// awaitApplied returns the delay until a member's current version counts as applied. The delay may have ended.
func (e *Evaluator) awaitApplied(m *fleet.Member, size policy.Size) delay {
	current := m.Pin.Kind.Format(m.Pinned())
	unknown := cmp.Or(whyUntraceable(m), whyUnsynced(m))
	if why := cmp.Or(m.DescribeFailing(), unknown, whyNotRunning(m)); why != "" {
		d := stepDelay(Never, "for the step to %s to be healthy, as %s", current, why)
		d.needsPerson = cmp.Or(m.DescribeFailing(), unknown, m.StaleReason()) != "" || m.IsMissing()
		return d
	}
	if m.IsObserved() {
		return delay{}
	}
	arrival := e.history.ArrivalOfCurrent(m)
	if arrival.Time.IsZero() && m.Pin.Repository.InGit && !m.Pin.IsDirect() {
		return stepDelay(Never, "for the step to %s to be committed", current)
	}
	if !arrival.IsChange {
		return delay{} // a release that has had no other version has no earlier step to be upgraded from
	}
	pause := policy.DefaultStepPause
	if setting := m.Setting(size, policy.KeyStepPause); setting.Text != "" {
		pause = setting.Age
	}
	until := arrival.Time.Add(pause)
	return stepDelay(until, "for the step to %s to be applied in %s, until %s (a step pause of %s)",
		current, m.Cluster, fleet.FormatTime(until), schedule.FormatDuration(pause))
}

// whyNotRunning says why an observed member is not known to be healthy at its version in git, or returns "".
func whyNotRunning(m *fleet.Member) string {
	if !m.IsObserved() {
		return ""
	}
	if stale := m.StaleReason(); stale != "" {
		return stale
	}
	isHealthy := m.Health().GetStatus().GetHealth() == pawlv1.Health_HEALTH_HEALTHY
	if isHealthy && m.Pin.Kind.MatchesReport(m.Pinned(), &pawlv1.Pinned{Version: m.Running()}) {
		return ""
	}
	return m.Cluster + " " + m.DescribeStatus()
}

// IsReadyBy reports whether only windows and freezes could still hold an update back when another update may be made.
func (e *Evaluator) IsReadyBy(timing, other Timing) bool {
	return !timing.ready.After(schedule.Later(e.now, other.Opening()))
}

// AfterStep returns the timing of an update that must also wait until the pin has taken an earlier version, which label
// names.
func (e *Evaluator) AfterStep(update Update, timing Timing, label string) Timing {
	isHeld := func(m *fleet.Member) bool { return !update.isApproved(m, pawlv1.Gate_GATE_STEP) }
	if !slices.ContainsFunc(update.Pin.Members, isHeld) {
		return timing
	}
	timing.Waits = addWait(slices.Clone(timing.Waits), stepDelay(Never, "for the step to %s, which comes first", label))
	timing.ready = Never
	timing.Open = schedule.Span{}
	return timing
}
