package preflight

import (
	"crypto/sha256"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// placeholderLength is long enough for most passwords and keys.
const placeholderLength = 32

// placeholderFor returns the usual placeholder for a value: a string that is different for each path.
func placeholderFor(at path) manifest.Value {
	sum := sha256.Sum256([]byte(strings.Join(at, "\x00")))
	return manifest.Value{Raw: fmt.Sprintf("%s%x", unknownPrefix, sum)[:placeholderLength]}
}

// guess is a content in a form that charts often demand, once for a string and once for a number.
type guess struct {
	forString string
	forNumber float64
}

var guesses = []guess{
	{"1.0.0", 1},
	{strings.Repeat("a", 32), 8080},
	{"https://a.example/a", 50000},
	{"{}", 3},
	{"[]", 30000},
	{"1", 443},
	{"a@a.example", 100},
	{strings.Repeat("YWFh", 10) + "YWE=", 10},  // 32 bytes in base64
	{strings.Repeat("YWFh", 5) + "YQ==", 1000}, // 16 bytes in base64
	{strings.Repeat("a", 16), 2},
	{strings.Repeat("a", 64), 60},
}

// contentsToTry returns the contents to try in the place of an existing value, the likeliest first. It never turns a
// boolean off, and never empties a value. A stand-in keeps its type.
func contentsToTry(at path, existing manifest.Value, isStandIn bool) manifest.List {
	placeholder := placeholderFor(at).Raw
	texts := manifest.List{placeholder}
	numbers := manifest.List{}
	for _, g := range guesses {
		texts = append(texts, g.forString)
		numbers = append(numbers, g.forNumber)
	}
	collections := manifest.List{
		manifest.List{placeholder},
		manifest.Map{"name": placeholder},
		manifest.List{manifest.Map{"name": placeholder}},
	}
	switch content := existing.Raw.(type) {
	case nil:
		return slices.Concat(texts[:1], collections, numbers[:1], texts[1:])
	case bool:
		if !content {
			return manifest.List{true}
		}
	case float64:
		return numbers
	case string:
		if isStandIn || content == "" {
			return texts
		}
		return slices.Concat(texts, collections, numbers[:1])
	default:
		if existing.IsEmpty() {
			return collections
		}
	}
	return nil
}

// standInReplacer returns another content, of the same type, for the stand-in at a path.
type standInReplacer func(at path) manifest.Value

// standInReplacers returns the ways to replace a side's stand-ins: with the chart's defaults, and then with each guess.
func standInReplacers(s *side) []standInReplacer {
	replacers := []standInReplacer{s.defaultForStandIn}
	for _, g := range guesses {
		replacers = append(replacers, func(at path) manifest.Value {
			if _, isString := s.values.Get(at...).Raw.(string); isString {
				return manifest.Value{Raw: g.forString}
			}
			return manifest.Value{Raw: g.forNumber}
		})
	}
	return replacers
}

// defaultForStandIn returns the chart's default at a path. If no default of the right type is set, it returns the
// stand-in itself.
func (s *side) defaultForStandIn(at path) manifest.Value {
	standIn := s.values.Get(at...)
	chartDefault := s.defaults().Get(at...)
	hasSameType := reflect.TypeOf(standIn.Raw) == reflect.TypeOf(chartDefault.Raw)
	mayHaveAnyType := strings.HasPrefix(standIn.Text(), unknownPrefix)
	if chartDefault.Text() != "" && (hasSameType || mayHaveAnyType) {
		return chartDefault
	}
	return standIn
}
