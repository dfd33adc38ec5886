package valueedit

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// ErrConflict means that an edit would overwrite a value that no edit removes.
var ErrConflict = errors.New("has another value already")

// Apply returns edited values, and leaves the given values as they are. The values are a decoded JSON object.
//
// An index in a source counts the items before the edits. An index in a target counts the items after the removals,
// and may add an item at the end of a list. A target that exists must be null, or agree with what is written: two maps
// are merged, and anything else must be equal. To replace a value, delete it and set it.
func Apply(values map[string]any, edits []*pawlv1.ValueEdit) (map[string]any, error) {
	written := make([]any, len(edits))
	var removed []Path
	for i, edit := range edits {
		value, err := ValueOf(values, edit)
		if err != nil {
			return nil, err
		}
		written[i] = value
		if RemovesSource(edit) {
			removed = append(removed, PathOf(edit.GetSource()))
		}
	}
	result, _ := copyWithout(values, removed)
	for i, edit := range edits {
		if edit.GetAction() == pawlv1.ValueAction_VALUE_ACTION_DELETE {
			continue
		}
		target := PathOf(edit.GetTarget())
		if len(target) == 0 {
			return nil, errors.New("an edit has no target")
		}
		var err error
		result, err = write(result, target, 0, written[i])
		if err != nil {
			return nil, err
		}
	}
	edited, _ := result.(map[string]any) // The top of the values stays a map.
	return edited, nil
}

// ApplyJSON is like [Apply], for values that are encoded as in a pawlv1.RenderInput.
func ApplyJSON(values []byte, edits []*pawlv1.ValueEdit) ([]byte, error) {
	var decoded map[string]any
	if len(values) > 0 {
		if err := json.Unmarshal(values, &decoded); err != nil {
			return nil, fmt.Errorf("cannot read the values: %w", err)
		}
	}
	edited, err := Apply(decoded, edits)
	if err != nil {
		return nil, err
	}
	return json.Marshal(edited)
}

// KeepingSources returns edits that write the same targets and remove nothing, for a new key beside the old key.
func KeepingSources(edits []*pawlv1.ValueEdit) []*pawlv1.ValueEdit {
	var kept []*pawlv1.ValueEdit
	for _, edit := range edits {
		if edit.GetAction() == pawlv1.ValueAction_VALUE_ACTION_DELETE {
			continue
		}
		edit = proto.CloneOf(edit)
		if edit.GetAction() == pawlv1.ValueAction_VALUE_ACTION_MOVE {
			edit.Action = pawlv1.ValueAction_VALUE_ACTION_COPY
		}
		kept = append(kept, edit)
	}
	return kept
}

// RemovesSource reports whether an edit is a move or a deletion.
func RemovesSource(edit *pawlv1.ValueEdit) bool {
	action := edit.GetAction()
	return action == pawlv1.ValueAction_VALUE_ACTION_MOVE || action == pawlv1.ValueAction_VALUE_ACTION_DELETE
}

// ValueOf returns a copy of the value that an edit writes to its target, or of the value that it deletes.
func ValueOf(values map[string]any, edit *pawlv1.ValueEdit) (any, error) {
	switch edit.GetAction() {
	case pawlv1.ValueAction_VALUE_ACTION_SET:
		var value any
		if err := json.Unmarshal(edit.GetJson(), &value); err != nil {
			return nil, fmt.Errorf("cannot read the value for %s: %w", PathOf(edit.GetTarget()), err)
		}
		return value, nil
	case pawlv1.ValueAction_VALUE_ACTION_MOVE, pawlv1.ValueAction_VALUE_ACTION_COPY,
		pawlv1.ValueAction_VALUE_ACTION_DELETE:
		return readSource(values, edit)
	default:
		return nil, errors.New("an edit has no action")
	}
}

func readSource(values map[string]any, edit *pawlv1.ValueEdit) (any, error) {
	source := PathOf(edit.GetSource())
	if len(source) == 0 {
		return nil, errors.New("an edit has no source")
	}
	value, isSet := Get(values, source)
	if !isSet {
		return nil, fmt.Errorf("%s is not set", source)
	}
	value, _ = copyWithout(value, nil)
	converted, err := Convert(value, edit.GetConversion())
	if err != nil {
		return nil, fmt.Errorf("%s %w", source, err)
	}
	return converted, nil
}

// Get returns the value at a path, and whether there is one. A null counts as a value.
func Get(value any, at Path) (any, bool) {
	for _, step := range at {
		entries, _ := value.(map[string]any)
		items, _ := value.([]any)
		entry, hasEntry := entries[step.Key]
		switch {
		case !step.IsIndex && hasEntry:
			value = entry
		case step.IsIndex && step.Index >= 0 && step.Index < len(items):
			value = items[step.Index]
		default:
			return nil, false
		}
	}
	return value, true
}

// copyWithout returns a deep copy of a value without what some paths lead to. It also reports whether the value itself
// goes, because a path ends at it or because the removals leave it empty.
func copyWithout(value any, removed []Path) (_ any, isGone bool) {
	isRemoved := slices.ContainsFunc(removed, func(at Path) bool { return len(at) == 0 })
	switch value := value.(type) {
	case map[string]any:
		entries := make(map[string]any, len(value))
		for key, entry := range value {
			if kept, isGone := copyWithout(entry, below(removed, Key(key))); !isGone {
				entries[key] = kept
			}
		}
		return entries, isRemoved || (len(entries) == 0 && len(value) > 0)
	case []any:
		items := make([]any, 0, len(value))
		for i, item := range value {
			if kept, isGone := copyWithout(item, below(removed, Index(i))); !isGone {
				items = append(items, kept)
			}
		}
		return items, isRemoved || (len(items) == 0 && len(value) > 0)
	default:
		return value, isRemoved
	}
}

// below returns the rest of each path that starts with a step.
func below(paths []Path, step Step) []Path {
	var rests []Path
	for _, at := range paths {
		if len(at) > 0 && at[0] == step {
			rests = append(rests, at[1:])
		}
	}
	return rests
}

// write returns what the value at target[:depth] becomes once the target is written. It may change existing.
func write(existing any, target Path, depth int, value any) (any, error) {
	if depth == len(target) {
		return merge(existing, target, value)
	}
	step := target[depth]
	entries, isMap := existing.(map[string]any)
	items, isList := existing.([]any)
	var err error
	switch {
	case !step.IsIndex && (isMap || existing == nil):
		if entries == nil {
			entries = map[string]any{}
		}
		entries[step.Key], err = write(entries[step.Key], target, depth+1, value)
		return entries, err
	case step.IsIndex && (isList || existing == nil):
		if step.Index < 0 || step.Index > len(items) {
			return nil, fmt.Errorf("%s lies outside its list", target[:depth+1])
		}
		if step.Index == len(items) {
			items = append(items, nil)
		}
		items[step.Index], err = write(items[step.Index], target, depth+1, value)
		return items, err
	default:
		return nil, fmt.Errorf("cannot write %s: %s %w", target, target[:depth], ErrConflict)
	}
}

func merge(existing any, at Path, value any) (any, error) {
	if existing == nil || reflect.DeepEqual(existing, value) {
		return value, nil
	}
	entries, isMap := existing.(map[string]any)
	added, addsMap := value.(map[string]any)
	if !isMap || !addsMap {
		return nil, fmt.Errorf("%s %w", at, ErrConflict)
	}
	for _, key := range slices.Sorted(maps.Keys(added)) {
		var err error
		entries[key], err = merge(entries[key], at.Join(Key(key)), added[key])
		if err != nil {
			return nil, err
		}
	}
	return entries, nil
}
