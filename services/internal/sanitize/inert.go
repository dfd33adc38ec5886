// Package sanitize keeps a forge from obeying text that came from a chart, a registry or a manifest.
// Code blocks are not enough: GitLab closes issues from within them, and a squash copies a body into a commit.
package sanitize

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pawl-dev/pawl/internal/text"
)

// Each has an empty group where it is to be broken, which is always in front of a letter or a digit.
var triggers = []trigger{
	{regexp.MustCompile(`(?:^|[^[:alnum:]])@()\w`), []string{"@"}},
	{regexp.MustCompile(`(?i)(?:[#!]|\bGH-)()\d`), []string{"#", "!", "gh-"}},
	{
		regexp.MustCompile(`(?i)\b(?:c()los(?:e[sd]?|ing)|f()ix(?:e[sd]|ing)?|r()esolv(?:e[sd]?|ing)|r()eopen(?:s|ed)?|i()mplement(?:s|ed|ing)?)[:\s]`),
		[]string{"clo", "fix", "olv", "reopen", "implement"},
	},
	{regexp.MustCompile(`(?i)\[()(?:skip|ci|no|actions)[ _-]|\*\*\*()NO_CI|\bs()kip-checks:`), []string{"[s", "[\u017f", "[c", "[n", "[a", "***", "ip-chec"}},
	{regexp.MustCompile(`(?i)\b(?:p()awl-\w+|\w+-b()y):`), []string{"pawl-", "-by:"}},
}

type trigger struct {
	*regexp.Regexp
	// signs spare most texts the search: every match has one, once it is in lower case.
	signs []string
}

// points returns the offsets at which to break s, in order.
func points(s string, triggers []trigger) (offsets []int) {
	lower := strings.ToLower(s)
	for _, trigger := range triggers {
		if !slices.ContainsFunc(trigger.signs, func(sign string) bool { return strings.Contains(lower, sign) }) {
			continue
		}
		// A match ends one character past its point, which may be where the next begins.
		for from := 0; ; {
			match := trigger.FindStringSubmatchIndex(s[from:])
			if match == nil {
				break
			}
			from += slices.Max(match[2:])
			offsets = append(offsets, from)
		}
	}
	slices.Sort(offsets)
	return slices.Compact(offsets)
}

// Text puts a space of no width into each mention, reference, closing keyword, CI directive and trailer.
func Text(s string) string {
	var broken strings.Builder
	last := 0
	for _, at := range points(s, triggers) {
		broken.WriteString(s[last:at] + "\u200b")
		last = at
	}
	return broken.String() + s[last:]
}

// Line is Text for what must also stay on one line.
func Line(s string) string { return Text(text.Line(s)) }

// JSON does the same for lines that end in JSON, with escapes, so that they mean what they did. Their own keys stay trailers.
func JSON(s string) string {
	var escaped strings.Builder
	last := 0
	for _, at := range points(s, triggers[:len(triggers)-1]) {
		// Without regard to case, "ſ" is an "s".
		letter, size := utf8.DecodeRuneInString(s[at:])
		fmt.Fprintf(&escaped, `%s\u%04x`, s[last:at], letter)
		last = at + size
	}
	return escaped.String() + s[last:]
}
