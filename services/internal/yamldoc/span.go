package yamldoc

import (
	"bytes"
	"errors"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

var errNotOneLine = errors.New("it is not a single value on one line")

// Span returns the bytes that hold a scalar's value, without any quotes, and their line. It fails if the value
// cannot be edited in place.
func (f *File) Span(scalar *yaml.Node) (*pawlv1.Span, int, error) {
	if scalar.Kind != yaml.ScalarNode {
		return nil, 0, errNotOneLine
	}
	if scalar.Style&yaml.TaggedStyle != 0 && scalar.Tag != "!!str" {
		return nil, 0, errors.New("it has the tag " + scalar.Tag)
	}
	start := f.Start(scalar)
	span := &pawlv1.Span{Value: scalar.Value, Text: scalar.Value, Bare: scalar.Style == 0}
	if scalar.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 {
		quoted, ok := insideQuotes(f.content[start:])
		if !ok {
			return nil, 0, errNotOneLine
		}
		start++ // the opening quote
		span.Text = quoted
	}
	isWrittenAsIs := bytes.HasPrefix(f.content[start:], []byte(span.GetText()))
	if !isWrittenAsIs || strings.ContainsFunc(span.GetText(), isLineBreak) {
		return nil, 0, errNotOneLine
	}
	span.Offset = int64(start)
	return span, LineOf(f.content, start), nil
}

// Start returns the byte offset at which a node's own text begins, after any anchor, tag or block header.
func (f *File) Start(node *yaml.Node) int {
	start := f.skipProperties(f.offset(node.Line, node.Column))
	if node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
		return f.skipSpace(f.endOfLine(start))
	}
	return start
}

// insideQuotes returns the raw text between the quote at the start of rest and the quote that closes it.
func insideQuotes(rest []byte) (string, bool) {
	if len(rest) == 0 {
		return "", false
	}
	quote := rest[0]
	if quote != '"' && quote != '\'' {
		return "", false
	}
	for i := 1; i < len(rest); i++ {
		isBackslashEscape := quote == '"' && rest[i] == '\\'
		isDoubledQuote := quote == '\'' && bytes.HasPrefix(rest[i:], []byte("''"))
		if isBackslashEscape || isDoubledQuote {
			i++
		} else if rest[i] == quote {
			return string(rest[1:i]), true
		}
	}
	return "", false
}

// skipProperties returns the offset after the anchor, tag and comments that may precede a value.
func (f *File) skipProperties(at int) int {
	for at = f.skipSpace(at); at < len(f.content); at = f.skipSpace(at) {
		switch f.content[at] {
		case '&', '!':
			at = f.find(at, isSpace)
		case '#':
			at = f.endOfLine(at)
		default:
			return at
		}
	}
	return at
}

func (f *File) skipSpace(at int) int { return f.find(at, func(r rune) bool { return !isSpace(r) }) }
func (f *File) endOfLine(at int) int { return f.find(at, isLineBreak) }

// find returns the offset of the first matching character at or after from, or else the length of the file.
func (f *File) find(from int, match func(rune) bool) int {
	if i := bytes.IndexFunc(f.content[from:], match); i >= 0 {
		return from + i
	}
	return len(f.content)
}

func isSpace(r rune) bool { return r == ' ' || r == '\t' || isLineBreak(r) }

// isLineBreak reports whether the YAML parser counts a character as the end of a line.
func isLineBreak(r rune) bool {
	return r == '\n' || r == '\r' || r == '\u0085' || r == '\u2028' || r == '\u2029'
}

// offset converts the parser's position, whose column counts characters, to a byte offset.
func (f *File) offset(line, column int) int {
	f.lineStartsOnce.Do(f.indexLines)
	starts := f.lineStarts
	if line > len(starts) {
		return len(f.content)
	}
	at := starts[line-1]
	for ; column > 1 && at < len(f.content); column-- {
		_, size := utf8.DecodeRune(f.content[at:])
		at += size
	}
	return at
}

func (f *File) indexLines() {
	at := 0
	if bytes.HasPrefix(f.content, []byte(byteOrderMark)) {
		at = len(byteOrderMark)
	}
	for at < len(f.content) {
		f.lineStarts = append(f.lineStarts, at)
		at = f.endOfLine(at)
		_, size := utf8.DecodeRune(f.content[at:])
		if bytes.HasPrefix(f.content[at:], []byte("\r\n")) {
			size = 2
		}
		at += size
	}
}

// LineOf returns the line of a byte offset. It counts as editors do: only LF, CR and CRLF end a line.
func LineOf(content []byte, at int) int {
	before := content[:at]
	lf := bytes.Count(before, []byte("\n"))
	cr := bytes.Count(before, []byte("\r"))
	crlf := bytes.Count(before, []byte("\r\n"))
	return 1 + lf + cr - crlf
}
