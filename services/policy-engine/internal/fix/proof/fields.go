package proof

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// trial is the comparison of one old value's effect with the new render.
//
// If the new chart reads the value at its old key, then the chart's author has decided where the value goes, and the
// trial accepts more kinds of renaming. A value at a new key is only Pawl's guess, so its fields must be recognisable.
type trial struct {
	*comparison
	value *effect
}

// judge returns the ways in which the new render lacks an old value's effect.
func (c *comparison) judge(old *effect) []string {
	t := trial{comparison: c, value: old}
	if old.isOpaque && !t.isStillRead() {
		return []string{"the old chart refuses another value at " + old.name() + ", so what it does is not known"}
	}
	var objections []string
	var orphans []*node
	keepsAny := false
	for _, field := range old.fields {
		switch {
		case c.pairs.counterpart(field.object()) == nil:
			orphans = append(orphans, field)
		case t.keeps(field):
			keepsAny = true
		case len(objections) > 0:
		case c.pairs.counterpart(field) == nil:
			objections = append(objections, fmt.Sprintf("%s, which depends on %s, is gone", field, old.name()))
		default:
			objections = append(objections, fmt.Sprintf("%s, which depends on %s, changes", field, old.name()))
		}
	}
	return slices.Concat(objections, t.judgeOrphans(orphans, keepsAny), t.judgeAbsences())
}

// atSameKey returns the value's effect in the new chart, or nil if it is edited or the new chart does not read it.
func (t trial) atSameKey() *effect {
	if len(t.value.at) == 0 {
		return t.new.effectOf(nil)
	}
	if isSameAt(t.value.at, t.old.Values, t.new.Values) && t.new.effectOf(t.value.at).isRead() {
		return t.new.effectOf(t.value.at)
	}
	return nil
}

// successors returns the effects in the new chart that may stand for the old effect.
func (t trial) successors() []*effect {
	if same := t.atSameKey(); same != nil {
		return []*effect{same}
	}
	return lists.Map(t.written, t.new.effectOf)
}

// isStillRead reports whether the new chart reacts to the value's content, at its old key or at a new key.
func (t trial) isStillRead() bool {
	content := t.old.Values.Text(t.value.at.Keys()...)
	return slices.ContainsFunc(t.successors(), func(e *effect) bool {
		return e.isRead() && t.new.Values.Text(e.at.Keys()...) == content
	})
}

// keeps takes a field that the value determines, in an object that the new render has too.
func (t trial) keeps(field *node) bool {
	other := t.pairs.counterpart(field)
	switch {
	case other != nil && other.shape == scalarShape && other.text == field.text:
		return true
	case t.isOnlyPresent(field) && t.isChartsChoice(field):
		return true
	case other == nil:
		return t.isDefault(field) || t.hasRenamedSibling(field) || t.isDroppedLabel(field) || t.findHeir(field)
	case other.shape != scalarShape:
		return false
	case field.isObjectName():
		return t.keepsName(field, other)
	case t.followsRename(field, other):
		return true
	case field.isLabel() && t.value.isIn(field):
		return t.value.isIn(other) && t.atSameKey() != nil
	default:
		return t.isOnlyPresent(field) && !field.isBoolean() && t.isPresentAlike(field, other)
	}
}

// isOnlyPresent reports whether the value decides that a field is there, while the chart decides what the field says.
func (t trial) isOnlyPresent(field *node) bool {
	return t.value.influences[field] == onPresence && !t.value.isIn(field)
}

// isChartsChoice reports whether a field is a detail of a larger part that the value brings about, and that the new
// render has too. A switch that turns on a container asks for the container, and not for each of its flags.
func (t trial) isChartsChoice(field *node) bool {
	for part := range field.parent.ancestry() {
		if !t.value.isCaused(part) {
			break
		}
		other := t.pairs.counterpart(part)
		switch {
		case other == nil:
		case part.isObject(), part.isContainer(), part.isFile && !part.isSetting:
			return true
		case part.isItem() && slices.ContainsFunc(slices.Collect(part.fields()), t.value.isIn):
			return true
		case part.shape == mapShape && t.atSameKey() != nil && t.atSameKey().isCaused(other):
			return true
		}
	}
	return false
}

// isPresentAlike takes a field that the value only brings about, and whose content the new chart has changed.
func (t trial) isPresentAlike(field, other *node) bool {
	if field.key == "name" && field.parent.isItem() {
		return true // The two items have been paired by their other fields.
	}
	same := t.atSameKey()
	return same != nil && same.influences[other] == onPresence
}

// isDefault reports whether a field says the same as its absence.
func (c *comparison) isDefault(field *node) bool {
	if field.shape != scalarShape {
		return false
	}
	fact := manifest.Fact{Field: manifest.Field{Path: field.path()}, Line: strings.ToLower(field.text)}
	return field.text == "" && !field.isSetting || c.isServerDefault(fact)
}

var hashPattern = regexp.MustCompile(`\b[0-9a-f]{7,}\b`)

// keepsName takes an object's name that the value determines, and that differs in the new render.
func (t trial) keepsName(name, other *node) bool {
	if !t.value.isIn(name) {
		// A chart may put a hash of all its values into a name.
		withoutHash := func(n *node) string { return hashPattern.ReplaceAllString(n.text, "") }
		same := t.atSameKey()
		return withoutHash(name) == withoutHash(other) || same != nil && same.influences[other] != noInfluence
	}
	return t.value.isIn(other) && t.atSameKey() != nil
}

// followsRename reports whether a field differs only in that it mentions an object by its new name.
func (c *comparison) followsRename(field, other *node) bool {
	return slices.ContainsFunc(c.renames, func(r rename) bool { return r.apply(field.text) == other.text })
}

// hasRenamedSibling is followsRename for an item of a list that has no name to be paired by.
func (t trial) hasRenamedSibling(field *node) bool {
	list := t.pairs.counterpart(field.parent)
	return field.isItem() && list != nil && slices.ContainsFunc(list.children, func(other *node) bool {
		return other.shape == scalarShape && other.key == field.key && t.followsRename(field, other)
	})
}

// isDroppedLabel reports whether the chart has dropped one of several labels that repeat the value.
func (t trial) isDroppedLabel(field *node) bool {
	if !field.isLabel() || !t.value.isIn(field) || t.atSameKey() == nil {
		return false
	}
	labels := t.pairs.counterpart(field.parent)
	return slices.ContainsFunc(t.atSameKey().fields, func(other *node) bool {
		return other.parent == labels && t.value.isIn(other)
	})
}

// findHeir looks for a new field that the value determines in the place of an old field.
func (t trial) findHeir(field *node) bool {
	isHeir := t.isRespelled
	if t.atSameKey() != nil {
		isHeir = t.isRewritten
	}
	for _, successor := range t.successors() {
		for _, other := range successor.fields {
			if t.pairs.origin(other) == nil && isHeir(field, other) {
				t.heirs[other] = true
				return true
			}
		}
	}
	return false
}

// isRespelled reports whether a new field is the same flag or variable of the same container, with the same content.
func (t trial) isRespelled(field, other *node) bool {
	container := field.enclosing((*node).isContainer)
	if container == nil || t.pairs.counterpart(container) != other.enclosing((*node).isContainer) {
		return false
	}
	return field.isSetting && other.isSetting && field.text == other.text && isSameSetting(field, other)
}

// isRewritten reports whether a new field may be how the new chart writes an old field of the same key.
func (t trial) isRewritten(field, other *node) bool {
	hasSameText := field.text == other.text || t.followsRename(field, other)
	if t.value.isIn(field) {
		isLine := field.parent.isFile && !field.isSetting || other.parent.isFile && !other.isSetting
		return hasSameText || isLine && t.value.isIn(other)
	}
	isInSameObject := t.pairs.counterpart(field.object()) == other.object()
	return isInSameObject && hasSameText || t.pairs.counterpart(field.parent) == other.parent && t.isOnlyPresent(field)
}

// judgeOrphans takes the fields that the value determines in objects that the new render lacks. The chart may drop an
// object that merely mentions the value, as long as the value keeps an effect elsewhere.
func (t trial) judgeOrphans(orphans []*node, keepsAny bool) []string {
	var objections []string
	for _, field := range orphans {
		object := field.object()
		objection := ""
		switch {
		case t.value.caused[object]:
			if !keepsAny || !t.isDroppedByChart(object) || t.atSameKey() == nil {
				objection = fmt.Sprintf("%s, which exists because of %s, is gone", object, t.value.name())
			}
		case !keepsAny && !t.findHeir(field):
			objection = fmt.Sprintf("%s, which depends on %s, is gone", object, t.value.name())
		}
		if objection != "" && !slices.Contains(objections, objection) {
			objections = append(objections, objection)
		}
	}
	return objections
}

// isDroppedByChart reports whether the old chart renders an object by default, and the new chart does not.
func (c *comparison) isDroppedByChart(object *node) bool {
	before := c.old.effectOf(nil)
	after := c.new.effectOf(nil)
	if before.without == nil || after.without == nil || before.caused[object] {
		return false
	}
	return newPairing(c.old.render, after.without).counterpart(object) == nil
}
