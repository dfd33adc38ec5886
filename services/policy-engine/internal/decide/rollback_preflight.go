package decide

import (
	"cmp"
	"maps"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight"
)

// rollbackTargets has the version that each pin of one rollback goes back to.
type rollbackTargets map[*pinCase]*published

func (j *judge) targetsOf(reversals []*pawlv1.Reversal) rollbackTargets {
	targets := rollbackTargets{}
	for _, r := range reversals {
		c := j.cases[r.GetPinId()]
		targets[c] = c.asCandidate(r.GetTo())
	}
	return targets
}

// asCandidate describes a version, spelled as the pin has it, whether or not its source still lists it.
func (c *pinCase) asCandidate(written *pawlv1.Pinned) *published {
	lead := c.members[0]
	version := &pawlv1.Version{Version: lead.prefix + written.GetVersion() + lead.suffix, Digest: written.GetDigest()}
	if version.GetDigest() != "" && !strings.Contains(version.GetDigest(), ":") {
		version.Digest = "sha256:" + version.GetDigest()
	}
	candidate := &published{Version: version, text: lead.given(written.GetVersion())}
	candidate.number, _ = policy.ParseVersion(candidate.text) // a tag need not be a version
	return candidate
}

// preflightRollbacks returns the result for each reversal, and for all of them together.
func (j *judge) preflightRollbacks(reversals []*pawlv1.Reversal) (each []flight, all flight) {
	targets := j.targetsOf(reversals)
	for _, r := range reversals {
		result := j.cases[r.GetPinId()].preflightRollback(targets)
		each = append(each, result)
		all.join(result)
	}
	return each, all
}

// refusal says why a rollback must not go ahead unforced, or returns "".
func (f flight) refusal() string {
	if f.objection == "" && f.err != "" {
		return "its preflight could not be made: " + f.err
	}
	return f.objection
}

// rollbackRemarks are what a rollback's commit says of its verdict.
func (f flight) rollbackRemarks() (remarks []string) {
	if f.overridden != "" {
		remarks = append(remarks, f.overridden)
	} else if len(f.unverified) > 0 {
		remarks = append(remarks, "unverified: "+text.List(lists.Set(f.unverified), 1))
	}
	var unread []string
	for _, finding := range f.findings {
		if isLostValue(finding) {
			unread = append(unread, finding.GetPath())
		}
	}
	if len(unread) > 0 {
		remarks = append(remarks, "the older chart does not read "+text.List(lists.Set(unread), 5))
	}
	return remarks
}

// forced returns the verdict and the remarks for a rollback that goes ahead whatever was found.
func (f flight) forced() (pawlv1.Preflight, []string) {
	switch {
	case f.objection != "":
		return f.result, []string{"forced, although " + f.refusal()}
	case f.err != "":
		return pawlv1.Preflight_PREFLIGHT_UNVERIFIED, []string{"forced, although " + f.refusal()}
	case f.isPending:
		return pawlv1.Preflight_PREFLIGHT_UNVERIFIED, []string{"forced before its preflight had ended"}
	}
	return f.result, append([]string{"forced"}, f.rollbackRemarks()...)
}

func isLostValue(finding *pawlv1.Finding) bool {
	return finding.GetCheck() == string(preflight.LostValue)
}

// preflightRollback checks the way back for the pin's members, under the mode of the upgrade that it undoes.
func (c *pinCase) preflightRollback(targets rollbackTargets) flight {
	target := targets[c]
	size := sizeBetween(&pawlv1.Release{Version: c.spell(target)}, &pawlv1.Release{Version: c.decision.GetCurrent()})
	strictest := off
	for _, m := range c.members {
		strictest = max(strictest, m.terms[size].mode())
	}
	skipped := flight{result: pawlv1.Preflight_PREFLIGHT_SKIPPED}
	if c.Preflights == nil {
		return skipped
	}
	// No mode lets a rollback go to a version that the cluster could not fetch.
	if strictest < on {
		found := c.requirePublished(target, size)
		if found.refusal() != "" || found.isPending {
			return found
		}
	}
	if strictest == off {
		return skipped
	}
	var result flight
	for _, m := range c.members {
		result.join(m.assessRollback(c.askAboutRollback(m, targets), m.given(c.spell(target)), size, strictest))
	}
	return result
}

// requirePublished objects to a target that the source of any member lacks.
func (c *pinCase) requirePublished(target *published, size policy.Size) flight {
	var result flight
	for _, m := range c.members {
		result.join(m.assessRollback(c.lookUpRollback(m, target), m.given(c.spell(target)), size, on))
	}
	return result
}

// assessRollback is assess without accept. An accept that once let a version in says nothing about going back to it.
func (m *member) assessRollback(answer Answer, version string, size policy.Size, mode mode) flight {
	own := m.terms[size]
	own.Settings = maps.Clone(own.Settings)
	delete(own.Settings, policy.KeyAccept)
	withoutAccept := *m
	withoutAccept.terms = map[policy.Size]terms{size: own}
	result := withoutAccept.assess(answer, version, size, mode)
	dropAdvice := func(reason string) string { return strings.TrimSuffix(reason, "; "+m.adviseOnNotCompared(version)) }
	result.objection = dropAdvice(result.objection)
	result.unverified = lists.Map(result.unverified, dropAdvice)
	return result
}

func (c *pinCase) askAboutRollback(m *member, targets rollbackTargets) Answer {
	if m.shelf == nil || c.isImage() {
		found := c.lookUpRollback(m, targets[c])
		if found.Verdict == nil || len(found.Verdict.GetFindings()) > 0 || !m.isRendered() {
			return found
		}
	}
	return c.renderRollback(m, targets)
}

// lookUpRollback asks whether the source still has the chart or the image. A digest is what the cluster would pull,
// if git has one.
func (c *pinCase) lookUpRollback(m *member, target *published) Answer {
	if m.shelf == nil {
		return Answer{Error: cmp.Or(c.unreadable(m), "the versions of "+m.subject+" are not known")}
	}
	if c.isImage() {
		return c.ask(Check{To: source.ImageIn(m.source, cmp.Or(target.GetDigest(), m.given(c.spell(target))))})
	}
	return c.ask(Check{To: m.lookUpAfresh(c.spell(target), target.GetDigest()), IsLookUp: true})
}

// ask returns the answer to a check, and records that the pin's decision rests on it.
func (c *pinCase) ask(check Check) Answer {
	answer := c.Preflights.Ask(check)
	c.asked = append(c.asked, asked{check, answer})
	return answer
}

// renderRollback compares a member's release with what all the pins that go back would make of it.
func (c *pinCase) renderRollback(m *member, targets rollbackTargets) Answer {
	if err := renderable(m.Release); err != nil {
		return Answer{Verdict: &pawlv1.Verdict{NotCompared: err.Error()}}
	}
	chart := c.charts[m.Release]
	check := Check{Before: m.Release, After: m.Release, Cluster: c.clusters[m.GetCluster()], Moves: map[string]string{}}
	check.From = chart.runningWant(m.Release)
	check.To = check.From
	for _, feeder := range c.feeders[m.Release] {
		target := targets[feeder]
		if target == nil || feeder.members[0].shelf == nil {
			continue
		}
		feeder.addMove(&check, target)
		if !feeder.isImage() {
			check.To = chart.lookUpAfresh(feeder.spell(target), target.GetDigest())
		}
	}
	answer := c.ask(check)
	if why := chart.whyNeverApplied(answer); why != "" && check.To != check.From {
		answer = c.compareWithPrevious(chart, check, answer, why)
	}
	answer = c.withoutOthers(answer)
	answer.Verdict = proto.CloneOf(answer.Verdict)
	// A value that only the newer chart reads had no effect before the upgrade either.
	for _, finding := range answer.Verdict.GetFindings() {
		finding.Blocking = finding.GetBlocking() && !isLostValue(finding)
	}
	return answer
}

// lookUpAfresh has the scanner find a chart's version in the source itself, as Flux will. The catalog may be a scan
// behind, and an archive that Pawl has kept does not show that the version is still published.
func (m *member) lookUpAfresh(pinText, digest string) *pawlv1.ArchiveRequest {
	version := m.given(pinText)
	if m.GetField() == pawlv1.PinField_PIN_FIELD_TAG {
		version = strings.ReplaceAll(version, "+", "_")
	}
	return source.Written(&pawlv1.Release{
		Source: m.GetSource(), Chart: m.GetChart(), Field: m.GetField(), Version: version, Digest: digest,
	})
}
