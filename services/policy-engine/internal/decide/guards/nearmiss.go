package guards

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// nearMiss returns the name that a pattern is most likely a mistake for, or "".
// It is stricter than a suggestion, since a near miss stops every update.
func nearMiss(pattern string, names []string) string {
	best := ""
	fewest := 0
	for _, name := range names {
		if edits, isNear := editsBetween(pattern, name); isNear && (best == "" || edits < fewest) {
			best = name
			fewest = edits
		}
	}
	return best
}

// editsBetween compares a pattern with a name, one path segment at a time.
func editsBetween(pattern, name string) (edits int, isNear bool) {
	written := strings.Split(pattern, "/")
	actual := strings.Split(strings.ToLower(name), "/")
	if len(written) != len(actual) {
		return 0, false
	}
	for i, segment := range written {
		stem := stemOf(segment)
		if stem == "" {
			continue
		}
		own := distance(stem, actual[i])
		// A wildcard at one end stands for the rest of the name. A short stem is near too many names for that.
		const shortestStem = 4
		if extra := len(actual[i]) - len(stem); extra > 0 && len(stem) >= shortestStem {
			if strings.HasSuffix(segment, "*") {
				own = min(own, distance(stem, actual[i][:len(stem)]))
			}
			if strings.HasPrefix(segment, "*") {
				own = min(own, distance(stem, actual[i][extra:]))
			}
		}
		if own > allowedEdits(stem) {
			return 0, false
		}
		edits += own
	}
	return edits, stemOf(pattern) != ""
}

// allowedEdits grows with the name's length: two edits turn most short names into unrelated ones.
func allowedEdits(word string) int {
	const short, long = 5, 11
	switch {
	case len(word) <= short:
		return 1
	case len(word) <= long:
		return 2
	}
	return 3
}

// stemOf drops the case, the wildcards and the punctuation at a pattern's ends.
func stemOf(pattern string) string { return strings.Trim(strings.ToLower(pattern), "*?^$!-_./ ") }

// distance counts the edits between two words. Swapping two letters is one edit.
func distance(a, b string) int {
	edits := levenshtein.ComputeDistance(a, b)
	if edits == 2 && hasSameLetters(a, b) {
		return 1
	}
	return edits
}

func hasSameLetters(a, b string) bool {
	return slices.Equal(slices.Sorted(slices.Values([]rune(a))), slices.Sorted(slices.Values([]rune(b))))
}

// isTypo reports whether two labels differ only by case, by swapped letters or by one dropped letter.
// Labels that differ in other small ways, as ring-1 and ring-2 or zone-a and zone-b do, are usually both meant.
func isTypo(a, b string) bool {
	if a == b || strings.EqualFold(a, b) {
		return a != b
	}
	const shortest = 3
	if min(len(a), len(b)) < shortest || strings.ContainsAny(a+b, "0123456789") {
		return false
	}
	return distance(a, b) == 1 && (len(a) != len(b) || hasSameLetters(a, b))
}

// isTypoOfValue is isTypo for the values of a label. A letter before or after a word makes another value, as in
// nprod, eu-pprod and prodb.
func isTypoOfValue(a, b string) bool {
	return isTypo(a, b) && !addsLetterToWord(a, b) && !addsLetterToWord(b, a)
}

// addsLetterToWord reports whether longer is shorter with one more letter at the start or the end of a word.
// A doubled last letter does not count.
func addsLetterToWord(longer, shorter string) bool {
	isBoundary := func(i int) bool { return i < 0 || i >= len(longer) || strings.IndexByte("-_./", longer[i]) >= 0 }
	for i := range len(longer) {
		if longer[:i]+longer[i+1:] != shorter || isBoundary(i) {
			continue
		}
		if isBoundary(i-1) || isBoundary(i+1) && longer[i] != longer[i-1] {
			return true
		}
	}
	return false
}
