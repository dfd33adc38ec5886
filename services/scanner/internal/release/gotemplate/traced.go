package gotemplate

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

var (
	// passing are the functions that only pass on, arrange or quote their arguments, so that markers stay in place.
	passing = strings.Fields(`quote squote cat indent nindent print printf println toString toStrings join
		default coalesce ternary toYaml mustToYaml toJson mustToJson toPrettyJson mustToPrettyJson toRawJson
		tuple list append push prepend concat first last rest initial reverse slice chunk compact values
		merge mustMerge mergeOverwrite mustMergeOverwrite deepCopy mustDeepCopy`)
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
func (e *Engine) callTraced(name string, call call, arguments []any) (any, error) {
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
	if (isTest || isKeyed) && HasUnknownFlag(markers.String()) {
		e.HasTestedUnknown = true
	}
	if text, _ := result.(string); text != "" && !isKeyed {
		return text + markers.String(), err
	}
	return result, err
}

// HasUnknownFlag reports whether a part of a marked text only stands in for what the cluster gets.
func HasUnknownFlag(markers string) bool {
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
	case map[string]string:
		copied := make(map[string]string, len(value))
		for _, key := range slices.Sorted(maps.Keys(value)) {
			removed.WriteString(origin.Markers(value[key]))
			copied[key] = origin.Unmarked(value[key])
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

// CopyMarkers marks the leaves of made as the traced run shows. traced may be nil. own is added to every leaf.
func CopyMarkers(key string, made, traced *yamltree.Node, own string) {
	for name, field := range made.Fields {
		CopyMarkers(name, field, traced.Field(name), own)
	}
	for i, item := range made.Items {
		CopyMarkers(key, item, traced.Item(i), own)
	}
	switch {
	case !made.IsLeaf():
	case made.Kind == yamltree.String && origin.Unmarked(traced.Text()) == made.Value:
		made.Marked = origin.MarkExpanded(key, traced.Text(), own)
	default:
		made.Marked = origin.Unmarked(cmp.Or(traced.Text(), made.Value)) + origin.Markers(traced.Text()) + own
	}
}
