// Package text builds the short strings that the CLI and the services must write in the same way: parts of messages,
// "did you mean" suggestions, descriptions of controls, and ids.
package text

import (
	"fmt"
	"strings"
	"unicode"
)

// Line makes untrusted text safe to print on one line. It folds white space, and drops terminal escapes and other
// invisible characters.
func Line(s string) string {
	visible := strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case unicode.IsGraphic(r):
			return r
		}
		return -1
	}, s)
	return strings.Join(strings.Fields(visible), " ")
}

// Visible drops the terminal escapes, line breaks and other invisible characters of a line, and keeps its indentation.
func Visible(line string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return -1
		}
		return r
	}, line)
}

// Cut shortens s to at most limit characters. A shortened string ends in an ellipsis.
func Cut(s string, limit int) string {
	runes := []rune(s)
	if len(runes) <= limit {
		return s
	}
	return string(runes[:limit-1]) + "…"
}

// Count formats a number with its noun, as in "1 pin", "3 pins" or "2 repositories".
func Count(n int, noun string) string {
	switch {
	case n == 1:
		return "1 " + noun
	case strings.HasSuffix(noun, "ry"):
		return fmt.Sprintf("%d %sies", n, strings.TrimSuffix(noun, "y"))
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// List joins at most limit items with commas and counts the rest, as in "a, b and 3 more".
func List(items []string, limit int) string {
	if len(items) <= limit {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:limit], ", "), len(items)-limit)
}

// Word formats the value of a protobuf enum for people. With the prefix HEALTH_, HEALTH_NOT_READY is "not-ready".
func Word(value fmt.Stringer, prefix string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(value.String(), prefix)), "_", "-")
}
