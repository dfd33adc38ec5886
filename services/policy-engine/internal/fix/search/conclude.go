package search

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// maxAlternatives bounds the edits that an ambiguous result lists.
const maxAlternatives = 4

// rival is edits that did as well as those that the search chose, at one of its steps.
type rival struct {
	chosen, other []edit
}

// into returns a draft with the rival's edits in the place of the chosen ones.
func (r rival) into(d draft) draft {
	d = d.without(func(e edit) bool {
		return e.isSet() && slices.ContainsFunc(r.chosen, func(c edit) bool { return slices.Equal(c.target, e.target) })
	})
	for _, e := range r.other {
		if !e.isSet() {
			d = d.withoutMovesOf(e.source)
		}
	}
	return d.with(r.other...)
}

// conclude uses the reserve of the budget to turn the best trial, which may be nil, into the result.
func (s *searcher) conclude(t *trial, isProved bool) *pawlv1.FixSearch {
	wasSpent := s.isSpent
	s.isSpent = false
	s.left = budget{renders: s.left.renders + reserve.renders, proofs: s.left.proofs + reserve.proofs}
	if t != nil && !isProved && !wasSpent {
		if proved := s.provedRival(t); proved != nil {
			t = proved
			isProved = true
		}
	}
	if !isProved {
		result := s.partial(t)
		if wasSpent || s.isSpent {
			s.markOutOfBudget(result)
		}
		return result
	}

	t = s.smallest(t)
	result := &pawlv1.FixSearch{
		Status:    pawlv1.FixStatus_FIX_STATUS_PROVED,
		Edits:     t.joined().messages(),
		Remaining: s.prove(t.draft).Blocking,
	}
	if all := s.alternatives(t); len(all) > 1 {
		reason := fmt.Sprintf("%d different edits each restore what the values did: %s", len(all), choicesIn(all))
		result = s.unsolved(nil, reason)
		result.Status = pawlv1.FixStatus_FIX_STATUS_AMBIGUOUS
		for _, d := range all {
			result.Alternatives = append(result.Alternatives, &pawlv1.ValueEdits{Edits: d.joined().messages()})
		}
	} else if s.isSpent || s.isOutOfTime {
		s.markOutOfBudget(result)
	}
	return result
}

// choicesIn says in what some drafts differ. It names keys, and does not quote their contents.
func choicesIn(all []draft) string {
	const maxNamed = 3
	var choices []string
	for _, d := range all {
		var steps []string
		for _, e := range d.edits {
			isLacking := func(other draft) bool {
				return !slices.Contains(lists.Map(other.edits, edit.effectText), e.effectText())
			}
			switch {
			case !slices.ContainsFunc(all, isLacking):
			case e.isSet():
				steps = append(steps, "set "+e.target.String())
			default:
				steps = append(steps, "move "+e.source.String()+" to "+e.target.String())
			}
		}
		choices = append(choices, text.List(steps, maxNamed))
	}
	return strings.Join(choices, "; or ")
}

// provedRival looks for a rival that the proof accepts, as the proof tells apart what the search cannot.
func (s *searcher) provedRival(t *trial) *trial {
	const maxRivals = 6
	for _, r := range s.rivals[:min(len(s.rivals), maxRivals)] {
		other := s.try(r.into(t.draft))
		if total(other.missing) <= total(t.missing) && s.isProved(other) {
			return other
		}
	}
	return nil
}

// smallest drops each edit that a proved trial does as well without. A move stays if it makes any difference.
func (s *searcher) smallest(t *trial) *trial {
	for _, e := range slices.Backward(t.edits) {
		rest := t.without(func(other edit) bool { return other.effectText() == e.effectText() })
		// Half of a split image may equal the default, but would then change with that default.
		isSplit := e.conversion == pawlv1.Conversion_CONVERSION_REGISTRY ||
			e.conversion == pawlv1.Conversion_CONVERSION_REPOSITORY
		if isSplit || len(rest.deletions()) > len(t.deletions()) || len(rest.messages()) == 0 {
			continue
		}
		smaller := s.try(rest)
		isNoWorse := e.isSet() || (sameFacts(smaller.missing, t.missing) && sameFacts(smaller.extra, t.extra))
		if isNoWorse && s.isAsGood(smaller, t) {
			t = smaller
		}
	}
	return t
}

func (s *searcher) isAsGood(other, proved *trial) bool {
	return s.isProved(other) && len(s.prove(other.draft).Blocking) <= len(s.prove(proved.draft).Blocking)
}

// alternatives returns a proved draft, and the different drafts that prove out too. An edit that only adds to another,
// or that only leaves out a part of it, is not different.
func (s *searcher) alternatives(t *trial) []draft {
	all := []draft{t.draft}
	for _, r := range s.rivals {
		d := r.into(t.draft)
		writes := d.writes()
		isKnown := slices.ContainsFunc(all, func(known draft) bool {
			return lists.ContainsAll(writes, known.writes()) || lists.ContainsAll(known.writes(), writes)
		})
		if isKnown || len(all) == maxAlternatives {
			continue
		}
		other := s.try(d)
		if other.isAccepted() && len(s.lostValues(other)) <= len(s.lostValues(t)) && s.isAsGood(other, t) {
			all = append(all, d)
		}
	}
	return all
}

// partial returns what is safe to suggest of a trial that is not proved. That has nothing made up, and deletes nothing
// that had an effect.
func (s *searcher) partial(t *trial) *pawlv1.FixSearch {
	if t == nil {
		return s.unsolved(nil, "no edit of the values that was tried makes the new chart render")
	}
	var madeUp, needed []string
	for _, e := range t.edits {
		if t.isMadeUp(e) {
			madeUp = append(madeUp, e.target.String())
		}
	}
	lost := s.lostValues(t)
	safe := t.without(func(e edit) bool { return t.isMadeUp(e) || t.isDoubtful(e, lost) })
	safe.refused = nil
	for _, at := range t.deletions() {
		isInSchema := func(finding *pawlv1.Finding) bool {
			return finding.GetCheck() == "schema" && overlap(resolve(s.Values, finding.GetKeys()), at)
		}
		// That a template refuses a value is only a guess, until an edit without the value is proved.
		if !s.haveNoEffect(append(slices.Clone(safe.refused), at)) {
			needed = append(needed, at.String())
		} else if slices.ContainsFunc(s.Findings, isInSchema) {
			safe = safe.refusing(at)
		}
	}
	// A key that is set to get past a failure is of no use if the failure stays, and may be why an object is gone.
	losesObject := slices.ContainsFunc(sortedFacts(t.missing), func(fact manifest.Fact) bool {
		return fact.Path == ".kind"
	})
	if madeUp != nil || needed != nil || losesObject {
		safe = safe.without(edit.isSet)
	}
	safe = s.withoutFaultyEdits(safe)
	outcome := s.prove(safe)
	reason := "no edit of the values that was tried mends what blocks the upgrade"
	if at := s.strandedSwitch(t); at != nil && len(lost) == 0 {
		lost = []effect{{at: at}}
	}
	switch {
	case needed != nil:
		reason = "the new chart refuses " + text.List(needed, 3) + ", and no other key was found with the same effect"
	case madeUp != nil:
		reason = "the new chart requires " + text.List(madeUp, 3) + ", and nothing shows what to set there"
	case len(outcome.Proof.GetObjections()) > 0:
		reason = outcome.Proof.GetObjections()[0]
	case len(lost) > 0:
		names := lists.Map(lost, func(e effect) string { return e.at.String() })
		reason = "no key of the new chart was found with the effect of " + text.List(names, 3)
	}
	result := s.unsolved(safe.joined().messages(), reason)
	result.Remaining = outcome.Blocking
	return result
}

// isDoubtful reports whether a move may restore something only by chance: all that it carries is still lost, or its
// value is a switch that goes to several keys.
func (t *trial) isDoubtful(e edit, lost []effect) bool {
	if e.isSet() {
		return false
	}
	isRestored := func(leaf path) bool {
		return !slices.ContainsFunc(lost, func(other effect) bool { return slices.Equal(other.at, leaf) })
	}
	hasOtherTarget := slices.ContainsFunc(t.edits, func(other edit) bool {
		return slices.Equal(other.source, e.source) && !slices.Equal(other.target, e.target)
	})
	isSwitch := shapeOf(get(t.values, e.source)) == switchShape
	return (isSwitch && hasOtherTarget) || !slices.ContainsFunc(leaves(t.values, e.source), isRestored)
}

// withoutFaultyEdits drops the edits whose targets a finding blames, and the other edits of the same sources.
func (s *searcher) withoutFaultyEdits(d draft) draft {
	findings := s.prove(d).Blocking
	isBlamed := func(e edit) bool {
		return slices.ContainsFunc(findings, func(finding *pawlv1.Finding) bool {
			// A finding that no value can mend names the switch that turns its object on.
			isLasting := slices.Contains([]string{"immutable", "data-loss", "crd"}, finding.GetCheck())
			return !isLasting && pathOfKeys(finding.GetKeys()...).IsWithin(pathOfKeys(e.target.Keys()...))
		})
	}
	return d.without(func(e edit) bool {
		return slices.ContainsFunc(d.edits, func(other edit) bool {
			isSame := slices.Equal(other.target, e.target) || (!e.isSet() && slices.Equal(other.source, e.source))
			return isSame && isBlamed(other)
		})
	})
}

func (s *searcher) unsolved(edits []*pawlv1.ValueEdit, reason string) *pawlv1.FixSearch {
	result := &pawlv1.FixSearch{
		Status:    pawlv1.FixStatus_FIX_STATUS_NONE,
		Edits:     edits,
		Remaining: s.Findings,
		Reason:    reason,
	}
	if len(edits) > 0 {
		result.Status = pawlv1.FixStatus_FIX_STATUS_PARTIAL
	}
	if s.isSpent {
		s.markOutOfBudget(result)
	}
	return result
}

func (s *searcher) markOutOfBudget(result *pawlv1.FixSearch) {
	all := budgetFor(s.Candidate.Chart)
	result.Status = pawlv1.FixStatus_FIX_STATUS_OUT_OF_BUDGET
	result.Reason = fmt.Sprintf("the search ran out of its budget of %d renders and %d proofs", all.renders, all.proofs)
	if s.isOutOfTime {
		// How far the search has got differs from one machine to the next, so that is not reported.
		result.Edits = nil
		result.Remaining = s.Findings
		result.Reason = "the search ran out of time"
	}
}
