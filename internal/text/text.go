// Package text holds the small pieces of wording that messages share.
package text

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// Line makes outside text safe to print on one line: white space is folded, and
// terminal escapes and other invisible characters are dropped.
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

// Cut shortens s to at most limit characters, marking the cut.
func Cut(s string, limit int) string {
	runes := []rune(s)
	if len(runes) <= limit {
		return s
	}
	return string(runes[:limit-1]) + "…"
}

// Count gives "1 pin" or "3 pins".
func Count(n int, noun string) string {
	switch {
	case n == 1:
		return "1 " + noun
	case strings.HasSuffix(noun, "ry"):
		return fmt.Sprintf("%d %sies", n, strings.TrimSuffix(noun, "y"))
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// List joins the first limit items and counts the rest.
func List(items []string, limit int) string {
	if len(items) <= limit {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:limit], ", "), len(items)-limit)
}

// Word spells an enum's value for people: HEALTH_NOT_READY, less its prefix, is "not-ready".
func Word(value fmt.Stringer, prefix string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(value.String(), prefix)), "_", "-")
}

// ShortHash abbreviates a commit id.
func ShortHash(hash string) string { return hash[:min(len(hash), 8)] }

// ShortDigest abbreviates an image's digest, and drops its algorithm.
func ShortDigest(digest string) string { return ShortHash(digest[strings.Index(digest, ":")+1:]) }

// WithDigest spells a version as VERSION@DIGEST, abbreviated, or alone if there is no digest.
func WithDigest(version, digest string) string {
	if digest == "" {
		return version
	}
	return version + "@" + ShortDigest(digest)
}

// Closest returns the choice that word is most likely a slip for, or "".
func Closest(word string, choices []string) string {
	best := ""
	bestDistance := max(2, len(word)/3) + 1
	for _, choice := range choices {
		distance := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(choice))
		if distance < bestDistance {
			best = choice
			bestDistance = distance
		}
	}
	return best
}

// Hint returns a clause to append that names the likely choice, or "".
func Hint(word string, choices []string) string {
	if closest := Closest(word, choices); closest != "" && closest != word {
		return fmt.Sprintf("; did you mean %q?", closest)
	}
	return ""
}

// Suggest returns a clause that names the likely choice, or else all of them.
func Suggest(word string, choices []string) string {
	if closest := Closest(word, choices); closest != "" {
		return fmt.Sprintf("did you mean %q?", closest)
	}
	return "expected one of " + strings.Join(choices, ", ")
}
