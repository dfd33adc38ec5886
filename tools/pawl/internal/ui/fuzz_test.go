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

func FuzzOutsideTextStaysPlainInMarkdown(f *testing.F) {
	for _, seed := range []string{"a | b\n# c", "[x](y) <img> `z` &lt;", "\x1b[31m\\*", "@all\u202e"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, outside string) {
		line := text.Line(outside)
		got := escapeMarkdown(line)
		if bare := markdownEscape.ReplaceAllString(got, ""); strings.ContainsAny(bare, "|*_~`[#<>\\") || strings.ContainsFunc(got, unicode.IsControl) {
			t.Errorf("got %q", got)
		}
		if shown := html.UnescapeString(markdownEscape.ReplaceAllString(got, "$1")); strings.ReplaceAll(shown, "\u200b", "") != line {
			t.Errorf("%q shows as %q", got, shown)
		}
	})
}
