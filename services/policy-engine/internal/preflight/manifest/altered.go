package manifest

import (
	"regexp"
	"strings"
)

// Altered returns a scalar with another content of the same type, and any other value as it is.
func (v Value) Altered() Value {
	switch raw := v.Raw.(type) {
	case bool:
		return Value{!raw}
	case float64:
		return Value{raw + 1}
	case string:
		return Value{alterString(raw)}
	default:
		return v
	}
}

var lastDigitPattern = regexp.MustCompile(`\d(\D*)$`)

// alterString changes the last digit of a one-line string, so that a quantity or a version stays well formed. It
// appends a letter to any other string.
func alterString(value string) string {
	match := lastDigitPattern.FindStringIndex(value)
	if match == nil || strings.Contains(value, "\n") {
		return value + "x"
	}
	i := match[0]
	otherDigit := '1' + (value[i]-'0')%9
	return value[:i] + string(otherDigit) + value[i+1:]
}
