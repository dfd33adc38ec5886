package manifest

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"github.com/pawl-dev/pawl/services/internal/helm"
)

// Map is a JSON object. Rendered objects are of any kind, so they have no narrower type.
type Map = map[string]any

// Value is whatever stands somewhere in one. The zero value is absent.
type Value struct{ Raw any }

// Get follows keys down; a list takes an index.
func (v Value) Get(keys ...string) Value {
	for _, key := range keys {
		switch raw := v.Raw.(type) {
		case Map:
			v.Raw = raw[key]
		case []any:
			index, err := strconv.Atoi(key)
			v.Raw = nil
			if err == nil && index >= 0 && index < len(raw) {
				v.Raw = raw[index]
			}
		default:
			return Value{}
		}
	}
	return v
}

// Text returns a string as it is, nothing as "", and all else as JSON.
func (v Value) Text(keys ...string) string {
	switch raw := v.Get(keys...).Raw.(type) {
	case nil:
		return ""
	case string:
		return raw
	default:
		spelled, _ := json.Marshal(raw) // it came from JSON
		return string(spelled)
	}
}

// Map returns nil for anything but an object.
func (v Value) Map() Map {
	m, _ := v.Raw.(Map)
	return m
}

// Keys returns an object's keys in order.
func (v Value) Keys() []string { return slices.Sorted(maps.Keys(v.Map())) }

// Items returns the items of the list at keys.
func (v Value) Items(keys ...string) []Value {
	raw, _ := v.Get(keys...).Raw.([]any)
	items := make([]Value, len(raw))
	for i, item := range raw {
		items[i] = Value{item}
	}
	return items
}

// Pruned returns a copy without nulls and empty maps and lists, which the API server does not tell from absent.
func (v Value) Pruned() Value {
	if m := v.Map(); m != nil {
		pruned := Map{}
		for key, field := range m {
			if kept := (Value{field}).Pruned(); kept.Raw != nil {
				pruned[key] = kept.Raw
			}
		}
		if len(pruned) == 0 {
			return Value{}
		}
		return Value{pruned}
	}
	if _, isList := v.Raw.([]any); !isList {
		return v
	}
	var items []any
	for _, item := range v.Items() {
		items = append(items, item.Pruned().Raw)
	}
	if items == nil {
		return Value{}
	}
	return Value{items}
}

// Copy returns a copy that shares nothing.
func (v Value) Copy() Value { return Value{helm.Copy(v.Raw)} }
