package secretkey

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Words is a set of words that are not secret, from which keys can be restored. The zero value is empty.
// It is not safe for concurrent use.
type Words struct {
	words map[string]bool
	// bySalt caches, for each salt that Restore has seen, the word behind each short form.
	bySalt map[string]map[string]string
}

// Add adds one word.
func (w *Words) Add(word string) {
	if w.words == nil {
		w.words = map[string]bool{}
	}
	w.words[word] = true
	w.bySalt = nil
}

// All returns the words, in no order.
func (w *Words) All() []string { return slices.Collect(maps.Keys(w.words)) }

// Has reports whether the set has a word.
func (w *Words) Has(word string) bool { return w.words[word] }

// maxWordLength keeps long texts such as certificates out of the set.
const maxWordLength = 253

// AddText adds whatever a template, a schema or a YAML file may use as a key: each field of ".Values.a.b",
// each run such as "a-b" or "a.io/b", and each line's quoted strings.
func (w *Words) AddText(text []byte) {
	for line := range strings.Lines(string(text)) {
		for _, punctuation := range []string{"_", "_-", "_-./"} {
			isSeparator := func(r rune) bool { return !isAlphanumeric(r) && !strings.ContainsRune(punctuation, r) }
			for word := range strings.FieldsFuncSeq(line, isSeparator) {
				w.addIfShort(word)
			}
		}
		for _, quote := range []string{`"`, `'`, "`"} {
			if strings.Contains(line, quote) {
				for word := range strings.SplitSeq(line, quote) {
					w.addIfShort(word)
				}
			}
		}
		if key, _, isEntry := strings.Cut(line, ":"); isEntry {
			w.addIfShort(strings.TrimSpace(key))
		}
	}
}

// isAlphanumeric counts every character outside ASCII as a letter.
func isAlphanumeric(r rune) bool {
	isLower := r >= 'a' && r <= 'z'
	isUpper := r >= 'A' && r <= 'Z'
	isDigit := r >= '0' && r <= '9'
	return isLower || isUpper || isDigit || r > unicode.MaxASCII
}

func (w *Words) addIfShort(word string) {
	if len(word) <= maxWordLength && !w.words[word] {
		w.Add(strings.Clone(word))
	}
}

// Restore returns the word that key is the stand-in for. It returns any other key as it is.
func (w *Words) Restore(key string) string {
	short, salt, isStandIn := parseStandIn(key)
	if !isStandIn {
		return key
	}
	if word, isKnown := w.byShortForm(salt)[short]; isKnown {
		return word
	}
	return key
}

// byShortForm returns each word by the short form that its stand-in has with a salt.
func (w *Words) byShortForm(salt string) map[string]string {
	if w.bySalt == nil {
		w.bySalt = map[string]map[string]string{}
	}
	if w.bySalt[salt] == nil {
		w.bySalt[salt] = make(map[string]string, len(w.words))
		for word := range w.words {
			w.bySalt[salt][shortForm(word, salt)] = word
		}
	}
	return w.bySalt[salt]
}

var needsNoQuoting = regexp.MustCompile(`^[\w./-]+$`)

// RestoreIn replaces each full stand-in inside a text, such as a variable's JSON, by the result of restore. It writes
// the short form if restore does not know the key, or if the key might need escaping in that text.
func RestoreIn(text string, restore func(key string) string) string {
	if !strings.Contains(text, Prefix) {
		return text
	}
	return fullForm.ReplaceAllStringFunc(text, func(standIn string) string {
		if key := restore(standIn); needsNoQuoting.MatchString(key) {
			return Shorten(key)
		}
		return Shorten(standIn)
	})
}
