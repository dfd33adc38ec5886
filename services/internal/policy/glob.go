package policy

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Glob is a pattern in which * matches within one path segment, and ** matches across segments.
type Glob string

// UnmarshalText accepts only a valid pattern.
func (g *Glob) UnmarshalText(pattern []byte) error {
	if !doublestar.ValidatePattern(string(pattern)) {
		return fmt.Errorf("%q is not a valid glob", pattern)
	}
	*g = Glob(pattern)
	return nil
}

// Matches reports whether name matches the pattern.
func (g Glob) Matches(name string) bool { return doublestar.MatchUnvalidated(string(g), name) }

// IsLiteral reports whether the pattern has no wildcards, and so matches only itself.
func (g Glob) IsLiteral() bool { return !strings.ContainsAny(string(g), "*?[{") }

// MatchesPath reports whether the pattern matches a file or any directory above the file.
func (g Glob) MatchesPath(file string) bool {
	pattern := Glob(path.Clean(strings.TrimPrefix(string(g), "/")))
	for {
		if pattern.Matches(file) {
			return true
		}
		parent := path.Dir(file)
		if parent == file {
			return false
		}
		file = parent
	}
}

// splitNames splits the pattern at commas, semicolons and bars. No name contains those characters, so several parts
// mean that the user meant to write a list. It returns nil for a pattern with braces or brackets, where they are valid.
func (g Glob) splitNames() []string {
	if strings.ContainsAny(string(g), "{[") {
		return nil
	}
	parts := strings.FieldsFunc(string(g), func(r rune) bool { return strings.ContainsRune(",;|", r) })
	for i, part := range parts {
		parts[i] = strings.TrimSpace(part)
	}
	return parts
}

// selects reports whether any of the patterns matches name. A nil list stands for a key that is not set, and selects
// every name.
func selects(patterns []Glob, name string) bool {
	return patterns == nil || slices.ContainsFunc(patterns, func(g Glob) bool { return g.Matches(name) })
}
