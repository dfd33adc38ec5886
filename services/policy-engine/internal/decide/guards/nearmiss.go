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
		edits, isNear := editsBetween(pattern, name)
		isBest := best == "" || edits < fewest
		if isNear && isBest {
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
		segmentEdits := segmentDistance(segment, actual[i])
		if segmentEdits > allowedEdits(stem) {
			return 0, false
		}
		edits += segmentEdits
	}
	return edits, stemOf(pattern) != ""
}

// segmentDistance counts the edits between one segment of a pattern and one segment of a name. A wildcard at an end of
// the pattern's segment stands for the rest of the name, unless the stem is so short that it is near too many names.
func segmentDistance(segment, name string) int {
	const shortestStem = 4
	stem := stemOf(segment)
	edits := distance(stem, name)
	extra := len(name) - len(stem)
	if extra <= 0 || len(stem) < shortestStem {
		return edits
	}
	if strings.HasSuffix(segment, "*") {
		edits = min(edits, distance(stem, name[:len(stem)]))
	}
	if strings.HasPrefix(segment, "*") {
		edits = min(edits, distance(stem, name[extra:]))
	}
	return edits
}

// allowedEdits returns how many edits still count as a near miss. The number grows with the word's length, because
// two edits turn most short names into unrelated names.
func allowedEdits(word string) int {
	const (
		short = 5
		long  = 11
	)
	switch {
	case len(word) <= short:
		return 1
	case len(word) <= long:
		return 2
	}
	return 3
}

// stemOf returns a pattern in lower case, without the wildcards and the punctuation at its ends.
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
	if a == b {
		return false
	}
	if strings.EqualFold(a, b) {
		return true
	}
	const shortest = 3
	if min(len(a), len(b)) < shortest || strings.ContainsAny(a+b, "0123456789") {
		return false
	}
	dropsOrSwaps := len(a) != len(b) || hasSameLetters(a, b)
	return dropsOrSwaps && distance(a, b) == 1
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
		if isBoundary(i - 1) {
			return true
		}
		isDoubled := longer[i] == longer[i-1]
		if isBoundary(i+1) && !isDoubled {
			return true
		}
	}
	return false
}
