package decide

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/gate"
)

// conclude turns the result of the search into a choice with its reason.
func conclude(in pinInput, allowed allowedVersions, queue []timedVersion, found searchResult) choice {
	c := newChoice(in.pin, pawlv1.State_STATE_UNSPECIFIED, "")
	c.considered = allowed.versions
	c.rejected = found.rejected
	c.quarantined = allowed.barredVersion(in.pin)
	if found.result.Error != "" && !found.result.IsPending {
		return c.withState(pawlv1.State_STATE_ERROR, found.result.Error)
	}
	c.findings = findingsOf(found.rejected)
	if found.position == len(queue) {
		first := found.rejected[0]
		c.preflight = cmp.Or(first.Status, pawlv1.Preflight_PREFLIGHT_FAILED)
		c.withheld = first.Label
		c.unverified = lists.Set(first.Unverified)
		reason := withNotes(describeRejected(found), stepNotes(in.pin, allowed))
		return c.withState(pawlv1.State_STATE_BLOCKED, reason)
	}
	target := queue[found.position]
	c.target = in.pin.Kind.PinText(target.version)
	c.plan = plan{version: target.version, timing: target.timing, at: target.timing.Opening()}
	if found.result.IsPending {
		c.isPending = true
		return c.withState(pawlv1.State_STATE_WAITING, describePending(in, target.version))
	}
	return concludePassed(c, in.pin, allowed, queue, found)
}

// concludePassed completes the choice of a target that has passed preflight.
func concludePassed(
	c choice, pin *fleet.Pin, allowed allowedVersions, queue []timedVersion, found searchResult,
) choice {
	target := queue[found.position]
	c.policy = pin.DescribePolicy(pin.Kind.SizeOf(target.version))
	c.preflight = found.result.Status
	c.findings = append(c.findings, found.result.FirstFindings()...)
	c.unverified = lists.Set(found.result.Unverified)
	c.watchedNames = lists.Set(found.result.WatchedNames)
	c.hasSupersededValues = found.result.HasSupersededValues
	c.targetDigest = digestOf(pin, target.version)
	if found.position > 0 {
		c.remarks = []string{describeRejected(found)}
	}
	c.remarks = slices.Concat(c.remarks, found.result.Remarks(), describeApprovals(pin, target.version))

	deferred := newestDeferred(allowed.versions, queue[found.position:])
	notes := slices.Concat(c.remarks, pin.Kind.PassedOver(target.version))
	if deferred != nil {
		why := whyLater(pin, allowed.step, *deferred, target)
		notes = append(notes, pin.Kind.Label(deferred.version)+" "+why)
	}
	notes = slices.Concat(notes, stepNotes(pin, allowed), generalNotes(pin, allowed.excluded))

	if !target.timing.IsPastGates() {
		c.waits = target.timing.Waits
		c.notBefore = target.timing.NotBefore()
		reason := pin.Kind.Label(target.version) + " waits " + gate.Describe(c.waits)
		return c.withState(pawlv1.State_STATE_WAITING, withNotes(reason, notes))
	}
	reason := fmt.Sprintf("the newest that policy %s allows", c.policy)
	if step := allowed.step; step != nil && step.Next != step.Current {
		series, _ := step.SeriesOf(target.version)
		reason = fmt.Sprintf("the newest of %s that policy %s allows", series, c.policy)
	}
	if pin.Kind.FollowsDigest() {
		digest := text.ShortDigest(target.version.Digest())
		reason = fmt.Sprintf("the tag %s now has the digest %s", target.version.Text, digest)
	}
	if found.position > 0 {
		reason += " and that passes preflight"
	}
	if deferred != nil {
		reason += " for now"
	}
	return c.withState(pawlv1.State_STATE_UPDATE, withNotes(reason, notes))
}

func withNotes(reason string, notes []string) string {
	return strings.Join(append([]string{reason}, notes...), "; ")
}

func describePending(in pinInput, version *candidate.Version) string {
	pin := in.pin
	needsDigest := pin.WritesDigest() || in.gates.AgeChecks(in.update(pin, version)) != nil
	if needsDigest && pin.Primary().Index.IsRegistry && version.Digest() == "" {
		return fmt.Sprintf("the digest of %s has not been read yet", pin.Kind.PinText(version))
	}
	return fmt.Sprintf("the preflight of %s has not ended yet", pin.Kind.PinText(version))
}

// findingsOf keeps all findings of the first rejected version, and the blocking findings of the others. If those are
// too many, it keeps only blocking findings.
func findingsOf(rejected []Rejection) []*pawlv1.Finding {
	var findings []*pawlv1.Finding
	for i, rejection := range rejected {
		for _, finding := range rejection.Findings {
			if i == 0 || finding.GetBlocking() {
				findings = append(findings, finding)
			}
		}
	}
	if len(findings) > assess.MaxFindings {
		findings = slices.DeleteFunc(findings, func(finding *pawlv1.Finding) bool { return !finding.GetBlocking() })
	}
	return findings[:min(len(findings), assess.MaxFindings)]
}

// describeRejected says why the versions before the position at which the search ended are not taken.
func describeRejected(found searchResult) string {
	reason := found.rejected[0].Objection
	if others := lists.Map(found.rejected[1:], func(r Rejection) string { return r.Label }); len(others) > 0 {
		reason += "; also skipped: " + text.List(others, 4)
	}
	if untried := found.position - len(found.rejected); untried > 0 {
		reason += fmt.Sprintf("; the search stopped early, with %s not tried", text.Count(untried, "allowed version"))
	}
	return reason
}

// describeApprovals says who has let a version past which gates.
func describeApprovals(pin *fleet.Pin, version *candidate.Version) []string {
	var remarks []string
	for _, approval := range pin.Approvals {
		if slices.ContainsFunc(pin.Members, func(m *fleet.Member) bool { return m.IsApprovedBy(approval, version) }) {
			author := approval.GetAuthor()
			remarks = append(remarks, fmt.Sprintf("approved past %s by %s: %s",
				text.FormatGates(approval.GetGates()), author.GetName(), author.GetReason()))
		}
	}
	return remarks
}

// newestDeferred takes the rest of the queue, which starts with the target. It returns the newest version in there
// that outranks the target, or nil.
func newestDeferred(newestFirst []*candidate.Version, rest []timedVersion) *timedVersion {
	for _, version := range newestFirst {
		switch i := slices.IndexFunc(rest, func(queued timedVersion) bool { return queued.version == version }); {
		case i == 0:
			return nil
		case i > 0:
			return &rest[i]
		}
	}
	return nil
}

// whyLater completes a sentence about a version that outranks the target and has not been tried.
func whyLater(pin *fleet.Pin, step *fleet.Step, newer, target timedVersion) string {
	switch {
	case step.LeavesSeries(newer.version) && !step.LeavesSeries(target.version):
		return fmt.Sprintf("is the step after %s", pin.Kind.Label(target.version))
	case newer.timing.Opening().After(target.timing.Opening()):
		return "waits " + gate.Describe(newer.timing.Waits)
	}
	return "comes later, as more of the wave has had " + pin.Kind.Label(target.version)
}

// generalNotes end the reason of any target, whether it is due or has to wait.
func generalNotes(pin *fleet.Pin, excluded objection) []string {
	var notes []string
	if excluded.cause >= notForAll && excluded.cause != impassable { // stepNotes has that reason
		notes = append(notes, excluded.reason)
	}
	if also := pin.Spec.GetAlsoSets(); len(also) > 0 {
		notes = append(notes, text.List(also, 3)+" changes with it")
	}
	if gate.IsUngated(pin) {
		notes = append(notes, "no earlier wave has this release, so waves do not gate it")
	}
	return notes
}
