package preflight

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// checkRenamedValues blocks a change of values that drops an effect while it adds a key that the chart does not read.
// The author of such a change meant to keep the effect: the new key is misspelt, or belongs to another version of the
// chart.
func (r *run) checkRenamedValues() {
	added := slices.DeleteFunc(r.userSetPaths(r.candidate.values), func(at path) bool {
		return isSet(r.current.values, at)
	})
	if len(added) == 0 {
		return
	}
	change := valuesChange{before: r.current.values, after: r.candidate.values, added: r.describeAddedValues(added)}
	dropped := slices.DeleteFunc(r.userSetPaths(r.current.values), func(at path) bool {
		return len(change.replacementsFor(at)) == 0
	})
	if len(dropped) == 0 {
		return
	}

	r.resetProbes(lostValueProbeShare)
	prober := r.newEffectProber(r.current.values, r.current.chartOutput)
	if !prober.rendersDiffer() {
		return
	}
	for _, at := range dropped {
		effect := prober.findLostEffect(at)
		if !effect.isLost() {
			continue
		}
		if unread := firstUnread(prober, change.replacementsFor(at)); unread != nil {
			r.block(LostValue, at, fmt.Sprintf(
				"it is dropped while %s is added, which this version of the chart does not read; "+
					"%s. Rename a key in the same commit as the version that reads it",
				unread.format(r.candidate.values), effect))
		}
	}
	if prober.unchecked > 0 {
		r.markNotCompared("Pawl did not check that the chart reads every added value, " +
			"as the limit on renders was reached")
	}
}

// valuesChange is a change of a release's values.
type valuesChange struct {
	before, after manifest.Value
	added         []*addedValue
}

// addedValue is a value that the candidate sets and the current version does not.
type addedValue struct {
	at path
	// isDeclared is true if the defaults of the candidate or its subcharts provide for the value.
	isDeclared bool
	// isRead says whether the candidate reads the value. It is valid once isProbed is true.
	isRead   bool
	isProbed bool
}

// isSet is false for a null, which takes a value away, and for an empty map or list.
func isSet(values manifest.Value, at path) bool {
	return !values.Get(at...).IsEmpty()
}

// userSetPaths returns the paths of the values that a person has set.
func (r *run) userSetPaths(values manifest.Value) []path {
	return slices.DeleteFunc(leafPaths(values), func(at path) bool {
		return !isSet(values, at) || r.assumed.isPlaceholder(at)
	})
}

func (r *run) describeAddedValues(paths []path) []*addedValue {
	withoutValues := *r.candidate
	withoutValues.values = manifest.Value{Raw: manifest.Map{}}
	allDefaults := r.valuesWithDefaults(&withoutValues)
	return lists.Map(paths, func(at path) *addedValue {
		isDeclared := declares(r.candidate.defaults(), at) || declares(allDefaults, at)
		return &addedValue{at: at, isDeclared: isDeclared}
	})
}

// declares reports whether defaults have a key, or leave room for it below a null, a list or an empty map.
func declares(defaults manifest.Value, at path) bool {
	for i, key := range at {
		switch parent := defaults.Get(at[:i]...).Raw.(type) {
		case nil, manifest.List:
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

// replacementsFor returns the added values that may be meant to replace an old value, the likeliest first.
func (c valuesChange) replacementsFor(old path) []*addedValue {
	oldContent := c.before.Get(old...).Raw
	newContent := c.after.Get(old...).Raw
	if reflect.DeepEqual(oldContent, newContent) {
		return nil
	}
	_, isString := oldContent.(string)
	isRemoved := !isSet(c.after, old) || newContent == ""
	var likely, others []*addedValue
	for _, added := range c.added {
		hasOldContent := reflect.DeepEqual(c.after.Get(added.at...).Raw, oldContent)
		// Two numbers or booleans are often equal by chance, so their keys must be similar too.
		isRelated := isString || haveSimilarKeys(old, added.at)
		switch {
		case hasOldContent && isRelated:
			// The old key need not be removed: if an overlay renames its key, the base's value shows through.
			likely = append(likely, added)
		case !isRemoved || added.isDeclared:
			// A key that the chart's defaults provide for may have no effect only because its feature is off.
		case hasOldContent:
			likely = append(likely, added)
		default:
			others = append(others, added)
		}
	}
	return append(likely, others...)
}

// firstUnread returns the path of the first added value that the candidate does not read, or nil.
func firstUnread(prober *effectProber, values []*addedValue) path {
	for _, value := range values {
		if !value.isProbed {
			value.isRead = prober.candidateMayRead(value.at)
			value.isProbed = true
		}
		if !value.isRead {
			return value.at
		}
	}
	return nil
}
