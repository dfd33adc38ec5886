package outline

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// fullVersion matches a version with three or more parts. YAML reads such a version as a string in any context.
var fullVersion = regexp.MustCompile(`^v?\d+\.\d+\.\d[\w.+-]*$`)

// Derive returns the outline of newContent without parsing it, given that o is the outline of oldContent. That works
// if the two differ only in the versions that they mention, as they do for most commits in a typical history. Derive
// returns nil for any other difference.
func (o *Outline) Derive(oldContent, newContent []byte) *Outline {
	replacements, ok := findReplacedVersions(oldContent, newContent)
	if !ok {
		return nil
	}
	for version, replaced := range replacements {
		isInOtherText := slices.ContainsFunc(o.otherTexts, func(text string) bool {
			return strings.Contains(text, version)
		})
		isReplacedEverywhere := bytes.Count(oldContent, []byte(version)) == replaced.count
		if isInOtherText || !isReplacedEverywhere {
			return nil
		}
	}
	derived := *o
	derived.mentions = maps.Clone(o.mentions)
	for m, value := range o.mentions {
		// The algorithm in front of a digest is not part of the replaced word.
		start := strings.Index(string(value), ":") + 1
		if replaced, isReplaced := replacements[string(value[start:])]; isReplaced {
			derived.mentions[m] = value[:start] + Value(replaced.newWord)
		}
	}
	return &derived
}

// replacement is the word that replaced a version, and the number of places where it did.
type replacement struct {
	newWord string
	count   int
}

// findReplacedVersions returns the words that differ between two texts, keyed by the old word. ok is false unless
// every difference replaces a version by a version or a digest by a digest, and each old word has one replacement.
func findReplacedVersions(before, after []byte) (replacements map[string]replacement, ok bool) {
	replacements = map[string]replacement{}
	for !bytes.Equal(before, after) {
		common := before[:commonPrefixLength(before, after)]
		wordStart := bytes.LastIndexFunc(common, isWordSeparator) + 1
		oldWord := firstWord(before[wordStart:])
		newWord := firstWord(after[wordStart:])
		if oldWord == newWord || !areVersionsOrDigests(oldWord, newWord) {
			return nil, false
		}
		earlier, isKnown := replacements[oldWord]
		if isKnown && earlier.newWord != newWord {
			return nil, false
		}
		replacements[oldWord] = replacement{newWord: newWord, count: earlier.count + 1}
		before = before[wordStart+len(oldWord):]
		after = after[wordStart+len(newWord):]
	}
	return replacements, true
}

func commonPrefixLength(a, b []byte) int {
	length := min(len(a), len(b))
	for i := range length {
		if a[i] != b[i] {
			return i
		}
	}
	return length
}

// areVersionsOrDigests reports whether two words are both full versions or both digests.
func areVersionsOrDigests(a, b string) bool {
	if fullVersion.MatchString(a) && fullVersion.MatchString(b) {
		return true
	}
	return isStringDigest(a) && isStringDigest(b)
}

// isStringDigest reports whether a word is a digest that YAML reads as a string. A rare digest with only digits, "b"
// and "e" may be read as a number.
func isStringDigest(word string) bool {
	return Value(word).IsDigest() && strings.ContainsAny(word, "acdf")
}

func firstWord(text []byte) string {
	if end := bytes.IndexFunc(text, isWordSeparator); end >= 0 {
		return string(text[:end])
	}
	return string(text)
}

// isWordSeparator reports whether a character cannot be part of a version.
func isWordSeparator(r rune) bool {
	switch {
	case 'a' <= r && r <= 'z', 'A' <= r && r <= 'Z', '0' <= r && r <= '9':
		return false
	default:
		return !strings.ContainsRune("._+-", r)
	}
}
