package preflight

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// maxDefaultProbes bounds the renders that checkDefaults makes. It is small, as those renders only lead to notes.
const maxDefaultProbes = 16

// changedDefault is a default that differs between the two charts, and that the release does not override.
type changedDefault struct {
	at            path
	before, after manifest.Value
	// isNew is true if the current chart lacks the key, and isDropped is true if the candidate lacks it.
	isNew, isDropped bool
}

// checkDefaults notes the defaults that change and take effect under this release. A default takes effect if the
// candidate, with that default set back, undoes a part of what the upgrade changes.
func (r *run) checkDefaults() {
	if r.isSameChart() || !r.mayProbe() || r.input.SkipsNoteProbes {
		return
	}
	search := &defaultSearch{run: r, probesLeft: maxDefaultProbes}
	search.removed, search.added = r.current.chartOutput.Compare(r.candidate.chartOutput, nil)
	if len(search.removed)+len(search.added) == 0 {
		return
	}
	// Both charts get the same values, so that only their defaults differ.
	current := *r.current
	current.values = r.candidate.values
	var flipped, others, newSwitches, dropped []changedDefault
	for _, change := range r.changedDefaults(nil, r.valuesWithDefaults(&current), r.valuesWithDefaults(r.candidate)) {
		switch {
		case change.isNew:
			newSwitches = append(newSwitches, change)
		case change.isDropped:
			dropped = append(dropped, change)
		case change.isSwitch():
			flipped = append(flipped, change)
		case !search.isPartOfNewImage(change):
			others = append(others, change)
		}
	}
	if len(flipped)+len(others)+len(newSwitches)+len(dropped) > 0 {
		search.recordNoise()
	}
	search.bisect(flipped)
	search.bisect(others)
	search.bisect(newSwitches)
	search.bisect(dropped)
	r.noteDefaults(search.effective, search.unexamined)
}

// noteDefaults gives the first few defaults a note each, and only names the rest.
func (r *run) noteDefaults(effective []effectiveDefault, unexamined []string) {
	const (
		maxDescribed = 4
		maxNamed     = 5
	)
	var rest []string
	for i, found := range effective {
		if i >= maxDescribed {
			rest = append(rest, found.change.name())
			continue
		}
		r.note(DefaultChanged, fmt.Sprintf("%s, and the release does not set it; that affects %s",
			found.describe(), describeFacts(found.facts)))
	}
	rest = append(rest, unexamined...)
	if len(rest) > 0 {
		r.note(DefaultChanged, "more defaults change, and may take effect: "+text.List(rest, maxNamed))
	}
}

// changedDefaults compares the two charts' effective values at a path. Of the new keys it returns only switches, as
// nothing says what the current chart did in the place of any other new key.
func (r *run) changedDefaults(parent path, before, after manifest.Value) []changedDefault {
	var changes []changedDefault
	for _, key := range lists.Set(slices.Concat(before.Keys(), after.Keys())) {
		_, isOld := before.Map()[key]
		_, isKept := after.Map()[key]
		change := changedDefault{before: before.Get(key), after: after.Get(key), isNew: !isOld, isDropped: !isKept}
		// Helm copies the global values into each subchart.
		isCopy := key == "global" && len(parent) > 0
		if isCopy || reflect.DeepEqual(change.before, change.after) {
			continue
		}
		change.at = append(slices.Clone(parent), key)
		own, isOverridden := r.candidate.values.Get(parent...).Map()[key]
		_, ownIsMap := own.(manifest.Map)
		hasComparableKeys := change.isNew || ownIsMap || change.before.Map() != nil && !change.before.IsEmpty()
		switch {
		case change.after.Map() != nil && hasComparableKeys && (ownIsMap || !isOverridden):
			changes = append(changes, r.changedDefaults(change.at, change.before, change.after)...)
		case isOverridden, change.before.IsEmpty() && change.after.IsEmpty():
		case !change.isNew || change.isSwitch():
			changes = append(changes, change)
		}
	}
	return changes
}

func (c changedDefault) isSwitch() bool {
	_, isBool := c.after.Raw.(bool)
	return isBool
}

// undoIn returns values that override the new default with the old one. It flips a new switch.
func (c changedDefault) undoIn(values manifest.Value) manifest.Value {
	if isOn, isBool := c.after.Raw.(bool); isBool && c.isNew {
		return c.at.setIn(values, manifest.Value{Raw: !isOn})
	}
	if c.after.Map() == nil || !c.before.IsEmpty() {
		return c.at.setIn(values, c.before)
	}
	// Helm merges maps, so it takes a null for each key to empty a map.
	nulls := manifest.Map{}
	for key := range c.after.Map() {
		nulls[key] = nil
	}
	return c.at.setIn(values, manifest.Value{Raw: nulls})
}

func (c changedDefault) name() string {
	return shortenChartText(c.at.format(manifest.Value{}))
}

func (c changedDefault) String() string {
	const maxShown = 40
	if c.isNew {
		return fmt.Sprintf("%s is new and defaults to %s", c.name(), c.after.Text())
	}
	before := text.Line(c.before.Pruned().Text())
	after := text.Line(c.after.Pruned().Text())
	if max(len(before), len(after)) > maxShown {
		return "the default of " + c.name() + " changes"
	}
	return fmt.Sprintf("the default of %s changes from %s to %s", c.name(),
		cmp.Or(before, "nothing"), cmp.Or(after, "nothing"))
}

// effectiveDefault is a changed default, with the facts that it adds to the render or takes from it.
type effectiveDefault struct {
	change changedDefault
	facts  []manifest.Fact
}

// describe leaves out the contents of a default that goes into a Secret's data.
func (d effectiveDefault) describe() string {
	isSecret := func(fact manifest.Fact) bool {
		return fact.Object.Kind == "Secret" && strings.HasPrefix(fact.Path, ".data")
	}
	switch {
	case !slices.ContainsFunc(d.facts, isSecret):
		return d.change.String()
	case d.change.isNew:
		return d.change.name() + " is new"
	default:
		return "the default of " + d.change.name() + " changes"
	}
}

// defaultSearch finds the changed defaults that take effect.
type defaultSearch struct {
	run *run
	// removed has the facts that only the current chart renders, and added those that only the candidate renders.
	removed, added manifest.Facts
	// noise has the fields that differ between two renders of one input.
	noise      map[manifest.Field]bool
	probesLeft int
	effective  []effectiveDefault
	// unexamined names the changed defaults for which no probe was left.
	unexamined []string
}

// isPartOfNewImage reports whether a default is a tag or another part of an image, which image-changed reports.
func (s *defaultSearch) isPartOfNewImage(change changedDefault) bool {
	isAboutImage := func(key string) bool { return strings.Contains(strings.ToLower(key), "image") }
	key := strings.ToLower(change.at.lastKey())
	if slices.ContainsFunc(change.at, isAboutImage) && !strings.Contains(key, "pull") {
		return !change.after.IsList() && change.after.Map() == nil
	}
	content := strings.ToLower(change.after.AsString())
	for fact := range s.added {
		if content != "" && strings.HasSuffix(fact.Path, ".image") && strings.Contains(fact.Line, content) {
			return true
		}
	}
	return false
}

// recordNoise renders the candidate a second time if its output may be random.
func (s *defaultSearch) recordNoise() {
	candidate := s.run.candidate
	if !candidate.chart.MayRenderRandomly(candidate.input.GetValues()) {
		return
	}
	if second, err := s.run.render(candidate, candidate.values, upgradeRevision, StageNoteProbe); err == nil {
		s.noise = varyingFields(candidate.chartOutput, second)
	}
}

// bisect halves a group of defaults for as long as the group takes effect, and records each default that does.
func (s *defaultSearch) bisect(group []changedDefault) {
	if len(group) == 0 {
		return
	}
	if s.probesLeft == 0 || !s.run.hasCPUFor(StageNoteProbe) {
		for _, change := range group {
			// Most keys that come or go have only moved, so they are not worth a mention.
			if !change.isNew && !change.isDropped {
				s.unexamined = append(s.unexamined, change.name())
			}
		}
		return
	}
	// Probing a pair would save at most one render, and would more often cost one.
	const pair = 2
	if len(group) != pair {
		undone, err := s.probeUndone(group)
		if len(undone) == 0 && (err == nil || len(group) == 1) {
			return
		}
		if len(group) == 1 {
			s.effective = append(s.effective, effectiveDefault{change: group[0], facts: undone})
			return
		}
	}
	middle := len(group) / 2
	s.bisect(group[:middle])
	s.bisect(group[middle:])
}

// probeUndone renders the candidate with some defaults set back, and returns the changes of the upgrade that are gone.
func (s *defaultSearch) probeUndone(group []changedDefault) ([]manifest.Fact, error) {
	candidate := s.run.candidate
	values := candidate.values
	for _, change := range group {
		values = change.undoIn(values)
	}
	s.probesLeft--
	varied, err := s.run.render(candidate, values, upgradeRevision, StageNoteProbe)
	if err != nil {
		return nil, err
	}
	caused, prevented := candidate.chartOutput.Compare(varied, s.noise)
	undone := sharedFacts(prevented, s.removed)
	added := sharedFacts(caused, s.added)
	// A new switch that is on may only control an object that was always there. Turning it off then also takes away
	// every unrelated change in that object.
	isMostlyOld := len(group) == 1 && group[0].isNew && 2*len(added) <= len(caused)
	if isMostlyOld {
		return undone, nil
	}
	return append(undone, added...), nil
}

func sharedFacts(a, b manifest.Facts) []manifest.Fact {
	var shared []manifest.Fact
	for fact := range a {
		if b[fact] > 0 {
			shared = append(shared, fact)
		}
	}
	return shared
}
