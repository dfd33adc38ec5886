package valuetext

import (
	"regexp"
	"slices"
	"strings"
)

const (
	blanks     = " \t"
	whiteSpace = " \t\r\n"
)

// document is the text of one YAML document, with the place of everything in it. It never changes.
type document struct {
	text string
	// root is nil if the text has only comments.
	root *node
	// entries, anchors and aliases are in the order of the text.
	entries          []*entry
	anchors, aliases []*node
	// comments holds the offset of each "#" that starts a comment.
	comments map[int]bool
}

// byteAt returns 0 at the end of the text.
func (d *document) byteAt(at int) byte {
	if at >= len(d.text) {
		return 0
	}
	return d.text[at]
}

func (d *document) skipAny(at int, chars string) int {
	return len(d.text) - len(strings.TrimLeft(d.text[at:], chars))
}

func (d *document) findAny(at int, chars string) int {
	if i := strings.IndexAny(d.text[at:], chars); i >= 0 {
		return at + i
	}
	return len(d.text)
}

func (d *document) lineStart(at int) int { return strings.LastIndexByte(d.text[:at], '\n') + 1 }
func (d *document) lineEnd(at int) int   { return d.findAny(at, "\r\n") }
func (d *document) nextLine(at int) int  { return min(d.findAny(at, "\n")+1, len(d.text)) }
func (d *document) column(at int) int    { return at - d.lineStart(at) }

// firstOnLine returns the offset after the indentation of a line.
func (d *document) firstOnLine(at int) int { return d.skipAny(d.lineStart(at), blanks) }

func (d *document) startsLine(at int) bool { return d.firstOnLine(at) == at }
func (d *document) endsLine(at int) bool   { return d.skipAny(at, blanks) == d.lineEnd(at) }

// nextToken returns the offset after any white space and comments.
func (d *document) nextToken(at int) int {
	at = d.skipAny(at, whiteSpace)
	for d.comments[at] {
		at = d.skipAny(d.lineEnd(at), whiteSpace)
	}
	return at
}

// comma returns the offset of the comma after an entry of a flow collection, if there is one.
func (d *document) comma(e *entry) (int, bool) {
	at := d.nextToken(e.value.end)
	return at, d.byteAt(at) == ','
}

// afterEntry returns the offset after an entry's value, and after its comma if that is on the same line.
func (d *document) afterEntry(e *entry) int {
	if at, hasComma := d.comma(e); hasComma && at < d.lineEnd(e.value.end) {
		return at + 1
	}
	return e.value.end
}

// ownsLines reports whether an entry shares its lines with nothing but its comma and its comments.
func (d *document) ownsLines(e *entry) bool {
	after := d.afterEntry(e)
	if at, hasComma := d.comma(e); hasComma && at >= after {
		return false
	}
	return d.startsLine(e.start) && (d.endsLine(after) || d.commentAt(after) != "")
}

// commentAt returns the comment that directly follows an offset, with the blanks before it, or "".
func (d *document) commentAt(at int) string {
	if !d.comments[d.skipAny(at, blanks)] {
		return ""
	}
	return d.text[at:d.lineEnd(at)]
}

// lineComment returns the comment beside an entry, with the blanks before it, or "".
func (d *document) lineComment(e *entry) string {
	switch {
	case e.value.isBlockCollection():
		return d.commentAt(e.value.propertiesEnd)
	case e.value.isBlockScalar():
		return d.commentAt(d.findAny(e.value.start, whiteSpace))
	case e.parent.isFlow() && !d.ownsLines(e):
		return ""
	default:
		return d.commentAt(d.afterEntry(e))
	}
}

// commentsIn returns the offsets of the comments that start in a range.
func (d *document) commentsIn(start, end int) []int {
	var found []int
	for at := start; at < end; at++ {
		if d.comments[at] {
			found = append(found, at)
		}
	}
	return found
}

// aboutTheFile matches a comment that is about the whole file, even if a key follows it directly.
var aboutTheFile = regexp.MustCompile(`(?i)yaml-language-server|yamllint|copyright|spdx-|^#!`)

// headStart returns the start of the comment lines that stand directly above an entry, in its column. If there are
// none, it returns the start of the entry's line.
func (d *document) headStart(e *entry) int {
	start := d.lineStart(e.start)
	if !d.startsLine(e.start) || e.parent.isFlow() && !d.ownsLines(e) {
		return start
	}
	for start > 0 {
		above := d.firstOnLine(start - 1)
		if !d.comments[above] || d.column(above) != d.column(e.start) {
			break
		}
		if e == d.entries[0] && aboutTheFile.MatchString(d.commentAt(above)) {
			break
		}
		start = d.lineStart(above)
	}
	return start
}

// head returns the comment lines above an entry, without their indentation.
func (d *document) head(e *entry) []string {
	lines := splitLines(d.text[d.headStart(e):d.lineStart(e.start)])
	return outdent(lines[:len(lines)-1], d.column(e.start))
}

// tailEnd returns the end of an entry's last line. The comment lines that follow the entry are part of it if they are
// indented further.
func (d *document) tailEnd(e *entry) int {
	end := d.lineEnd(e.value.end)
	for {
		below := d.skipAny(end, whiteSpace)
		if !d.comments[below] || d.column(below) <= d.column(e.start) {
			return end
		}
		end = d.lineEnd(below)
	}
}

// hasComments reports whether an entry has a comment above it, beside it or in it.
func (d *document) hasComments(e *entry) bool {
	return len(d.head(e)) > 0 || d.lineComment(e) != "" || len(d.commentsIn(e.start, e.value.end)) > 0
}

// isMarker reports whether a comment tells Pawl or Flux to update the scalar on its line.
func isMarker(comment string) bool {
	return strings.Contains(comment, "pawl:") || strings.Contains(comment, "$imagepolicy")
}

// hasMarkerAfter reports whether a marker follows an offset on its line.
func (d *document) hasMarkerAfter(at int) bool {
	return slices.ContainsFunc(d.commentsIn(at, d.lineEnd(at)), func(start int) bool {
		return isMarker(d.commentAt(start))
	})
}

func splitLines(text string) []string {
	return strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
}

// indent returns lines with spaces before each line that is not empty.
func indent(lines []string, columns int) []string {
	indented := slices.Clone(lines)
	for i, line := range lines {
		if line != "" {
			indented[i] = strings.Repeat(" ", columns) + line
		}
	}
	return indented
}

// outdent returns lines with up to the given number of spaces taken from the start of each.
func outdent(lines []string, columns int) []string {
	outdented := make([]string, len(lines))
	for i, line := range lines {
		spaces := len(line) - len(strings.TrimLeft(line, " "))
		outdented[i] = line[min(spaces, columns):]
	}
	return outdented
}
