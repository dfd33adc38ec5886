package search

import (
	"maps"
	"regexp"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

const (
	// maxRefusals bounds the failures of the new chart that a search tries to get past.
	maxRefusals = 40
	// maxStarts bounds the accepted drafts that a search tries to improve.
	maxStarts = 3
)

// fieldNamePattern matches the fields that may be keys of values. Those of Helm's own objects start with a capital.
var fieldNamePattern = regexp.MustCompile(`^[a-z][\w-]*$`)

// searcher is the state of one search.
type searcher struct {
	Upgrade

	// before is the current render, and noise has its fields that differ from one render to the next.
	before manifest.Set
	noise  map[manifest.Field]bool

	oldKeys, newKeys chartKeys
	// targets are the new chart's keys, as far as they apply to this release. isTarget has their paths.
	targets  []key
	isTarget map[string]bool
	// fieldNames are the fields that the new chart's templates select from anything.
	fieldNames []string
	// messages is what the new chart has said in its failures.
	messages string

	// What earlier renders and proofs have shown.
	variations   map[string]*difference
	feeds        []feed
	outcomes     map[string]Outcome
	seenFailures map[string]int
	// reached says for each value how many keys were tried for it in vain.
	reached map[string]int
	rivals  []rival

	left                 budget
	renders              int
	isSpent, isOutOfTime bool
}

// Run searches for an edit of the values that the proof accepts. Unless it runs out of time, the same upgrade always
// gives the same result.
//
// It first gets the new chart to render at all, by taking out the values that the chart refuses and by setting those
// that it requires. It then improves that draft one edit at a time, and keeps what brings the render closer to the
// current one.
func Run(upgrade Upgrade) *pawlv1.FixSearch {
	s := newSearcher(upgrade)
	var result *pawlv1.FixSearch
	if s.renderCurrent() {
		result = s.conclude(s.explore())
	} else {
		result = s.unsolved(nil, "the current version does not render, so there is nothing to compare an edit with")
	}
	result.Renders = int32(s.renders)
	return result
}

func newSearcher(upgrade Upgrade) *searcher {
	if upgrade.Values.Map() == nil {
		upgrade.Values.Raw = manifest.Map{}
	}
	all := budgetFor(upgrade.Candidate.Chart)
	s := &searcher{
		Upgrade:      upgrade,
		noise:        map[manifest.Field]bool{},
		oldKeys:      keysOf(upgrade.Current.Chart),
		newKeys:      keysOf(upgrade.Candidate.Chart),
		isTarget:     map[string]bool{},
		variations:   map[string]*difference{},
		outcomes:     map[string]Outcome{},
		seenFailures: map[string]int{},
		left:         budget{renders: all.renders - reserve.renders, proofs: all.proofs - reserve.proofs},
	}
	s.targets = s.newKeys.placedIn(s.Values, s.oldKeys)
	for _, k := range s.targets {
		s.isTarget[k.at.String()] = true
	}
	s.fieldNames = slices.DeleteFunc(slices.Sorted(maps.Keys(s.newKeys.fields)), func(field string) bool {
		return !fieldNamePattern.MatchString(field)
	})
	return s
}

// renderCurrent renders the current version twice, to tell which fields are random, and reports whether it renders.
func (s *searcher) renderCurrent() bool {
	first, err := s.render(s.Current, s.Values)
	if err != nil {
		return false
	}
	second, err := s.render(s.Current, s.Values)
	if err != nil {
		return false
	}
	s.before = first
	varying, _ := first.Compare(second, nil)
	for fact := range varying {
		s.noise[fact.Field] = true
	}
	return true
}

// explore returns the best trial that the new chart accepts, or nil, and whether that trial is proved.
func (s *searcher) explore() (closest *trial, isProved bool) {
	stepsLeft := maxRefusals
	startsLeft := maxStarts
	s.passRefusals(s.try(draft{values: s.Values}), &stepsLeft, func(start *trial) bool {
		var t *trial
		t, isProved = s.improve(start)
		if isProved || closest == nil || total(t.missing) < total(closest.missing) {
			closest = t
		}
		startsLeft--
		return !isProved && startsLeft > 0 && !s.isSpent
	})
	return closest, isProved
}

// improve adds edits to a trial for as long as one helps. Each lowers what is missing or kept out, so it ends.
func (s *searcher) improve(t *trial) (_ *trial, isProved bool) {
	s.reached = map[string]int{}
	var proved *trial
	for !s.isSpent {
		if next := s.likelyStep(t); next != nil {
			t = next
			continue
		}
		if s.isProved(t) {
			proved = t
			if len(s.prove(t.draft).Blocking) == 0 {
				break
			}
		}
		next := s.setKey(t)
		if next != nil {
			clear(s.reached)
		} else if proved == nil {
			next = s.moveLostValue(t, wideReach)
		}
		if next == nil {
			break
		}
		t = next
	}
	if proved != nil {
		return proved, true
	}
	return t, false
}

func (s *searcher) likelyStep(t *trial) *trial {
	if next := s.moveLostValue(t, narrowReach); next != nil {
		return next
	}
	if next := s.moveRefusedDefault(t); next != nil {
		return next
	}
	return s.replaceMarker(t)
}
