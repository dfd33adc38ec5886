package operator

import (
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
)

var (
	// passing are the functions that only pass on, arrange or quote their arguments, so that markers stay in place.
	passing = strings.Fields(`quote squote cat indent nindent print printf println toString toStrings join
		default coalesce ternary toYaml mustToYaml toJson mustToJson toPrettyJson mustToPrettyJson toRawJson
		tuple list append push prepend concat first last rest initial reverse slice chunk compact values`)
	// keyed are like passing, but some of their arguments are keys. Each function says which, by index and count.
	keyed = map[string]func(i, count int) bool{
		"get":    func(i, _ int) bool { return i == 1 },
		"set":    func(i, _ int) bool { return i == 1 },
		"hasKey": func(i, _ int) bool { return i == 1 },
		"unset":  func(i, _ int) bool { return i == 1 },
		"index":  func(i, _ int) bool { return i > 0 },
		"pick":   func(i, _ int) bool { return i > 0 },
		"omit":   func(i, _ int) bool { return i > 0 },
		"pluck":  func(i, _ int) bool { return i == 0 },
		"dict":   func(i, _ int) bool { return i%2 == 0 },
		"dig":    func(i, count int) bool { return i < count-2 },
	}
)

// callTraced makes a call of the traced run. A function that looks at its arguments' text gets them without markers,
// so that the traced run takes the same branches as the real run. A string that it returns has all those markers.
func (e *engine) callTraced(name string, call call, arguments []any) (any, error) {
	if slices.Contains(passing, name) {
		return call(arguments)
	}
	var markers strings.Builder
	isKey, isKeyed := keyed[name]
	plain := slices.Clone(arguments)
	for i, argument := range arguments {
		if !isKeyed || isKey(i, len(arguments)) {
			plain[i] = unmarked(argument, &markers)
		}
	}
	result, err := call(plain)
	// A lookup by a key decides between values, as a comparison does.
	_, isTest := result.(bool)
	if (isTest || isKeyed) && hasUnknownFlag(markers.String()) {
		e.hasTestedUnknown = true
	}
	if text, _ := result.(string); text != "" && !isKeyed {
		return text + markers.String(), err
	}
	return result, err
}

func hasUnknownFlag(markers string) bool {
	return strings.Contains(markers, origin.Unknown.Marker()) || strings.Contains(markers, origin.FromSecret.Marker())
}

// unmarked returns a copy of a value without markers, and appends the markers to removed.
func unmarked(value any, removed *strings.Builder) any {
	switch value := value.(type) {
	case string:
		removed.WriteString(origin.Markers(value))
		return origin.Unmarked(value)
	case []string:
		copied := make([]string, len(value))
		for i, item := range value {
			removed.WriteString(origin.Markers(item))
			copied[i] = origin.Unmarked(item)
		}
		return copied
	case []any:
		copied := make([]any, len(value))
		for i, item := range value {
			copied[i] = unmarked(item, removed)
		}
		return copied
	case map[string]any:
		copied := make(map[string]any, len(value))
		for _, key := range sortedKeys(value) {
			copied[key] = unmarked(value[key], removed)
		}
		return copied
	default:
		return value
	}
}
