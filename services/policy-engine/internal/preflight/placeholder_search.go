package preflight

import (
	"maps"
	"slices"
)

// searchMode says what a placeholder search may make up.
type searchMode int

const (
	// addPlaceholders may add placeholders for values, and for the data of objects that templates look up.
	addPlaceholders searchMode = iota
	// varyOnly may only change the values that are made up already, and assume that objects and APIs exist.
	varyOnly
)

// placeholderSearch is a depth-first search for assumptions under which one side renders. A change that leads to a
// failure that has not been seen before counts as progress.
type placeholderSearch struct {
	run  *run
	side *side
	mode searchMode

	rendersLeft  int
	seenFailures map[string]bool
	// templates is nil until it is needed.
	templates *templateIndex
	// objectsAtStart is how many objects were assumed before the search.
	objectsAtStart int
	// excluded has the values that must get no placeholder.
	excluded []path
}

func newPlaceholderSearch(r *run, s *side, mode searchMode) *placeholderSearch {
	return &placeholderSearch{
		run:            r,
		side:           s,
		mode:           mode,
		rendersLeft:    renderBudget(s.chart),
		seenFailures:   map[string]bool{},
		objectsAtStart: len(r.assumed.objects),
	}
}

// renderUnder renders the side under some assumptions, which then stay in force in the run.
func (p *placeholderSearch) renderUnder(assumed assumptions) error {
	p.rendersLeft--
	p.run.assume(assumed)
	p.run.failedLookups = nil
	p.run.renderSide(p.side)
	return p.side.err
}

// searchFrom extends some assumptions until the side renders, and reports whether it has succeeded.
func (p *placeholderSearch) searchFrom(assumed assumptions) (assumptions, bool) {
	if p.rendersLeft <= 0 {
		return assumed, false
	}
	failure := p.renderUnder(assumed)
	if failure == nil {
		return assumed, !p.assumesCandidatesOwnObject(assumed)
	}
	if p.seenFailures[failure.Error()] {
		return assumed, false
	}
	p.seenFailures[failure.Error()] = true
	for _, next := range p.nextAssumptions(failure, assumed) {
		if found, isFound := p.searchFrom(next); isFound {
			return found, true
		}
	}
	return assumed, false
}

// assumesCandidatesOwnObject reports whether the search has assumed an object that only the candidate creates. The
// cluster cannot have that object yet.
func (p *placeholderSearch) assumesCandidatesOwnObject(assumed assumptions) bool {
	r := p.run
	isCurrentUnavailable := r.current == nil && !r.isNewRelease()
	if p.side != r.candidate || isCurrentUnavailable {
		return false
	}
	added := assumed.objects[min(p.objectsAtStart, len(assumed.objects)):]
	namespace := r.parser.Namespace
	return slices.ContainsFunc(added, func(object assumedObject) bool {
		return object.isIn(r.candidate.objects, namespace) && !object.isIn(r.currentObjects(), namespace)
	})
}

// withoutNeedlessValues drops the values that the search has added since start and that the render does not need.
func (p *placeholderSearch) withoutNeedlessValues(found, start assumptions) assumptions {
	for _, value := range slices.Backward(found.values) {
		if start.hasValue(value.at) || p.rendersLeft <= 0 {
			continue
		}
		fewer := found.withoutValue(value.at)
		if err := p.renderUnder(fewer); err == nil {
			found = fewer
		}
	}
	return found
}

// findAlternatives tries to replace each placeholder that the search has added since start. It returns the
// placeholders that nothing can replace, and the replacements under which the side renders an object not seen so far.
func (p *placeholderSearch) findAlternatives(found, start assumptions) (required []path, alternatives []assumptions) {
	added := slices.DeleteFunc(slices.Clone(found.values), func(value assumedValue) bool {
		return value.isStandIn || start.hasValue(value.at)
	})
	if len(added) == 0 {
		return nil, nil
	}
	if err := p.renderUnder(found); err != nil {
		return nil, nil
	}
	seenObjects := p.side.objects.ByID()
	for _, value := range added {
		replacements := p.searchWithout(value.at, found)
		if len(replacements) == 0 {
			required = append(required, value.at)
		}
		for _, replacement := range replacements {
			if err := p.renderUnder(replacement); err != nil {
				continue
			}
			seenCount := len(seenObjects)
			maps.Copy(seenObjects, p.side.objects.ByID())
			if len(seenObjects) > seenCount {
				alternatives = append(alternatives, replacement)
			}
		}
	}
	return required, alternatives
}

// searchWithout returns the assumptions under which the side renders without one of the placeholders in found.
func (p *placeholderSearch) searchWithout(at path, found assumptions) []assumptions {
	// Each placeholder gets a share of the renders, so that the search for one cannot starve the others.
	const minRenders = 12
	p.rendersLeft = max(renderBudget(p.side.chart)/len(found.values), minRenders)
	p.excluded = []path{at}
	rest := found.withoutValue(at)
	var replacements []assumptions
	for {
		clear(p.seenFailures)
		replacement, isFound := p.searchFrom(rest)
		if !isFound {
			return replacements
		}
		replacement = p.withoutNeedlessValues(replacement, rest)
		replacements = append(replacements, replacement)

		// Exclude the placeholders of this replacement, so that the next search finds another.
		excludedCount := len(p.excluded)
		for _, value := range replacement.values {
			if !value.isStandIn && !rest.hasValue(value.at) {
				p.excluded = append(p.excluded, value.at)
			}
		}
		if len(p.excluded) == excludedCount {
			return replacements
		}
	}
}
