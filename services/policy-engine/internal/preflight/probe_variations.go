package preflight

import "github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"

// variation returns a copy of values in which one value is changed. No single variation finds every effect: a value
// may equal the default, and a template may test only whether a string is set, or whether it equals another string.
type variation func(at path, values manifest.Value) manifest.Value

// withAlteredValue gives a scalar another content of the same type. It clears any other value.
func withAlteredValue(at path, values manifest.Value) manifest.Value {
	switch value := values.Get(at...); value.Raw.(type) {
	case bool, float64, string:
		return at.setIn(values, value.Altered())
	default:
		return withClearedValue(at, values)
	}
}

// withClearedValue removes a value, so that the chart's default applies. It empties an item of a list instead, so that
// the other items keep their indexes.
func withClearedValue(at path, values manifest.Value) manifest.Value {
	if values.Get(at.parent()...).IsList() {
		return at.setIn(values, manifest.Value{Raw: ""})
	}
	return at.removeFrom(values)
}

// withZeroValue finds the effect of a string or a number that is tested only for being set, and whose default is set
// too. It alters any other value.
func withZeroValue(at path, values manifest.Value) manifest.Value {
	switch values.Get(at...).Raw.(type) {
	case string:
		return at.setIn(values, manifest.Value{Raw: ""})
	case float64:
		return at.setIn(values, manifest.Value{Raw: 0.0})
	default:
		return withAlteredValue(at, values)
	}
}
