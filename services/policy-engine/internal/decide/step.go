package decide

import (
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/internal/schedule"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// This file has the parts of the pipeline that only a pin with the setting step needs. By the time that they run,
// checkPolicy has objected to every version beyond the next series. The wait between two steps is a gate.

// stepPlan is what the setting step means for a pin's allowed versions. The zero value is a pin without a step.
type stepPlan struct {
	// step is the strictest step of the pin and its peers, which must all put their versions in the same order.
	step *fleet.Step
	// beyond is the newest version that is refused only because it would skip a series, or nil.
	beyond *candidate.Version
	// elsewhere has the allowed versions of the current series that take another route to git, newest first.
	elsewhere []*candidate.Version
}

// step returns the strictest step of the pin and its peers, or nil.
func (in pinInput) step() *fleet.Step {
	return fleet.StrictestStep(append([]*fleet.Pin{in.pin}, in.peers...))
}

// dueBefore takes the version that a less strict route has chosen, and older candidates. It returns the older
// candidates that a stricter route must still consider, as they finish the series that the chosen version leaves.
func dueBefore(step *fleet.Step, chosen *candidate.Version, older []*candidate.Version) []*candidate.Version {
	if !step.LeavesSeries(chosen) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(older), step.LeavesSeries)
}

// applyStep adds a stepPlan to the allowed versions. If no version of the next series is allowed, and so the later
// versions are out of reach, it also makes that the objection to report.
func applyStep(in pinInput, options []option, allowed allowedVersions) allowedVersions {
	plan := stepPlan{step: in.step()}
	if plan.step == nil {
		return allowed
	}
	var barring *fleet.Step
	canLeaveSeries := false
	for _, o := range options {
		switch against := o.objection(); {
		case against.cause == laterStep && plan.beyond == nil && plan.step.LeavesSeries(o.version):
			plan.beyond = o.version
			barring = o.barringStep()
		case !against.isNone():
		case plan.step.LeavesSeries(o.version):
			canLeaveSeries = true
		case in.pin.RouteOf(o.version) > in.filter().route:
			plan.elsewhere = append(plan.elsewhere, o.version)
		}
	}
	if taken := in.filter().newerThan; taken != nil && !plan.step.LeavesSeries(taken) {
		plan.elsewhere = append(plan.elsewhere, taken)
	}
	allowed.stepPlan = plan
	if plan.beyond == nil || canLeaveSeries {
		return allowed
	}
	return withImpassableSeries(in, allowed, barring)
}

// barringStep returns the step of the first pin for which the option would skip a series.
func (o option) barringStep() *fleet.Step {
	i := slices.IndexFunc(o.byPin, func(entry pinObjection) bool { return entry.objection.cause == laterStep })
	return o.byPin[i].pin.Step
}

// withImpassableSeries reports why no version of a step's next series is allowed. It leaves that to another route if
// that route is the one that the series would take.
func withImpassableSeries(in pinInput, allowed allowedVersions, step *fleet.Step) allowedVersions {
	version, against := objectToNextSeries(in, step)
	if version == nil {
		version = allowed.beyond
		against = notForAll.because("that series has no version that this pin can take")
	}
	if !in.filter().includes(in.pin.RouteOf(version)) {
		return allowed
	}
	allowed.excludedVersion = version
	allowed.excluded = impassable.because("%s cannot be reached, as %s must first pass through %s, and %s",
		in.pin.Kind.Label(allowed.beyond), step, step.Next, against.reason)
	if against.cause == onHold {
		allowed.excluded.cause = onHold
	}
	return allowed
}

// objectToNextSeries returns the objection most worth reporting among the versions of a step's next series, and its
// version. The version is nil if none of the series is a candidate.
func objectToNextSeries(in pinInput, step *fleet.Step) (*candidate.Version, objection) {
	if step.Pin != in.pin {
		in = in.forPeer(step.Pin)
	}
	var found *candidate.Version
	var against objection
	for _, version := range in.pin.Kind.Newer() {
		if !step.IsInNextSeries(version) {
			continue
		}
		if own := objectionTo(in, version); own.cause > against.cause {
			found = version
			against = own
		}
	}
	return found, against
}

// orderBySeries moves the versions of the current series ahead of the next series, so that a pin finishes a series
// before it leaves. It returns the queue, and how many versions lead it in that way.
//
// A version that is too young, or that an earlier wave has not passed, is treated as if it were not published yet.
// Otherwise a steady flow of patches, or one patch that the earlier wave has gone past, would keep the pin in its
// series for ever.
func orderBySeries(in pinInput, plan stepPlan, queue []timedVersion) (_ []timedVersion, leading int, _ Dependencies) {
	leaves := func(queued timedVersion) bool { return plan.step.LeavesSeries(queued.version) }
	first := slices.IndexFunc(queue, leaves)
	if first < 0 {
		return queue, 0, Dependencies{}
	}
	next := queue[first].timing
	var depends Dependencies
	var awaited *candidate.Version
	for _, version := range plan.elsewhere {
		timing := timingOf(in, version)
		depends.ValidUntil = schedule.Earlier(depends.ValidUntil, timing.ValidUntil)
		if awaited == nil && in.gates.IsReadyBy(timing, next) {
			awaited = version
		}
	}
	var ahead, rest []timedVersion
	for _, queued := range queue {
		switch {
		case !leaves(queued) && in.gates.IsReadyBy(queued.timing, next):
			ahead = append(ahead, queued)
			continue
		case leaves(queued) && awaited != nil:
			update := in.update(in.pin, queued.version)
			queued.timing = in.gates.AfterStep(update, queued.timing, in.pin.Kind.Label(awaited))
		}
		rest = append(rest, queued)
	}
	return append(ahead, rest...), len(ahead), depends
}

// searchBySeries searches the leading versions of a queue, and the rest only if none of those passes. The two parts are
// searched apart, because a failure in one series says nothing about the other.
func searchBySeries(in pinInput, queue []timedVersion, leading int) (searchResult, Dependencies) {
	ahead, depends := searchPreflight(in, queue[:leading])
	if ahead.position < leading {
		return ahead, depends
	}
	found, restDepends := searchPreflight(in, queue[leading:])
	found.position += leading
	// The first rejection is the one that is reported, and it is the next series that can stop the pin.
	found.rejected = append(found.rejected, ahead.rejected...)
	return found, depends.and(restDepends)
}

// stepNotes end the reason of a pin for which a step keeps a newer version out of reach.
func stepNotes(pin *fleet.Pin, allowed allowedVersions) []string {
	if allowed.beyond == nil {
		return nil
	}
	if allowed.excluded.cause == impassable {
		return []string{allowed.excluded.reason}
	}
	return []string{fmt.Sprintf("%s is further on, and %s skips no series on the way",
		pin.Kind.Label(allowed.beyond), allowed.step)}
}
