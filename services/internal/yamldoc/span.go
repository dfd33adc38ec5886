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

// Span finds the bytes of a scalar's value, and the line they are on.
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
		start = start + 1
		span.Text = quoted
	}
	if strings.ContainsFunc(span.GetText(), isBreak) || !bytes.HasPrefix(f.content[start:], []byte(span.GetText())) {
		return nil, 0, errNotOneLine
	}
	span.Offset = int64(start)
	return span, LineOf(f.content, start), nil
}

// Start returns where a node's own text begins: past any anchor, tag or block header.
func (f *File) Start(node *yaml.Node) int {
	start := f.skipProperties(f.offset(node.Line, node.Column))
	if node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
		return f.skipSpace(f.endOfLine(start))
	}
	return start
}

func insideQuotes(rest []byte) (string, bool) {
	if len(rest) == 0 || rest[0] != '"' && rest[0] != '\'' {
		return "", false
	}
	quote := rest[0]
	for i := 1; i < len(rest); i++ {
		escape := quote == '"' && rest[i] == '\\' || quote == '\'' && bytes.HasPrefix(rest[i:], []byte("''"))
		if escape {
			i++
		} else if rest[i] == quote {
			return string(rest[1:i]), true
		}
	}
	return "", false
}

// skipProperties passes the anchor, tag and comments that may precede a value.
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
func (f *File) endOfLine(at int) int { return f.find(at, isBreak) }

func (f *File) find(from int, match func(rune) bool) int {
	if i := bytes.IndexFunc(f.content[from:], match); i >= 0 {
		return from + i
	}
	return len(f.content)
}

func isSpace(r rune) bool { return r == ' ' || r == '\t' || isBreak(r) }

// isBreak matches what the parser counts as the end of a line.
func isBreak(r rune) bool {
	return r == '\n' || r == '\r' || r == '\u0085' || r == '\u2028' || r == '\u2029'
}

// offset turns the parser's position, which counts characters, into bytes.
func (f *File) offset(line, column int) int {
	starts := f.lines()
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

func (f *File) lines() []int {
	f.findLines.Do(f.indexLines)
	return f.lineStarts
}

func (f *File) indexLines() {
	at := len(f.content) - len(bytes.TrimPrefix(f.content, []byte(byteOrderMark)))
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

// LineOf counts lines as editors do, for whom only CR and LF end one.
func LineOf(content []byte, at int) int {
	before := content[:at]
	return 1 + bytes.Count(before, []byte("\n")) + bytes.Count(before, []byte("\r")) - bytes.Count(before, []byte("\r\n"))
}
