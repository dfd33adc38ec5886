package valuetext

import (
	"maps"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
)

// load is a value that is to be written.
type load struct {
	edit *pawlv1.ValueEdit
	// target starts at the top of the document.
	target valueedit.Path
	// trail holds the entries of the original document that lead to the source. It is empty for a value that is set.
	trail []*entry
	value any
	// isSecondary is true for the registry of a split repository. The other part gets the source's place and comments.
	isSecondary bool
}

// source returns nil for a value that is set.
func (l load) source() *entry {
	if len(l.trail) == 0 {
		return nil
	}
	return l.trail[len(l.trail)-1]
}

func (l load) isConverted() bool {
	return l.edit.GetConversion() != pawlv1.Conversion_CONVERSION_UNSPECIFIED
}

func (l load) isMove() bool { return l.edit.GetAction() == pawlv1.ValueAction_VALUE_ACTION_MOVE }

// movesFrom reports whether an entry of the current document is the source, and is still waiting to be removed.
func (l load) movesFrom(e *entry) bool {
	return l.isMove() && e != nil && e.mark == l.source().mark && e.mark.fate == moved
}

// passes reports whether an entry of the current document is the source or one of its parents.
func (l load) passes(e *entry) bool {
	return slices.ContainsFunc(l.trail, func(passed *entry) bool { return passed.mark == e.mark })
}

func (e *editor) readValue(l *load) error {
	var err error
	source := l.source()
	if source == nil {
		l.value, err = valueedit.ValueOf(nil, l.edit)
		return err
	}
	path := valueedit.PathOf(l.edit.GetSource())
	if len(l.trail) < len(e.request.Root.Path)+len(path) {
		return refuse(source.start, "%s is not written here", path)
	}
	l.value, err = valueedit.Convert(decode(source.value.Node), l.edit.GetConversion())
	if err != nil {
		return refuse(source.start, "%s %v", path, err)
	}
	if isSplit(l.edit) && strings.Contains(e.original.lineComment(source), "$imagepolicy") {
		return refuse(source.start, "%s cannot be split, because Flux's image automation writes it whole", path)
	}
	l.isSecondary = l.edit.GetConversion() == pawlv1.Conversion_CONVERSION_REGISTRY &&
		slices.ContainsFunc(e.request.Edits, func(other *pawlv1.ValueEdit) bool {
			return other.GetConversion() == pawlv1.Conversion_CONVERSION_REPOSITORY &&
				slices.Equal(valueedit.PathOf(other.GetSource()), path)
		})
	return nil
}

func isSplit(edit *pawlv1.ValueEdit) bool {
	conversion := edit.GetConversion()
	return conversion == pawlv1.Conversion_CONVERSION_REGISTRY || conversion == pawlv1.Conversion_CONVERSION_REPOSITORY
}

// fragmentOf returns the text that a load writes. A copy repeats the source's comments, markers included, so that both
// scalars go on being updated. It is no alias, because the source is deleted later.
func (e *editor) fragmentOf(l load) fragment {
	source := l.source()
	if source == nil {
		return e.style.literal(l.value, "")
	}
	f := e.original.cut(source, !l.isMove())
	if source.mark.keepsHead {
		f.head = nil
	}
	if !l.isConverted() {
		return f
	}
	converted := e.style.literal(l.value, source.value.resolved().quote())
	converted.keyQuote = f.keyQuote
	if !l.isSecondary {
		converted.head = f.head
		converted.comment = e.original.lineComment(source)
		converted.tail = f.tail
	}
	return converted
}

// checkMarker refuses to take a value from a line whose marker may be for it, or for another value on that line.
func (e *editor) checkMarker(l load) error {
	source := l.source()
	if source == nil || !source.parent.isFlow() || e.original.ownsLines(source) {
		return nil
	}
	if e.original.hasMarkerAfter(source.value.end) {
		return refuse(source.start, markerOnSharedLine)
	}
	return nil
}

const markerOnSharedLine = "a marker follows values in flow style; write the value that it is for on a line of its own"

// parts splits the load of a map into a load for each key, to be merged into a map that exists.
func (l load) parts(values map[string]any) []load {
	part := func(key string, trail []*entry) load {
		return load{edit: l.edit, target: l.target.Join(valueedit.Key(key)), trail: trail, value: values[key]}
	}
	var parts []load
	source := l.source()
	if source == nil {
		for _, key := range slices.Sorted(maps.Keys(values)) {
			parts = append(parts, part(key, nil))
		}
		return parts
	}
	isTakenApart := l.isMove() && source.mark.fate == moved && source.value.Anchor == ""
	if isTakenApart {
		source.mark.fate = emptied
	}
	for _, member := range source.value.members() {
		if isTakenApart && member.parent == source.value {
			member.mark.fate = moved
		}
		if source.value.named(member.name())[0] == member {
			parts = append(parts, part(member.name(), slices.Concat(l.trail, []*entry{member})))
		}
	}
	return parts
}
