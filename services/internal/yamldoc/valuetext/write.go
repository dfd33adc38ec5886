package valuetext

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// errAgain means that a step has first had to change the text around its place, and must look for that place again.
var errAgain = errors.New("the text has changed")

// again ends a change that prepares for another.
func again(err error) error {
	if err != nil {
		return err
	}
	return errAgain
}

// repeat runs a step until it needs no more preparation.
func repeat(step func() error) error {
	for {
		if err := step(); !errors.Is(err, errAgain) {
			return err
		}
	}
}

func (e *editor) write(l load) error {
	if err := repeat(func() error { return e.tryWrite(l) }); err != nil {
		return err
	}
	if source := l.source(); source != nil && !l.isSecondary {
		source.mark.isWritten = true
	}
	return nil
}

// tryWrite follows the target as far as it exists, and writes the rest.
func (e *editor) tryWrite(l load) error {
	holder := e.current.root
	if holder == nil {
		lines := e.style.nest(l.target, e.fragmentOf(l), false).lines[1:]
		e.splice(e.size, e.size, e.wholeLines(lines, e.window.margin))
		return e.rescan()
	}
	for depth, step := range l.target {
		rest := l.target[depth+1:]
		live, leaving := find(holder, step)
		if live == nil && leaving != nil && leaving.mark.fate == emptied && leadsInto(leaving, rest) {
			leaving.mark.fate = stays
			live = leaving
		}
		if live == nil {
			return e.add(holder, leaving, l, depth)
		}
		if !leadsInto(live, rest) {
			return e.writeOver(live, l, rest)
		}
		holder = live.value.resolved()
	}
	return nil
}

func leadsInto(e *entry, rest valueedit.Path) bool { return len(rest) > 0 && e.value.takes(rest[0]) }

// find returns the entry that a step leads to once the marked entries are gone. If there is none, it returns the marked
// entry that is in that place now, if any.
func find(holder *node, step valueedit.Step) (live, leaving *entry) {
	candidates := holder.entries
	skip := step.Index
	if !step.IsIndex {
		candidates = holder.named(step.Key)
		skip = 0
	}
	for _, candidate := range candidates {
		switch {
		case candidate.mark.fate == stays && skip == 0:
			if leaving != nil && leaving.parent != candidate.parent {
				return nil, leaving // The merged key is overridden.
			}
			return candidate, nil
		case candidate.mark.fate == stays:
			skip--
			leaving = nil
		case leaving == nil:
			leaving = candidate
		}
	}
	return nil, leaving
}

// add writes a target whose step at the given depth is missing from a collection.
func (e *editor) add(holder *node, leaving *entry, l load, depth int) error {
	step := l.target[depth]
	rest := l.target[depth+1:]
	members := holder.members()
	if l.movesFrom(leaving) {
		return e.rewriteSource(leaving, l, rest)
	}
	if i := slices.IndexFunc(members, l.movesFrom); i >= 0 && len(rest) == 0 && !step.IsIndex && !l.isSecondary {
		return e.rename(members[i], l, step.Key)
	}
	if leaving != nil && leaving.mark.fate == deleted && l.source() == nil {
		return e.reuse(leaving, e.style.nest(rest, e.style.literal(l.value, leaving.value.quote()), false), true)
	}
	if err := e.checkMarker(l); err != nil {
		return err
	}
	neighbour := leaving
	if i := slices.IndexFunc(members, l.passes); neighbour == nil && i >= 0 && !step.IsIndex {
		neighbour = lastAddedAfter(members[i], e.original)
	}
	if neighbour == nil && len(holder.entries) > 0 {
		neighbour = holder.entries[len(holder.entries)-1]
	}
	if neighbour == nil {
		return e.fill(holder, l.target[depth:], e.fragmentOf(l))
	}
	return e.insert(neighbour, l, depth)
}

// lastAddedAfter returns the last of the new entries that directly follow an entry, or else that entry. It keeps new
// keys in the order of their edits.
func lastAddedAfter(e *entry, original *document) *entry {
	for _, next := range e.parent.entries[e.index()+1:] {
		if slices.ContainsFunc(original.entries, func(old *entry) bool { return old.mark == next.mark }) {
			break
		}
		e = next
	}
	return e
}

// keep cancels the removal of an entry and of everything in it.
func keep(e *entry) {
	e.mark.fate = stays
	for _, child := range e.value.entries {
		keep(child)
	}
}

// rename changes the key of a source, which stays where it is.
func (e *editor) rename(source *entry, l load, key string) error {
	if l.isConverted() {
		if err := e.rewriteSource(source, l, nil); err != nil {
			return err
		}
		source = e.entryWith(source.mark)
	}
	keep(source)
	e.splice(source.key.start, source.key.end, e.style.key(key, source.key.quote()))
	e.marks[source.start] = source.mark
	return e.rescan()
}

func (e *editor) entryWith(m *mark) *entry {
	return e.current.entries[slices.IndexFunc(e.current.entries, func(found *entry) bool { return found.mark == m })]
}

// rewriteSource writes a target that is its own source, or lies below it. The comment above the source stays there.
func (e *editor) rewriteSource(source *entry, l load, rest valueedit.Path) error {
	if len(rest) == 0 && !l.isConverted() {
		keep(source)
		return nil
	}
	f := e.fragmentOf(l)
	f.head = nil
	if source.parent.isFlow() {
		// In flow style only the value is replaced, so the comments stay where they are.
		f.comment = ""
		f.tail = nil
	}
	if l.isConverted() {
		if err := e.handOverAnchors(source); err != nil {
			return err
		}
	}
	if err := e.replace(source, e.style.nest(rest, f, false), false); err != nil {
		return err
	}
	source.mark.fate = stays
	source.mark.keepsHead = true
	return nil
}

// reuse gives an entry a value that has nothing to do with its present one.
func (e *editor) reuse(old *entry, f fragment, keepsComments bool) error {
	if err := e.handOverAnchors(old); err != nil {
		return err
	}
	if err := e.replace(old, f, keepsComments); err != nil {
		return err
	}
	old.mark.fate = stays
	return nil
}

// writeOver writes a target at or below an entry that stays. The entry must be null, or agree with the load.
func (e *editor) writeOver(existing *entry, l load, rest valueedit.Path) error {
	if len(rest) == 0 && reflect.DeepEqual(decode(existing.value.Node), l.value) {
		keep(existing)
		return e.writeComments(existing, l)
	}
	if yamldoc.IsNull(existing.value.Node) {
		if err := e.checkMarker(l); err != nil {
			return err
		}
		return e.reuse(existing, e.style.nest(rest, e.fragmentOf(l), false), true)
	}
	values, isMap := l.value.(map[string]any)
	if len(rest) > 0 || !isMap || !existing.value.takes(valueedit.Key("")) {
		return fmt.Errorf("%s %w", l.target[:len(l.target)-len(rest)], valueedit.ErrConflict)
	}
	for _, part := range l.parts(values) {
		if err := e.write(part); err != nil {
			return err
		}
	}
	return nil
}

// writeComments saves the comments of a source whose target has the value already.
func (e *editor) writeComments(existing *entry, l load) error {
	source := l.source()
	if !l.isMove() || source.mark.fate != moved || source.mark.isWritten || !e.original.hasComments(source) {
		return nil
	}
	if e.current.hasComments(existing) {
		source.mark.fate = emptied
		return nil
	}
	return e.reuse(existing, e.fragmentOf(l), false)
}
