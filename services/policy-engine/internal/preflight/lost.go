package preflight

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// A value is lost if varying it changes the old render and not the new, and if what it did
// to the old render is not in the new one anyway. Values are probed in groups, and only for
// an effect on what differs between the two.

const lostValueBudgets = 5

type lostSearch struct {
	*run
	// given is what the old chart is rendered with.
	given    manifest.Value
	was, now manifest.Set
	// gone and come are what differs.
	gone, come manifest.Facts
	// noise has the slots that differ between two renders of one input.
	noise map[manifest.Slot]bool
	// unchecked counts the values that the budget did not reach.
	unchecked int
}

// checkLostValues examines the values that git sets, and the placeholders for values that the cluster must have.
func (r *run) checkLostValues() {
	if r.CurrentChart == r.CandidateChart {
		return
	}
	certain := slices.Concat(r.targets(), r.needed)
	r.checkLostAmong(slices.DeleteFunc(path{}.leaves(r.new.values), func(at path) bool {
		return r.assumed.isPlaceholder(at) && !slices.ContainsFunc(certain, at.isWithin)
	}))
}

func (r *run) checkLostAmong(values []path) {
	// A value that the search does not reach stops the update, so the search gets more renders than the other checks.
	if r.NoProbes == "" {
		r.probes = lostValueBudgets * probeBudget(r.CandidateChart)
	}
	s := &lostSearch{run: r, given: r.old.values, noise: map[manifest.Slot]bool{}}
	before := r.old.rendered
	// Where the values have changed too, only the chart's part in the difference is of interest.
	if !reflect.DeepEqual(r.old.values, r.new.values) {
		if set, err := r.probe(r.old, r.new.values); err == nil {
			s.given = r.new.values
			before = set
		}
	}
	s.findNoise(r.old, s.given, before)
	s.findNoise(r.new, r.new.values, r.new.rendered)
	s.was = before
	s.now = r.new.rendered
	s.gone, s.come = s.was.Compare(s.now, s.noise)
	if len(s.gone)+len(s.come) == 0 {
		return
	}
	suspects := slices.DeleteFunc(values, func(at path) bool {
		return !reflect.DeepEqual(s.given.Get(at...), r.new.values.Get(at...))
	})
	var switches, others []path
	for _, at := range s.dropSurfacing(suspects) {
		if _, isBool := s.given.Get(at...).Raw.(bool); isBool {
			switches = append(switches, at)
		} else {
			others = append(others, at)
		}
	}
	s.search(others)
	s.search(switches)
	if s.unchecked > 0 {
		why := cmp.Or(r.NoProbes, "the limit on renders was reached")
		r.notCompared(fmt.Sprintf("%d of its values were not checked for being lost: %s", s.unchecked, why))
	}
}

func (s *lostSearch) findNoise(of *side, values manifest.Value, first manifest.Set) {
	if !of.chart.MayVary(of.GetValues()) {
		return
	}
	if second, err := s.probe(of, values); err == nil {
		varying, _ := first.Compare(second, nil)
		for fact := range varying {
			s.noise[fact.Slot] = true
		}
	}
}

var token = regexp.MustCompile(`(?i)pawl(\d+)z`)

// dropSurfacing clears the strings that come out in the new render, all in one probe.
func (s *lostSearch) dropSurfacing(suspects []path) []path {
	values := s.new.values
	tagged := 0
	for i, at := range suspects {
		// A word may choose a branch, or have to be one of a few, so only what shows as it is gets a token.
		if text, isText := values.Get(at...).Raw.(string); isText && s.shows(text) {
			values = at.with(values, manifest.Value{Raw: text + "pawl" + strconv.Itoa(i) + "z"})
			tagged = tagged + 1
		}
	}
	if tagged == 0 {
		return suspects
	}
	set, _ := s.probe(s.new, values)
	surfaced := map[string]bool{}
	for fact := range set.FactsBeyond(s.now, s.noise) {
		if !strings.Contains(fact.Line, "pawl") {
			continue
		}
		for _, found := range token.FindAllStringSubmatch(fact.Line, -1) {
			surfaced[found[1]] = true
		}
	}
	var rest []path
	for i, at := range suspects {
		if !surfaced[strconv.Itoa(i)] {
			rest = append(rest, at)
		}
	}
	return rest
}

func (s *lostSearch) shows(text string) bool {
	first, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	first = strings.ToLower(strings.TrimSpace(first))
	for fact := range s.now.Facts(s.noise) {
		if first != "" && strings.Contains(fact.Line, first) {
			return true
		}
	}
	return false
}

// variation changes one value. Neither kind finds every effect: a value may equal the
// default, and a string may be tested only for being there, or for being another.
type variation func(at path, values manifest.Value) manifest.Value

var variations = []variation{altered, cleared}

func altered(at path, values manifest.Value) manifest.Value {
	switch value := values.Get(at...).Raw.(type) {
	case bool:
		return at.with(values, manifest.Value{Raw: !value})
	case float64:
		return at.with(values, manifest.Value{Raw: value + 1})
	case string:
		return at.with(values, manifest.Value{Raw: alteredText(value)})
	default:
		return cleared(at, values)
	}
}

var lastNumber = regexp.MustCompile(`\d(\D*)$`)

// alteredText keeps a quantity or a version well formed.
func alteredText(text string) string {
	if at := lastNumber.FindStringIndex(text); at != nil && !strings.Contains(text, "\n") {
		return text[:at[0]] + string('1'+(text[at[0]]-'0')%9) + text[at[0]+1:]
	}
	return text + "x"
}

// cleared lets the chart's default through. An item of a list is emptied instead, so that others keep their places.
func cleared(at path, values manifest.Value) manifest.Value {
	if _, isItem := values.Get(at[:len(at)-1]...).Raw.([]any); isItem {
		return at.with(values, manifest.Value{Raw: ""})
	}
	return at.without(values)
}

func (s *lostSearch) search(group []path) {
	switch {
	case len(group) == 0:
	case s.probes == 0:
		s.unchecked += len(group)
	case len(group) == 1:
		s.examine(group[0])
	case s.touchesDifference(group):
		s.search(group[:len(group)/2])
		s.search(group[len(group)/2:])
	}
}

func (s *lostSearch) touchesDifference(group []path) bool {
	return slices.ContainsFunc(variations, func(vary variation) bool {
		values := s.given
		for _, at := range group {
			values = vary(at, values)
		}
		set, err := s.probe(s.old, values)
		if err != nil {
			return true
		}
		caused, prevented := s.was.Compare(set, s.noise)
		return overlap(caused, s.gone) > 0 || overlap(prevented, s.come) > 0
	})
}

func overlap(some, others manifest.Facts) (count int) {
	for fact := range some {
		if others[fact] > 0 {
			count++
		}
	}
	return count
}

func (s *lostSearch) examine(at path) {
	// The new chart is asked first, as most values are still read.
	if s.isStillRead(at) {
		return
	}
	for _, vary := range variations {
		set, err := s.probe(s.old, vary(at, s.given))
		if errors.Is(err, errNoProbes) {
			s.unchecked++
			return
		}
		if err != nil {
			continue
		}
		if effect := s.lostEffect(at, set); effect != "" {
			s.report(at, effect)
			return
		}
	}
}

// isStillRead is also true where that cannot be told.
func (s *lostSearch) isStillRead(at path) bool {
	// A chart may check a value that it does not use. Then only leaving it out can tell, if the default is another.
	isDefault := manifest.Value{Raw: s.new.chart.Defaults()}.Text(at...) == s.new.values.Text(at...)
	for i, vary := range []variation{cleared, altered, emptied} {
		switch set, err := s.probe(s.new, vary(at, s.new.values)); {
		case errors.Is(err, errNoProbes):
			s.unchecked++
			return true
		case err != nil && (i == 0 || isDefault), err == nil && s.differ(set, s.now):
			return true
		}
	}
	return false
}

func (s *lostSearch) differ(a, b manifest.Set) bool {
	gone, come := a.Compare(b, s.noise)
	return len(gone)+len(come) > 0
}

func (s *lostSearch) report(at path, effect string) {
	apis := s.apis
	defer func() { s.apis = apis }()
	s.apis = lists.Set(slices.Concat(apis, apisAskedFor(s.new.chart)))
	if len(s.apis) > len(lists.Set(apis)) {
		with, withErr := s.probe(s.new, s.new.values)
		varied, variedErr := s.probe(s.new, altered(at, s.new.values))
		if withErr == nil && variedErr == nil && s.differ(with, varied) {
			s.doubt(fmt.Sprintf("the value of %s now has an effect only if the cluster has an API that git does not show", at.spell(s.new.values)))
			return
		}
	}
	s.block(LostValue, at, "it has no effect any more; "+effect)
}

// emptied finds a string or a number that is tested only for being set, and has a default that is.
func emptied(at path, values manifest.Value) manifest.Value {
	switch values.Get(at...).Raw.(type) {
	case string:
		return at.with(values, manifest.Value{Raw: ""})
	case float64:
		return at.with(values, manifest.Value{Raw: 0.0})
	}
	return altered(at, values)
}
