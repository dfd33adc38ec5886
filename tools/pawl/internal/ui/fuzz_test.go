package ui

import (
	"html"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/pawl-dev/pawl/internal/text"
)

var markdownEscape = regexp.MustCompile(`\\(.)`)

func FuzzUntrustedTextStaysPlainInMarkdown(f *testing.F) {
	for _, seed := range []string{"a | b\n# c", "[x](y) <img> `z` &lt;", "\x1b[31m\\*", "@all\u202e"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, untrusted string) {
		line := text.Line(untrusted)
		escaped := escapeMarkdown(line)

		unescapedPart := markdownEscape.ReplaceAllString(escaped, "")
		if strings.ContainsAny(unescapedPart, "|*_~`[#<>\\") || strings.ContainsFunc(escaped, unicode.IsControl) {
			t.Errorf("%q has markup or a control character", escaped)
		}
		rendered := html.UnescapeString(markdownEscape.ReplaceAllString(escaped, "$1"))
		if strings.ReplaceAll(rendered, "\u200b", "") != line {
			t.Errorf("%q is rendered as %q", escaped, rendered)
		}
	})
}
