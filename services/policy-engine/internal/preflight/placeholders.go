package preflight

import (
	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/internal/helm"
)

// The current version is running, so the cluster has whatever that version needs in order to render. Pawl therefore
// makes up placeholders until the current version renders, and gives the candidate the same placeholders. Nothing
// shows that the cluster has a value that only the candidate needs, so such a value gets no placeholder.

// targets returns the targetPath of each valuesFrom entry that Pawl cannot read. The cluster has a value at each.
func (r *run) targets() []path {
	var written []string
	for _, s := range r.sides() {
		written = append(written, s.input.GetUnknownTargets()...)
	}
	var targets []path
	for _, target := range lists.Set(written) {
		if at := helm.ParseSetPath(target); len(at) > 0 {
			targets = append(targets, at)
		}
	}
	return targets
}

// assumeTargets puts a placeholder at each target. The placeholder is the current chart's default if there is one,
// because the default has the right form.
func (r *run) assumeTargets() {
	targets := r.targets()
	if len(targets) == 0 {
		return
	}
	first := r.sides()[0]
	values := r.valuesWithDefaults(first)
	var assumed assumptions
	for _, at := range targets {
		content := values.Get(at...)
		switch {
		case content.Text() == "":
			assumed = assumed.withValue(assumedValue{at: at, content: placeholderFor(at)})
		case first.unknownInputMaySet(at) && content.Map() == nil:
			assumed = assumed.withValue(assumedValue{at: at, content: content.Copy()})
		}
	}
	r.assume(assumed)
}

// fillUnknownInputs looks for assumptions under which both sides render, if a side has failed to render.
func (r *run) fillUnknownInputs() {
	first := r.sides()[0]
	if first.err != nil {
		renders := r.searchAndAdopt(first, addPlaceholders)
		if !renders {
			return
		}
	}
	if r.current == nil || r.candidate.err == nil {
		return
	}
	r.assumeRequiredBySchema()
	if r.candidate.err != nil {
		r.searchAndAdopt(r.candidate, varyOnly)
	}
}

// assumeRequiredBySchema adds placeholders for the values that the current version's schema requires. The cluster must
// have those values, even if the current templates render without them.
func (r *run) assumeRequiredBySchema() {
	violations, _ := r.validateValues(r.current)
	assumed := r.assumed
	for _, violation := range violations {
		if violation.IsMissing && r.current.unknownInputMaySet(violation.Path) {
			assumed = assumed.withValue(assumedValue{at: violation.Path, content: placeholderFor(violation.Path)})
		}
	}
	if len(assumed.values) > len(r.assumed.values) {
		r.adopt(assumed, r.assumed)
	}
}

// searchAndAdopt searches for assumptions under which a side renders, and reports whether it has adopted any.
func (r *run) searchAndAdopt(s *side, mode searchMode) bool {
	if s.chartErr != nil {
		return false
	}
	start := r.assumed
	sideAtStart := *s
	search := newPlaceholderSearch(r, s, mode)
	found, isFound := search.searchFrom(start)
	if !isFound && mode == addPlaceholders && len(start.values) > 0 {
		// The chart may refuse every content that was tried at a targetPath, and yet render with no value there.
		clear(search.seenFailures)
		search.rendersLeft = renderBudget(s.chart)
		found, isFound = search.searchFrom(assumptions{})
	}
	if !isFound {
		r.assume(start)
		*s = sideAtStart
		return false
	}
	found = search.withoutNeedlessValues(found, start)
	if s == r.current {
		required, alternatives := search.findAlternatives(found, start)
		r.requiredPlaceholders = append(r.requiredPlaceholders, required...)
		r.alternatives = append(r.alternatives, alternatives...)
	}
	return r.adopt(found, start)
}

// adopt renders both sides under new assumptions. If the current version fails under them, it goes back to fallback
// and returns false.
func (r *run) adopt(assumed, fallback assumptions) bool {
	r.assume(assumed)
	r.renderSide(r.current)
	isAdopted := !r.currentFails()
	if !isAdopted {
		r.assume(fallback)
		r.renderSide(r.current)
	}
	r.learnAPIsFromCurrent()
	r.renderSide(r.candidate)
	return isAdopted
}
