package ui

import (
	"bytes"
	"encoding/json"
	"fmt"
	"unicode"
	"unicode/utf8"
)

// The values of encodeJSON's indent.
const (
	singleLine = ""
	twoSpaces  = "  "
)

// isUnsafe reports whether r is a character that encoding/json does not escape, although a terminal acts on it or a
// YAML parser rejects it.
func isUnsafe(r rune) bool {
	if r < 0x7f {
		return false
	}
	return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) || r == 0xfffe || r == 0xffff
}

// encodeJSON returns value as JSON. Control and text-direction characters are escaped rather than removed, so that a
// program that parses the output still gets the original text.
func encodeJSON(value any, indent string) ([]byte, error) {
	var content bytes.Buffer
	encoder := json.NewEncoder(&content)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	if !bytes.ContainsFunc(content.Bytes(), isUnsafe) {
		return content.Bytes(), nil
	}
	var escaped []byte
	for _, r := range content.String() {
		if isUnsafe(r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = utf8.AppendRune(escaped, r)
		}
	}
	return escaped, nil
}
