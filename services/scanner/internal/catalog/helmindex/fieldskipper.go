package helmindex

import (
	"bytes"
	"slices"
)

// unusedFields are the common fields of an index entry that Pawl does not read. They are most of an index's bytes.
var unusedFields = []string{
	"annotations", "apiVersion", "appVersion", "description", "home", "icon", "keywords", "kubeVersion", "sources",
}

// fieldSkipper removes unusedFields from a batch's lines, which saves parsing them. A field's lines are added to
// the batch as they come, and are removed when the next field starts. In any doubt, the rest of the entry is kept.
type fieldSkipper struct {
	// indent is the indent of the entry's fields. It is 0 if nothing more is to be removed from the entry.
	indent int
	// start is the offset in the batch at which the current field begins.
	start int
	// isUnused is true if the current field is one of unusedFields.
	isUnused bool
	// isFirst is true if the current field is on the line of the entry's "- ".
	isFirst bool
}

// startEntry is called with the first line of an entry, before the line is added to the batch at offset.
func (s *fieldSkipper) startEntry(line []byte, offset int) {
	if text, hasInlineField := bytes.CutPrefix(bytes.TrimLeft(line, " "), []byte("- ")); hasInlineField {
		s.indent = len(line) - len(text)
		s.startField(text, offset+s.indent)
		s.isFirst = true
	}
}

// beforeLine is called with each line, before the line is added to lines. If the line ends the current field and
// that field is unused, beforeLine removes the field from lines.
func (s *fieldSkipper) beforeLine(line []byte, lines *bytes.Buffer) {
	text := bytes.TrimLeft(line, " ")
	indent := len(line) - len(text)
	if s.indent == 0 || s.continuesField(text, indent) {
		return
	}
	field := lines.Bytes()[s.start:]
	if !isSelfContained(field) {
		s.indent = 0
		return
	}
	if s.isUnused && !hasStrayColon(field) {
		lines.Truncate(s.start)
		if s.isFirst {
			// The entry's "- " stays, and needs its line ended.
			lines.WriteString("\n")
		}
	}
	if indent == s.indent {
		s.startField(text, lines.Len())
	} else {
		s.indent = 0
	}
}

// continuesField reports whether a line is nested, blank, a comment, or an item of the current field's list.
func (s *fieldSkipper) continuesField(text []byte, indent int) bool {
	if indent > s.indent || len(bytes.TrimSpace(text)) == 0 || text[0] == '#' {
		return true
	}
	return indent == s.indent && text[0] == '-'
}

// startField notes a field that begins at an offset in the batch. It gives up on the entry unless text starts with a
// key of ASCII letters, a colon and white space.
func (s *fieldSkipper) startField(text []byte, offset int) {
	key, value, _ := bytes.Cut(text, []byte(":"))
	hasSpaceAfterColon := len(value) > 0 && value[0] <= ' '
	if !hasSpaceAfterColon || bytes.ContainsFunc(key, isNotASCIILetter) {
		s.indent = 0
	}
	s.start = offset
	s.isFirst = false
	s.isUnused = slices.Contains(unusedFields, string(key))
}

func isNotASCIILetter(r rune) bool {
	const lowerCaseBit = 0x20
	lower := r | lowerCaseBit
	return lower < 'a' || lower > 'z'
}

// isSelfContained reports whether a field certainly ends where its indent says, and nothing can refer to it. An
// open quote or bracket continues whatever the indent, a carriage return may be a line break, and an anchor may be
// used later.
func isSelfContained(field []byte) bool {
	count := func(mark string) int { return bytes.Count(field, []byte(mark)) }
	closesQuotes := count(`"`)%2 == 0 && count("'")%2 == 0 && count(`\"`) == 0
	closesBrackets := count("[") == count("]") && count("{") == count("}")
	return closesQuotes && closesBrackets && count(" &") == 0 && count("\r") == 0
}

// hasStrayColon reports whether an unquoted value contains a colon that makes it invalid YAML. That is the usual
// mistake in an index that is edited by hand. Flux refuses such an index, so the parser must see the field too.
func hasStrayColon(field []byte) bool {
	line, _, _ := bytes.Cut(field, []byte("\n"))
	_, value, _ := bytes.Cut(line, []byte(":"))
	value = bytes.TrimSpace(value)
	if len(value) == 0 || value[0] == '"' || value[0] == '\'' {
		return false
	}
	return bytes.Contains(value, []byte(": ")) || bytes.HasSuffix(value, []byte(":"))
}
