package decide

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

const (
	// The newest versions are tried in turn. Among the rest the search halves, as what one version breaks mostly stays broken.
	triedInTurn = 12
	halvings    = 6
	// ahead is how many more are asked for at once when the newest has failed.
	ahead       = 2
	maxFindings = 200
)

// search looks for the newest allowed version that passes preflight.
type search struct {
	*pinCase
	// allowed is in the order of trying, which is newest first unless gates come between.
	allowed []*published
	byRank  []*published
}

type failure struct {
	version string
	flight
}

func (c *pinCase) search(byRank []*published, telling objection) {
	allowed := c.inTurn(byRank)
	s := &search{pinCase: c, allowed: allowed, byRank: byRank}
	best := len(allowed)
	chosen := flight{}
	for low, tries := 0, 0; low < best && tries < triedInTurn+halvings; tries++ {
		i := low
		if tries >= triedInTurn {
			i = (low + best) / 2
		}
		switch f := s.flyWithPeers(allowed[i]); {
		case f.objection != "" && !f.isPending:
			low = i + 1
			s.failed = append(s.failed, failure{c.label(allowed[i]), f})
		case f.isPending:
			s.await(i)
			return
		case f.err != "":
			c.conclude(pawlv1.State_STATE_ERROR, f.err)
			return
		default:
			best = i
			chosen = f
		}
	}
	s.record(chosen)
	if best == len(allowed) {
		c.decision.Preflight = cmp.Or(s.failed[0].result, pawlv1.Preflight_PREFLIGHT_FAILED)
		c.decision.Withheld = s.failed[0].version
		c.decision.Unverified = lists.Set(s.failed[0].unverified)
		c.conclude(pawlv1.State_STATE_BLOCKED, s.passedOver(best))
		return
	}
	s.take(best, chosen, telling)
}

// flyWithPeers keeps only the pin's own findings, as each peer has its decision.
func (s *search) flyWithPeers(candidate *published) flight {
	f := s.fly(candidate, s.pinCase)
	for _, peer := range s.peers {
		if peer == s.pinCase {
			continue
		}
		theirs := peer.fly(peer.equalTo(candidate), s.pinCase)
		if theirs.objection != "" {
			theirs.objection = fmt.Sprintf("for %s, which shares this version, %s", peer.decision.GetName(), theirs.objection)
			theirs.result = cmp.Or(theirs.result, pawlv1.Preflight_PREFLIGHT_FAILED)
		} else {
			theirs.result = pawlv1.Preflight_PREFLIGHT_UNSPECIFIED
		}
		f.join(flight{result: theirs.result, objection: theirs.objection, isPending: theirs.isPending, err: theirs.err})
	}
	return f
}

func (s *search) await(i int) {
	for next := i + 1; i > 0 && next < min(i+1+ahead, len(s.allowed), triedInTurn); next++ {
		s.flyWithPeers(s.allowed[next])
	}
	s.record(flight{})
	reason := "the preflight of %s has not ended yet"
	if (s.writesDigest() || s.agings(s.allowed[i]) != nil) && s.members[0].shelf.isTags && s.allowed[i].GetDigest() == "" {
		reason = "the digest of %s has not been read yet"
	}
	s.isPending = true
	s.plan(s.allowed[i])
	s.conclude(pawlv1.State_STATE_WAITING, fmt.Sprintf(reason, s.decision.GetTarget()))
}

func (s *search) plan(target *published) {
	s.decision.Target, s.planned, s.plannedAt = s.spell(target), target, s.timingOf(target).opening()
}

// record keeps the newest failure's findings whole, what blocks the others, and all of the chosen version's.
func (s *search) record(chosen flight) {
	var findings []*pawlv1.Finding
	for i, f := range s.failed {
		findings = append(findings, slices.DeleteFunc(f.findings, func(found *pawlv1.Finding) bool { return i > 0 && !found.GetBlocking() })...)
	}
	kept := func(all []*pawlv1.Finding) []*pawlv1.Finding {
		if len(all) > maxFindings {
			all = slices.DeleteFunc(all, func(found *pawlv1.Finding) bool { return !found.GetBlocking() })
		}
		return all[:min(len(all), maxFindings)]
	}
	s.decision.Findings = append(kept(findings), chosen.findings[:min(len(chosen.findings), maxFindings)]...)
}

// passedOver says why the first count versions are not taken.
func (s *search) passedOver(count int) string {
	reason := s.failed[0].objection
	if others := lists.Map(s.failed[1:], func(f failure) string { return f.version }); len(others) > 0 {
		reason += "; passed over too: " + text.List(others, 4)
	}
	if untried := count - len(s.failed); untried > 0 {
		reason += fmt.Sprintf("; the search stopped early, with %s not tried", text.Count(untried, "allowed version"))
	}
	return reason
}

func (s *search) take(i int, chosen flight, telling objection) {
	target := s.allowed[i]
	d := s.decision
	s.plan(target)
	d.Policy = s.policies(s.sizeOf(target))
	d.Preflight = chosen.result
	d.Unverified = lists.Set(chosen.unverified)
	if s.writesDigest() {
		d.TargetDigest = target.GetDigest()
	}
	reason := fmt.Sprintf("the newest that policy %s allows", d.GetPolicy())
	if s.followsDigest() {
		reason = fmt.Sprintf("the tag %s now has the digest %s", target.text, text.ShortDigest(target.GetDigest()))
	}
	if i > 0 {
		reason = reason + " and that passes preflight"
		s.remarks = append(s.remarks, s.passedOver(i))
	}
	if chosen.overridden != "" {
		s.remarks = append(s.remarks, chosen.overridden)
	} else if len(chosen.unverified) > 0 {
		s.remarks = append(s.remarks, "unverified: "+text.List(d.GetUnverified(), 1))
	}
	s.remarks = append(s.remarks, s.approvals(target)...)
	notes := s.notesOn(i, telling)
	if t := s.timingOf(target); !t.isDue() {
		s.awaitGates(t, notes)
		return
	}
	if s.deferred(i) != nil {
		reason += " for now"
	}
	s.conclude(pawlv1.State_STATE_UPDATE, reason+notes)
}

// deferred returns the newest version that outranks the one chosen and comes after it in turn, or nil.
func (s *search) deferred(chosen int) *published {
	for _, version := range s.byRank[:slices.Index(s.byRank, s.allowed[chosen])] {
		if slices.Contains(s.allowed[chosen:], version) {
			return version
		}
	}
	return nil
}

// notesOn is the end of the reason, whether the choice is due or has to wait.
func (s *search) notesOn(chosen int, telling objection) string {
	notes := append([]string{""}, s.remarks...)
	if newer := s.deferred(chosen); newer != nil {
		notes = append(notes, s.label(newer)+" "+s.whyLater(newer))
	}
	if telling.ground >= notForAll {
		notes = append(notes, telling.reason)
	}
	if also := s.pin.GetAlsoSets(); len(also) > 0 {
		notes = append(notes, text.List(also, 3)+" changes with it")
	}
	if slices.ContainsFunc(s.members, (*member).isUngated) {
		notes = append(notes, "no earlier wave has this release, so waves do not gate it")
	}
	return strings.Join(notes, "; ")
}

// whyLater is for a version that outranks the target, and that has not been tried.
func (c *pinCase) whyLater(version *published) string {
	if t := c.timingOf(version); t.opening().After(c.timingOf(c.planned).opening()) {
		return "waits " + t.describe()
	}
	return "comes later, as more of the wave has had " + c.label(c.planned)
}
