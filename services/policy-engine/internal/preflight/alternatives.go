package preflight

import (
	"slices"

	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// A chart may accept either of two values, such as a database's URL or its password, and make a claim with only one
// of them. Nothing shows which the cluster has, so the versions are compared under each.

// maxAlternatives bounds the further comparisons.
const maxAlternatives = 4

// findAlternatives tries to replace each placeholder that the search has added. It records the placeholders that
// nothing replaces, and the replacements with which the current version renders an object not seen so far.
func (p *placeholderSearch) findAlternatives(found, start assumptions) {
	added := slices.DeleteFunc(slices.Clone(found.values), func(value assumedValue) bool {
		return value.isStandIn || start.hasValue(value.at)
	})
	if len(added) == 0 || p.try(found) != nil {
		return
	}
	seen := p.side.final.ByID()
	for _, value := range added {
		replacements := p.replacementsFor(value.at, found)
		if len(replacements) == 0 {
			p.needed = append(p.needed, value.at)
		}
		for _, other := range replacements {
			if p.try(other) == nil && addObjects(seen, p.side.final) {
				p.alternatives = append(p.alternatives, other)
			}
		}
	}
}

// replacementsFor returns the ways in which the current version renders without one placeholder.
func (p *placeholderSearch) replacementsFor(at path, found assumptions) []assumptions {
	// Each placeholder gets a share of the renders, so that the search for one cannot starve the others.
	const minRenders = 12
	p.renders = max(probeBudget(p.side.chart)/len(found.values), minRenders)
	p.excluded = []path{at}
	rest := found.withoutValue(at)
	var replacements []assumptions
	for {
		clear(p.seen)
		other, isFound := p.from(rest)
		if !isFound {
			return replacements
		}
		other = p.withoutNeedless(other, rest)
		replacements = append(replacements, other)
		excludedBefore := len(p.excluded)
		for _, value := range other.values {
			if !value.isStandIn && !rest.hasValue(value.at) {
				p.excluded = append(p.excluded, value.at)
			}
		}
		if len(p.excluded) == excludedBefore {
			return replacements
		}
	}
}

// addObjects adds a render's objects to seen, and reports whether any was new.
func addObjects(seen map[manifest.ID]*manifest.Object, set manifest.Set) bool {
	before := len(seen)
	for id, o := range set.ByID() {
		seen[id] = o
	}
	return len(seen) > before
}

// under returns a run with the same verdict, in which both versions are rendered under other assumptions.
func (r *run) under(assumed assumptions) *run {
	other := new(*r)
	other.old = new(*r.old)
	other.new = new(*r.new)
	other.apis = slices.Clone(r.apis)
	other.notFound = nil
	if r.NoProbes == "" {
		other.probes = probeBudget(r.CandidateChart)
	}
	other.assume(assumed)
	other.renderSide(other.old)
	other.renderSide(other.new)
	return other
}

// checkAlternatives repeats, under each alternative, the checks that further objects can fail.
func (r *run) checkAlternatives() {
	if len(r.alternatives) > maxAlternatives {
		r.notCompared("what the current version renders depends on too many values that are unknown")
		return
	}
	for _, assumed := range r.alternatives {
		other := r.under(assumed)
		if other.old.err != nil {
			continue
		}
		other.fillUnknownInputs()
		other.doubtAssumptions()
		other.checkSchema()
		other.checkRender()
		if other.new.err != nil {
			continue
		}
		other.checkAPIs()
		other.checkUpgrade()
		other.checkRenamedValues()
		other.checkLostValues()
	}
}
