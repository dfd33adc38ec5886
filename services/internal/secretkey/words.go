package secretkey

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Words is a set of words that are no secret, from which keys can be restored. The zero value is empty.
// It is not safe for concurrent use.
type Words struct {
	words map[string]bool
	// bySalt has, for each salt that was asked about, the word behind each short form.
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

// maxWord keeps blobs such as certificates out of the set.
const maxWord = 253

// AddText adds whatever a template, a schema or a YAML file may use as a key: each field of ".Values.a.b",
// each run such as "a-b" or "a.io/b", and each line's quoted strings.
func (w *Words) AddText(text []byte) {
	for line := range strings.Lines(string(text)) {
		for _, punctuation := range []string{"_", "_-", "_-./"} {
			isSeparator := func(r rune) bool { return !isAlphanumeric(r) && !strings.ContainsRune(punctuation, r) }
			for word := range strings.FieldsFuncSeq(line, isSeparator) {
				w.addShort(word)
			}
		}
		for _, quote := range []string{`"`, `'`, "`"} {
			if strings.Contains(line, quote) {
				for word := range strings.SplitSeq(line, quote) {
					w.addShort(word)
				}
			}
		}
		if key, _, isEntry := strings.Cut(line, ":"); isEntry {
			w.addShort(strings.TrimSpace(key))
		}
	}
}

func isAlphanumeric(r rune) bool {
	return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r > 0x7f
}

func (w *Words) addShort(word string) {
	if len(word) <= maxWord && !w.words[word] {
		w.Add(strings.Clone(word))
	}
}

// Restore returns the word that key is the stand-in for. It returns any other key as it is.
func (w *Words) Restore(key string) string {
	short, salt, isStandIn := split(key)
	if !isStandIn {
		return key
	}
	if w.bySalt == nil {
		w.bySalt = map[string]map[string]string{}
	}
	if w.bySalt[salt] == nil {
		w.bySalt[salt] = make(map[string]string, len(w.words))
		for word := range w.words {
			w.bySalt[salt][shortForm(word, salt)] = word
		}
	}
	if word, isKnown := w.bySalt[salt][short]; isKnown {
		return word
	}
	return key
}

var needsNoQuoting = regexp.MustCompile(`^[\w./-]+$`)

// RestoreIn passes each stand-in inside a text, such as a variable's JSON, through restore. It shortens a
// stand-in whose key is not restored, or might need escaping there.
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
