package outline

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// fullVersion fits a version that YAML reads as a string wherever it stands.
var fullVersion = regexp.MustCompile(`^v?\d+\.\d+\.\d[\w.+-]*$`)

// Derive returns the outline of a file that differs from the outlined one only in its versions, without parsing
// it. That is most of a typical history. It returns nil for any other difference.
func (o *Outline) Derive(outlined, content []byte) *Outline {
	swaps, isOnlySwaps := findSwaps(outlined, content)
	if !isOnlySwaps {
		return nil
	}
	for from, swap := range swaps {
		holdsIt := func(text string) bool { return strings.Contains(text, from) }
		if slices.ContainsFunc(o.otherTexts, holdsIt) || bytes.Count(outlined, []byte(from)) != swap.count {
			return nil
		}
	}
	derived := *o
	derived.mentions = maps.Clone(o.mentions)
	for m, value := range o.mentions {
		// A digest has its algorithm in front.
		start := strings.Index(string(value), ":") + 1
		if swap, isSwapped := swaps[string(value[start:])]; isSwapped {
			derived.mentions[m] = value[:start] + Value(swap.to)
		}
	}
	return &derived
}

type swap struct {
	to    string
	count int
}

// findSwaps returns the words that differ between two texts. It reports whether each is a version or a digest,
// and always becomes the same one.
func findSwaps(before, after []byte) (map[string]swap, bool) {
	swaps := map[string]swap{}
	for !bytes.Equal(before, after) {
		start := 0
		for start < min(len(before), len(after)) && before[start] == after[start] {
			start++
		}
		start = bytes.LastIndexFunc(before[:start], isNotInWord) + 1
		from := firstWord(before[start:])
		to := firstWord(after[start:])
		earlier, isKnown := swaps[from]
		areVersions := fullVersion.MatchString(from) && fullVersion.MatchString(to)
		if from == to || !areVersions && (!isBareDigest(from) || !isBareDigest(to)) || isKnown && earlier.to != to {
			return nil, false
		}
		swaps[from] = swap{to: to, count: earlier.count + 1}
		before = before[start+len(from):]
		after = after[start+len(to):]
	}
	return swaps, true
}

// isBareDigest leaves out the rare digest that YAML would read as a number.
func isBareDigest(word string) bool {
	return Value(word).IsDigest() && strings.ContainsAny(word, "acdf")
}

func firstWord(text []byte) string {
	if end := bytes.IndexFunc(text, isNotInWord); end >= 0 {
		return string(text[:end])
	}
	return string(text)
}

func isNotInWord(r rune) bool {
	isLetter := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
	return !isLetter && (r < '0' || r > '9') && !strings.ContainsRune("._+-", r)
}
