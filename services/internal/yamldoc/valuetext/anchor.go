package valuetext

import (
	"errors"
	"slices"
)

// firstUserOfAnchors returns the first entry, up to the neighbour, that has an alias of an anchor which a load moves.
// The load must be written before that entry. It returns nil if there is none.
func (e *editor) firstUserOfAnchors(neighbour *entry, l load) *entry {
	if !l.isMove() || l.isConverted() {
		return nil
	}
	d := e.current
	i := slices.IndexFunc(d.entries, l.movesFrom)
	if i < 0 {
		return nil
	}
	source := d.entries[i]
	// A value that needs an anchor from elsewhere cannot safely move up.
	leadsOut := func(alias *node) bool { return source.holds(alias) && !source.holds(alias.target) }
	if slices.ContainsFunc(d.aliases, leadsOut) {
		return nil
	}
	alias := d.firstAliasInto(source)
	for _, candidate := range neighbour.parent.entries[:neighbour.index()+1] {
		if alias != nil && candidate.holds(alias) && d.startsLine(candidate.start) {
			return candidate
		}
	}
	return nil
}

// firstAliasInto returns the first alias outside an entry that names an anchor inside it, or nil.
func (d *document) firstAliasInto(e *entry) *node {
	for _, alias := range d.aliases {
		if e.holds(alias.target) && !e.holds(alias) && !d.isDefinedBefore(alias.target, e) {
			return alias
		}
	}
	return nil
}

// isDefinedBefore reports whether an anchor in a moved entry has been written to an earlier place.
func (d *document) isDefinedBefore(anchored *node, e *entry) bool {
	return e.mark.isWritten && slices.ContainsFunc(d.anchors, func(other *node) bool {
		return other.Anchor == anchored.Anchor && other.begin < e.start
	})
}

// handOverAnchors prepares for the loss of an entry's value. If an alias needs an anchor in it, the anchored value
// takes the place of the first such alias, and handOverAnchors returns errAgain.
func (e *editor) handOverAnchors(gone *entry) error {
	d := e.current
	alias := d.firstAliasInto(gone)
	if alias == nil {
		return nil
	}
	anchored := alias.target.owner
	if anchored.value != alias.target || alias.owner.value != alias {
		return errors.New("a key has an anchor or is an alias, which Pawl cannot move")
	}
	f := d.cut(anchored, false)
	f.head = nil
	f.tail = nil
	if !isMarker(f.comment) {
		f.comment = ""
	}
	return again(e.replace(alias.owner, f, true))
}

// aliasRepeatedAnchors turns the second definition of an anchor into an alias, if the edits have made that definition.
func (e *editor) aliasRepeatedAnchors() error {
	return repeat(func() error {
		allowed := map[string]int{}
		for _, anchored := range e.original.anchors {
			allowed[anchored.Anchor]++
		}
		for _, anchored := range e.current.anchors {
			allowed[anchored.Anchor]--
			if allowed[anchored.Anchor] < 0 && anchored.owner.value == anchored {
				return again(e.replace(anchored.owner, word("*"+anchored.Anchor), true))
			}
		}
		return nil
	})
}
