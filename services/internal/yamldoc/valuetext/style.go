package valuetext

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// style is how a document is laid out. New text follows it.
type style struct {
	// mapIndent and listIndent say how far a map and a list stand to the right of their key.
	mapIndent, listIndent int
	// isJSON is true if new text must be JSON too.
	isJSON bool
	// isEmbedded is true inside a block scalar, which may strip the newline that a block at its end would need.
	isEmbedded bool
}

func styleOf(d *document, request Request) style {
	counts := map[yaml.Kind]map[int]int{yaml.MappingNode: {}, yaml.SequenceNode: {}}
	for _, e := range d.entries {
		if e.key == nil || len(e.value.entries) == 0 || !d.startsLine(e.value.entries[0].start) {
			continue
		}
		if columns := d.column(e.value.entries[0].start) - d.column(e.start); columns > 0 || !e.value.isFlow() {
			counts[e.value.Kind][columns]++
		}
	}
	s := style{mapIndent: commonest(counts[yaml.MappingNode], 2), isEmbedded: len(request.Embedded) > 0}
	s.listIndent = commonest(counts[yaml.SequenceNode], s.mapIndent)
	if d.root != nil && d.root.isFlow() {
		isValid := json.Valid([]byte(d.text))
		s.isJSON = isValid && (len(d.entries) > 0 || strings.HasSuffix(request.File, ".json"))
	}
	return s
}

func commonest(counts map[int]int, fallback int) int {
	if len(counts) == 0 {
		return fallback
	}
	return slices.MaxFunc(slices.Sorted(maps.Keys(counts)), func(a, b int) int { return counts[a] - counts[b] })
}

// indentOf returns how far a block collection stands to the right of its key.
func (s style) indentOf(kind yaml.Kind) int {
	if kind == yaml.SequenceNode {
		return s.listIndent
	}
	return s.mapIndent
}

// key returns a key as it is written, in the given quotes if there are any.
func (s style) key(name, quote string) string {
	if quote == "" && !isPlainInFlow(name) {
		quote = `"`
	}
	return s.text(name, quote)
}

// text returns a string as it is written: in the given quotes, or without quotes if it needs none.
func (s style) text(value, quote string) string {
	isOneLine := !strings.ContainsFunc(value, func(r rune) bool { return !strconv.IsPrint(r) })
	switch {
	case s.isJSON || !isOneLine:
	case quote == "'":
		return "'" + strings.ReplaceAll(value, "'", "''") + "'"
	case quote == "" && isPlain(value):
		return value
	}
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // A string always encodes.
	return strings.TrimSpace(quoted.String())
}

// isPlain reports whether a string means itself without quotes, in block style.
func isPlain(value string) bool {
	file, err := yamldoc.Parse([]byte("key: " + value))
	return err == nil && yamldoc.Text(file.Documents[0], "key") == value && yamldoc.StaysString(value)
}

// isPlainInFlow reports whether text that needs no quotes in block style needs none in flow style either.
func isPlainInFlow(text string) bool {
	return !strings.ContainsAny(text, ",[]{}?") && !strings.HasPrefix(text, ":")
}

// literal returns the text of a decoded JSON value. A string gets the given quotes.
func (s style) literal(value any, quote string) fragment {
	var parts []fragment
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			parts = append(parts, s.nest(valueedit.Path{valueedit.Key(key)}, s.literal(value[key], ""), false))
		}
		return join(parts, "{}")
	case []any:
		for _, item := range value {
			parts = append(parts, s.nest(valueedit.Path{valueedit.Index(0)}, s.literal(item, ""), false))
		}
		return join(parts, "[]")
	case string:
		return s.stringLiteral(value, quote)
	case float64:
		return word(strconv.FormatFloat(value, 'f', -1, 64))
	case bool:
		return word(strconv.FormatBool(value))
	default:
		return word("null")
	}
}

func (s style) stringLiteral(value, quote string) fragment {
	f := word(s.text(value, quote))
	if f.lines[0] == value && !isPlainInFlow(value) {
		f.flow = []string{s.text(value, `"`)}
		if strings.Contains(value, "${") {
			f.flow = nil // Quotes could change the type of what the variable stands for.
		}
	}
	if s.isEmbedded || !fitsBlock(value) {
		return f
	}
	header := "|-"
	body, endsLine := strings.CutSuffix(value, "\n")
	if endsLine {
		header = "|"
	}
	f.isBlockScalar = true
	f.lines = slices.Concat([]string{header}, indent(splitLines(body), s.mapIndent))
	return f
}

// fitsBlock reports whether a string has line breaks, and can be a block scalar with the header "|" or "|-".
func fitsBlock(value string) bool {
	needsEscapes := strings.ContainsFunc(value, func(r rune) bool { return r != '\n' && !strconv.IsPrint(r) })
	hasNoOuterSpace := strings.TrimSpace(value) == strings.TrimSuffix(value, "\n")
	return strings.Contains(value, "\n") && value != "\n" && hasNoOuterSpace && !needsEscapes
}

// join makes one collection of new collections that have one entry each.
func join(parts []fragment, brackets string) fragment {
	if len(parts) == 0 {
		return word(brackets)
	}
	joined := fragment{block: parts[0].block, lines: []string{""}}
	var inFlow []string
	for _, part := range parts {
		joined.lines = append(joined.lines, part.lines[1:]...)
		if part.flow != nil {
			inFlow = append(inFlow, part.flow[0][1:len(part.flow[0])-1])
		}
	}
	if len(inFlow) == len(parts) {
		joined.flow = []string{brackets[:1] + strings.Join(inFlow, ", ") + brackets[1:]}
	}
	return joined
}
