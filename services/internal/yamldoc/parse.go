// Package yamldoc reads YAML so that each scalar can be traced to its bytes, and
// edits those bytes without serialising anything again.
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

	content    []byte
	findLines  sync.Once
	lineStarts []int
}

// Error is a fault at a line of a file.
type Error struct {
	Line    int
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

// Parse reads every document in content.
func Parse(content []byte) (*File, *Error) {
	if bytes.HasPrefix(content, []byte{0xff, 0xfe}) || bytes.HasPrefix(content, []byte{0xfe, 0xff}) {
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
			return nil, explain(content, err)
		}
		if len(document.Content) == 1 && !IsNull(document.Content[0]) {
			file.Documents = append(file.Documents, document.Content[0])
		}
	}
}

func explain(content []byte, err error) *Error {
	var fault *yaml.LoadError
	if !errors.As(err, &fault) {
		return &Error{Line: 1, Message: "invalid YAML: " + err.Error()}
	}
	if fault.Mark.Line == 0 {
		return explainEncoding(content, fault.Message)
	}
	line := fault.Mark.Line
	message := "invalid YAML: " + fault.Message
	// The name may be a password that starts with "*".
	if strings.Contains(message, "unknown anchor") {
		message = "invalid YAML: an alias names no anchor (a value that starts with * needs quotes)"
	}
	// An unclosed bracket or quote is noticed late; the mistake is where it opened.
	opened := strings.Contains(fault.ContextMsg, "flow") || strings.Contains(fault.ContextMsg, "quoted") ||
		strings.Contains(fault.ContextMsg, "simple key")
	if opened && fault.ContextMark.Line > 0 {
		line = fault.ContextMark.Line
	}
	if fault.ContextMsg != "" {
		message += " " + fault.ContextMsg
	}
	if strings.Contains(fault.ContextMsg, "alias") || strings.Contains(fault.ContextMsg, "block scalar") {
		message += ` (a value that starts with * or > needs quotes)`
	}
	return &Error{Line: line, Message: message + invisibleCause(content, fault.Mark.Line)}
}

// invisibleCause names white space that looks right and is not, on a line or the one before.
func invisibleCause(content []byte, line int) string {
	lines := bytes.Split(content, []byte("\n"))
	for _, text := range lines[min(max(line-2, 0), len(lines)):min(line, len(lines))] {
		if bytes.HasPrefix(bytes.TrimLeft(text, " "), []byte("\t")) {
			return " (YAML is indented with spaces, and here is a tab)"
		}
		if bytes.ContainsRune(text, '\u00a0') {
			return " (here is a no-break space)"
		}
	}
	return ""
}

// explainEncoding finds the line that the parser's reader does not report.
func explainEncoding(content []byte, cause string) *Error {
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
