package manifest

import (
	"math"
	"slices"
	"strings"
	"unicode"

	yamlv2 "go.yaml.in/yaml/v2"
	"sigs.k8s.io/yaml"
)

// decode reads a text as Helm does.
//
// Helm has yamlv2 read the text, and converts the result to JSON and back. The result for most texts is so plain that
// it can be converted directly, and that the source need not be inspected for what kustomize reads otherwise.
func decode(text string) (Map, *source, error) {
	if content, isPlain := decodePlain(text); isPlain {
		return content.fields, &source{text: text, isInspected: !content.mayBeAmbiguous}, nil
	}
	var fields Map
	err := yaml.Unmarshal([]byte(text), &fields)
	return fields, &source{text: text}, err
}

// plainContent is a mapping in which each key is a string and is not repeated, and each scalar is one of JSON's.
type plainContent struct {
	fields Map
	// mayBeAmbiguous is false if kustomize is certain to read the same content.
	mayBeAmbiguous bool
	hasBoolean     bool
}

func decodePlain(text string) (content plainContent, isPlain bool) {
	// These are the marks of a tag, an anchor and a merge key.
	if startsWord(text, "!") || startsWord(text, "&") || strings.Contains(text, "<<") {
		return content, false
	}
	var decoded any
	if err := yamlv2.UnmarshalStrict([]byte(text), &decoded); err != nil {
		return content, false
	}
	converted, isPlain := content.convert(decoded, 0)
	content.fields, _ = converted.(Map)
	if content.hasBoolean && hasBooleanWord(text) {
		content.mayBeAmbiguous = true
	}
	return content, isPlain && content.fields != nil
}

// startsWord reports whether a mark comes anywhere but after a letter or a digit, where it cannot start a node.
func startsWord(text, mark string) bool {
	for {
		before, after, isFound := strings.Cut(text, mark)
		if !isFound {
			return false
		}
		if before == "" || !isLetterOrDigit(before[len(before)-1]) {
			return true
		}
		text = after
	}
}

func isLetterOrDigit(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
}

// convert returns a value from yamlv2 with JSON's types. depth is the number of maps and lists around the value.
func (c *plainContent) convert(value any, depth int) (converted any, isPlain bool) {
	const maxDepth = 1000 // encoding/json has a limit too.
	switch value := value.(type) {
	case nil:
		return nil, true
	case bool:
		c.hasBoolean = true
		return value, true
	case int:
		return float64(value), true
	case float64:
		return value, !math.IsNaN(value) && !math.IsInf(value, 0)
	case string:
		c.mayBeAmbiguous = c.mayBeAmbiguous || mayBeDate(value)
		return value, true
	case []any:
		for i, item := range value {
			value[i], isPlain = c.convert(item, depth+1)
			if !isPlain {
				return nil, false
			}
		}
		return value, depth < maxDepth
	case map[any]any:
		fields, isPlain := c.convertMap(value, depth)
		return fields, isPlain && depth < maxDepth
	default:
		return nil, false
	}
}

func (c *plainContent) convertMap(mapping map[any]any, depth int) (fields Map, isPlain bool) {
	fields = make(Map, len(mapping))
	for key, field := range mapping {
		name, isString := key.(string)
		if !isString {
			return nil, false
		}
		// The two libraries may not agree on whether such a key is a number or a date.
		mayBeNumber := name != "" && strings.ContainsAny(name[:1], "+-.0123456789")
		c.mayBeAmbiguous = c.mayBeAmbiguous || mayBeNumber
		fields[name], isPlain = c.convert(field, depth+1)
		if !isPlain {
			return nil, false
		}
	}
	return fields, true
}

// mayBeDate reports whether a text starts with a year and a hyphen.
func mayBeDate(text string) bool {
	const yearLength = 4
	return len(text) > yearLength && text[yearLength] == '-' && strings.Trim(text[:yearLength], "0123456789") == ""
}

func hasBooleanWord(text string) bool {
	const longest = len("yes")
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsLetter(r) }) {
		if len(word) <= longest && slices.Contains(booleanWords, word) {
			return true
		}
	}
	return false
}
