package preflight

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// renameSearch looks at a change of values that drops one key and adds another. If the chart does not read the new key,
// the author meant to keep an effect that is lost: the key is misspelt, or belongs to another version of the chart.
type renameSearch struct {
	*lostSearch
	// added has the values that are set now and were not before.
	added []path
	// isRead remembers, by index in added, whether the candidate reads the value.
	isRead map[int]bool
	// isDeclared tells, by index in added, whether the candidate's defaults provide for the value.
	isDeclared []bool
}

// checkRenamedValues blocks a change of values that drops an effect while it adds a key that the chart does not read.
func (r *run) checkRenamedValues() {
	s := renameSearch{
		lostSearch: &lostSearch{
			run: r, given: r.old.values, was: r.old.rendered, now: r.new.rendered, noise: map[manifest.Slot]bool{},
		},
		added:  slices.DeleteFunc(r.setLeaves(r.new.values), func(at path) bool { return isSet(r.old.values, at) }),
		isRead: map[int]bool{},
	}
	if len(s.added) == 0 {
		return
	}
	s.isDeclared = r.declaredAmong(s.added)
	dropped := slices.DeleteFunc(r.setLeaves(r.old.values), func(at path) bool { return len(s.suspectsFor(at)) == 0 })
	if len(dropped) == 0 {
		return
	}
	if r.NoProbes == "" {
		r.probes = lostValueBudgets * probeBudget(r.CandidateChart)
	}
	s.findNoise(r.old, r.old.values, s.was)
	s.findNoise(r.new, r.new.values, s.now)
	s.gone, s.come = s.was.Compare(s.now, s.noise)
	if len(s.gone)+len(s.come) == 0 {
		return
	}
	for _, at := range dropped {
		effect := s.droppedEffect(at)
		if effect == "" {
			continue
		}
		if unread := s.firstUnread(s.suspectsFor(at)); unread != nil {
			r.block(LostValue, at, fmt.Sprintf("it is dropped while %s is added, which this version of the chart does not "+
				"read; %s. Rename a key in the same commit as the version that reads it", unread.spell(r.new.values), effect))
		}
	}
	if s.unchecked > 0 {
		r.notCompared("not all the added values were checked for being read, as the limit on renders was reached")
	}
}

// isSet is false for a null, which takes a value away, and for an empty map or list.
func isSet(values manifest.Value, at path) bool { return values.Get(at...).Pruned().Raw != nil }

// setLeaves returns the values that a person has set.
func (r *run) setLeaves(values manifest.Value) []path {
	return slices.DeleteFunc(path{}.leaves(values), func(at path) bool {
		return !isSet(values, at) || r.assumed.isPlaceholder(at)
	})
}

// declaredAmong reports, for each value, whether the defaults of the candidate or its subcharts provide for it.
func (r *run) declaredAmong(values []path) []bool {
	own := manifest.Value{Raw: r.new.chart.Defaults()}
	bare := *r.new
	bare.values = manifest.Value{Raw: manifest.Map{}}
	withSubcharts := r.allValues(&bare)
	return lists.Map(values, func(at path) bool { return declares(own, at) || declares(withSubcharts, at) })
}

// declares reports whether defaults have a key, or leave room for it below a null, a list or an empty map.
func declares(defaults manifest.Value, at path) bool {
	for i, key := range at {
		switch parent := defaults.Get(at[:i]...).Raw.(type) {
		case nil, []any:
			return i > 0
		case manifest.Map:
			if _, exists := parent[key]; !exists {
				return i > 0 && len(parent) == 0
			}
		default:
			return false
		}
	}
	return true
}

// suspectsFor returns the indexes of the added values that may be meant to replace an old one, the likeliest first.
func (s renameSearch) suspectsFor(old path) []int {
	was := s.old.values.Get(old...).Raw
	now := s.new.values.Get(old...).Raw
	if reflect.DeepEqual(was, now) {
		return nil
	}
	_, isText := was.(string)
	isRemoved := !isSet(s.new.values, old) || now == ""
	var likely, others []int
	for i, at := range s.added {
		hasOldValue := reflect.DeepEqual(s.new.values.Get(at...).Raw, was)
		isRelated := isText || areAlike(old, at)
		switch {
		// Where an overlay renames its key, the base's value shows through, so the old key is changed and not removed.
		case hasOldValue && isRelated:
			likely = append(likely, i)
		// A key that the chart's defaults provide for may have no effect only because its feature is off.
		case !isRemoved || s.isDeclared[i]:
		case hasOldValue:
			likely = append(likely, i)
		default:
			others = append(others, i)
		}
	}
	return append(likely, others...)
}

// droppedEffect says what an old value did to the current render and the candidate's render lacks, or is "".
func (s renameSearch) droppedEffect(at path) string {
	for _, vary := range variations {
		varied, err := s.probe(s.old, vary(at, s.given))
		if errors.Is(err, errNoProbes) {
			s.unchecked++
			return ""
		}
		if err != nil {
			continue
		}
		if effect := s.lostEffect(at, varied); effect != "" {
			return effect
		}
	}
	return ""
}

// firstUnread returns the first of some added values that the candidate does not read, or nil.
func (s renameSearch) firstUnread(indexes []int) path {
	for _, i := range indexes {
		if _, isKnown := s.isRead[i]; !isKnown {
			s.isRead[i] = s.isStillRead(s.added[i])
		}
		if !s.isRead[i] {
			return s.added[i]
		}
	}
	return nil
}
