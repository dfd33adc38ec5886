package history

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

var (
	dotted = regexp.MustCompile(`\d+(\.\d+)+`)
	// bump fits a word that is nothing but a version or a digest.
	bump = regexp.MustCompile(`^(v?\d+\.\d[\w.+-]*|[0-9a-f]{7,})$`)
)

func wordsOf(line string) []string {
	return strings.FieldsFunc(line, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"',{}[]$:=@\`, r) })
}

// keysOf returns what a version and its parts are found by, however a file wraps them. A word with no digit has none.
func keysOf(word string) []string {
	if numbers := dotted.FindAllString(word, -1); numbers != nil || !strings.ContainsAny(word, "0123456789") {
		return numbers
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
	words, found := map[string]int{}, map[string]bool{}
	for line, count := range lines {
		if count == 0 {
			continue
		}
		for _, word := range wordsOf(line) {
			words[word] += count
			// Also where one line loses what another gains.
			for _, key := range keysOf(word) {
				found[key] = true
			}
		}
	}
	hasBump := false
	for word, count := range words {
		if count != 0 {
			isBump := bump.MatchString(word)
			hasBump, isStructural = hasBump || isBump, isStructural || !isBump
		}
	}
	// With the same words in another order, another patch may win.
	return slices.Sorted(maps.Keys(found)), isStructural || !hasBump
}
