package decide

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight"
)

// whyNeverApplied says why the cluster cannot have applied the chart version that git has for a member, given the
// answer to a comparison with that version. It returns "" if the version may be running.
func (m *member) whyNeverApplied(answer Answer) string {
	if answer.Verdict.GetNotCompared() == "" || m.hasRunPinnedVersion() {
		return ""
	}
	areValuesKnown := len(m.GetUnknown()) == 0 && (!m.GetHasLiveValues() || m.doubt() == "")
	if failure := preflight.BrokenCurrent(answer.Verdict); failure != "" && areValuesKnown {
		return fmt.Sprintf("it does not render (%s)", failure)
	}
	// A version that is listed, or that the cluster has tried, was published once.
	wasTried := isSameVersion(m.course().GetStatus().GetAttempted(), m.GetVersion())
	if answer.IsCurrentMissing && !wasTried && m.shelf != nil && m.archiveOf(m.GetVersion(), "") == nil {
		return "its source does not have it"
	}
	return ""
}

// hasRunPinnedVersion reports whether the member's cluster has ever reported the chart version in git as deployed.
func (m *member) hasRunPinnedVersion() bool {
	return isSameVersion(m.running(), m.GetVersion()) ||
		slices.ContainsFunc(m.course().GetHealthyPeriods(), func(stint *pawlv1.HealthyPeriod) bool {
			return stint.GetField() == "" && isSameVersion(stint.GetVersion().GetVersion(), m.GetVersion())
		})
}

// compareWithPrevious repeats the check of a rollback from a chart version that was never applied. The cluster
// still runs the version before that, so the target is compared with it. Without one, the first answer stands.
func (c *pinCase) compareWithPrevious(chart *member, check Check, first Answer, why string) Answer {
	pin := chart.of
	raise, cameDown := pin.lastRaise(chart)
	if pin.lacksHistory {
		return Answer{}
	}
	// After a step down, the cluster may still run the higher version.
	if raise == nil || cameDown {
		return first
	}
	previous := pin.asCandidate(chart.asWritten(raise.GetFrom()))
	check.From = chart.lookUpAfresh(pin.spell(previous), previous.GetDigest())
	answer := c.ask(check)
	if answer.Verdict == nil {
		return answer
	}
	note := fmt.Sprintf("%s cannot have been applied, as %s, so the cluster is taken to run %s",
		chart.GetVersion(), why, raise.GetFrom().GetVersion())
	answer.Verdict = proto.CloneOf(answer.Verdict)
	answer.Verdict.Unverified = slices.Insert(answer.Verdict.GetUnverified(), 0, note)
	return answer
}
