package decide

import (
	"fmt"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight"
)

// fly preflights a version for the pin's own members. The strictest of their modes counts for all.
func (c *pinCase) fly(candidate *published, asker *pinCase) flight {
	size := c.sizeOf(candidate)
	strictest := off
	for _, m := range c.members {
		strictest = max(strictest, m.terms[size].mode())
	}
	skipped := flight{result: pawlv1.Preflight_PREFLIGHT_SKIPPED}
	// Without the new digest the tag must not move, as the cluster would go on running the old.
	if c.writesDigest() {
		if f := c.lookUp(c.members[0], candidate, asker); candidate.GetDigest() == "" {
			return f
		}
	}
	if f := c.readAge(candidate, asker); f.isPending || f.err != "" || f.objection != "" {
		return f
	}
	if strictest == off || c.Preflights == nil || c.isDry {
		return skipped
	}
	var f flight
	for i, m := range c.members {
		if !slices.ContainsFunc(c.members[:i], func(earlier *member) bool { return c.isImage() && earlier.Release == m.Release }) {
			f.join(m.assess(c.render(m, candidate, asker), m.given(c.spell(candidate)), size, strictest))
		}
	}
	// A tag's manifest is asked for last, so that only those that would be taken are.
	for _, m := range c.members {
		if c.isImage() && f.objection == "" && f.err == "" && !f.isPending {
			f.join(c.lookUp(m, m.shelf.byText[m.given(c.spell(candidate))], asker))
		}
	}
	return f
}

// lookUp asks for a tag's digest, which also shows that the tag is there.
func (c *pinCase) lookUp(m *member, version *published, asker *pinCase) flight {
	name := version.GetVersion()
	asker.wants = append(asker.wants, &pawlv1.DigestRequest{SourceId: m.source.GetId(), Tag: name})
	switch {
	case version.GetGone() && c.isImage():
		finding := &pawlv1.Finding{Check: string(preflight.Image), Blocking: true, Message: fmt.Sprintf("%s lists the tag %s, and has no image for it", m.source.GetAddress(), name)}
		return flight{
			result: pawlv1.Preflight_PREFLIGHT_FAILED, findings: m.place([]*pawlv1.Finding{finding}, name), objection: name + " fails preflight: " + describe(finding),
		}
	case version.GetDigestError() != "":
		return flight{err: fmt.Sprintf("cannot read the digest of %s: %s", name, version.GetDigestError())}
	}
	return flight{isPending: version.GetDigest() == ""}
}

// render asks how a member's release fares with the candidate, and with what its other pins are moving to.
func (c *pinCase) render(m *member, candidate *published, asker *pinCase) Answer {
	if !m.isRendered() {
		return Answer{Verdict: &pawlv1.Verdict{}} // the scanner has built the edit
	}
	if err := renderable(m.Release); err != nil && c.isImage() {
		return Answer{Verdict: &pawlv1.Verdict{NotCompared: err.Error()}}
	}
	check := Check{Before: m.Release, After: m.Release, Cluster: c.clusters[m.GetCluster()], Moves: map[string]string{}, WithDiff: c.route != byCommit}
	check.IsDeferred = !c.timingOf(candidate).isDue()
	for _, feeder := range c.feeders[m.Release] {
		move := feeder.planned
		switch {
		case feeder == c:
			move = candidate
		case slices.Contains(c.peers, feeder):
			move = feeder.equalTo(candidate)
		case feeder.plannedAt.After(c.timingOf(candidate).opening()) && !slices.Contains(c.party, feeder):
			move = nil
		}
		if move != nil && !feeder.addMove(&check, move) {
			return Answer{}
		}
	}
	if check.To == nil {
		check.From = c.charts[m.Release].runningWant(m.Release)
		check.To = check.From
	}
	answer := c.Preflights.Ask(check)
	asker.asked = append(asker.asked, asked{check, answer})
	return c.withoutOthers(answer)
}

// addMove puts the pin's move in a check. It returns false while that waits for a digest.
func (c *pinCase) addMove(check *Check, move *published) bool {
	text := c.spell(move)
	digest := ""
	if c.writesDigest() {
		digest = move.GetDigest()
		if digest == "" {
			return false
		}
	}
	if !c.isImage() {
		m := c.charts[check.After]
		check.From = m.runningWant(m.Release)
		check.To = m.archiveOf(m.given(text), digest)
		if len(c.pin.GetAlsoSets()) > 0 {
			check.Moves[c.pin.GetToken()] = strings.TrimPrefix(text, "v")
		}
		return true
	}
	check.Moves[c.pin.GetToken()] = text
	behind := ""
	if digest != "" {
		behind = "@" + digest
		if c.pin.GetDigest() == nil {
			check.Moves[c.pin.GetToken()] += behind
		} else {
			check.Moves[c.pin.GetDigestToken()] = c.spellDigest(digest)
		}
	}
	for _, m := range c.members {
		if m.Release == check.After {
			check.Images = append(check.Images, &pawlv1.IntendedImage{PinId: c.pin.GetId(), Reference: m.subject + ":" + m.given(text) + behind, Keys: m.image.GetKeys()})
		}
	}
	return true
}

// withoutOthers drops the findings that are about another pin's image alone.
func (c *pinCase) withoutOthers(answer Answer) Answer {
	isOthers := func(f *pawlv1.Finding) bool { return f.GetPinId() != "" && f.GetPinId() != c.pin.GetId() }
	if found := answer.Verdict.GetFindings(); slices.ContainsFunc(found, isOthers) {
		answer.Verdict = &pawlv1.Verdict{
			Findings:    slices.DeleteFunc(slices.Clone(found), isOthers),
			Unverified:  answer.Verdict.GetUnverified(),
			NotCompared: answer.Verdict.GetNotCompared(),
		}
	}
	return answer
}
