package explain

import (
	"maps"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/gate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/propose"
)

const (
	// versionsShown bounds the versions that are named for one reason, and maxReasons bounds the reasons.
	versionsShown = 20
	maxReasons    = 60
)

// describeCandidates says what has become of each candidate, and then why some tags are not candidates.
func describeCandidates(round *decide.Round, final propose.FinalPin) []*pawlv1.Candidates {
	if !final.HasCandidates {
		return nil
	}
	kind := final.Pin.Kind
	e := candidateExplainer{FinalPin: final, inspection: round.Inspect(final.Pin, final.Shown.Route)}
	var groups []*pawlv1.Candidates
	isBelowTarget := false
	for _, version := range kind.Newer() {
		isTarget := final.Shown.Decision.GetTarget() == kind.PinText(version)
		groups = addCandidate(groups, kind.Label(version), e.reasonFor(version, isTarget, isBelowTarget))
		if last := groups[len(groups)-1]; last.GetCount() == 1 {
			last.Taken = isTarget && final.Shown.IsDue()
		}
		isBelowTarget = isBelowTarget || isTarget
	}
	groups = groups[:min(len(groups), maxReasons)]
	excluded := kind.Excluded()
	for _, why := range slices.Sorted(maps.Keys(excluded)) {
		for _, tag := range slices.Backward(excluded[why]) {
			groups = addCandidate(groups, tag, "it is not a candidate, as it has "+why)
		}
	}
	return groups
}

// addCandidate adds a version to the last group if that has the same reason, and otherwise to a new group.
func addCandidate(groups []*pawlv1.Candidates, version, reason string) []*pawlv1.Candidates {
	if n := len(groups); n == 0 || groups[n-1].GetReason() != reason {
		groups = append(groups, &pawlv1.Candidates{Reason: reason})
	}
	last := groups[len(groups)-1]
	last.Count++
	if last.GetCount() <= versionsShown {
		last.Versions = append(last.Versions, version)
	}
	return groups
}

type candidateExplainer struct {
	propose.FinalPin
	inspection decide.Inspection
}

// reasonFor calls the version "it", so that neighbours with the same fate get the same reason.
func (e candidateExplainer) reasonFor(version *candidate.Version, isTarget, isBelowTarget bool) string {
	if reason := e.recordedReason(version, isTarget); reason != "" {
		name := e.Pin.Kind.PinText(version)
		reason = strings.Replace(reason, name+" is", "it is", 1)
		return strings.Replace(reason, name+" fails", "it fails", 1)
	}
	shown := e.Shown
	step := e.Pin.Step
	switch {
	case isTarget:
		return e.describeTarget(version)
	case isBelowTarget:
		return "it is allowed, but " + shown.Decision.GetTarget() + " is newer"
	case shown.Planned != nil && step.LeavesSeries(version) && !step.LeavesSeries(shown.Planned):
		return "it " + e.inspection.WhyLater(version, shown.Planned)
	case shown.Planned != nil && slices.Contains(shown.Considered, version):
		if !e.inspection.Timing(version).IsPastGates() || len(shown.Rejected) == 0 {
			return "it " + e.inspection.WhyLater(version, shown.Planned)
		}
	}
	return "it is allowed, but was not tried"
}

// recordedReason returns the objection of the policy or of preflight, or the reason of another route that has the
// version as its target. It returns "" if there is no such reason.
func (e candidateExplainer) recordedReason(version *candidate.Version, isTarget bool) string {
	if objection := e.inspection.Objection(version); objection != "" {
		return objection
	}
	for _, rejection := range e.Shown.Rejected {
		if rejection.Label == e.Pin.Kind.Label(version) {
			return rejection.Objection
		}
	}
	for _, route := range e.Proposed {
		if !isTarget && route.Planned == version {
			return route.Decision.GetReason()
		}
	}
	return ""
}

var preflightNotes = map[pawlv1.Preflight]string{
	pawlv1.Preflight_PREFLIGHT_PASSED:     "; preflight passed",
	pawlv1.Preflight_PREFLIGHT_SKIPPED:    "; preflight is off",
	pawlv1.Preflight_PREFLIGHT_UNVERIFIED: "; preflight could not check all of it",
	pawlv1.Preflight_PREFLIGHT_FAILED:     "; its findings are overridden",
}

func (e candidateExplainer) describeTarget(version *candidate.Version) string {
	decision := e.Shown.Decision
	if e.Shown.IsDue() {
		return "it is taken, as the newest that nothing holds back" + preflightNotes[decision.GetPreflight()]
	}
	switch timing := e.inspection.Timing(version); {
	case timing.IsPastGates() && decision.GetByRequest():
		return "it is next, and goes by pull request"
	case !timing.IsPastGates() && decision.GetWaits() != nil:
		return "it is next, and waits " + gate.Describe(timing.Waits)
	}
	return "it is next, and has to wait"
}
