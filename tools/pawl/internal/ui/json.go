package ui

import (
	"bytes"
	"encoding/json"
	"fmt"
	"unicode"
	"unicode/utf8"
)

// isUnsafe is true of what encoding/json leaves as it is, although a terminal obeys it or a YAML parser refuses it.
func isUnsafe(r rune) bool {
	return r >= 0x7f && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) || r == 0xfffe || r == 0xffff)
}

// encodeJSON escapes control and direction characters, so a program still reads the text as it came.
func encodeJSON(value any, isIndented bool) ([]byte, error) {
	var content bytes.Buffer
	encoder := json.NewEncoder(&content)
	encoder.SetEscapeHTML(false)
	if isIndented {
		encoder.SetIndent("", "  ")
	}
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
