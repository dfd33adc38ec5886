package manifest

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"github.com/pawl-dev/pawl/services/internal/helm"
)

type (
	// Map is a JSON object. A rendered object may be of any kind, so its fields have no narrower type.
	Map = map[string]any
	// List is a JSON array.
	List = []any
)

// Value is any part of a JSON document. The zero value stands for a part that is absent or null.
type Value struct{ Raw any }

// Get follows keys down through maps and lists. The key of a list's item is its index.
func (v Value) Get(keys ...string) Value {
	for _, key := range keys {
		switch raw := v.Raw.(type) {
		case Map:
			v.Raw = raw[key]
		case List:
			index, err := strconv.Atoi(key)
			if err != nil || index < 0 || index >= len(raw) {
				return Value{}
			}
			v.Raw = raw[index]
		default:
			return Value{}
		}
	}
	return v
}

// Text returns the value at keys as text: a string as it is, an absent value as "", and anything else as JSON.
func (v Value) Text(keys ...string) string {
	switch raw := v.Get(keys...).Raw.(type) {
	case nil:
		return ""
	case string:
		return raw
	default:
		encoded, _ := json.Marshal(raw) // It was decoded from JSON.
		return string(encoded)
	}
}

// AsString returns "" for anything but a string.
func (v Value) AsString() string {
	s, _ := v.Raw.(string)
	return s
}

// Map returns nil for anything but a map.
func (v Value) Map() Map {
	m, _ := v.Raw.(Map)
	return m
}

// Keys returns a map's keys, sorted.
func (v Value) Keys() []string {
	return slices.Sorted(maps.Keys(v.Map()))
}

// IsList reports whether the value is a list.
func (v Value) IsList() bool {
	_, isList := v.Raw.(List)
	return isList
}

// Items returns the items of the list at keys.
func (v Value) Items(keys ...string) []Value {
	raw, _ := v.Get(keys...).Raw.(List)
	items := make([]Value, len(raw))
	for i, item := range raw {
		items[i] = Value{item}
	}
	return items
}

// IsEmpty reports whether Pruned leaves nothing of the value.
func (v Value) IsEmpty() bool {
	return v.Pruned().Raw == nil
}

// Pruned returns a copy without nulls, empty maps and empty lists, all of which the API server treats as absent. An
// empty item of a list becomes null, so that the other items keep their indexes.
func (v Value) Pruned() Value {
	switch raw := v.Raw.(type) {
	case Map:
		pruned := Map{}
		for key, field := range raw {
			if kept := (Value{field}).Pruned(); kept.Raw != nil {
				pruned[key] = kept.Raw
			}
		}
		if len(pruned) == 0 {
			return Value{}
		}
		return Value{pruned}
	case List:
		if len(raw) == 0 {
			return Value{}
		}
		pruned := make(List, len(raw))
		for i, item := range raw {
			pruned[i] = Value{item}.Pruned().Raw
		}
		return Value{pruned}
	default:
		return v
	}
}

// Copy returns a deep copy.
func (v Value) Copy() Value {
	return Value{helm.DeepCopy(v.Raw)}
}
