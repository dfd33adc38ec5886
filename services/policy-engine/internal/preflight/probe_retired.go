package preflight

import (
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// isRetiredDefault reports whether a value only repeated the current chart's default, and the candidate drops the
// whole setting. People copy a chart's defaults into their values, and then want no more than those who set nothing.
//
// A setting is not retired if the candidate does the opposite of what the value says, or has moved it to another key.
// The value is then lost even though it equalled the default.
func (p *effectProber) isRetiredDefault(at path, effect lostEffect) bool {
	r := p.run
	if len(effect.appeared) > 0 || r.isMadeUp(at) {
		return false
	}
	currentDefaults := r.defaultsWithout(r.current, at, p.currentValues)
	candidateDefaults := r.defaultsWithout(r.candidate, at, r.candidate.values)
	if _, isStillOffered := candidateDefaults.Get(at.parent()...).Map()[at.lastKey()]; isStillOffered {
		return false
	}
	isContradicted := func(fact manifest.Fact) bool { return p.isContradicted(fact, effect.prevented) }
	if slices.ContainsFunc(effect.missing, isContradicted) {
		return false
	}
	cleared, err := r.probe(r.current, withClearedValue(at, p.currentValues))
	if err != nil || p.differ(p.before, cleared) {
		return false
	}
	return !p.hasMoved(at, effect.missing, currentDefaults, candidateDefaults)
}

// defaultsWithout returns the values that a side's templates see if one of the given values is not set.
func (r *run) defaultsWithout(s *side, at path, values manifest.Value) manifest.Value {
	without := *s
	without.values = withClearedValue(at, values)
	return r.valuesWithDefaults(&without)
}

// isContradicted takes a fact that a value causes and the upgrade removes. It reports whether the candidate gives the
// same field, or the same setting within that field, another content.
func (p *effectProber) isContradicted(fact manifest.Fact, prevented manifest.Facts) bool {
	// The settings that stay when the value is varied are not the value's.
	unrelated := settingsIn(prevented, fact.Field)
	added := settingsIn(p.added, fact.Field)
	for _, setting := range splitSettings(fact.Line) {
		if slices.Contains(unrelated, setting) || slices.Contains(added, setting) {
			continue
		}
		end := strings.IndexAny(setting, "=:")
		if end >= 0 {
			hasSameKey := func(other string) bool { return strings.HasPrefix(other, setting[:end+1]) }
			if slices.ContainsFunc(added, hasSameKey) {
				return true
			}
			continue
		}
		// A flag stands for itself. Any other word is a content, which whatever is new in the field may replace.
		if !strings.HasPrefix(setting, "-") && len(added) > 0 {
			return true
		}
	}
	return false
}

// settingsIn returns the settings that some facts have in a field, under any name of the object or of a container.
func settingsIn(facts manifest.Facts, field manifest.Field) []string {
	var settings []string
	for fact := range facts {
		inField := manifest.Fact{Field: field, Line: fact.Line}
		if fact.Object.Kind == field.Object.Kind && isSameInAnyContainer(fact, inField) {
			settings = append(settings, splitSettings(fact.Line)...)
		}
	}
	return settings
}

// hasMoved reports whether the candidate has a new key with a similar name, which brings back a missing fact when it
// is given the value.
func (p *effectProber) hasMoved(at path, missing []manifest.Fact, currentDefaults, defaults manifest.Value) bool {
	candidate := p.run.candidate
	content := p.currentValues.Get(at...)
	for _, other := range leafPaths(defaults) {
		isNewKey := currentDefaults.Get(other...).Raw == nil && !other.leadsThroughList(defaults)
		isSimilar := other.lastKey() == at.lastKey() && other.sharedLength(at) > 0 || haveSimilarKeys(at, other)
		if !isNewKey || !isSimilar || defaults.Text(other...) == content.Text() {
			continue
		}
		varied, err := p.run.probe(candidate, other.setIn(candidate.values, content))
		if err != nil {
			continue
		}
		_, restored := p.after.Compare(varied, p.noise)
		for fact := range restored {
			isRestored := func(lost manifest.Fact) bool { return withoutNames(lost) == withoutNames(fact) }
			if slices.ContainsFunc(missing, isRestored) {
				return true
			}
		}
	}
	return false
}
