package search

import (
	"cmp"
	"regexp"
	"slices"
)

var (
	// positionPattern matches the start of a failure's message, up to the innermost template.
	positionPattern = regexp.MustCompile(
		`(?s)^.*(error calling \w+: |execution error at \(.*?\): |executing ".*?" at )`)
	// typeErrorPattern matches the failures that a value of the wrong type causes.
	typeErrorPattern = regexp.MustCompile(`can't evaluate|can't iterate|wrong type|invalid value|YAML parse error`)
	// safeguardPattern matches the switches that only turn off a chart's own checks, which mends nothing.
	safeguardPattern = regexp.MustCompile(`(?i)valida|check|strict|verif|assert|guard|deprecat|fail|enforce`)
)

// reasonOf returns what the chart says in a failure.
func reasonOf(t *trial) string {
	return positionPattern.ReplaceAllString(t.failure, "")
}

// passRefusals looks depth first for drafts that the new chart accepts, one failure at a time. It hands each to visit,
// until that returns false or stepsLeft is used up, and reports whether to go on.
func (s *searcher) passRefusals(t *trial, stepsLeft *int, visit func(*trial) bool) bool {
	if t.isAccepted() {
		return visit(t)
	}
	if t.isVoid || *stepsLeft == 0 || s.seenFailures[t.failure] > 1 {
		return *stepsLeft > 0 && !s.isSpent
	}
	*stepsLeft--
	s.seenFailures[t.failure]++
	s.messages += reasonOf(t) + "\n"
	for _, next := range s.waysPast(t) {
		if !s.passRefusals(next, stepsLeft, visit) {
			return false
		}
	}
	return true
}

// waysPast returns the trials that get past a trial's failure, the most promising first.
func (s *searcher) waysPast(t *trial) []*trial {
	if refused := s.refusedBySchema(t); refused != nil {
		return []*trial{s.try(t.refusing(refused...))}
	}
	culprits := s.culprits(t)
	var near path
	if len(culprits) > 0 {
		near = culprits[0].refused[len(culprits[0].refused)-1]
	}
	ways := append(s.settingsPast(t, near), culprits...)
	slices.SortStableFunc(ways, func(a, b *trial) int {
		return cmp.Or(cmp.Compare(promiseOf(b), promiseOf(a)), cmp.Compare(total(a.missing), total(b.missing)))
	})
	for _, way := range ways[min(1, len(ways)):] {
		if way.added != nil && way.failure == ways[0].failure {
			s.rivals = append(s.rivals, rival{chosen: ways[0].added, other: way.added})
		}
	}
	return ways
}

// promiseOf ranks a way past a failure. Setting a key comes before taking a value out, unless a marker may have caused
// a type error.
func promiseOf(t *trial) float64 {
	if t.added == nil {
		return points(t.isAccepted(), 1)
	}
	if t.isAccepted() {
		return 3
	}
	return 2 - points(t.added[0].origin == fromMarker && typeErrorPattern.MatchString(t.failure), 3)
}

// refusedBySchema returns the release's values that violate the schema. For an item that is the whole list, so that no
// index changes.
func (s *searcher) refusedBySchema(t *trial) []path {
	var refused []path
	for _, violation := range t.violations {
		at := resolve(s.Values, violation.Path)
		for len(at) > 0 && at[len(at)-1].IsIndex {
			at = parentOf(at)
		}
		isKnown := slices.ContainsFunc(slices.Concat(t.refused, refused), at.IsWithin)
		if len(at) > 0 && !violation.IsMissing && has(s.Values, at) && !isKnown {
			refused = append(refused, at)
		}
	}
	return refused
}

// culprits returns trials that each take out one smallest value that a failed render depends on.
func (s *searcher) culprits(t *trial) []*trial {
	const maxCulprits = 2
	if len(t.violations) > 0 {
		return nil
	}
	return best(s.culpritsBelow(t, nil), maxCulprits, func(without *trial) float64 {
		at := without.refused[len(without.refused)-1]
		known := s.newKeys.find(at)
		value := get(s.Values, at)
		isReshaped := known != nil && known.shape != unknownShape && known.shape != shapeOf(value)
		// Taking out a switch that turns a whole part of the chart on gets past any failure in that part.
		return 1 + points(mentions(reasonOf(t), nameOf(at)), 4) + points(isReshaped, 4) +
			points(shapeOf(value) != switchShape, 2) + points(without.isAccepted(), 1) +
			points(s.newKeys.presetAt(at).Raw == nil, 1)
	})
}

func (s *searcher) culpritsBelow(t *trial, parent path) []*trial {
	var found []*trial
	for _, at := range s.entriesOf(parent) {
		if slices.ContainsFunc(t.refused, at.IsWithin) {
			continue
		}
		without := s.try(t.refusing(inEveryItem(s.Values, at)...))
		if without.isVoid || without.failure == t.failure {
			continue
		}
		deeper := s.culpritsBelow(t, at)
		if deeper == nil {
			deeper = s.namedCulprits(t, at)
		}
		found = append(found, deeper...)
		isSwitch := func(d *trial) bool { return shapeOf(get(s.Values, d.refused[len(d.refused)-1])) == switchShape }
		// A map that has become a list, say, is refused as a whole.
		if !slices.ContainsFunc(deeper, func(d *trial) bool { return !isSwitch(d) }) {
			found = append(found, without)
		}
	}
	return found
}

// entriesOf returns the entries of a map, or one path for each key that the items of a list have.
func (s *searcher) entriesOf(parent path) []path {
	if !get(s.Values, parent).IsList() {
		return children(s.Values, parent)
	}
	var entries []path
	for _, item := range children(s.Values, parent) {
		for _, entry := range s.entriesOf(item) {
			if !slices.ContainsFunc(entries, func(other path) bool { return nameOf(other) == nameOf(entry) }) {
				entries = append(entries, entry)
			}
		}
	}
	return entries
}

// namedCulprits takes out all the values below a parent that the failure names, as several may fail in the same way.
func (s *searcher) namedCulprits(t *trial, parent path) []*trial {
	named := slices.DeleteFunc(descendants(s.Values, parent), func(at path) bool {
		return !mentions(reasonOf(t), at[len(at)-1].Key)
	})
	if len(named) < 2 {
		return nil
	}
	without := s.try(t.refusing(named...))
	if without.isVoid || without.failure == t.failure {
		return nil
	}
	return []*trial{without}
}
