package proof

import (
	"slices"

	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

const unknownInput = "an input that Pawl cannot read"

// checkIndependence objects to an edit whose result may differ with the values of an unknown input. Such an input may
// set the same key, may turn on a feature whose values seem unused, or may have keys that would have to move too.
func (c *comparison) checkIndependence(effects []*effect) {
	for _, at := range changedLeaves(c.old.Values, c.new.Values) {
		if !c.old.effectOf(at).isRead() && mayRead(c.old.Side, at) {
			c.object("%s seems unused, but may have an effect together with %s", at, unknownInput)
		}
	}
	for _, at := range c.written {
		sources := c.sourcesOf(c.new.effectOf(at), effects)
		if len(sources) == 0 {
			c.object("%s keeps no value from git, and %s may decide what it should be", at, unknownInput)
		}
		for _, source := range sources {
			if c.mayLeaveKeysBehind(source.at) {
				c.object("%s may have keys next to %s that would have to move too", unknownInput, source.at)
			}
		}
	}
}

// mayRead reports whether a chart's defaults or templates provide for a key.
func mayRead(side Side, at valueedit.Path) bool {
	for length := 1; length <= len(at); length++ {
		if isFreeForm(side, at[:length]) {
			return true
		}
	}
	key := at[len(at)-1].Key
	if len(at) > 1 {
		key = at[len(at)-2].Key + "." + key
	}
	return declares(side, at) || side.Chart.Mentions("."+key)
}

// isFreeForm reports whether a chart's defaults leave it to the user what to write at a key.
func isFreeForm(side Side, at valueedit.Path) bool {
	content := manifest.Value{Raw: side.Chart.Defaults()}.Get(at.Keys()...)
	return declares(side, at) && (content.IsList() || content.IsEmpty())
}

// mayLeaveKeysBehind reports whether the old chart takes further keys next to a value, that git does not set and that
// the new chart lacks. A list is always written whole, so it counts as one value.
func (c *comparison) mayLeaveKeysBehind(at valueedit.Path) bool {
	if list := outermostList(at); list != nil {
		at = list
	}
	parent := at[:len(at)-1]
	if !declares(c.old.Side, at) && len(parent) > 0 {
		return true
	}
	defaults := manifest.Value{Raw: c.old.Chart.Defaults()}
	return slices.ContainsFunc(childrenOf(defaults, parent), func(sibling valueedit.Path) bool {
		_, isSet := valueedit.Get(c.old.Values.Raw, sibling)
		return !isSet && !declares(c.new.Side, sibling)
	})
}

// sourcesOf returns the old values that the new chart no longer gets at their keys, and that share a part of their
// effect with a new value.
func (c *comparison) sourcesOf(written *effect, effects []*effect) []*effect {
	return slices.DeleteFunc(slices.Clone(effects), func(old *effect) bool {
		t := trial{comparison: c, value: old}
		return !t.sharesEffectWith(written) || t.atSameKey() != nil
	})
}

// sharesEffectWith reports whether a value of the new chart determines a field that the old value did, or keeps out
// the same part.
func (t trial) sharesEffectWith(other *effect) bool {
	for _, field := range other.fields {
		if t.value.influences[t.pairs.origin(field)] != noInfluence {
			return true
		}
		isRespelled := func(old *node) bool { return t.isRespelled(old, field) }
		if t.heirs[field] && slices.ContainsFunc(t.value.fields, isRespelled) {
			return true
		}
	}
	for _, absent := range other.keptOut {
		isSame := func(old absence) bool {
			return t.pairs.counterpart(old.place) == absent.place && isSamePart(old.part, absent.part)
		}
		if slices.ContainsFunc(t.value.keptOut, isSame) {
			return true
		}
	}
	return false
}
