package history

import (
	"regexp"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
)

var (
	dotted = regexp.MustCompile(`\d+(\.\d+)+`)
	// bump fits a word that is nothing but a version or a digest.
	bump = regexp.MustCompile(`^(v?\d+\.\d[\w.+-]*|[0-9a-f]{7,})$`)
)

func wordsOf(line string) []string { return strings.FieldsFunc(line, isSeparator) }

func isSeparator(r rune) bool {
	switch r {
	case '"', '\'', ',', '{', '}', '[', ']', '$', ':', '=', '@', '\\':
		return true
	}
	return r <= ' ' || r > '~'
}

// keysOf returns what a version and its parts are found by, however a file wraps them. A word with no digit has none.
func keysOf(word string) []string {
	if !strings.ContainsAny(word, "0123456789") {
		return nil
	}
	// The pattern is slow, and most words have no dot.
	if strings.Contains(word, ".") {
		if numbers := dotted.FindAllString(word, -1); numbers != nil {
			return numbers
		}
	}
	return []string{strings.TrimLeft(word, "-v")}
}

// compare returns the keys of the words that a file has gained or lost, and whether more than versions changed.
func compare(before, after []byte) (keys []string, isStructural bool) {
	old, lines := string(before), map[string]int{}
	for line := range strings.Lines(old) {
		lines[line]--
	}
	for line := range strings.Lines(string(after)) {
		lines[line]++
	}
	words := map[string]int{}
	for line, count := range lines {
		if count == 0 {
			continue
		}
		for _, word := range wordsOf(line) {
			words[word] += count
		}
	}
	hasChanged := false
	for word, count := range words {
		// Also where one line loses what another gains.
		keys = append(keys, keysOf(word)...)
		if count != 0 && !isStructural {
			hasChanged, isStructural = true, !bump.MatchString(word)
		}
	}
	// With the same words in another order, another patch may win.
	return lists.Set(keys), isStructural || !hasChanged
}
