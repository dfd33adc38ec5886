package proof

import (
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
)

// Superseded takes a release that has the same values for both charts, among them some keys that may be meant only for
// the new chart, and some that may be meant only for the old chart. It returns the old keys that the new chart does not
// read, and whose whole effect it gets from new keys that the old chart does not read. A map whose keys are all
// superseded is returned in their place.
func (p *Prover) Superseded(candidate Side, newKeys, oldKeys []valueedit.Path) []valueedit.Path {
	newKeys = slices.DeleteFunc(slices.Clone(newKeys), func(at valueedit.Path) bool {
		return p.old.effectOf(at).isRead()
	})
	if len(newKeys) == 0 {
		return nil
	}
	c := p.compareWith(candidate, newKeys)
	var superseded, unused []valueedit.Path
	for _, at := range oldKeys {
		if c.new.effectOf(at).isRead() {
			continue
		}
		old := p.old.effectOf(at)
		t := trial{comparison: c, value: old}
		switch {
		case old.isEmpty():
			unused = append(unused, at)
		case len(c.judge(old)) == 0 && slices.ContainsFunc(lists.Map(newKeys, c.new.effectOf), t.sharesEffectWith):
			superseded = append(superseded, at)
		}
	}
	if p.old.isStopped || c.new.isStopped {
		return nil
	}
	return c.wholeParts(nil, append(superseded, c.copiedAlong(unused, superseded)...))
}

// copiedAlong returns those values without an effect that were copied together with a superseded value.
func (c *comparison) copiedAlong(unused, superseded []valueedit.Path) []valueedit.Path {
	values := c.old.Values
	return slices.DeleteFunc(unused, func(at valueedit.Path) bool {
		hasNeighbour := slices.ContainsFunc(superseded, func(other valueedit.Path) bool { return other[0] == at[0] })
		hasCopy := slices.ContainsFunc(c.written, func(other valueedit.Path) bool {
			isSameKey := other[len(other)-1] == at[len(at)-1] && !slices.Equal(other, at)
			return isSameKey && values.Text(other.Keys()...) == values.Text(at.Keys()...)
		})
		return !hasNeighbour || !hasCopy || declares(c.new.Side, at)
	})
}

// wholeParts returns the outermost values below a path that consist only of some leaves. Removing an item would shift
// the items after it, so a list's item is never returned without the whole list.
func (c *comparison) wholeParts(parent valueedit.Path, leaves []valueedit.Path) []valueedit.Path {
	isKept := func(at valueedit.Path) bool { return !slices.ContainsFunc(leaves, at.IsWithin) }
	var parts []valueedit.Path
	for _, child := range childrenOf(c.old.Values, parent) {
		switch {
		case slices.ContainsFunc(leavesOf(c.old.Values, child), isKept):
			parts = append(parts, c.wholeParts(child, leaves)...)
		case !child[len(child)-1].IsIndex:
			parts = append(parts, child)
		}
	}
	return parts
}
