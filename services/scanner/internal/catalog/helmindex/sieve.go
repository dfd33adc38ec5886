package helmindex

import (
	"bytes"
	"slices"
)

// unread are the usual fields that an entry has no place for. They are most of an index's bytes.
var unread = []string{"annotations", "apiVersion", "appVersion", "description", "home", "icon", "keywords", "kubeVersion", "sources"}

// sieve takes those fields out of the lines that have been gathered, which spares parsing them.
type sieve struct {
	// indent is that of the entry's fields, or 0 if they cannot be told by it.
	indent int
	// start is where the last field begins in the lines.
	start             int
	isUnread, isFirst bool
}

// before is called with each line, before it is added. It ends the last field, unless the line goes on with that.
func (s *sieve) before(line []byte, lines *bytes.Buffer) {
	text := bytes.TrimLeft(line, " ")
	indent := len(line) - len(text)
	if s.indent == 0 || indent > s.indent || len(bytes.TrimSpace(text)) == 0 || text[0] == '#' || indent == s.indent && text[0] == '-' {
		return
	}
	if !isClosed(lines.Bytes()[s.start:]) {
		s.indent = 0
		return
	}
	if s.isUnread && !hasStrayColon(lines.Bytes()[s.start:]) {
		lines.Truncate(s.start)
		if s.isFirst {
			lines.WriteString("\n")
		}
	}
	if indent == s.indent {
		s.open(text, lines.Len(), false)
	} else {
		s.indent = 0
	}
}

// atEntry is called with the first line of an entry, which is to be added at that offset.
func (s *sieve) atEntry(line []byte, offset int) {
	if text, isSimple := bytes.CutPrefix(bytes.TrimLeft(line, " "), []byte("- ")); isSimple {
		s.indent = len(line) - len(text)
		s.open(text, offset+s.indent, true)
	}
}

func (s *sieve) open(text []byte, start int, isFirst bool) {
	key, value, _ := bytes.Cut(text, []byte(":"))
	if len(value) == 0 || value[0] > ' ' || bytes.ContainsFunc(key, func(r rune) bool { return r|0x20 < 'a' || r|0x20 > 'z' }) {
		s.indent = 0
	}
	s.start = start
	s.isFirst = isFirst
	s.isUnread = slices.Contains(unread, string(key))
}

// isClosed is false if a quote or a bracket may go on past the field, whatever the indent, or if it may have an anchor.
func isClosed(field []byte) bool {
	count := func(mark string) int { return bytes.Count(field, []byte(mark)) }
	return count(`"`)%2+count("'")%2+count(`\"`)+count(" &")+count("\r") == 0 && count("[") == count("]") && count("{") == count("}")
}

// hasStrayColon finds the usual slip in an index that is edited by hand. The parser must see it, as Flux's would.
func hasStrayColon(field []byte) bool {
	line, _, _ := bytes.Cut(field, []byte("\n"))
	_, value, _ := bytes.Cut(line, []byte(":"))
	value = bytes.TrimSpace(value)
	return len(value) > 0 && value[0] != '"' && value[0] != '\'' && (bytes.Contains(value, []byte(": ")) || bytes.HasSuffix(value, []byte(":")))
}
