// Package sanitize keeps a forge from acting on text that came from a chart, a registry or a manifest, such as a
// mention or "fixes #1". Code blocks are not enough: GitLab closes issues from within them, and a squash merge copies a
// pull request's body into a commit message.
package sanitize

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pawl-dev/pawl/internal/text"
)

const zeroWidthSpace = "\u200b"

// trigger is a kind of text that a forge acts on.
type trigger struct {
	// pattern has an empty group at the place where a match is to be broken. That place is always in front of a letter
	// or a digit.
	pattern *regexp.Regexp
	// hints make the regular expression unnecessary for most texts: every match, in lower case, contains a hint.
	hints []string
}

var (
	mention = trigger{
		pattern: regexp.MustCompile(`(?:^|[^[:alnum:]])@()\w`),
		hints:   []string{"@"},
	}
	issueReference = trigger{
		pattern: regexp.MustCompile(`(?i)(?:[#!]|\bGH-)()\d`),
		hints:   []string{"#", "!", "gh-"},
	}
	closingKeyword = trigger{
		pattern: regexp.MustCompile(`(?i)\b(?:c()los(?:e[sd]?|ing)|f()ix(?:e[sd]|ing)?|r()esolv(?:e[sd]?|ing)|` +
			`r()eopen(?:s|ed)?|i()mplement(?:s|ed|ing)?)[:\s]`),
		hints: []string{"clo", "fix", "olv", "reopen", "implement"},
	}
	ciDirective = trigger{
		pattern: regexp.MustCompile(`(?i)\[()(?:skip|ci|no|actions)[ _-]|\*\*\*()NO_CI|\bs()kip-checks:`),
		hints:   []string{"[s", "[\u017f", "[c", "[n", "[a", "***", "ip-chec"},
	}
	gitTrailer = trigger{
		pattern: regexp.MustCompile(`(?i)\b(?:p()awl-\w+|\w+-b()y):`),
		hints:   []string{"pawl-", "-by:"},
	}

	textTriggers = []trigger{mention, issueReference, closingKeyword, ciDirective, gitTrailer}
	// jsonTriggers leaves out gitTrailer, because JSON is applied to Pawl's own trailers.
	jsonTriggers = []trigger{mention, issueReference, closingKeyword, ciDirective}
)

// breakOffsets returns the offsets in s at which a trigger is to be broken, in ascending order.
func breakOffsets(s string, triggers []trigger) []int {
	var offsets []int
	lower := strings.ToLower(s)
	for _, t := range triggers {
		if !slices.ContainsFunc(t.hints, func(hint string) bool { return strings.Contains(lower, hint) }) {
			continue
		}
		// Each search resumes at the last break rather than at the end of the match, because matches may overlap.
		offset := 0
		for {
			match := t.pattern.FindStringSubmatchIndex(s[offset:])
			if match == nil {
				break
			}
			offset += slices.Max(match[2:]) // the groups that did not match are at -1
			offsets = append(offsets, offset)
		}
	}
	slices.Sort(offsets)
	return slices.Compact(offsets)
}

// Text puts a zero-width space into each mention, issue reference, closing keyword, CI directive and git trailer.
func Text(s string) string {
	var result strings.Builder
	copied := 0
	for _, offset := range breakOffsets(s, textTriggers) {
		result.WriteString(s[copied:offset] + zeroWidthSpace)
		copied = offset
	}
	return result.String() + s[copied:]
}

// Line is like Text, and also puts the text on one line.
func Line(s string) string { return Text(text.Line(s)) }

// JSON is like Text for git trailers whose values are JSON. It breaks a trigger by writing one character as a \u
// escape, so the JSON decodes as before. It leaves the trailers' keys alone.
func JSON(s string) string {
	var result strings.Builder
	copied := 0
	for _, offset := range breakOffsets(s, jsonTriggers) {
		// The character may have several bytes, because a case-insensitive "s" also matches "ſ".
		char, size := utf8.DecodeRuneInString(s[offset:])
		fmt.Fprintf(&result, `%s\u%04x`, s[copied:offset], char)
		copied = offset + size
	}
	return result.String() + s[copied:]
}
