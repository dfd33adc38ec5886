package search

import (
	"encoding/json"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// origin says where the content of a set value comes from. The zero value stands for a default, a switch, or a text
// from the current render.
type origin int

const (
	_ origin = iota
	// fromGuess is a name that the new chart accepts where it refuses a marker. It may only select, and must not be
	// rendered anywhere new.
	fromGuess
	// fromMarker is made up, to get a render. It must be replaced before the edit is proposed.
	fromMarker
)

// edit moves or copies a value, or sets one if it has no source.
type edit struct {
	source, target path
	conversion     pawlv1.Conversion
	keepsSource    bool
	content        manifest.Value
	origin         origin
}

func (e edit) isSet() bool {
	return e.source == nil
}

func (e edit) message() *pawlv1.ValueEdit {
	message := &pawlv1.ValueEdit{Target: e.target.Message(), Conversion: e.conversion}
	switch {
	case e.isSet():
		message.Action = pawlv1.ValueAction_VALUE_ACTION_SET
		message.Json, _ = json.Marshal(e.content.Raw) // It is a scalar.
	case e.keepsSource:
		message.Action = pawlv1.ValueAction_VALUE_ACTION_COPY
		message.Source = e.source.Message()
	default:
		message.Action = pawlv1.ValueAction_VALUE_ACTION_MOVE
		message.Source = e.source.Message()
	}
	return message
}

// of returns the part of a move that carries one value at or below its source.
func (e edit) of(part path) edit {
	e.target = e.target.Join(part[len(e.source):]...)
	e.source = part
	return e
}

// effectText says what an edit writes, and where.
func (e edit) effectText() string {
	return e.source.String() + " " + e.conversion.String() + " " + e.content.Text() + " " + e.target.String()
}

// draft is a list of edits in the making. Its methods return changed copies.
type draft struct {
	// values are the release's values before any edit.
	values manifest.Value
	edits  []edit
	// refused has the values that the new chart does not accept. What no edit moves of them is deleted.
	refused []path
}

// with adds edits. They replace the values that are set at their targets, and the moves of parts of their sources.
func (d draft) with(added ...edit) draft {
	for _, e := range added {
		hasSameSource := func(old edit) bool { return slices.Equal(old.source, e.source) }
		if !e.isSet() && !e.keepsSource && !slices.ContainsFunc(d.edits, hasSameSource) {
			d = d.withoutMovesOf(e.source)
		}
		d = d.without(func(old edit) bool { return old.isSet() && overlap(old.target, e.target) })
	}
	d.edits = slices.Concat(d.edits, added)
	return d
}

func (d draft) without(isDropped func(edit) bool) draft {
	d.edits = slices.DeleteFunc(slices.Clone(d.edits), isDropped)
	return d
}

// withoutMovesOf leaves a value where it is. A move of a map around it becomes moves of the map's other entries.
func (d draft) withoutMovesOf(source path) draft {
	var kept []edit
	for _, e := range d.edits {
		if e.isSet() {
			kept = append(kept, e)
			continue
		}
		for _, part := range d.partsOutside(e.source, []path{source}) {
			kept = append(kept, e.of(part))
		}
	}
	d.edits = kept
	return d
}

// partsOutside returns the largest parts of a value that have nothing in common with some paths.
func (d draft) partsOutside(at path, excluded []path) []path {
	if slices.ContainsFunc(excluded, at.IsWithin) {
		return nil
	}
	if !slices.ContainsFunc(excluded, func(other path) bool { return other.IsWithin(at) }) {
		return []path{at}
	}
	var parts []path
	for _, child := range children(d.values, at) {
		parts = append(parts, d.partsOutside(child, excluded)...)
	}
	return parts
}

func (d draft) refusing(paths ...path) draft {
	d.refused = slices.Concat(d.refused, paths)
	return d
}

// deletions returns what no edit moves of the refused values.
func (d draft) deletions() []path {
	var gone, deleted []path
	for _, e := range d.edits {
		if !e.isSet() && !e.keepsSource {
			gone = append(gone, e.source)
		}
	}
	for _, at := range d.refused {
		deleted = append(deleted, d.partsOutside(at, slices.Concat(gone, deleted))...)
	}
	return deleted
}

func deletion(at path) *pawlv1.ValueEdit {
	return &pawlv1.ValueEdit{Action: pawlv1.ValueAction_VALUE_ACTION_DELETE, Source: at.Message()}
}

func (d draft) messages() []*pawlv1.ValueEdit {
	var messages []*pawlv1.ValueEdit
	for _, e := range d.edits {
		messages = append(messages, e.message())
	}
	for _, at := range d.deletions() {
		messages = append(messages, deletion(at))
	}
	return messages
}

// writes returns what the draft writes, leaf by leaf, so that the same edit compares equal however it is divided.
func (d draft) writes() []string {
	var writes []string
	for _, e := range d.edits {
		if e.isSet() {
			writes = append(writes, e.effectText())
			continue
		}
		for _, leaf := range leaves(d.values, e.source) {
			writes = append(writes, e.of(leaf).effectText())
		}
	}
	return writes
}

// joined makes one move of several moves that together take a whole map to another place.
func (d draft) joined() draft {
	writes := d.writes()
	for _, e := range d.edits {
		for whole, ok := e.widened(); ok; whole, ok = whole.widened() {
			isPart := func(other edit) bool { return other.source.IsWithin(whole.source) }
			rest := d.without(isPart)
			joined := rest.with(whole)
			if len(joined.edits) < len(d.edits) && sameItems(joined.writes(), writes) {
				return joined.joined()
			}
		}
	}
	return d
}

// widened returns the move of the map around a source, if the source keeps its key.
func (e edit) widened() (edit, bool) {
	if len(e.source) < 2 || len(e.target) < 2 || e.conversion != pawlv1.Conversion_CONVERSION_UNSPECIFIED {
		return e, false
	}
	keepsKey := e.source[len(e.source)-1] == e.target[len(e.target)-1]
	e.source = parentOf(e.source)
	e.target = parentOf(e.target)
	return e, keepsKey
}

func sameItems(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}
