// Package yamldoc parses YAML so that each scalar can be traced to its bytes, and edits those bytes in place.
// It never serialises YAML, so an edit leaves comments and formatting as they were.
package yamldoc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

const byteOrderMark = "\ufeff"

// File is a parsed YAML file.
type File struct {
	// Documents holds the root of each document that is not empty.
	Documents []*yaml.Node

	content []byte
	// lineStarts holds the byte offset of each line. It is filled on first use.
	lineStarts     []int
	lineStartsOnce sync.Once
}

// Error is an error at a line of a file.
type Error struct {
	Line    int
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

// Parse parses every document in content.
func Parse(content []byte) (*File, *Error) {
	if hasUTF16Mark(content) {
		return nil, &Error{Line: 1, Message: "the file is UTF-16; save it as UTF-8"}
	}
	file := &File{content: content}
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return file, nil
		}
		if err != nil {
			return nil, describeParseError(content, err)
		}
		if len(document.Content) == 1 && !IsNull(document.Content[0]) {
			file.Documents = append(file.Documents, document.Content[0])
		}
	}
}

func hasUTF16Mark(content []byte) bool {
	return bytes.HasPrefix(content, []byte{0xff, 0xfe}) || bytes.HasPrefix(content, []byte{0xfe, 0xff})
}

// describeParseError turns an error of the YAML library into an Error with the most useful line and a likely cause.
func describeParseError(content []byte, err error) *Error {
	loadErr, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return &Error{Line: 1, Message: "invalid YAML: " + err.Error()}
	}
	if loadErr.Mark.Line == 0 {
		return describeEncodingError(content, loadErr.Message)
	}
	message := "invalid YAML: " + loadErr.Message
	// The library's message quotes the alias, which may really be a password that starts with "*".
	if strings.Contains(message, "unknown anchor") {
		message = "invalid YAML: an alias names no anchor (a value that starts with * needs quotes)"
	}
	context := loadErr.ContextMsg
	if context != "" {
		message += " " + context
	}
	if strings.Contains(context, "alias") || strings.Contains(context, "block scalar") {
		message += ` (a value that starts with * or > needs quotes)`
	}
	if strings.Contains(message, "invalid Unicode character escape") {
		message += ` (YAML has no pairs such as \ud83d\ude00, even in a JSON file; write the character itself)`
	}
	message += whitespaceHint(content, loadErr.Mark.Line)

	// The parser notices an unclosed bracket or quote late. The mistake is on the line where it was opened.
	isUnclosed := strings.Contains(context, "flow") ||
		strings.Contains(context, "quoted") ||
		strings.Contains(context, "simple key")
	if isUnclosed && loadErr.ContextMark.Line > 0 {
		return &Error{Line: loadErr.ContextMark.Line, Message: message}
	}
	return &Error{Line: loadErr.Mark.Line, Message: message}
}

// whitespaceHint points out a tab or a no-break space on a line or on the line before, or returns "". Both look like
// ordinary spaces in an editor.
func whitespaceHint(content []byte, line int) string {
	lines := bytes.Split(content, []byte("\n"))
	start := min(max(line-2, 0), len(lines))
	end := min(line, len(lines))
	for _, text := range lines[start:end] {
		if bytes.HasPrefix(bytes.TrimLeft(text, " "), []byte("\t")) {
			return " (YAML is indented with spaces, and here is a tab)"
		}
		if bytes.ContainsRune(text, '\u00a0') {
			return " (here is a no-break space)"
		}
	}
	return ""
}

// describeEncodingError finds the line with invalid UTF-8 or a control character, which the library does not report.
func describeEncodingError(content []byte, cause string) *Error {
	for i, line := range bytes.Split(content, []byte("\n")) {
		if !utf8.Valid(line) {
			return &Error{Line: i + 1, Message: "the file is not UTF-8; save it as UTF-8"}
		}
		if bytes.ContainsFunc(line, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }) {
			return &Error{Line: i + 1, Message: "invalid YAML: " + cause}
		}
	}
	return &Error{Line: 1, Message: "invalid YAML: " + cause}
}
