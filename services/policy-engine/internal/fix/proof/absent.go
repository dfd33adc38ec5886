package proof

import (
	"fmt"
	"slices"
)

// judgeAbsences objects if the new render has something that the value kept out of the old render.
func (t trial) judgeAbsences() []string {
	for _, absent := range t.value.keptOut {
		place := t.pairs.counterpart(absent.place)
		if place == nil || place.shape != absent.place.shape {
			continue
		}
		for _, other := range place.children {
			if t.pairs.origin(other) != nil || !isSamePart(absent.part, other) {
				continue
			}
			if back := t.findReturned(absent.part, other); back != nil {
				return []string{fmt.Sprintf("%s, which is absent because of %s, appears", back, t.value.name())}
			}
		}
	}
	return nil
}

// isSamePart takes two nodes that have the same place in two renders.
func isSamePart(a, b *node) bool {
	if a.isObject() {
		return b.isObject() && (a.id == b.id || objectScore(a, b) > 0)
	}
	return a.key == b.key && (a.key != "" || a.hash == b.hash)
}

// findReturned takes a part that the value kept out, and the same part in the new render. It returns the node that
// shows that the value no longer keeps the part out, or nil.
func (t trial) findReturned(part, other *node) *node {
	switch {
	case part.isObject():
		// An object that only resembles the part is another object, if the value keeps the real one out.
		if part.id != other.id && t.stillKeepsOut(part) {
			return nil
		}
		return other
	case part.shape == scalarShape || part.shape != other.shape:
		// Where the old chart left a field out to turn a feature off, the new chart may say "off".
		if t.isDefault(other) || part.text != other.text && t.saysOff(part, other) {
			return nil
		}
		return other
	case part.isItem():
		return other
	}
	for _, child := range part.children {
		for _, otherChild := range other.children {
			if !isSamePart(child, otherChild) {
				continue
			}
			if back := t.findReturned(child, otherChild); back != nil {
				return back
			}
		}
	}
	return nil
}

func (t trial) stillKeepsOut(object *node) bool {
	return slices.ContainsFunc(t.successors(), func(e *effect) bool {
		return slices.ContainsFunc(e.keptOut, func(absent absence) bool { return isSamePart(object, absent.part) })
	})
}

// saysOff takes a field that the value kept out, and a new field with another content in its place.
func (t trial) saysOff(part, other *node) bool {
	if part.isBoolean() && other.isBoolean() {
		return true
	}
	same := t.atSameKey()
	return same != nil && same.influences[other] == onContent
}
