package proof

import (
	"slices"

	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// sideEffects compares the new render with renders that lack the edit, or a part of it. Whatever differs between those
// is the edit's doing, and must bring the new render closer to the old render.
type sideEffects struct {
	*comparison
	// determined has the old fields that the values determine, and keptOut the parts that they keep out.
	determined map[*node]bool
	keptOut    []*node
	// lost is what the old render has and the new render lacks.
	lost *difference
}

func (c *comparison) checkSideEffects(unedited manifest.Set, effects []*effect, determined map[*node]bool) {
	s := sideEffects{comparison: c, determined: determined, lost: differenceBetween(c.old.render, c.new.render)}
	c.old.dropNoise(s.lost)
	for _, effect := range effects {
		for _, absent := range effect.keptOut {
			s.keptOut = append(s.keptOut, absent.part)
		}
	}
	if unedited != nil {
		s.compareWithout("the edit", c.new.tree(unedited))
	} else {
		s.checkMissingObjects()
	}
	for _, at := range c.written {
		written := c.new.effectOf(at)
		change := written.difference
		if written.without != nil {
			change = s.compareWithout(at.String(), written.without)
		}
		if !change.isEmpty() && !s.restoresAnything(change) {
			c.object("%s changes %s, and restores nothing that the old chart rendered", at, firstPart(change))
		}
	}
}

// checkMissingObjects is for a chart that does not render without the edit. An object may then go only if the two
// charts' defaults show that the chart drops it.
func (s sideEffects) checkMissingObjects() {
	for _, object := range s.old.render.children {
		if s.pairs.counterpart(object) == nil && !s.isDroppedByChart(object) {
			s.object("%s is gone, and the edit may be the cause", object)
		}
	}
}

// compareWithout takes the new chart's render without some cause. It returns what the cause changes.
func (s sideEffects) compareWithout(cause string, without *node) *difference {
	change := differenceBetween(s.new.render, without)
	s.new.dropNoise(change)
	if change.isEmpty() {
		return change
	}
	s.checkObjects(cause, change, without)
	lostAnyway := differenceBetween(s.old.render, without)
	for _, field := range s.lost.fields {
		other := s.pairs.counterpart(field)
		isHarmless := other == nil && s.isDefault(field) || other != nil && s.followsRename(field, other)
		if lostAnyway.influences[field] != noInfluence || isHarmless {
			continue
		}
		if s.pairs.counterpart(field.object()) == nil {
			s.object("%s removes %s", cause, field.object())
		} else {
			s.object("%s changes %s, which the upgrade would leave as it is", cause, field)
		}
		break
	}
	return change
}

// checkObjects objects to the objects that come or go because of some cause. A feature may have more objects in the
// new chart, so it is enough that the old values did the same to one of those objects.
func (s sideEffects) checkObjects(cause string, change *difference, without *node) {
	var removed []*node
	for _, absent := range change.keptOut {
		if absent.part.isObject() {
			removed = append(removed, absent.part)
		}
	}
	if len(removed) > 0 && !slices.ContainsFunc(removed, s.wasKeptOut) && !s.keepsOldLayout(removed, without) {
		s.object("%s removes %s", cause, removed[0])
	}
	added := slices.DeleteFunc(slices.Clone(s.new.render.children), func(n *node) bool { return !change.caused[n] })
	existed := func(object *node) bool { return s.pairs.origin(object) != nil }
	if len(added) > 0 && !slices.ContainsFunc(added, existed) {
		s.object("%s adds %s, which the old chart did not render", cause, added[0])
	}
}

// keepsOldLayout reports whether a cause only chooses the old objects over new ones: it keeps an object that the
// upgrade would delete, and the objects that it removes have never been deployed.
func (s sideEffects) keepsOldLayout(removed []*node, without *node) bool {
	isIn := func(render, object *node) bool {
		return slices.ContainsFunc(render.children, func(other *node) bool { return other.id == object.id })
	}
	wasDeployed := func(object *node) bool { return isIn(s.old.render, object) }
	isKept := func(object *node) bool { return wasDeployed(object) && !isIn(without, object) }
	return !slices.ContainsFunc(removed, wasDeployed) && slices.ContainsFunc(s.new.render.children, isKept)
}

func (s sideEffects) wasKeptOut(part *node) bool {
	return slices.ContainsFunc(s.keptOut, func(old *node) bool {
		if old.isObject() || part.isObject() {
			return old.isObject() && isSamePart(old, part)
		}
		// Either part may lie within the other, if only one of the renders has something else around it.
		return anyPair(slices.Collect(old.fields()), slices.Collect(part.fields()), isSameField)
	})
}

func isSameField(a, b *node) bool { return a.key == b.key && a.text == b.text }

func (s sideEffects) restoresAnything(change *difference) bool {
	isRestored := func(field *node) bool {
		origin := s.pairs.origin(field)
		return s.heirs[field] || origin != nil && (s.determined[origin] || origin.text == field.text)
	}
	// A newer API may require a field that the server used to fill in.
	saysMore := func(field *node) bool { return s.pairs.origin(field) != nil || !s.isDefault(field) }
	onlySpellsOutDefaults := len(change.keptOut) == 0 && !slices.ContainsFunc(change.fields, saysMore)
	return onlySpellsOutDefaults || slices.ContainsFunc(change.fields, isRestored) ||
		slices.ContainsFunc(change.keptOut, func(absent absence) bool { return s.wasKeptOut(absent.part) })
}

func firstPart(d *difference) *node {
	if len(d.fields) > 0 {
		return d.fields[0]
	}
	return d.keptOut[0].part
}
